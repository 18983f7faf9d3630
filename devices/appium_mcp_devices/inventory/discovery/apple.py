"""iPhones, iPads and booted iOS simulators, through Xcode's devicectl and simctl."""

import asyncio
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from appium_mcp_devices.inventory.discovery.phones import Phone
from appium_mcp_devices.inventory.discovery.programs import ProgramFailed, output_of
from appium_mcp_devices.platforms import Platform

_IOS_RUNTIME = re.compile(r"SimRuntime\.iOS-([\d-]+)$")
_UNPAIRED = "It is not paired with this Mac. Unlock it, tap Trust, and open it once in Xcode."
_NO_DEVELOPER_MODE = "Developer Mode is off. Turn it on under Settings > Privacy & Security."


def parse_simctl(output: str) -> list[Phone]:
    """Xcode comes with dozens of simulators; booting one is how its user offers it."""
    with _reading("simctl"):
        return [
            Phone(
                Platform.IOS, each["udid"], "simulator", each["name"], runtime[1].replace("-", ".")
            )
            for name, simulators in orjson.loads(output)["devices"].items()
            if (runtime := _IOS_RUNTIME.search(name))
            for each in simulators
            if each["state"] == "Booted" and each.get("isAvailable", True)
        ]


def parse_devicectl(output: bytes) -> list[Phone]:
    with _reading("devicectl"):
        return list(filter(None, map(_attached, orjson.loads(output)["result"]["devices"])))


def _attached(entry: dict[str, Any]) -> Phone | None:
    """devicectl also lists watches, and every phone that this Mac has ever been paired with."""
    link, software, hardware = _parts_of(entry)
    paired = link.get("pairingState") == "paired"
    # A tunnel that is "disconnected" is only idle: it opens when something needs it.
    in_reach = link.get("tunnelState") != "unavailable" and (
        link.get("transportType") == "wired" or link.get("tunnelState") == "connected"
    )
    physical = hardware.get("reality", "physical") == "physical"
    if not (hardware.get("platform") == "iOS" and physical and in_reach):
        return None
    locked_down = software.get("developerModeStatus") == "disabled"
    return Phone(
        Platform.IOS,
        hardware.get("udid") or entry["identifier"],  # An unpaired phone may withhold its udid.
        "physical",
        hardware.get("marketingName") or hardware.get("deviceType", ""),
        software.get("osVersionNumber", ""),
        _UNPAIRED if not paired else _NO_DEVELOPER_MODE if locked_down else None,
    )


def _parts_of(entry: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Xcode 27 deprecates the three `…Properties` for `properties`, which is read as they were."""
    if "hardwareProperties" in entry:
        link, software = entry.get("connectionProperties", {}), entry.get("deviceProperties", {})
        return link, software, entry["hardwareProperties"]
    parts = entry["properties"]
    link, version = parts.get("connection", {}), parts.get("software", {}).get("osVersionNumber")
    mode = parts.get("state", {}).get("developerModeStatus", ())
    software = {
        "osVersionNumber": version["stringValue"] if isinstance(version, dict) else version or "",
        "developerModeStatus": "disabled" if "disabled" in mode else "enabled",
    }
    return {"tunnelState": link.get("state"), **link}, software, parts["hardware"]


@contextmanager
def _reading(program: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise ProgramFailed(f"`xcrun {program}` gave a list in a form that is not known") from None


async def find_xcrun(environment: Mapping[str, str]) -> Path | None:
    """Every Mac has xcrun, but without Xcode it fails or opens an installer's window."""
    path = environment.get("PATH", "")
    if select := shutil.which("xcode-select", path=path):
        try:
            if "CommandLineTools" in await output_of(Path(select), "-p", environment=environment):
                return None
        except ProgramFailed:
            return None
    xcrun = shutil.which("xcrun", path=path)
    return Path(xcrun) if xcrun else None


async def booted_simulators(environment: Mapping[str, str]) -> list[Phone]:
    if not (xcrun := await find_xcrun(environment)):
        return []
    command = ("simctl", "list", "devices", "--json")
    return parse_simctl(await output_of(xcrun, *command, environment=environment))


async def attached_iphones(environment: Mapping[str, str]) -> list[Phone]:
    if not (xcrun := await find_xcrun(environment)):
        return []
    # Its JSON goes to a file; what it prints is for people.
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "devices.json")
        command = ("devicectl", "list", "devices", "--quiet", "--json-output", str(file))
        await output_of(xcrun, *command, environment=environment)
        with _reading("devicectl"):
            return parse_devicectl(await asyncio.to_thread(file.read_bytes))
