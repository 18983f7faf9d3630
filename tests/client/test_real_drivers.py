"""The official client, this server, Appium and its real drivers, over stand-in phones."""

import asyncio
import base64
import io
import json

import pytest
from mcp import Client
from PIL import Image

from tests.devices.lab.steps import SESSIONS, create_error, states
from tests.support.lab import running_lab, token

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("appium")]


@pytest.fixture
async def lab(tmp_path, real_appium):
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        yield lab


@pytest.mark.promise(1)
async def test_two_callers_sign_in_at_once_and_cannot_touch_each_other(lab, real_appium):
    both_open, ids = asyncio.Barrier(2), {}

    async def sign_in(name, other, device):
        async with Client(lab.url) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, {"authToken": token(name), **arguments})
                return result.content[0]

            async def find(selector):
                found = await call(
                    "appium_find_element", strategy="accessibility id", selector=selector
                )
                return found.text.split("'")[1]

            created = await call(SESSIONS, action="create", device=device)
            ids[name] = created.text.splitlines()[0].rpartition(" ")[2]
            await both_open.wait()
            trespass = await call("appium_gesture", action="tap", x=1, y=1, sessionId=ids[other])
            assert json.loads(trespass.text)["error"]["code"] == "not_session_owner"

            await call("appium_set_value", elementUUID=await find("username"), text=name)
            await call("appium_set_value", elementUUID=await find("password"), text="pässwörd 🔑")
            await call("appium_gesture", action="tap", elementUUID=await find("sign-in"))
            greeting = await call("appium_get_text", elementUUID=await find("greeting"))
            assert f"Welcome, {name}" in greeting.text
            picture = Image.open(
                io.BytesIO(base64.b64decode((await call("appium_screenshot")).data))
            )
            assert picture.height > picture.width
            assert "deleted successfully" in (await call(SESSIONS, action="delete")).text

    await asyncio.gather(
        sign_in("first", "second", "android-0"), sign_in("second", "first", "ios-0")
    )

    for name, udid in [("first", "android-0"), ("second", "ios-0")]:
        done = [(each.kind, each.target, each.detail) for each in real_appium.phones[udid].events]
        typed = [each[1:] for each in done if each[0] == "type"]
        assert typed == [("username", name), ("password", "pässwörd 🔑")]
        assert [each[1] for each in done if each[0] == "tap"].count("sign-in") == 1
    used = [(await states(lab.caller()))[udid] for udid in ("android-0", "ios-0")]
    assert used == ["kept", "kept"]  # Each was signed in to an app that its create did not name.
    assert not real_appium.sessions()


@pytest.mark.promise(3)
async def test_a_second_create_does_not_take_over_the_phone(lab, real_appium):
    first, second = lab.caller("first"), lab.caller("second")
    await first.create(device="android-0")
    error = await create_error(second, capabilities={"appium:options": {"udid": "android-0"}})
    assert error["code"] == "device_busy"
    await second.create(device="android-1")
    forwards = {each.line for each in real_appium.adb_calls if each.line.startswith("forward tcp:")}
    assert len({line.split()[1] for line in forwards}) == len(forwards) >= 2
    await first.call("appium_get_window_size")


@pytest.mark.promise(19)
@pytest.mark.parametrize("udid", ["android-0", "ios-0"])
async def test_a_take_over_is_noticed_and_a_runners_session_can_be_attached(lab, real_appium, udid):
    caller = lab.caller()
    await caller.create(None, device=udid)
    platform, driver = ("iOS", "XCUITest") if "ios" in udid else ("Android", "UiAutomator2")
    wanted = {"platformName": platform, "appium:automationName": driver, "appium:udid": udid}
    body = {"capabilities": {"alwaysMatch": wanted | real_appium.capabilities(udid)}}
    await lab.http.post(f"{real_appium.url}/session", json=body)  # Appium lists it when it is dead.
    async with lab.http.post(f"{real_appium.url}/session", json=body) as response:
        newcomer = (await response.json())["value"]["sessionId"]
    told = await caller.refused("appium_get_window_size")
    assert (told["code"], "taken over" in told["message"]) == ("session_ended", True)
    await lab.settle()
    for _ in range(2):
        await lab.pass_time(6)
    assert "straight on Appium" in (await caller.device(udid))["reason"]
    async with lab.http.get(f"{real_appium.url}/session/{newcomer}/source") as response:
        assert response.status == 200
    await lab.http.delete(f"{real_appium.url}/session/{newcomer}")
    await lab.pass_time(6)
    assert (await states(caller))[udid] == "free"
    assert not real_appium.sessions()

    async with lab.http.post(f"{real_appium.url}/session", json=body) as response:
        runners = (await response.json())["value"]["sessionId"]
    await caller.call(SESSIONS, action="attach", sessionId=runners)
    assert (await caller.device(udid))["state"] == "busy"
    await caller.call("appium_get_window_size")
    await caller.call(SESSIONS, action="detach")
    assert list(real_appium.sessions()) == [runners]
