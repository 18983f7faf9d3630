"""Who gets a live link, and when it stops working."""

import asyncio
import base64

import pytest

from appium_mcp.doors.web.pages import STATIC_FOLDER
from appium_mcp.links import refusal_page
from appium_mcp.rules.link_grants import LINK_SECONDS
from tests.auth.issuer import running_issuer
from tests.doors.web.phones import live_link
from tests.doors.web.watching import send, watching
from tests.support.faults import Gate, ends_with
from tests.support.lab import running_lab, token


async def assert_dead(lab, link):
    for method, rest in (("GET", "/frames"), ("GET", "/elements"), ("POST", "/input")):
        response = await lab.http.request(method, link + rest, json={"kind": "back"})
        assert (response.status, await response.text()) == (404, refusal_page().text), rest
    page = await lab.http.get(link)
    assert (page.status, await page.read()) == (404, (STATIC_FOLDER / "live.html").read_bytes())


def everything_stored(lab):
    return b"".join(path.read_bytes() for path in lab.server.settings.home.glob("*.*"))


@pytest.fixture
async def first(lab):
    caller = lab.caller("first")
    caller.session_id = await caller.create()
    return caller


@pytest.mark.promise(1, 5, 6)
@pytest.mark.parametrize("other", ["second", "admin"])
async def test_only_the_holder_gets_one(lab, first, other):
    arguments = {"action": "live_view", "sessionId": first.session_id}
    error = await lab.caller(other).refused("appium_devices", **arguments)
    assert error["code"] == "not_session_owner"


@pytest.mark.promise(6)
async def test_a_changed_link_or_one_of_another_kind_gets_the_plain_page(lab, first):
    link = await live_link(first)
    await assert_dead(lab, link[:-30] + ("A" if link[-30] != "A" else "B") + link[-29:])
    upload = await first.call("appium_artifacts", action="upload", name="app.apk")
    await assert_dead(lab, upload.data["uploadUrl"].replace("/upload/", "/live/"))


@pytest.mark.promise(6)
async def test_it_dies_with_its_session_and_never_shows_the_next_holder(lab):
    first = lab.caller("first")
    session_id = await first.create("ios")
    link = await live_link(first, control=True)
    async with watching(lab.http, link) as watcher:
        await watcher.frame()
        await first.delete(session_id)
        await lab.caller("second").create("ios")
        assert await watcher.ending() == "session_ended"
    await assert_dead(lab, link)


async def test_it_expires_even_in_the_middle_of_a_stream(tmp_path):
    async with running_lab(tmp_path, idle_timeout_ms=3_600_000) as lab:
        await lab.caller().create()
        link = await live_link(lab.caller(), control=True)
        lab.clock.offset += LINK_SECONDS - 10
        async with watching(lab.http, link) as watcher:
            await watcher.frame()
            lab.clock.offset += 10
            assert await watcher.ending() == "link_expired"
        await assert_dead(lab, link)


@pytest.mark.promise(11)
@pytest.mark.parametrize("ending", ["revoked key", "logout"])
async def test_it_dies_with_the_credential_that_asked_for_it(lab, first, ending):
    if ending == "logout":
        login = await first.call("auth_login", apiKey=token("first"))
        first = lab.caller_with(f"Bearer {login.data['sessionToken']}")
    link = await live_link(first, control=True)
    async with watching(lab.http, link) as watcher:
        assert await send(lab.http, link, kind="back") == (200, None)
        if ending == "logout":
            await first.call("auth_logout")
        else:
            await lab.server.auth.authenticator.keys.revoke("first")
        assert await watcher.ending() == "invalid_credential"
    await assert_dead(lab, link)


@pytest.mark.promise(10, 14)
async def test_it_neither_shows_a_credential_nor_is_one(lab, first):
    link = await live_link(first, control=True)
    sealed = link.rpartition("/")[2]
    decoded = b"".join(base64.urlsafe_b64decode(each + "==") for each in sealed.split("."))
    assert first.session_id.encode() not in decoded
    # Even one who can open the seal finds only a short-lived token.
    claims = await lab.services.links.open("live", sealed)
    assert "secret-of-ample-length" not in str(claims)
    assert claims["held"].encode() not in decoded + everything_stored(lab)
    for attempt in (link, sealed):
        error = await lab.caller_with(attempt).refused("auth_whoami")
        assert error["code"] == "invalid_credential"
    assert sealed not in str(lab.audit)


@pytest.mark.promise(14)
async def test_a_long_oauth_token_works_until_it_expires_and_is_not_stored_readably(tmp_path):
    async with (
        running_issuer() as issuer,
        running_lab(tmp_path, auth={"oauth": [issuer.entry()]}) as lab,
    ):
        jwt = issuer.token(groups=["a-group"] * 1500, exp=int(lab.clock()) + 120)
        await lab.caller_with(jwt).create()
        link = await live_link(lab.caller_with(jwt), control=True)
        assert len(link) < 1000 < 15_000 < len(jwt)
        assert await send(lab.http, link, kind="back") == (200, None)
        assert lab.audit[-1]["credential"] == "oauth"
        stored = everything_stored(lab)
        assert b"live-tokens/" in stored
        assert jwt[-60:].encode() not in stored
        lab.clock.offset += 121
        await assert_dead(lab, link)


async def test_control_needs_the_use_scope(tmp_path):
    keys = [
        {
            "id": name,
            "secret": f"{name}-secret-of-ample-length",
            "subject": "one",
            "scopes": [scope],
        }
        for name, scope in (("user", "appium:use"), ("reader", "appium:read"))
    ]
    async with running_lab(tmp_path, auth={"api_keys": keys}) as lab:
        mine = {"sessionId": await lab.caller("user").create()}
        reader = lab.caller("reader")
        error = await reader.refused("appium_devices", action="live_view", control=True, **mine)
        assert error["code"] == "insufficient_scope"
        assert lab.audit[-1]["decision"] == "deny"
        link = await live_link(reader, **mine)
        assert await send(lab.http, link, kind="back") == (403, "not_allowed")
        async with watching(lab.http, link) as watcher:
            await watcher.frame()


async def test_it_is_no_way_round_a_tools_own_scope(tmp_path):
    scopes = {"appium_set_value": "typing", "appium_snapshot": "reading"}
    async with running_lab(tmp_path, auth={"tool_scopes": scopes}) as lab:
        await lab.caller().create()
        link = await live_link(lab.caller(), control=True)
        assert await send(lab.http, link, kind="text", text="x") == (403, "insufficient_scope")
        assert (await lab.http.get(f"{link}/elements")).status == 403
    async with running_lab(tmp_path / "b", auth={"tool_scopes": {"appium_screenshot": "x"}}) as lab:
        await lab.caller().create()
        error = await lab.caller().refused("appium_devices", action="live_view")
        assert error["code"] == "insufficient_scope"


async def test_a_stuck_job_can_be_watched_and_a_tap_does_not_wait_behind_it(lab, first):
    gate = Gate(lab.appium, ends_with("/source"))
    stuck = asyncio.create_task(first.call("appium_get_page_source"))
    await gate.reached.wait()
    link = await live_link(first, control=True)
    async with watching(lab.http, link) as watcher:
        await watcher.frame()
    assert await send(lab.http, link, kind="back") == (409, "device_busy")
    gate.open()
    await stuck
    await first.call("appium_get_window_size")
    assert not lab.appium.sessions[first.session_id].phone.events
