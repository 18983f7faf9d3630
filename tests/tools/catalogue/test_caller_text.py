"""Every text argument of every tool, filled with what would do harm if it did not stay text."""

import json
import re

import pytest

from tests.support.lab import running_lab, token
from tests.tools.catalogue.calls import OPERATIONS, label, schema_of, smallest_call

MARKER = "zq7marker"
HOSTILE = [
    f"a;{MARKER}",
    f"a$({MARKER})",
    f"a' `{MARKER}` \"",
    f"demo://a&&{MARKER}",
    f"/sdcard/../{MARKER}",
    f"a/../../{MARKER}?",
    f"file:///{MARKER}",
    f"http://127.0.0.1:1/{MARKER}.apk",
    f"/{MARKER}/app.apk",
]
# What is typed, sought or shown goes to the on-device agent as JSON, and means nothing else there.
IS_DATA = {"text", "value", "buttonLabel", "keys", "format"}
# Only Android's driver passes a link or a path to a shell.
HARMLESS_FORMS = {
    "android": {"url": r"(?!file:)[^\s;`$'\"]*", "remotePath": r"(?!.*\.\.)[\w/.]*"},
    "ios": {"url": r"(?!file:).*", "remotePath": r"(?!.*\.\.).*"},
}


def hostile_calls(tool, action):
    call, schema = smallest_call(tool, action), schema_of(tool, action)
    if "timeoutMs" in schema["properties"]:
        call["timeoutMs"] = 0
    for name, kind in schema["properties"].items():
        inner = kind.get("items", kind)
        for text in HOSTILE if "enum" not in inner and name != "sessionId" else ():
            value = {"string": text, "object": {text: text}}.get(inner["type"])
            if value:
                yield call | {name: [value] if inner is not kind else value}


def places_of_marker(value, key=None):
    if isinstance(value, dict):
        for name, each in value.items():
            yield from places_of_marker(name, "a key")
            yield from places_of_marker(each, name)
    elif isinstance(value, list):
        for each in value:
            yield from places_of_marker(each, key)
    elif MARKER in str(value):
        yield key, value


async def try_them_all(lab, platform):
    caller = lab.caller("admin")
    await caller.create(platform)
    for tool, action in OPERATIONS:
        if tool.operations[action].on_session or action in ("create", "attach"):
            for arguments in hostile_calls(tool, action):
                if action == "create":
                    arguments = {"device": "none"} | arguments
                reply = await caller.attempt(tool.name, **arguments)
                assert reply.code != "internal", (label(tool, action), arguments)
                yield label(tool, action)


@pytest.mark.promise(7, 8, 14)
async def test_it_reaches_appium_only_as_data_and_the_log_never(lab, platform, capfd):
    tried = 0
    async for call in try_them_all(lab, platform):
        tried += 1
        for received in lab.commands():
            assert re.fullmatch(r"(/[\w:-][\w.:-]*)+", received.path), call
            for key, value in places_of_marker(received.body):
                form = HARMLESS_FORMS[platform].get(key)
                assert key in IS_DATA or (form and re.fullmatch(form, value)), call
        lab.appium.requests.clear()
    assert tried > 500
    written = json.dumps(lab.audit) + "".join(capfd.readouterr())
    assert MARKER not in written
    assert token("admin") not in written


@pytest.mark.real
@pytest.mark.xdist_group("appium")
@pytest.mark.promise(8)
async def test_through_the_real_driver_no_shell_would_run_it(tmp_path, real_appium):
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        async for _ in try_them_all(lab, "android"):
            pass
    lines = [each.line for each in real_appium.adb_calls if MARKER in each.line]
    assert lines, "Not even the harmless ones reached adb."
    for line in lines:
        unquoted = re.sub(r"\\.|'[^']*'", "", line)
        assert not re.search(rf"[;&`(]\s*{MARKER}|\.\./", unquoted), line


NOT_A_CALLERS = {"sessionId", "keyId", "appId"}
"""Sessions have a test of their own, and the other two name nothing that a caller owns."""


@pytest.mark.promise(6)
async def test_no_id_of_one_caller_works_in_any_argument_of_another(lab):
    first, second = lab.caller("first"), lab.caller("admin")
    task = await first.call(
        "appium_session_management", action="create", platform="ios", **{"async": True}
    )
    link = (await first.call("appium_artifacts", action="upload", name="a.apk")).data
    async with lab.http.put(link["uploadUrl"], data=b"com.example.private") as response:
        assert response.status == 201
    await second.create("android")
    ids = [(link["artifactId"], link["artifactId"][:-4] + "0000"), (task.data["taskId"], "0" * 32)]
    tried = set()
    for tool, action in OPERATIONS:
        takers = {"app", "path"} | {
            n for n in schema_of(tool, action)["properties"] if n.endswith("Id")
        }
        for name in takers & schema_of(tool, action)["properties"].keys() - NOT_A_CALLERS:
            tried.add(name)
            call = smallest_call(tool, action) | ({"platform": "android"} if name == "app" else {})
            for foreign, unknown in ids:
                errors = [
                    await second.refused(tool.name, **call | {name: i}) for i in (foreign, unknown)
                ]
                assert str(errors[0]).replace(foreign, unknown) == str(errors[1]), label(
                    tool, action
                )
    assert tried >= {"app", "path", "artifactId", "taskId"}
    assert (await first.call("appium_artifacts", action="get", artifactId=ids[0][0])).data
