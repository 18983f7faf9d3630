"""Who gets in, on the server's own port and through the gateway."""

import base64

import pytest

from tests.doors.webdriver.client import Suite
from tests.gateway.front import running_front
from tests.support.lab import running_lab, token


@pytest.fixture(params=["server", "gateway"])
async def door(request, tmp_path):
    async with running_front(tmp_path) as front:
        yield front.lab, front.origin if request.param == "gateway" else front.lab.origin


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


@pytest.mark.parametrize("prefix", ["", "/wd/hub"])
async def test_every_kind_of_credential_drives_the_same_session(door, prefix):
    lab, origin = door
    suite = Suite.of(lab, base=origin + prefix)
    await suite.start()
    login = await lab.caller().call("auth_login", apiKey=token("first"))
    for credential in (token("first"), login.data["sessionToken"]):
        for suite.headers in (basic(credential), {"Authorization": f"bearer {credential}"}):
            assert "Sign in" in await suite.command("GET", "source")
    await suite.sign_in()
    assert lab.appium.sessions[suite.session_id].phone.app.signed_in
    await suite.command("DELETE")
    assert suite.session_id not in lab.appium.sessions


@pytest.mark.parametrize(
    "headers", [{}, basic("wrong"), basic("é\n"), {"Authorization": "Basic !"}]
)
async def test_a_session_id_alone_is_never_enough(door, headers):
    lab, origin = door
    suite = Suite.of(lab, base=origin)
    await suite.start()
    suite.headers = headers
    lab.appium.requests.clear()
    for answer in (
        await suite.attempt("GET", "source"),
        await suite.attempt("POST", "actions", {"actions": ["x" * 100_000]}),
        await suite.try_to_start(),
        await suite.send("GET", "status"),
    ):
        assert answer.status == 401
        assert answer.headers["WWW-Authenticate"].startswith("Basic ")
    assert lab.commands() == []


async def test_a_link_is_a_base_url_until_it_expires(door):
    lab, origin = door
    link = (await lab.caller().call("appium_devices", action="webdriver_link")).data["url"]
    assert token("first") not in link
    suite = Suite.of(lab, None, link.replace(lab.origin, origin))
    await suite.start()
    assert [each["id"] for each in (await suite.send("GET", "sessions")).value] == [
        suite.session_id
    ]
    assert (await Suite.of(lab, "second", origin).send("GET", "sessions")).value == []
    assert (await Suite.of(lab, None, suite.base + "x").send("GET", "status")).status == 401
    lab.clock.offset += 9 * 3600
    assert "webdriver_link" in (await suite.send("GET", "status")).message


async def test_a_web_page_cannot_use_a_login_that_the_browser_remembers(door):
    lab, origin = door
    suite = Suite.of(lab, base=origin)
    suite.headers["Origin"] = "https://elsewhere.example.com"
    assert (await suite.try_to_start()).status == 403
    assert lab.appium.sessions == {}


async def test_a_tools_scope_quota_and_audit_hold_for_the_command_that_does_the_same(tmp_path):
    auth = {"max_sessions": 1, "tool_scopes": {"appium_screenshot": ["appium:pictures"]}}
    async with running_lab(tmp_path, auth=auth) as lab:
        assert (await Suite.of(lab, "reader").try_to_start()).status == 403
        suite = Suite.of(lab)
        await suite.start()
        assert (await suite.try_to_start()).error == "session not created"
        refused = await suite.attempt("GET", "screenshot")
        assert (refused.status, "appium:pictures" in refused.message) == (403, True)
        assert lab.audit[-1]["tool"] == "appium_screenshot"
        assert lab.audit[-1]["notes"] == {"webdriver": "GET screenshot"}


@pytest.mark.parametrize("read_only", [False, True])
async def test_status_is_ready_only_where_a_session_can_be_made(tmp_path, read_only):
    async with running_lab(tmp_path, read_only=read_only) as lab:
        assert (await Suite.of(lab).send("GET", "status")).value["ready"] is not read_only
