"""A WebDriver server on loopback that answers as Appium does, for simulated phones."""

import re
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import aiohttp
import orjson
from aiohttp import web

from appium_mcp_devices.simulated.mobile import run_mobile
from appium_mcp_devices.simulated.phone import SimulatedPhone
from appium_mcp_devices.simulated.phone_state import Build
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.session import SimulatedSession

MAX_REQUEST_BYTES = 128 * 1024 * 1024
_APP_ID = re.compile(rb"com\.example\.\w+")
_BOTH = {
    "POST appium/app/background": "backgroundApp",
    "POST appium/device/activate_app": "activateApp",
    "POST appium/device/app_installed": "isAppInstalled",
    "POST appium/device/app_state": "queryAppState",
    "POST appium/device/hide_keyboard": "hideKeyboard",
    "POST appium/device/install_app": "installApp",
    "GET appium/device/is_keyboard_shown": "isKeyboardShown",
    "POST appium/device/is_locked": "isLocked",
    "POST appium/device/lock": "lock",
    "POST appium/device/pull_file": "pullFile",
    "POST appium/device/push_file": "pushFile",
    "POST appium/device/remove_app": "removeApp",
    "GET appium/device/system_time": "getDeviceTime",
    "POST appium/device/system_time": "getDeviceTime",
    "POST appium/device/terminate_app": "terminateApp",
    "POST appium/device/unlock": "unlock",
    "POST url": "deepLink",
}
_METHODS = {
    "android": {
        **_BOTH,
        "GET appium/device/current_activity": "getCurrentActivity",
        "GET appium/device/current_package": "getCurrentPackage",
        "POST appium/device/get_clipboard": "getClipboard",
        "POST appium/device/open_notifications": "openNotifications",
        "POST appium/device/press_keycode": "pressKey",
        "GET location": "getGeolocation",
        "POST location": "setGeolocation",
    },
    "ios": {
        **_BOTH,
        "POST appium/device/get_clipboard": "getClipboard",
        "POST appium/device/set_clipboard": "setClipboard",
        "POST appium/device/shake": "shake",
        "POST location": "setSimulatedLocation",
    },
}
_ALSO_CALLED = {
    "appId": "bundleId",
    "appPath": "app",
    "bundleId": "appId",
    "data": "payload",
    "path": "remotePath",
}


@dataclass(frozen=True, slots=True)
class Received:
    method: str
    path: str
    """As it was sent, with its percent escapes."""
    body: Any


class SimulatedAppium:
    session_class = SimulatedSession

    def __init__(self, phones: Iterable[SimulatedPhone]) -> None:
        self.phones = {phone.udid: phone for phone in phones}
        self.sessions: dict[str, SimulatedSession] = {}
        self._holders: dict[str, str] = {}
        self._runner: web.ServerRunner | None = None

    async def start(self, port: int = 0) -> str:
        server = web.Server(self._handle, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, backlog=1024).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self) -> None:
        """Sessions are lost, as when Appium restarts; the phones keep their state."""
        self.sessions.clear()
        if self._runner:
            await self._runner.cleanup()
            self._runner = None

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            body = None
            if request.body_exists:
                body = orjson.loads(await request.clone(client_max_size=MAX_REQUEST_BYTES).read())
            return await self._respond(Received(request.method, request.rel_url.raw_path, body))
        except Refusal as refusal:
            return _response(refusal.to_json(), refusal.status)
        except (KeyError, TypeError, ValueError) as error:
            refused = Refusal("invalid argument", f"Bad parameters: {error!r}")
            return _response(refused.to_json(), refused.status)

    async def _respond(self, received: Received) -> web.StreamResponse:
        return _response(await self._answer(received))

    async def _answer(self, received: Received) -> Any:
        method, body = received.method, received.body or {}
        match method, *map(unquote, received.path.strip("/").split("/")):
            case "GET", "status":
                return {"ready": True, "message": "Simulated", "build": {"version": "simulated"}}
            case "POST", "session":
                return await self._create(body["capabilities"])
            case _, "session", session_id, *route:
                session = self.sessions.get(session_id)
                if session is None:
                    raise Refusal(
                        "invalid session id", "A session is either terminated or not started"
                    )
                if method == "DELETE" and not route:
                    del self.sessions[session_id]
                    return None
                answer = await _run(session, method, route, body)
                session.phone.after_command()
                return answer
        raise Refusal("unknown command", "The requested resource could not be found")

    async def _create(self, asked: dict[str, Any]) -> dict[str, Any]:
        merged = {**asked.get("alwaysMatch", {}), **(asked.get("firstMatch") or [{}])[0]}
        capabilities = {name.removeprefix("appium:"): value for name, value in merged.items()}
        capabilities |= capabilities.pop("options", {})
        phone = self._pick(str(capabilities.get("platformName")).lower(), capabilities.get("udid"))
        phone.before_session()
        session_id = str(uuid.uuid4())
        capabilities["udid"] = phone.udid
        app_id = capabilities.get("appPackage") or capabilities.get("bundleId")
        if phone.platform == "android":
            _set_region(phone, capabilities)
        if app := capabilities.get("app"):
            app_id, build = await _download(app)
            _install_at_start(phone, app_id, build, capabilities)
            capabilities.setdefault(
                "appPackage" if phone.platform == "android" else "bundleId", app_id
            )
        if app_id and phone.platform == "android" and not capabilities.get("noReset"):
            phone.clear_data(app_id)  # The Android driver's resetAUT.
        if app_id and capabilities.get("autoLaunch", True):
            if app_id in phone.running and (
                capabilities.get("forceAppLaunch") or not capabilities.get("noReset")
            ):
                phone.terminate(app_id)
            phone.activate(app_id)
        self.sessions.pop(self._holders.get(phone.udid, ""), None)
        self._holders[phone.udid] = session_id
        self.sessions[session_id] = self.session_class(phone, capabilities)
        # It has no stream, and the port that was asked for would be somebody else's.
        answered = {**capabilities, "mjpegServerPort": None}
        # UiAutomator2 always asks the phone, and XCUITest only when it is given no version.
        if phone.platform == "android" or not capabilities.get("platformVersion"):
            answered["platformVersion"] = phone.os_version
        return {"sessionId": session_id, "capabilities": answered}

    def _pick(self, platform: str, udid: str | None) -> SimulatedPhone:
        if udid is not None:
            if udid in self.phones and self.phones[udid].platform == platform:
                return self.phones[udid]
            raise Refusal("session not created", f"Device {udid} was not in the list of devices")
        for phone in self.phones.values():
            if phone.platform == platform and self._holders.get(phone.udid) not in self.sessions:
                return phone
        raise Refusal("session not created", f"No {platform} device is free")


def _response(value: Any, status: int = 200) -> web.Response:
    reply = orjson.dumps({"value": value})
    return web.Response(status=status, body=reply, content_type="application/json")


async def _run(session: SimulatedSession, method: str, route: list[str], body: Any) -> Any:
    if route == ["execute", "sync"]:
        return await _execute(session, body["script"], (body["args"] or [{}])[0])
    if name := _METHODS[session.phone.platform].get(f"{method} {'/'.join(route)}"):
        renamed = {_ALSO_CALLED[key]: body[key] for key in body.keys() & _ALSO_CALLED}
        return await _execute(session, name, {**renamed, **body, **body.get("location", {})})
    return session.run(method, route, body)


async def _execute(session: SimulatedSession, script: str, arguments: dict[str, Any]) -> Any:
    name = script.removeprefix("mobile:").strip()
    if name != "installApp":
        return run_mobile(session, name, arguments)
    phone = session.phone
    phone.install(*await _download(arguments["appPath" if phone.platform == "android" else "app"]))
    return None


def _set_region(phone: SimulatedPhone, capabilities: dict[str, Any]) -> None:
    """The Android driver's initDevice changes the phone itself, and nothing changes it back."""
    if capabilities.get("language") and capabilities.get("locale"):
        phone.locale = f"{capabilities['language']}_{capabilities['locale']}"
    phone.time_zone = capabilities.get("timeZone", phone.time_zone)


def _install_at_start(
    phone: SimulatedPhone, app_id: str, build: Build, capabilities: dict[str, Any]
) -> None:
    """As UiAutomator2's initAUT and XCUITest's checkAutInstallationState decide."""
    if app_id in phone.installed:
        there = phone.build_of(app_id).version
        is_enforced = capabilities.get("enforceAppInstall", phone.platform == "ios")
        if capabilities.get("noReset") or not (is_enforced or build.version > there):
            return
        if is_enforced and (phone.platform == "ios" or build.version < there):
            phone.uninstall(app_id)
    phone.install(app_id, build)


async def _download(url: str) -> tuple[str, Build]:
    """Any file is an app. Its id is the first com.example.… in it."""
    found, start = None, b""
    try:
        async with aiohttp.ClientSession(raise_for_status=True) as http, http.get(url) as response:
            async for chunk in response.content.iter_any():
                found, start = found or _APP_ID.search(chunk), start or chunk[:1000]
    except aiohttp.ClientError as error:
        raise Refusal("unknown error", f"Cannot download the app from {url}: {error}") from error
    return found[0].decode() if found else "com.example.installed", Build.of(start)
