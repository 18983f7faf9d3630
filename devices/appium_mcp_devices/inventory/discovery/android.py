"""Android phones and emulators, through adb."""

import asyncio
import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from appium_mcp_devices.inventory.discovery.phones import Phone
from appium_mcp_devices.inventory.discovery.programs import ProgramFailed, output_of
from appium_mcp_devices.platforms import Platform

PROPERTY_TIMEOUT_SECONDS = 3
SDK_VARIABLES = ("ANDROID_HOME", "ANDROID_SDK_ROOT")

_HEADER = "List of devices attached"
_STUDIO_SDKS = ("Library/Android/sdk", "Android/Sdk", "AppData/Local/Android/Sdk")
# A serial may hold spaces, as in "(no serial number)", so the state is what ends it.
_LINE = re.compile(
    r"(?P<serial>\S.*?)\s+(?P<state>device|offline|unauthorized|authorizing|connecting|detached"
    r"|no permissions|bootloader|recovery|rescue|sideload|host|unknown)(?!\S)(?P<details>.*)"
)
_PROBLEMS = {
    "unauthorized": "It has not authorized this computer. Unlock it and accept 'Allow USB "
    "debugging'; if nothing asks, plug it in again.",
    "offline": "adb shows it as offline. If it is not booting, plug it in again or run "
    "`adb reconnect offline`.",
    "no permissions": "This user may not open its USB port. Add a udev rule for it, join the "
    "group plugdev, and plug it in again.",
    **dict.fromkeys(("authorizing", "connecting"), "adb is still connecting to it. Wait a moment."),
}
_NO_SERIAL = "It has no serial number of its own, so Appium cannot name it. Use `adb connect`."


def android_sdk(environment: Mapping[str, str]) -> Path | None:
    """The folder that holds platform-tools/adb, which Appium needs as ANDROID_HOME."""
    folders = [
        Path(environment[name]).expanduser() for name in SDK_VARIABLES if name in environment
    ]
    if on_path := _adb_in(environment.get("PATH", "")):
        folders.append(on_path.resolve().parent.parent)
    if home := environment.get("HOME") or environment.get("USERPROFILE"):
        folders += (Path(home, each) for each in _STUDIO_SDKS)
    return next((each for each in folders if _adb_in(each / "platform-tools")), None)


def find_adb(environment: Mapping[str, str]) -> Path | None:
    """The SDK's comes first: Appium uses it, and two versions of adb end each other's daemon."""
    sdk = android_sdk(environment)
    return _adb_in(sdk / "platform-tools" if sdk else environment.get("PATH", ""))


def _adb_in(folders: str | Path) -> Path | None:
    found = shutil.which("adb", path=os.fspath(folders))
    return Path(found) if found else None


def parse_adb_devices(output: str) -> list[Phone]:
    _, header, listing = output.partition(_HEADER)
    if not header:
        raise ProgramFailed("`adb devices -l` printed no list of devices")
    lines = [line for each in listing.splitlines() if (line := _LINE.match(each))]
    lines = [line for line in lines if not line["serial"].startswith(("*", "adb server"))]
    serials = Counter(line["serial"] for line in lines)
    phones = {}
    for line in lines:
        serial, state = line["serial"], line["state"]
        if state != "device":
            problem = _PROBLEMS.get(state, f"adb shows it as '{state}'. Restart it into Android.")
        else:
            problem = _NO_SERIAL if serials[serial] > 1 or serial[0] in "(?" else ""
        model = re.search(r"\bmodel:(\S+)", line["details"])
        phones[serial] = Phone(
            Platform.ANDROID,
            serial,
            "emulator" if serial.startswith("emulator-") else "physical",
            model[1] if model else "",
            problem=problem or None,
        )
    return list(phones.values())


class _Facts(NamedTuple):
    model: str
    version: str = ""
    hardware_serial: str = ""


class Adb:
    name = "adb"
    interval_seconds = 2.0

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._facts: dict[str, _Facts] = {}

    async def phones(self) -> list[Phone]:
        adb = find_adb(self._environment)
        if adb is None:
            return []
        listed = parse_adb_devices(
            await output_of(adb, "devices", "-l", environment=self._environment)
        )
        facts = await asyncio.gather(*(self._facts_of(adb, phone) for phone in listed))
        self._facts = {phone.udid: known for phone, known in zip(listed, facts, strict=True)}
        return [
            replace(phone, model=known.model, version=known.version)
            for phone, known in zip(listed, facts, strict=True)
            # On the cable and on Wi-Fi at once, one phone would get two holders.
            if known.hardware_serial == phone.udid or known.hardware_serial not in self._facts
        ]

    async def _facts_of(self, adb: Path, phone: Phone) -> _Facts:
        """Asked once and remembered, so that a phone keeps its name while it is offline."""
        known = self._facts.get(phone.udid, _Facts(phone.model))
        if phone.problem or known.version:
            return known

        async def read(name: str) -> str:
            command = ("-s", phone.udid, "shell", "getprop", name)
            value = await output_of(
                adb, *command, environment=self._environment, timeout=PROPERTY_TIMEOUT_SECONDS
            )
            return value.strip()[:100]

        try:
            version, serial = await read("ro.build.version.release"), await read("ro.serialno")
        except ProgramFailed:
            return _Facts(phone.model)
        return _Facts(phone.model, version, serial)
