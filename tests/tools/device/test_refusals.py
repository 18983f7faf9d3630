"""What must never be sent on."""

import json

import pytest

from appium_mcp.tools.device import TOOLS
from tests.support.lab import running_lab, simulated_appium
from tests.tools.device.test_driver_methods import EVERY_CALL

APPS, FILE, RECORD = "appium_app_lifecycle", "appium_mobile_file", "appium_screen_recording"
PERMISSIONS = "appium_mobile_permissions"
SHELL = ["a.b; id", "a.b\nid", "a.b$(id)", "a.b`id`", "a.b'|id", "--user=0", "a.b --user 0", "../a"]
BY_ID = ["activate", "terminate", "uninstall", "is_installed", "query_state", "clear"]
PATHS = ["/sdcard/../data/a", "@a.b/../../c/d", "@../a", "@a.b;id/c", "..", "/a\nb", "/sdcard/", ""]
LINKS = ["file:///etc/hosts", " FILE:/a", "javascript:1", "-n a/.B", "/a", "demo://a\nid"]
FILTERS = [
    "movie=/a.mp4",
    "scale=1:1,subtitles=a",
    "scale=/w=a",
    "scale=1:/h=a",
    "fps;[x]",
    "fps\n",
]


def calls(tool, action, name, values, **others):
    return [(tool, {"action": action, **others, name: value}) for value in values]


ANYWHERE = [
    *(call for action in BY_ID for call in calls(APPS, action, "id", [*SHELL, "a" * 300])),
    *calls(APPS, "deep_link", "id", SHELL, url="demo://a"),
    *calls(APPS, "deep_link", "url", [*LINKS, "demo://" + "a" * 10**5]),
    *calls(APPS, "install", "path", ["/srv/a.apk", "http://127.0.0.1:9/a.apk", "a.b"]),
    *calls(APPS, "uninstall", "id", ["io.appium.settings", "a.WebDriverAgentRunner.xctrunner"]),
    *calls(APPS, "background", "seconds", [601, 86_400]),
    *calls(FILE, "pull", "remotePath", PATHS),
    *calls(FILE, "push", "remotePath", PATHS, payloadBase64="YQ=="),
    *calls(FILE, "push", "payloadBase64", ["é", "a b!", None], remotePath="/sdcard/a"),
    *calls(RECORD, "start", "videoFilters", FILTERS),
    *calls(RECORD, "start", "videoScale", ["1:1,movie=a", "/w=a"]),
    *calls(RECORD, "start", "videoType", ["-i", "libx264 -i a"]),
    *calls(RECORD, "start", "pixelFormat", ["-i", "a b"]),
    *calls(RECORD, "start", "videoSize", ["10x10; id"]),
    *calls(RECORD, "stop", "remotePath", ["http://127.0.0.1:9/"]),
    *calls(PERMISSIONS, "get", "id", SHELL, service="camera"),
    *calls(PERMISSIONS, "get", "service", SHELL, id="a.b"),
    *calls(PERMISSIONS, "update", "permissions", [[each] for each in SHELL], id="a.b"),
    *calls(PERMISSIONS, "update", "access", [{"--a": "yes"}, {"camera": "yes,a=b"}], id="a.b"),
    *calls("appium_driver_settings", "update", "settings", [{"mjpegServerPort": 9}]),
    *(("appium_screenshot", {"elementUUID": each}) for each in ("../../status", "a/b", "a?b")),
]
ON_ANDROID = [
    *calls(FILE, "push", "remotePath", [f"/sdcard/{each}" for each in SHELL[:5]], payloadBase64=""),
    *calls(FILE, "push", "remotePath", ["/sdcard/a -n b", "-z"], payloadBase64=""),
    *calls(FILE, "pull", "remotePath", ["@a.b/c d", "@a.b/c;id", "-a"]),
    *calls(RECORD, "start", "timeLimit", [1801]),
]


@pytest.mark.promise(7, 8)
async def test_text_that_would_reach_a_shell_or_a_host_is_refused_unsent(driving):
    for tool, arguments in ANYWHERE + (ON_ANDROID if driving.phone.platform == "android" else []):
        reply = await driving.caller.attempt(tool, **arguments)
        assert reply.code in ("invalid_arguments", "not_allowed"), (tool, arguments)
        assert driving.lab.commands() == [], (tool, arguments)


async def test_a_general_session_is_told_what_needs_a_phone(tmp_path):
    anywhere = {"appium_alert", "appium_driver_settings", "appium_get_window_size"}
    anywhere |= {"appium_logs", "appium_screenshot"}
    extra = {"web": 'capabilities = { platformName = "general" }'}
    async with (
        simulated_appium({"web": "general"}) as appium,
        running_lab(tmp_path, appium=appium, extra=extra) as lab,
    ):
        await lab.caller().create("general")
        appium.requests.clear()
        for tool, arguments in EVERY_CALL:
            if tool in {each.name for each in TOOLS} - anywhere:
                reply = await lab.caller().attempt(tool, **arguments)
                assert reply.code == "not_supported", (tool, arguments)
        assert lab.commands() == []


async def test_these_tools_are_cheap_to_list(lab):
    listed = await lab.caller_with(None).tools()
    own = [tool for tool in listed if tool["name"] in {each.name for each in TOOLS}]
    assert len(own) == 18
    assert len(json.dumps(own, separators=(",", ":"), ensure_ascii=False)) <= 14_500
