"""What a host can do to a lab, and a lab to a host."""

import json

import pytest
from aiohttp import web

from appium_mcp.client.errors import CallFailed
from appium_mcp_base.errors import CallError
from appium_mcp_base.http.host_link import LINK_PATH, PROTOCOL, STREAM_PATH, TICKET_HEADER
from appium_mcp_base.waiting import within
from tests.cli.join.hosts import AUTH, becomes, joined_host, states
from tests.cli.shell import run
from tests.support.faults import answer_with, is_create
from tests.support.lab import running_lab, token

pytestmark = pytest.mark.promise(33)

PHONE = {"name": "phone", "server": 0, "platform": "android", "udid": "abc"}
REPORT = {
    "protocol": PROTOCOL,
    "name": "odd",
    "process": "1",
    "version": "1",
    "system": "Linux",
    "apps_port": 1,
}


async def answer_to(lab, message, key="rival"):
    headers = {"Authorization": f"Bearer {token(key)}"} if key else {}
    async with lab.http.ws_connect(lab.origin + LINK_PATH, headers=headers) as link:
        await link.send_str(message if isinstance(message, str) else json.dumps(message))
        answer = await link.receive(10)
        return answer.json() if isinstance(answer.data, str) else {"refused": {"code": "closed"}}


async def test_only_a_hosts_credential_joins_and_it_can_take_no_phone(lab):
    for key, code in (
        (None, "missing_credential"),
        ("absent", "invalid_credential"),
        ("first", "insufficient_scope"),
    ):
        assert (await answer_to(lab, REPORT, key))["refused"]["code"] == code
    assert (await lab.caller("host").refused("appium_devices", action="list"))[
        "code"
    ] == "insufficient_scope"
    assert (
        await lab.http.get(lab.origin + STREAM_PATH, headers={TICKET_HEADER: "guess"})
    ).status == 404


async def test_a_bad_report_is_refused_and_harms_no_other_host(lab):
    async with joined_host(lab):
        before = await states(lab.caller())
        for report in (
            "[" * 100_000,
            "x" * 600_000,
            REPORT | {"protocol": 0},
            REPORT | {"name": "mac"},
            REPORT | {"name": "mac.example.com"},
            REPORT | {"name": "odd\n"},
            REPORT | {"apps_port": "80@example.com"},
            REPORT | {"devices": [PHONE, PHONE]},
            REPORT | {"devices": [PHONE | {"name": str(number)} for number in range(501)]},
            *(
                REPORT | {"devices": [PHONE | odd]}
                for odd in (
                    {"name": "pixel@mac"},
                    {"udid": "pixel@mac"},
                    {"tags": ["pixel@mac"]},
                    {"hooks": {"reset": ["id"]}},
                    {"server": "http://127.0.0.1:9"},
                    {"capabilities": {"app": "/etc/passwd"}},
                )
            ),
        ):
            assert "refused" in await answer_to(lab, report), report
        await lab.pass_time()
        assert await states(lab.caller()) == before
        await lab.caller().create(device="pixel@mac")


async def test_a_host_cannot_pass_for_a_listed_device_or_anothers_session(lab):
    claims = {"pixel": 'tags = ["android-0"]'}
    victim = await lab.caller("second").create(device="android-0")
    async with joined_host(lab, extra=claims) as host:
        asked = {"action": "create", "device": "android-0"}
        assert (await lab.caller().refused("appium_session_management", **asked))[
            "code"
        ] == "device_busy"
        theirs = {"value": {"sessionId": victim, "capabilities": {}}}
        answer_with(host.appium, is_create, lambda: web.json_response(theirs))
        assert await lab.caller().create(device="pixel@mac") != victim
        assert "Sign in" in (await lab.caller("second").call("appium_snapshot")).text


async def test_the_link_reaches_only_appium_and_carries_no_callers_credential(lab):
    async with joined_host(lab) as host:
        session_id = await lab.caller().create(device="pixel@mac")
        session = await lab.services.lab.peek(await lab.services.lab.ownership.find(session_id))
        assert "secret-of-ample" not in str(host.appium.requests)
        host.appium.mjpeg_port = int(host.appium.url.rpartition(":")[2])
        host.appium.sessions[session.record.driver_id].capabilities["mjpegServerPort"] = (
            host.appium.mjpeg_port
        )
        for method, path, body in (
            ("GET", "/../../etc/passwd", None),
            ("GET", "/session/../appium/config", None),
            ("GET", "/video/absent", None),
            ("GET", f"/video/{session.record.driver_id}", None),
            ("POST", "/hook", {"device": "pixel", "hook": "reset", "timeout": 1, "values": {}}),
            ("POST", "/session", {"capabilities": {"alwaysMatch": {"appium:udid": "iphone"}}}),
        ):
            with pytest.raises(CallError):
                await session.wire.connection.send(method, path, body, timeout=5, read=True)
        assert len(host.appium.sessions) == 1


async def test_revoking_its_key_ends_the_link_and_its_streams(lab):
    async with joined_host(lab) as host:
        await lab.caller().create(device="pixel@mac")
        assert (await run("keys", "revoke", "host", "--force")).status == 0
        with pytest.raises(CallFailed, match="invalid_credential"):
            await within(host.ended, 20)
        await becomes(lab.caller(), "iphone@mac", "unavailable")
        assert (await lab.caller().refused("appium_snapshot"))["code"] == "appium_unreachable"


async def test_a_second_host_with_the_same_key_and_name_is_told_so(lab, monkeypatch):
    monkeypatch.setattr("appium_mcp.cli.join.link.NAME_WAIT_SECONDS", 0)
    async with joined_host(lab) as first, joined_host(lab, wait=False) as second:
        with pytest.raises(CallFailed, match="--name"):
            await within(second.ended, 20)
        assert not first.ended.done()


@pytest.mark.promise(39)
async def test_a_hosts_own_allow_holds_on_top_of_the_labs(tmp_path):
    rules = '[joined.all]\nallow = ["role:qa", "key:first"]\n'
    own = {"pixel": 'allow = ["key:tester", "key:second"]', "iphone": "allow = []"}
    async with (
        running_lab(tmp_path, auth=AUTH, inventory=rules) as lab,
        joined_host(lab, extra=own) as host,
    ):
        for name in ("first", "second"):
            assert await states(lab.caller(name)) == {}
            await lab.caller(name).refused(
                "appium_session_management", action="create", platform="android"
            )
        assert not host.appium.sessions
        assert await states(lab.caller("tester")) == {"pixel@mac": "free"}
        await lab.caller("tester").create()
