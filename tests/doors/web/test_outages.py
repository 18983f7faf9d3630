"""The pages while the server, the network or the phone does not answer, and afterwards."""

import signal

import aiohttp
import pytest
from yarl import URL

from appium_mcp.doors.web.live import feeds, routes
from tests.doors.web.network import network_to
from tests.doors.web.phones import centre_of, live_link
from tests.support.callers import Caller
from tests.support.faults import Gate, ends_with
from tests.support.lab import Clock, inventory_for, running_lab, simulated_appium, token, until
from tests.support.processes import server_process

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

LIVE = "Live, by screenshots"
# The page has taken three seconds to notice the pause.
PAST_THE_TURN_MS = (routes.MAX_TURN_SECONDS - 2) * 1000


async def forget_broken_connections(browser):
    assert [line for line in await browser.console() if "net::ERR_" not in line] == []


async def test_a_paused_server(browser, tmp_path):
    async with simulated_appium() as appium, aiohttp.ClientSession() as http:
        (inventory := tmp_path / "inventory.toml").write_text(inventory_for(appium.url))
        with server_process(inventory=inventory) as server:
            session_id = await Caller(http, server.url, token("first")).create()
            phone = appium.sessions[session_id].phone
            origin = f"http://127.0.0.1:{server.port}"
            await browser.sign_in(f"{origin}/#/sessions/{session_id}", token("first"))
            await browser.click("Control")
            await browser.sees(LIVE)
            kept = await browser.run("return sessionStorage['appium-mcp-session-token']")

            server.send_signal(signal.SIGSTOP)
            try:
                await browser.on_picture((0.5, 0.2))  # The page cannot know yet.
                await browser.sees("Not live", "does not answer", "This is how things stood at")
                assert LIVE not in await browser.text()
                await browser.run(f"return new Promise((go) => setTimeout(go, {PAST_THE_TURN_MS}))")
                server.send_signal(signal.SIGCONT)
                await browser.sees(LIVE, "took too long to reach the server")
                await browser.stops_seeing("does not answer")
                assert not phone.events

                server.send_signal(signal.SIGSTOP)
                await browser.click("Sign out")
                await browser.sees("Sign in", "the server has not confirmed it")
                assert await browser.run("return sessionStorage.length") == 0
            finally:
                server.send_signal(signal.SIGCONT)
            await browser.stops_seeing("the server has not confirmed it")
            error = await Caller(http, server.url, kept).refused("auth_whoami")
            assert error["code"] == "invalid_credential"
    assert [line for line in await browser.console() if "409" not in line] == []


async def test_a_dropped_network(browser, lab):
    phone = lab.appium.sessions[await lab.caller().create()].phone
    phone.app.focus = "username"
    link = URL(await live_link(lab.caller(), control=True))
    async with network_to(lab) as network:
        await browser.visit(network.origin + link.path)
        await browser.sees(LIVE)
        network.drop()
        await browser.sees("Not live", "does not answer")
        await browser.click("Text to type")
        await browser.press("482913\n")
        await browser.sees("nothing was sent")
        network.is_up = True
        await browser.sees(LIVE)
        assert not phone.events
        await browser.press("\n")
        await until(lambda: phone.app.username == "482913")

        await browser.sign_in(network.origin, token("second"))
        await browser.control("Take ios-0")
        network.drop()
        await browser.click("Take ios-0")
        await browser.sees("may or may not have been done", "This is how things stood at")
        await lab.caller("bot").create("ios")
        network.is_up = True
        await browser.control("Queue ios-0")
        assert "how things stood" not in await browser.text()
        await browser.visit("about:blank")
    await forget_broken_connections(browser)


async def test_screenshots_that_stall(browser, lab, monkeypatch):
    monkeypatch.setattr(feeds, "STALL_SECONDS", 0.5)
    phone = lab.appium.sessions[await lab.caller().create()].phone
    await browser.visit(await live_link(lab.caller(), control=True))
    await browser.sees(LIVE)
    gate = Gate(lab.appium, ends_with("/screenshot"))
    await browser.sees("The device has stopped sending pictures", "Not live")
    await browser.on_picture((0.5, 0.2))
    await browser.sees("nothing was sent")
    gate.open()
    await browser.sees(LIVE)
    assert not phone.events


async def test_a_person_carries_on_when_their_replica_stops(browser, tmp_path, redis_server):
    async with simulated_appium() as appium:
        shared = {"appium": appium, "store": redis_server.url, "clock": Clock()}
        async with running_lab(tmp_path, **shared) as two, network_to(two) as network:
            async with running_lab(tmp_path, **shared) as one:
                await one.caller("second").create("ios")
                network.route_to(one)
                await browser.sign_in(network.origin, token("first"))
                await browser.click("Queue ios-0")
                await browser.sees("1. You")
                network.route_to(one, two)
                await browser.click("Take android-0")
                await browser.click("Open android-0")
                await browser.click("Control")
                await browser.sees(LIVE)
                network.route_to(two)
            await browser.sees("You are no longer in the queue for ios-0", LIVE)

            phone = appium.phones["android-0"]
            await browser.on_picture(
                await centre_of(two, await live_link(two.caller()), "username")
            )
            await until(lambda: phone.app.focus == "username")
            await two.caller("admin").call(
                "appium_devices", action="release", device="android-0", reason="It is needed"
            )
            await browser.sees("Your session on android-0 has ended", "It is needed")
            await browser.visit("about:blank")
    await forget_broken_connections(browser)
