"""Random callers send random commands through every door, and the server is killed among them.

The judge is the phone's own whole state.
"""

import asyncio
import base64
import copy
import os
import random
from contextlib import AsyncExitStack, suppress
from dataclasses import asdict

import aiohttp
import pytest
from aiohttp import web

from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.phone import PERMISSIONS
from appium_mcp_devices.simulated.phone_state import NOTES_ID
from appium_mcp_store import StoreUnavailable, open_store
from tests.devices.cleanup.steps import APPS, DEVICES, FILES, clean, keeping, phones_of
from tests.doors.web.watching import send
from tests.doors.webdriver.client import Suite
from tests.standins.controls import CONTROLS_ID, ControlsApp
from tests.support.lab import Clock, running_lab, simulated_appium, until
from tests.tools.device.conftest import upload_app

pytestmark = pytest.mark.promise(37, 38)

ROUNDS = 14
KINDS = {
    "personal": {},
    "listed": {"dedicated": True},
    "erasable": {"dedicated": True, "clear_data": ("com.example.*",)},
    "warm": {"dedicated": True, "warm": True},
}
TYPED_FIELDS = ("email", "nickname", "city", "first_name", "last_name", "search", "digits")
OWN_FILE = "/sdcard/DCIM/me.jpg"


def whole_state(phone, *, with_taps):
    """Taps alone keep no phone, so they count only where the lab may erase the app."""
    saved = copy.copy(phone.controls)
    saved.stop()
    controls = asdict(saved)
    apps = {
        app_id: {"build": phone.build_of(app_id), "data": set(phone.app_data.get(app_id, ()))}
        for app_id in phone.installed
    }
    if CONTROLS_ID in apps:
        apps[CONTROLS_ID] |= controls if with_taps else {n: controls[n] for n in TYPED_FIELDS}
    if APP_ID in apps:
        apps[APP_ID] |= {"user": phone.app.username, "password": phone.app.password}
    return apps | {
        "files": dict(phone.files),
        "permissions": {key for key, state in phone.permissions.items() if state == "yes"},
        "radios": (phone.airplane_mode, dict(phone.radios)),
        "settings": (phone.dark_mode, phone.locale, phone.time_zone, phone.input_method),
        "surroundings": (phone.orientation, phone.location, phone.clipboard, phone.locked),
        "messages": list(phone.messages),
        "search": phone.settings.search,
    }


class Holder:
    """One caller's session, with every door to it."""

    def __init__(self, lab, name, session_id, phone, draw):
        self.lab, self.caller, self.phone, self.draw = lab, lab.caller(name), phone, draw
        self.suite, self.session_id = Suite.of(lab, name), session_id
        self.suite.session_id = session_id
        self.text = f"{name}{draw.randrange(1000)}"

    async def act(self):
        doors = (self.open_a_form, self.type, self.tool, self.flow, self.suite_command, self.watch)
        await self.draw.choice(doors)()

    async def tap(self, text):
        await self.caller.attempt("appium_gesture", action="tap", strategy="text", selector=text)

    async def open_a_form(self):
        await self.caller.attempt("appium_mobile_press_key", key="HOME")
        for text in self.draw.choice((["Demo"], ["Controls", "Fields"], ["Settings"], ["Notes"])):
            if any(view.text == text for view in self.phone.screen.views.values()):
                await self.tap(text)

    async def type(self):
        fields = [v for v in self.phone.screen.views.values() if v.kind in ("field", "secret")]
        if not fields:
            return await self.open_a_form()
        await self.touch(self.draw.choice(fields))
        way = self.draw.choice(("tool", "keys", "drawn keyboard"))
        if way == "tool":
            await self.caller.attempt("appium_set_value", w3cActions=True, text=self.text)
        elif way == "keys" or not self.phone.screen.view("key-a"):
            strokes = [{"type": kind, "value": "x"} for kind in ("keyDown", "keyUp")]
            source = {"type": "key", "id": "keys", "actions": strokes}
            await self.suite.attempt("POST", "actions", {"actions": [source]})
        else:
            await self.touch(self.phone.screen.view("key-a"))
        return None

    async def touch(self, view):
        x, y = view.rect.times(self.phone.screen.scene.unit).centre
        name = "tap" if self.phone.platform == "ios" else "clickGesture"
        await self.suite.script(f"mobile: {name}", x=round(x), y=round(y))

    async def tool(self):
        draw, path = self.draw, f"/sdcard/Download/{self.text}.txt"
        app_id = draw.choice((NOTES_ID, "com.example.shop"))
        if draw.random() < 0.2:
            app = await upload_app(self.caller, self.phone.platform, app_id)
            return await self.caller.attempt(APPS, action="install", path=app)
        payload = base64.b64encode(self.text.encode()).decode()
        grant = {"permissions": [PERMISSIONS[0]]}
        if self.phone.platform == "ios":
            grant = {"access": {"camera": "yes"}}
        name, arguments = draw.choice(
            [
                (FILES, {"action": "push", "remotePath": path, "payloadBase64": payload}),
                (APPS, {"action": "activate", "id": draw.choice((APP_ID, CONTROLS_ID))}),
                (APPS, {"action": "deep_link", "url": f"demo://user/{self.text}"}),
                ("appium_mobile_clipboard", {"action": "set", "content": self.text}),
                ("appium_geolocation", {"action": "set", "latitude": 48.8, "longitude": 2.3}),
                ("appium_orientation", {"action": "set", "orientation": "LANDSCAPE"}),
                ("appium_mobile_device_control", {"action": "set_dark_mode", "on": True}),
                ("appium_mobile_device_control", {"action": "lock"}),
                ("appium_mobile_permissions", {"action": "update", "id": NOTES_ID, **grant}),
            ]
        )
        return await self.caller.attempt(name, **arguments)

    async def flow(self):
        if APP_ID in self.phone.installed and not self.phone.locked:
            fields = (f"- tapOn: {f}\n- inputText: {self.text}\n" for f in ("Username", "Password"))
            flow = f"- launchApp: {APP_ID}\n{''.join(fields)}- pressKey: Enter\n"
            await self.caller.attempt("appium_flow", flow=flow)

    async def suite_command(self):
        if self.draw.random() < 0.2:
            return await self.suite.attempt("POST", "ime/activate", {"engine": "other/.Keys"})
        name, arguments = self.draw.choice(
            [
                ("setConnectivity", {"wifi": False, "airplaneMode": True}),
                ("setConnectivity", {"data": False}),
                ("toggleGps", {}),
                ("bluetooth", {"action": "disable"}),
                ("sendSms", {"phoneNumber": "555", "message": self.text}),
                ("pushFile", {"remotePath": "/sdcard/shared.txt", "payload": "aGk="}),
                ("pressKey", {"keycode": 29}),
            ]
        )
        return await self.suite.script(f"mobile: {name}", **arguments)

    async def watch(self):
        link = (await self.caller.call(DEVICES, action="live_view", control=True)).data["url"]
        await send(self.lab.http, link, kind="text", text=self.text)


class Day:
    def __init__(self, folder, appium, kind, draw):
        self.folder, self.appium, self.kind, self.draw = folder, appium, kind, draw
        (self.phone,) = appium.phones.values()
        self.stack, self.clock, self.kills = AsyncExitStack(), Clock(), 0
        self.commands_to_live, self.is_dead = None, False
        appium.intercept = self.intercept

    def state(self):
        return whole_state(self.phone, with_taps=self.kind == "erasable")

    async def start(self):
        source = phones_of(self.appium, phone=KINDS[self.kind])
        options = {"appium": self.appium, "source": source, "clock": self.clock}
        self.lab = await self.stack.enter_async_context(running_lab(self.folder, **options))

    async def intercept(self, received):
        """At a kill the command on its way may still arrive, and nothing after it does."""
        if self.commands_to_live is not None and not self.is_dead:
            self.commands_to_live -= 1
            if self.commands_to_live < 0:
                self.is_dead, self.lab.services.store.commit = True, unreachable
                if self.draw.random() < 0.5:
                    return None
        return web.Response(status=502) if self.is_dead else None

    async def restart(self):
        services = self.lab.services
        await services.lab.finish_work(0)
        await asyncio.sleep(0)
        await services.lab.finish_work(0)
        await self.stack.aclose()
        store = await open_store(self.folder / "home", None)
        await store.commit({f"replica/{services.lab.replica.id}": None})
        await store.close()
        self.is_dead, self.kills = False, self.kills + 1
        await self.start()

    async def hold(self, name, baseline):
        """With a baseline, the phone is judged as the caller gets it."""
        caller, platform, asked = self.lab.caller(name), self.phone.platform, {}
        if baseline is None:
            named = {"appPackage" if platform == "android" else "bundleId": APP_ID}
            app_id = self.draw.choice((NOTES_ID, "com.example.shop"))
            asked = self.draw.choice(
                [named, {"app": await upload_app(caller, platform, app_id)}, {}]
                + [{"language": "fr", "locale": "FR"}] * (platform == "android")
            )
        for _ in range(2 * (self.kind == "warm")):  # The second round opens the session.
            await self.lab.pass_time()
        session_id = await caller.create(platform, capabilities=asked)
        if baseline is not None:
            self.judge(baseline)
            self.is_judged = True
        holder = Holder(self.lab, name, session_id, self.phone, self.draw)
        for _ in range(self.draw.randrange(7)):
            await holder.act()
        await caller.delete(session_id)

    def judge(self, baseline):
        found = self.state()
        for name in baseline.keys() - found.keys():
            assert self.kind != "personal", f"{name} was removed from a person's phone"
            del baseline[name]  # A listed phone loses the app under a holder's build.
        if found != baseline:
            pytest.fail(
                str({k: (v, baseline.get(k)) for k, v in found.items() if v != baseline.get(k)})
            )

    async def until_at_rest(self):
        admin = self.lab.caller("admin")

        async def is_at_rest():
            await admin.attempt(DEVICES, action="release", device="phone")
            await self.lab.pass_time(6)
            return (await admin.device("phone"))["state"] in ("free", "kept")

        await until(is_at_rest)

    async def decide(self, baseline):
        """An admin erases a lab's phone, and accepts what is on a person's or cannot be erased."""
        if self.kind != "personal":
            await clean(self.lab, "phone")
        found = self.state()
        for item in await keeping(self.lab, "phone"):
            names = {"a text message": ["messages"]}.get(item, [item])
            for name in names if names[0] in found else (APP_ID, NOTES_ID):
                baseline |= {name: found[name]} if name in found else {}
        await clean(self.lab, "phone", share=True)


async def unreachable(*_, **__):
    raise StoreUnavailable("The server is dead")


@pytest.mark.parametrize("seed", range(int(os.environ.get("APPIUM_MCP_TEST_SEEDS", 1))))
@pytest.mark.parametrize("kind", KINDS)
async def test_no_different_caller_finds_a_difference(tmp_path, platform, kind, seed):
    draw = random.Random(f"{platform} {kind} {seed}")
    async with simulated_appium({"phone": platform}) as appium:
        day = Day(tmp_path, appium, kind, draw)
        phone = day.phone
        phone.files[OWN_FILE] = b"a photo"
        if kind == "personal":
            phone.controls = ControlsApp(phone_number="555 0100")
            for app_id in (APP_ID, NOTES_ID):
                phone.store_in(app_id, "the owner's")
        baseline, last, judged = day.state(), None, 0
        await day.start()
        async with day.stack:
            for _ in range(ROUNDS):
                name, day.is_judged = draw.choice(("first", "second", "tester")), False
                if name != last and await keeping(day.lab, "phone"):
                    await day.decide(baseline)
                day.commands_to_live = draw.randrange(40) if draw.random() < 0.5 else None
                try:
                    await day.hold(name, None if name == last else baseline)
                except (AssertionError, aiohttp.ClientError):
                    # A create may name an app that an earlier holder's build took with it.
                    if not day.is_dead and APP_ID in phone.installed:
                        raise
                day.commands_to_live = None
                if day.is_dead:
                    with suppress(StoreUnavailable):
                        await day.restart()
                await day.until_at_rest()
                if day.is_judged:
                    last, judged = name, judged + 1
                elif name != last:
                    last = None
    assert judged > 3
    assert day.kills
    assert phone.files[OWN_FILE] == b"a photo"
    if kind == "personal":
        assert phone.controls.phone_number == "555 0100"
        assert all("the owner's" in phone.app_data[each] for each in (APP_ID, NOTES_ID))
