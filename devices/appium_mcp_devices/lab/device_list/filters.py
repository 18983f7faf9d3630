"""Which devices a caller asks for."""

from typing import NamedTuple

from pydantic import BaseModel

from appium_mcp_devices.inventory.entries import Device, is_admitted
from appium_mcp_devices.platforms import Platform


class DeviceClass(NamedTuple):
    """Devices that differ in nothing that a filter asks for, apart from their names."""

    platform: Platform | None
    """None for slots."""
    allow: frozenset[str] | None
    host_allow: frozenset[str] | None
    version: str | None

    @classmethod
    def of(cls, device: Device) -> "DeviceClass":
        return cls(device.platform, device.allow, device.host_allow, device.version)


class DeviceFilter(BaseModel, frozen=True):
    labels: frozenset[str]
    """The caller's, which a device's `allow` must name."""
    platform: Platform | None = None
    device: str | None = None
    """A name, a udid or a tag."""
    udid: str | None = None
    server: str | None = None
    version: str | None = None
    passed_over: frozenset[str] = frozenset()
    """The keys of phones that were asked for their version, and have another."""

    def accepts_class(self, candidate: DeviceClass) -> bool:
        platform, allow, host_allow, version = candidate
        return (
            is_admitted(self.labels, allow, host_allow)
            and (self.platform in (None, platform) if platform else self.platform is not None)
            and (not self.version or not version or same_release(self.version, version))
        )

    def accepts(self, device: Device) -> bool:
        return (
            self.accepts_class(DeviceClass.of(device))
            and device.key not in self.passed_over
            and self.server in (None, device.server.name)
            and (self.udid is None or self.udid.casefold() in device.udids)
            and (
                self.device is None or self.device.casefold() in names_of(device) | tags_of(device)
            )
        )


def names_of(device: Device) -> frozenset[str]:
    return device.udids | {device.name.casefold()}


def tags_of(device: Device) -> set[str]:
    """Slots also answer to the name of their server."""
    tags = (*device.tags, device.server.name) if device.is_slot else device.tags
    return {tag.casefold() for tag in tags}


def same_release(one: str, other: str) -> bool:
    """14 matches 14.0, and 17 matches 17.5."""
    return all(a == b for a, b in zip(one.split("."), other.split("."), strict=False))
