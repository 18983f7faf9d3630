"""The hosts, Appium servers and devices that callers may use."""

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from yarl import URL

from appium_mcp_base.urls import is_loopback
from appium_mcp_devices.inventory.tables import AllowanceTable, JoinedRule
from appium_mcp_devices.platforms import Platform
from appium_mcp_store import key_part

JOINED_DOMAIN = ".joined.invalid"
"""A joined host's URL ends in this. It is never looked up, since the host dials in."""
RESET_STEPS = ("apps", "clipboard", "location", "proxy", "screen")

_EMULATOR = re.compile(r"emulator-|(localhost|127[.\d]+|0\.0\.0\.0|\[::1]):", re.IGNORECASE)
# A real iPhone's udid has 40 digits, or 8 and 16.
_SIMULATOR_UDID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Allowance:
    commands: frozenset[str] = frozenset()
    capabilities: frozenset[str] = frozenset()


def allowance_for(labels: frozenset[str], allowances: Iterable[AllowanceTable]) -> Allowance:
    theirs = [each for each in allowances if not labels.isdisjoint(each.allow)]
    return Allowance(
        frozenset().union(*(each.commands for each in theirs)),
        frozenset().union(*(each.capabilities for each in theirs)),
    )


def plain_host(name: str) -> str:
    """One spelling for a machine's own address. Other loopback addresses are hosts of their own."""
    name = name.casefold().removesuffix(".")
    return "localhost" if name in ("127.0.0.1", "::1", "0.0.0.0", "::") else name


def joined_host(name: str) -> str:
    """What leases, drains and the keys of its devices call the joined host of this name."""
    return f"{name}.joined"


def is_admitted(labels: frozenset[str], *allow_lists: frozenset[str] | None) -> bool:
    """Each list must name one of the caller's labels. None stands for every caller."""
    return all(allow is None or not allow.isdisjoint(labels) for allow in allow_lists)


def device_key(host: str, hardware: str) -> str:
    return f"{key_part(host)}/{key_part(hardware.casefold())}"


@dataclass(frozen=True)
class AppiumServer:
    name: str
    url: URL = field(repr=False)
    attach: bool = False
    ca_file: Path | None = None
    artifact_url: str | None = None
    simulated: bool = False
    host_name: str | None = None
    """Given where the URL does not tell one machine from another, as with tunnels."""

    @cached_property
    def host(self) -> str:
        """The machine that its phones are attached to. Several servers may share one."""
        return plain_host(self.host_name or self.url.host or "")

    @cached_property
    def is_joined(self) -> bool:
        return (self.url.host or "").endswith(JOINED_DOMAIN)

    @cached_property
    def public_url(self) -> str:
        """Without a login, or a query that might hold one."""
        return str(self.url.with_user(None).with_query(None))

    @property
    def is_on_this_host(self) -> bool:
        return is_loopback(self.url.host)

    @cached_property
    def plain_address(self) -> str:
        """The same for every spelling of `address`."""
        return plain_host(self.url.host or "") + self.address.removeprefix(self.url.host or "")

    @cached_property
    def address(self) -> str:
        """Where it is, without a login."""
        return f"{self.url.host}:{self.url.port}{self.url.path.rstrip('/')}"


@dataclass(frozen=True, eq=False)
class Device:
    name: str
    server: AppiumServer
    platform: Platform | None
    """None for a slot on a server that picks the device itself."""
    udid: str | None = None
    tags: frozenset[str] = frozenset()
    allow: frozenset[str] | None = None
    """None admits every caller."""
    capabilities: Mapping[str, Any] = field(default_factory=dict, repr=False)
    reset: tuple[str, ...] = RESET_STEPS
    hooks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    allow_install: bool | None = None
    allow_adb: bool | None = None
    problem: str | None = None
    """Why discovery found it unusable."""
    dedicated: bool = False
    """An inventory file lists it. Any other phone may be somebody's own, with their data on it."""
    warm: bool = False
    """A fresh Appium session is kept ready while it is free."""
    clear_data: tuple[str, ...] = ()
    """The apps whose data is erased after every holder, by id or by pattern."""
    keep_data: tuple[str, ...] = ()
    """Patterns of the apps whose data every holder shares on purpose."""
    model: str | None = None
    hardware_serial: str | None = None
    """The same over USB and over Wi-Fi, where adb's name for the phone is not."""
    other_udids: frozenset[str] = frozenset()
    """Further names under which adb lists this phone."""
    host_allow: frozenset[str] | None = None
    """A joined host's own `allow`, which a caller must pass as well as the lab's."""
    key: str = field(init=False)
    """Its host and hardware. Leases and drains go by this, whatever its name and URL are."""
    platform_key: str = field(init=False)
    """The key of the lease that holds every phone of this platform on its host."""

    def __post_init__(self) -> None:
        # Not cached properties, which would make each of ten thousand devices three times as large.
        host, hardware = self.server.host, self.hardware_serial or self.udid or self.name
        object.__setattr__(self, "key", device_key(host, hardware))
        platform_key = sys.intern(device_key(host, f"any {self.platform}"))
        object.__setattr__(self, "platform_key", platform_key)

    @property
    def udids(self) -> frozenset[str]:
        """Every udid that means this phone, case folded."""
        names = (self.udid, self.hardware_serial, *self.other_udids)
        return frozenset(name.casefold() for name in names if name)

    @classmethod
    def whole_platform(cls, server: AppiumServer, platform: Platform | None) -> "Device":
        return cls(f"any {platform}", server, platform)

    @property
    def version(self) -> str | None:
        """Of its operating system, where that is known."""
        version = self.capabilities.get("platformVersion")
        return None if version is None else str(version)

    @property
    def is_slot(self) -> bool:
        return self.platform is None

    @property
    def is_ios_simulator(self) -> bool:
        return self.may_be_simulator(self.platform)

    def may_be_simulator(self, platform: Platform | None) -> bool:
        """Of iOS. Where no udid is set, XCUITest or a Grid may pick one."""
        return platform is Platform.IOS and bool(
            self.udid is None or _SIMULATOR_UDID.fullmatch(self.udid)
        )

    @property
    def may_install(self) -> bool:
        return self.may_install_on(self.platform)

    def may_install_on(self, platform: Platform | None) -> bool:
        """An app on an iOS simulator is a process of the Mac, so there the operator must opt in."""
        if self.allow_install is None:
            return not self.may_be_simulator(platform)
        return self.allow_install

    @property
    def may_have_adb(self) -> bool:
        """An emulator's shell reaches its host's loopback, so there the operator must opt in."""
        return not _EMULATOR.match(self.udid or "") if self.allow_adb is None else self.allow_adb

    def admits(self, labels: frozenset[str]) -> bool:
        return is_admitted(labels, self.allow, self.host_allow)


@dataclass(frozen=True)
class Inventory:
    servers: tuple[AppiumServer, ...] = ()
    devices: tuple[Device, ...] = ()
    open_server: AppiumServer | None = None
    """With no list of devices: the server whose phones callers name by udid."""
    webdriver: tuple[AllowanceTable, ...] = ()
    joined: tuple[JoinedRule, ...] = ()
