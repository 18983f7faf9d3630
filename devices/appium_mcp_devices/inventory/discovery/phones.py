"""What a program reports of a phone, and the device that it becomes."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from appium_mcp_devices.inventory.entries import AppiumServer, Device
from appium_mcp_devices.platforms import Platform


@dataclass(frozen=True, slots=True)
class Phone:
    platform: Platform
    udid: str
    kind: Literal["physical", "emulator", "simulator"]
    model: str = ""
    version: str = ""
    problem: str | None = None
    hardware_serial: str = ""
    other_udids: frozenset[str] = frozenset()
    link: str | None = field(default=None, compare=False)
    """The connection over which adb asked it. On a new one it may be another phone."""

    @property
    def identity(self) -> str:
        """The same however the phone is connected."""
        return self.hardware_serial or self.udid


def as_devices(phones: Sequence[Phone], server: AppiumServer) -> tuple[Device, ...]:
    short = Counter(_name(phone, 4) for phone in phones)
    devices = (
        Device(
            _name(phone, 4 if short[_name(phone, 4)] == 1 else len(phone.identity)),
            server,
            phone.platform,
            phone.udid,
            tags=frozenset(filter(None, (phone.kind, _slug(phone.model)))),
            capabilities={"platformVersion": phone.version} if phone.version else {},
            problem=phone.problem,
            model=phone.model.replace("_", " ") or None,
            hardware_serial=phone.hardware_serial or None,
            other_udids=phone.other_udids,
        )
        for phone in phones
    )
    return tuple(sorted(devices, key=lambda device: device.name))


def _name(phone: Phone, digits: int) -> str:
    """Such as pixel-8-4f2a. It owes nothing to the order in which phones were plugged in."""
    if phone.kind == "emulator":
        return _slug(phone.udid)
    serial = re.sub(r"\._adb.*", "", phone.identity)
    return _slug(f"{phone.model or phone.platform}-{_slug(serial).replace('-', '')[-digits:]}")


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def as_record(device: Device) -> dict[str, Any]:
    return {
        "name": device.name,
        "platform": device.platform,
        "udid": device.udid,
        "otherUdids": sorted(device.other_udids),
        "model": device.model,
        "tags": sorted(device.tags),
        "platformVersion": device.capabilities.get("platformVersion"),
        "problem": device.problem,
    }


def as_toml(server: AppiumServer, devices: Iterable[Device]) -> str:
    lines = [f"[servers.{server.name}]", f"url = {_value(str(server.url.with_user(None)))}"]
    for device in devices:
        record = as_record(device)
        lines += ["", f"[devices.{device.name}]"]
        if device.problem:
            lines.append(f"# Not usable yet. {device.problem}")
        lines.append(f"server = {_value(server.name)}")
        lines += (f"{key} = {_value(record[key])}" for key in ("platform", "udid", "tags"))
        if version := record["platformVersion"]:
            lines.append(f'capabilities = {{ "appium:platformVersion" = {_value(version)} }}')
    return "\n".join(lines) + "\n"


def _value(value: object) -> str:
    """JSON's strings and arrays are TOML's too."""
    return json.dumps(value)
