"""The inventory in force, with the joined hosts' phones added."""

from dataclasses import replace
from itertools import chain

from yarl import URL

from appium_mcp_base.times import iso_time
from appium_mcp_devices.inventory.entries import (
    JOINED_DOMAIN,
    AppiumServer,
    Device,
    Inventory,
    JoinedRule,
    joined_host,
)
from appium_mcp_devices.inventory.sources import InventorySource
from appium_mcp_devices.joining.hosts import JoinedHost, JoinedHosts
from appium_mcp_devices.joining.report import DEVICE_CAPABILITY, Offered
from appium_mcp_devices.platforms import Platform

_NAME_TAKEN = "Its udid is the name or the udid of a device in the lab's own inventory."


class WithJoinedHosts:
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
        self._built[name] = (
            made_from,
            tuple(self._device(host, each) for each in host.report.devices),
        )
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
            offered.reset,
            dict.fromkeys(offered.hooks, ()),
            allow_install=offered.allow_install,
            problem=problem,
            dedicated=offered.dedicated,
            warm=offered.warm and udid is not None and offered.platform is not Platform.GENERAL,
            clear_data=offered.clear_data,
            keep_data=offered.keep_data,
            model=offered.model,
            hardware_serial=serial,
            host_allow=None if offered.allow is None else frozenset(offered.allow),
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
        [rule for rule in rules if rule.tags & tags],
        [rule for rule in rules if not (rule.devices or rule.hosts or rule.tags)],
    ):
        if deciding:
            return frozenset().union(*(rule.allow for rule in deciding))
    return None
