"""Android phones and emulators, through adb."""

import asyncio
import os
import re
import shutil
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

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
    r"|no permissions|bootloader|recovery|rescue|sideload|host|unknown)(?![^\s;])(?P<details>.*)"
)
_OTHER_STATE = re.compile(r"(?P<serial>\S+)\s+(?P<state>[\w-]+)(?P<details>.* transport_id:.*)")
_TRANSPORT = re.compile(r"transport_id:\d+")
_PROBLEMS = {
    "unauthorized": "It has not authorized this computer. Unlock it and accept 'Allow USB "
    "debugging'; if nothing asks, plug it in again.",
    "offline": "adb shows it as offline. If it is not booting, plug it in again or run "
    "`adb reconnect offline`.",
    "no permissions": "This user may not open its USB port. Add a udev rule for it, join the "
    "group plugdev, and plug it in again.",
    **dict.fromkeys(("authorizing", "connecting"), "adb is still connecting to it. Wait a moment."),
}
_UNIDENTIFIED = "It has not yet told adb which phone it is. Check its network connection."
_NO_SERIAL = "It has no serial number of its own, so Appium cannot name it. Use `adb connect`."
_MDNS_NAME = re.compile(r"adb-(?P<serial>.+?)(-\w{6})?( \(\d+\))?\._adb(-tls-connect)?\._tcp\.?")
_ADDRESS = re.compile(r"(?P<host>.+):(?P<port>\d{1,5})")
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
# Every emulator of one version has the same serial, and so have many cheap phones.
_SHARED_SERIAL = re.compile(r"|unknown|0+|0?123456789\w*|EMULATOR\w*|[(?].*", re.IGNORECASE)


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
    read = (_LINE.match(each) or _OTHER_STATE.match(each) for each in listing.splitlines())
    lines = [line for line in read if line and not line["serial"].startswith(("*", "adb server"))]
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
            link="".join(_TRANSPORT.findall(line["details"])),
        )
    return list(phones.values())


class Adb:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._known: dict[str, Phone] = {}
        self._in_use: set[str] = set()

    async def phones(self) -> list[Phone]:
        adb = find_adb(self._environment)
        if adb is None:
            return []
        output = await output_of(adb, "devices", "-l", environment=self._environment)
        listed = await asyncio.gather(*(self._asked(adb, p) for p in parse_adb_devices(output)))
        self._known = {phone.udid: phone for phone in listed}
        phones = _one_for_each_phone(listed, self._in_use)
        self._in_use = {phone.udid for phone in phones}
        return phones

    async def _asked(self, adb: Path, phone: Phone) -> Phone:
        """Once for each connection. Its answers are kept, so an offline phone keeps its name."""
        unasked = replace(phone, hardware_serial=_serial_in_name(phone.udid), link=None)
        known = replace(self._known.get(phone.udid, unasked), problem=phone.problem)
        if not phone.problem and known.link != phone.link:
            try:
                known = await self._identified(adb, phone)
            except ProgramFailed:
                known = replace(known, link=None)
        # Until it has answered, an address may be a phone that is lent out under another name.
        is_unidentified = known.link is None and is_over_network(phone.udid)
        return replace(known, problem=phone.problem or _UNIDENTIFIED) if is_unidentified else known

    async def _identified(self, adb: Path, phone: Phone) -> Phone:
        async def ask(*words: str) -> str:
            command = ("-s", phone.udid, "shell", *words)
            value = await output_of(
                adb, *command, environment=self._environment, timeout=PROPERTY_TIMEOUT_SECONDS
            )
            # Before Android 7 the shell's warnings come first, and are the same on many phones.
            return value.rstrip().rpartition("\n")[2].strip()[:100]

        version = await ask("getprop", "ro.build.version.release")
        serial = "" if phone.kind == "emulator" else await ask("getprop", "ro.serialno")
        if serial and not _own_serial(serial) and not serial.startswith("EMULATOR"):
            # The id that Android drew at its first start tells such phones apart.
            drawn = await ask("settings", "get", "secure", "android_id")
            serial = drawn if re.fullmatch(r"[0-9a-f]{8,16}", drawn) else ""
        serial = _own_serial(serial) or _serial_in_name(phone.udid)
        link = phone.link if version else None
        return replace(phone, version=version, hardware_serial=serial, link=link)


def is_over_network(udid: str) -> bool:
    return bool(_ADDRESS.fullmatch(udid) or _MDNS_NAME.fullmatch(udid))


def _own_serial(serial: str) -> str:
    """The serial, or nothing if other phones may have it too."""
    return "" if _SHARED_SERIAL.fullmatch(serial) else serial


def _serial_in_name(udid: str) -> str:
    """What the name alone tells, for a phone that cannot be asked."""
    if mdns := _MDNS_NAME.fullmatch(udid):
        return _own_serial(mdns["serial"])
    return "" if is_over_network(udid) or udid.startswith("emulator-") else _own_serial(udid)


def _one_for_each_phone(listed: Sequence[Phone], in_use: Collection[str]) -> list[Phone]:
    """adb may list one by its USB serial, an ip:port and an mDNS name. A name `in_use` stays
    while it works, as a session may have it."""
    udids = {phone.udid for phone in listed}
    groups: dict[str, list[Phone]] = {}
    for phone in listed:
        groups.setdefault(_emulator_behind(phone.udid, udids) or phone.identity, []).append(phone)

    def preference(phone: Phone) -> tuple[bool, bool, bool, bool, str]:
        udid = phone.udid
        # Drivers put the udid into command lines and file names, where an mDNS name fits worst.
        return bool(phone.problem), udid not in in_use, is_over_network(udid), "._adb" in udid, udid

    ranked = (sorted(group, key=preference) for group in groups.values())
    return [
        replace(best, other_udids=frozenset(each.udid for each in others))
        for best, *others in ranked
    ]


def _emulator_behind(udid: str, udids: Collection[str]) -> str | None:
    """`adb connect localhost:5555` lists emulator-5554 a second time."""
    address = _ADDRESS.fullmatch(udid)
    if address and address["host"] in _LOOPBACK:
        emulator = f"emulator-{int(address['port']) - 1}"
        return emulator if emulator in udids else None
    return None
