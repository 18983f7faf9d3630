"""Hosts that dial in: what each says of itself, and the devices that this adds to the lab.

Every replica mirrors them. A report names no URL and no program, and can only narrow access.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator
from yarl import URL

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import check_caller_label
from appium_mcp_base.times import iso_time
from appium_mcp_devices.health import Health
from appium_mcp_devices.inventory.entries import (
    JOINED_DOMAIN,
    AppiumServer,
    Device,
    Inventory,
    joined_host,
)
from appium_mcp_devices.inventory.sources import InventorySource
from appium_mcp_devices.inventory.tables import HOST_NAME, AppId, Hook, JoinedRule, Step
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.wording import one_line
from appium_mcp_store import Store
from appium_mcp_store.records import load_all, mirror, parse, update

MAX_DEVICES = 500
BOOT_SECONDS = 180
DEVICE_CAPABILITY = "joinedDevice"
"""Tells the host whose capabilities to add. They may be secrets, and stay there."""

TAKEN_AS_TOLD = ("model", "reset", "clear_data", "keep_data", "allow_install", "dedicated")
"""The fields that the lab's device gets just as the host's has them."""
_PUBLIC_CAPABILITIES = ("platformVersion", "automationName", "browserName")

# A count in the pattern would repeat Unicode's tables that often, which takes 28 MB.
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=80)]
_Udid = Annotated[str, Field(pattern=r"^\w[\w.:() \[\]-]*$", max_length=200)]
_Text = Annotated[str, Field(max_length=500), AfterValidator(one_line)]
_Label = Annotated[str, Field(max_length=1100), AfterValidator(check_caller_label)]
_Tag = Annotated[str, Field(pattern=r"^\w[\w .:=+-]*$", max_length=80)]

_FOLDER = "hosts/"
_NAME_TAKEN = "Its udid is the name or the udid of a device in the lab's own inventory."


class Offered(BaseModel, frozen=True):
    name: Name
    server: Annotated[int, Field(ge=0, lt=MAX_DEVICES)]
    """Which of the host's Appium servers has it."""
    platform: Platform
    udid: _Udid | None = None
    hardware_serial: _Udid | None = None
    model: _Text | None = None
    tags: Annotated[tuple[_Tag, ...], Field(max_length=50)] = ()
    allow: Annotated[tuple[_Label, ...], Field(max_length=200)] | None = None
    capabilities: dict[Literal["platformVersion", "automationName", "browserName"], _Tag] = {}
    hooks: Annotated[tuple[Hook, ...], Field(max_length=20)] = ()
    reset: Annotated[tuple[Step, ...], Field(max_length=20)] = ()
    clear_data: Annotated[tuple[AppId, ...], Field(max_length=100)] = ()
    keep_data: Annotated[tuple[AppId, ...], Field(max_length=100)] = ()
    allow_install: bool | None = None
    allow_adb: bool = False
    dedicated: bool = False
    warm: bool = False
    simulated: bool = False
    problem: _Text | None = None

    @classmethod
    def of(cls, device: Device, server: int) -> Self:
        same = ("name", "platform", "udid", "hardware_serial", *TAKEN_AS_TOLD)
        public = device.capabilities.keys() & _PUBLIC_CAPABILITIES
        return cls.model_validate(
            {
                **{name: getattr(device, name) for name in same},
                "server": server,
                "allow_adb": device.may_have_adb,
                "warm": device.warm or not (device.dedicated or device.server.attach),
                "tags": sorted(device.tags),
                "allow": None if device.allow is None else sorted(device.allow),
                "capabilities": {name: str(device.capabilities[name]) for name in sorted(public)},
                "hooks": sorted(device.hooks),
                "simulated": device.server.simulated,
                "problem": device.problem and device.problem[:500],
            }
        )


class Report(BaseModel, frozen=True, hide_input_in_errors=True):
    name: Annotated[str, Field(pattern=f"^{HOST_NAME}$")]
    process: Name
    """Random for each run, which tells a host that dials again from a second one of its name."""
    version: _Tag
    system: _Tag
    has_xcode: bool = False
    apps_port: Annotated[int, Field(ge=1, le=65535)]
    """On the host's loopback, where its Appium fetches apps."""
    devices: Annotated[tuple[Offered, ...], Field(max_length=MAX_DEVICES)] = ()
    health: Annotated[dict[Name, Health], Field(max_length=MAX_DEVICES)] = {}

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({each.name.casefold() for each in self.devices}) < len(self.devices):
            raise ValueError("two devices have one name")
        return self


class Profile(BaseModel, frozen=True):
    """One of a Mac's provisioning profiles."""

    uuid: _Text
    name: _Text
    team_name: _Text
    team_id: _Text
    bundle_id: _Text
    expires_at: _Text


class JoinedHost(BaseModel, frozen=True):
    report: Report
    owner: str
    """The name is this caller's until an admin has the lab forget it."""
    link: str | None
    """Random for each connection, and None while there is none."""
    replica: str
    seen_at: float
    drained: str | None = None
    """Why, if it is."""


class JoinedHosts:
    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self.by_name: dict[str, JoinedHost] = {}
        self.on_change: list[Callable[[str], None]] = []
        self._store = store
        self._clock = clock
        self._watching = False

    async def start(self) -> None:
        if not self._watching:
            await self._store.watch(_FOLDER, self._apply)
            self._watching = True

    async def join(self, report: Report, owner: str, link: str, replica: str) -> None:
        def joined(known: JoinedHost | None) -> JoinedHost:
            if known and known.owner != owner:
                raise CallError(
                    ErrorCode.NOT_ALLOWED,
                    f"The name '{report.name}' is another credential's.",
                    for_agents="Choose one with --name, or have an admin run appium_hosts forget.",
                )
            if known and known.link and known.report.process != report.process:
                raise CallError(
                    ErrorCode.DEVICE_BUSY,
                    f"A host called '{report.name}' is connected. Choose another name with --name.",
                    retryable=True,
                )
            now, drained = self._clock(), known.drained if known else None
            return JoinedHost(
                report=report, owner=owner, link=link, replica=replica, seen_at=now, drained=drained
            )

        await self._change(report.name, joined)

    async def update(self, name: str, link: str, /, **changes: Any) -> None:
        """Unless the host has another link by now."""
        changes["seen_at"] = changes.get("seen_at") or self._clock()
        await self._change(
            name,
            lambda host: host.model_copy(update=changes) if host and host.link == link else host,
        )

    async def set_drained(self, name: str, reason: str | None) -> None:
        await self._change(name, lambda host: host and host.model_copy(update={"drained": reason}))

    async def forget(self, name: str) -> None:
        await self._change(name, lambda _: None)

    async def _change(
        self, name: str, change: Callable[[JoinedHost | None], JoinedHost | None]
    ) -> None:
        await update(self._store, _FOLDER + name, JoinedHost, change)

    def _apply(self, key: str, text: str | None) -> None:
        name = key.removeprefix(_FOLDER)
        mirror(self.by_name, name, parse(JoinedHost, text))
        for listener in self.on_change:
            listener(name)


async def stored_hosts(store: Store) -> list[JoinedHost]:
    return await load_all(store, _FOLDER, JoinedHost)


class WithJoinedHosts:
    """The inventory in force, with the joined hosts' phones added."""

    def __init__(self, source: InventorySource, hosts: JoinedHosts) -> None:
        self._source, self._hosts = source, hosts
        self._listed = self._whole = Inventory()
        self._taken: frozenset[str] | None = None
        self._built: dict[str, tuple[object, tuple[Device, ...]]] = {}
        """Each host's devices, with what they were made from. Most reports change none of it."""
        self._changed: set[str] = set()
        hosts.on_change.append(self._changed.add)

    async def current(self) -> Inventory:
        await self._hosts.start()
        listed = await self._source.current()
        if is_stale := listed is not self._listed:
            self._listed, self._taken = listed, None
            self._built.clear()
            self._changed.update(self._hosts.by_name)
        while self._changed:
            is_stale |= self._rebuild(self._changed.pop())
        if is_stale:
            self._whole = self._merged()
        return self._whole

    def _rebuild(self, name: str) -> bool:
        if (host := self._hosts.by_name.get(name)) is None:
            return self._built.pop(name, None) is not None
        made_from = host.report.devices, host.report.apps_port, host.link is None
        if name in self._built and self._built[name][0] == made_from:
            return False
        devices = tuple(self._device(host, each) for each in host.report.devices)
        self._built[name] = made_from, devices
        return True

    def _merged(self) -> Inventory:
        joined = tuple(chain.from_iterable(self._built[name][1] for name in sorted(self._built)))
        if not joined:
            return self._listed
        servers = (*self._listed.servers, *dict.fromkeys(each.server for each in joined))
        devices = (*self._listed.devices, *joined)
        # As with discovered phones: once there is a list, no udid is taken on trust.
        return replace(self._listed, servers=servers, devices=devices, open_server=None)

    def _device(self, host: JoinedHost, offered: Offered) -> Device:
        name, taken = host.report.name, self._names_of_listed_devices()
        server = AppiumServer(
            f"appium{offered.server or ''}@{name}",
            URL(f"http://{name}{JOINED_DOMAIN}/appium/{offered.server}"),
            artifact_url=f"http://127.0.0.1:{host.report.apps_port}",
            simulated=offered.simulated,
            host_name=joined_host(name),
        )
        problem, udid, serial = offered.problem, offered.udid, offered.hardware_serial
        if {str(udid).casefold(), str(serial).casefold()} & taken:
            problem, udid, serial = _NAME_TAKEN, None, None
        if host.link is None:
            problem = f"Its host has had no link since {iso_time(host.seen_at, 'seconds')}."
        return Device(
            f"{offered.name}@{name}",
            server,
            offered.platform,
            udid,
            frozenset(tag for tag in offered.tags if tag.casefold() not in taken),
            _allowed(self._listed.joined, name, offered),
            dict([*offered.capabilities.items(), (DEVICE_CAPABILITY, offered.name)]),
            hooks=dict.fromkeys(offered.hooks, ()),
            allow_adb=offered.allow_adb,
            problem=problem,
            warm=offered.warm and udid is not None and offered.platform is not Platform.GENERAL,
            hardware_serial=serial,
            host_allow=None if offered.allow is None else frozenset(offered.allow),
            **{each: getattr(offered, each) for each in TAKEN_AS_TOLD},
        )

    def _names_of_listed_devices(self) -> frozenset[str]:
        """A caller who asks for one of these must never be given a host's phone in its place."""
        if self._taken is None:
            # Every host has an emulator-5554, so that names no phone.
            names = (name for each in self._listed.devices for name in (each.name, *each.udids))
            self._taken = frozenset(
                name.casefold()
                for name in names
                if not name.startswith(("emulator-", "simulated-"))
            )
        return self._taken


def _allowed(rules: tuple[JoinedRule, ...], host: str, offered: Offered) -> frozenset[str] | None:
    """The most exact rules decide. A host writes its own tags, so names come before those."""
    name, tags = f"{offered.name}@{host}".casefold(), {tag.casefold() for tag in offered.tags}
    for deciding in (
        [rule for rule in rules if name in rule.devices],
        [rule for rule in rules if host in rule.hosts],
        [rule for rule in rules if tags.intersection(rule.tags)],
        [rule for rule in rules if not (rule.devices or rule.hosts or rule.tags)],
    ):
        if deciding:
            return frozenset().union(*(rule.allow for rule in deciding))
    return None
