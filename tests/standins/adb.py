"""A stand-in Android SDK: `adb` and `aapt2`. It speaks to no adb server."""

import os
import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from appium_mcp_devices.simulated.phone_state import Build, logcat_line
from appium_mcp_devices.simulated.refusal import Refusal
from tests.standins.agents import UiAutomator2Server
from tests.standins.android_shell import run_line
from tests.standins.programs import Fails, Listeners, follow_log


@dataclass(frozen=True)
class AdbCall:
    udid: str | None
    line: str
    """The arguments after -P and -s, such as "shell pm clear com.example.demo"."""


class StandInAdb:
    def __init__(self, folder, phones):
        self.android_home = Path(folder) / "sdk"
        self.phones = {phone.udid: phone for phone in phones}
        self.states = dict.fromkeys(self.phones, "device")
        """What `adb devices` lists. Remove a udid to unplug it, or set it to "unauthorized"."""
        self.devices_output = None
        """Set this to have `adb devices` print exactly that."""
        self.calls = deque(maxlen=10_000)
        self.agent_calls = deque(maxlen=10_000)
        self._agents = {
            udid: UiAutomator2Server(p, self.agent_calls) for udid, p in self.phones.items()
        }
        self._forwards = {}
        self._listeners = Listeners()

    @property
    def environment(self):
        """Variables under which every way of finding adb finds this one, and usbmuxd none."""
        tools = self.android_home / "platform-tools"
        return {
            "ANDROID_HOME": str(self.android_home),
            "ANDROID_SDK_ROOT": str(self.android_home),
            "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
            "USBMUXD_SOCKET_ADDRESS": f"unix:{self.android_home / 'no-usbmuxd'}",
        }

    async def start(self):
        await self._listeners.install(self.android_home / "platform-tools" / "adb", self._adb)
        await self._listeners.install(self.android_home / "build-tools" / "34.0.0" / "aapt2", aapt2)

    async def stop(self):
        await self._listeners.close()
        for port in list(self._forwards):
            await self._close_forward(port)

    async def _adb(self, arguments):
        options = {}
        while arguments[:1] in (["-P"], ["-s"], ["-H"]):
            options[arguments[0]], arguments = arguments[1], arguments[2:]
        udid = options.get("-s")
        self.calls.append(AdbCall(udid, " ".join(arguments)))
        match arguments:
            case ["devices", *flags]:
                return self.devices_output or self._devices(long="-l" in flags)
            case ["version"]:
                return "Android Debug Bridge version 1.0.41\nVersion 35.0.2-12147458\n"
            case ["start-server" | "kill-server" | "reconnect" | "help", *_]:
                return ""
            case ["forward", "--list"]:
                return "".join(
                    f"{of} {port} tcp:6790\n" for port, (of, _) in self._forwards.items()
                )
        if self.states.get(udid) != "device":
            raise Fails(f"adb: device '{udid}' not found")
        return await self._on_phone(self.phones[udid], arguments)

    async def _on_phone(self, phone, arguments):
        match arguments:
            case ["shell", *words]:
                return run_line(phone, " ".join(words))
            case ["features"]:
                return "shell_v2\ncmd\n"
            case ["forward", "--remove", port]:
                await self._close_forward(port)
            case ["forward", port, "tcp:6790"]:
                await self._close_forward(port)
                runner = await self._agents[phone.udid].listen(int(port.removeprefix("tcp:")))
                self._forwards[port] = phone.udid, runner
            case ["logcat", "-c"]:
                phone.log.clear()
            case ["logcat", *_]:
                return logcat(phone)
            case ["push", local, remote]:
                phone.files[remote] = Path(local).read_bytes()
            case ["pull", remote, local]:
                if remote not in phone.files:
                    raise Fails(f"adb: error: failed to stat remote object '{remote}'")
                Path(local).write_bytes(phone.files[remote])
            case ["install", *_, apk]:
                if app_id := app_id_in(apk):
                    try:
                        phone.install(app_id, build_in(apk))
                    except Refusal as refusal:
                        raise Fails(f"adb: failed to install {apk}: {refusal}") from None
                elif "node_modules" not in apk:
                    raise Fails(f"adb: failed to install {apk}: [INSTALL_PARSE_FAILED_NOT_APK]")
                return "Success"
            case ["uninstall", *flags, app_id] if app_id in phone.installed:
                return "Success" if phone.uninstall(app_id, keep_data="-k" in flags) else ""
            case ["emu", "geo", "fix", longitude, latitude, *_] if "," not in longitude + latitude:
                phone.location = float(latitude), float(longitude), 0.0
        return ""

    def _devices(self, long):
        lines = ["List of devices attached"]
        for number, (udid, state) in enumerate(self.states.items(), 1):
            details = (
                " product:stand_in model:Stand_In device:stand_in" if state == "device" else ""
            )
            long_line = f"{udid:<22} {state} usb:1-{number}{details} transport_id:{number}"
            lines.append(long_line if long else f"{udid}\t{state}")
        return "\n".join(lines) + "\n\n"

    async def _close_forward(self, port):
        if port in self._forwards:
            await self._forwards.pop(port)[1].cleanup()


async def logcat(phone):
    """Like the real one, it starts with what is already in the phone's buffer."""
    yield "--------- beginning of main\n"
    async for line in follow_log(phone, from_start=True):
        yield logcat_line(line) + "\n"


async def aapt2(arguments):
    app_id = app_id_in(arguments[-1]) or "io.appium.settings"
    version = build_in(arguments[-1]).version
    return (
        f"package: name='{app_id}' versionCode='{version}' versionName='1.0'\n"
        "targetSdkVersion:'34'\n"
        f"launchable-activity: name='{app_id}.MainActivity'\n"
    )


def build_in(apk):
    with Path(apk).open("rb") as file:
        return Build.of(file.read(1000))


def app_id_in(apk):
    """A test's app is any file that starts with its id. Appium's own packages are real ones."""
    with Path(apk).open("rb") as file:
        found = re.search(rb"com\.example\.\w+", file.read(4096))
    return found and found[0].decode()
