"""One contract for every driver: on simulated phones, through real Appium, and in Chromium."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from aiohttp import web

from appium_mcp_base.errors import CallError
from appium_mcp_devices.drivers import Driver, driver_for, touches
from appium_mcp_devices.drivers.phone import AppState, Place
from appium_mcp_devices.drivers.settings import DARK_MODE
from appium_mcp_devices.screen.sources.parsing import parse_source
from appium_mcp_devices.session import Session
from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.phone_state import NOTES_ID
from appium_mcp_devices.webdriver import OutcomeUnknown
from tests.support.chromium import browsing
from tests.support.faults import answer_with, ends_with
from tests.support.lab import running_lab

ROOT = Path(__file__).parents[3]
THROUGH_APPIUM = (pytest.mark.real, pytest.mark.xdist_group("appium"))
PHONES = [
    "simulated android",
    "simulated ios",
    pytest.param("appium android", marks=THROUGH_APPIUM),
    pytest.param("appium ios", marks=THROUGH_APPIUM),
]
on_everything = pytest.mark.parametrize(
    "back_end", [*PHONES, pytest.param("chromium", marks=pytest.mark.real)], indirect=True
)
on_phones = pytest.mark.parametrize("back_end", PHONES, indirect=True)
PAGE = """<body><input id="username">
<button id="sign-in" onclick="document.title = 'tried'">Sign in</button></body>"""


@dataclass
class BackEnd:
    """A sign-in form, with ways to ask the phone or the page itself what happened to it."""

    session: Session
    driver: Driver
    username: Callable
    was_sent: Callable
    phone: object = None

    async def element(self, name):
        query = ("accessibility id", name) if self.phone else ("css selector", f"#{name}")
        (found,) = await self.driver.find(*query)
        return found


async def own_session(lab, session_id):
    return await lab.services.lab.peek(await lab.services.lab.ownership.find(session_id))


@pytest.fixture
async def back_end(request, tmp_path):
    kind, _, platform = request.param.partition(" ")
    if kind == "chromium":
        async with browsing(tmp_path, PAGE) as page:
            session = await own_session(page.lab, page.session_id)
            yield BackEnd(
                session,
                await session.driver_in_context(),
                lambda: page.evaluate("username.value"),
                lambda: page.evaluate("document.title === 'tried'"),
            )
        return
    real = request.getfixturevalue("real_appium") if kind == "appium" else None
    async with running_lab(tmp_path, inventory=real and real.inventory) as lab:
        session = await own_session(
            lab, await lab.caller().create(platform, device=f"{platform}-0")
        )
        phone = (real or lab).phones[f"{platform}-0"]

        async def username():
            return phone.app.username

        async def was_sent():
            return bool(phone.app.error)

        yield BackEnd(session, await session.driver_in_context(), username, was_sent, phone)


@on_everything
async def test_it_reads_the_screen(back_end):
    driver, button = back_end.driver, await back_end.element("sign-in")
    tree = parse_source(await driver.source())
    assert type(back_end.session.driver_showing(tree)) is type(driver)
    assert await driver.text(button) == "Sign in"
    assert await driver.is_displayed(button) and await driver.is_enabled(button)
    bounds = await driver.bounds(button)
    assert not bounds.empty and bounds.overlap(await driver.window()) == bounds
    assert base64.b64decode(await driver.screenshot()).startswith(b"\x89PNG")
    assert await driver.find("xpath", "//nothing") == []
    assert await driver.alert_text() is None


@on_everything
async def test_it_writes_adds_to_and_replaces_a_fields_text(back_end):
    driver, element = back_end.driver, await back_end.element("username")
    for text, clear, whole in (("ab", False, "ab"), ("é", False, "abé"), ("z", True, "z")):
        await driver.write(await driver.field_by_id(element), element, text, clear=clear)
        assert await back_end.username() == await driver.read_value(element) == whole
    assert not await driver.is_password(element)


@on_everything
async def test_a_finger_and_keys_reach_what_is_under_them(back_end):
    driver, element = back_end.driver, await back_end.element("username")
    await driver.touch([touches.press((await driver.bounds(element)).centre)])
    await driver.press_keys(await driver.field_by_id(await driver.focused_element()), "hi")
    assert await back_end.username() == "hi"
    assert not await back_end.was_sent()
    await driver.click(await back_end.element("sign-in"))
    assert await back_end.was_sent()


@on_phones
async def test_a_phone_starts_stops_and_removes_apps(back_end):
    driver, phone = back_end.session.phone, back_end.phone
    await driver.activate(NOTES_ID)
    assert phone.foreground == await driver.app_in_front() == NOTES_ID
    await driver.background()
    assert phone.foreground is None
    assert await driver.stop(NOTES_ID) and NOTES_ID not in phone.running
    assert await driver.app_state(NOTES_ID) is AppState.NOT_RUNNING
    await driver.remove(NOTES_ID, keep_data=False)
    assert NOTES_ID not in phone.installed and not await driver.is_installed(NOTES_ID)
    assert APP_ID in [app.id for app in await driver.list_apps("User")]


@on_phones
async def test_a_phone_is_turned_moved_darkened_and_locked(back_end):
    driver, phone = back_end.session.phone, back_end.phone
    await driver.rotate("LANDSCAPE")
    assert phone.orientation == await driver.orientation() == "LANDSCAPE"
    await driver.set_position(Place(48.5, 2.25))
    assert phone.location[:2] == (48.5, 2.25) and (await driver.position()).latitude == 48.5
    await DARK_MODE.turn(driver, True)
    assert phone.dark_mode and await DARK_MODE.is_on(driver)
    await driver.lock(None)
    assert phone.locked and await driver.is_locked()


async def test_a_browser_refuses_what_needs_a_phone_and_another_driver_gets_plain_verbs(driving):
    session = await own_session(driving.lab, driving.session_id)
    other = driver_for(session.record.model_copy(update={"automation": "Flutter"}))
    assert other.pinch is Driver.pinch is not type(session.driver).pinch
    assert isinstance(session.driver, other)
    browser = session.record.model_copy(update={"platform": type(session.platform).GENERAL})
    with pytest.raises(CallError, match="Create an android or ios session"):
        replace(session, record=browser).require_phone()


async def test_a_relayed_command_that_gets_no_answer_unsettles_the_screen(driving):
    session = await own_session(driving.lab, driving.session_id)
    before = session.sight.reacted_by
    answer_with(driving.lab.appium, ends_with("/back"), lambda: web.Response(status=502))
    with pytest.raises(OutcomeUnknown):
        await session.wire.relay("POST", "back", b"{}", read=False, timeout=None, long=None)
    assert session.sight.reacted_by > before


def test_only_the_drivers_and_those_that_must_know_them_spell_a_command():
    """ruff keeps the clients' tables of routes to the drivers, and this the `mobile:` names.

    `certify` times bare commands through the WebDriver door, as a suite would send them.
    """
    allowed = re.compile(r"/(drivers|webdriver|simulated|export)/|/certify/phone\.py")
    sending = re.compile(r'wire\.(mobile|execute)\(|"mobile: [\w{]+[}"]')
    sources = [*ROOT.glob("appium_mcp/**/*.py"), *ROOT.glob("devices/**/*.py")]
    spelling = {
        f"/{each.relative_to(ROOT)}" for each in sources if sending.search(each.read_text())
    }
    assert spelling and [each for each in spelling if not allowed.search(each)] == []
