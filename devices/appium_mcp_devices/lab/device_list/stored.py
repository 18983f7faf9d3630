"""The list of devices in the store. A replica whose inventory changes writes the differences, and
every replica schedules over what the store says."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Annotated

from pydantic import BaseModel, PlainSerializer
from yarl import URL

from appium_mcp_devices.inventory.entries import RESET_STEPS, AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.sources import InventorySource
from appium_mcp_devices.lab.device_list.known_phones import drain_new_phones
from appium_mcp_devices.lab.store_keys import DRAINS
from appium_mcp_devices.platforms import Platform
from appium_mcp_store import Store, key_part
from appium_mcp_store.interface import Changes
from appium_mcp_store.migration import HEARTBEATS
from appium_mcp_store.records import mirror

LISTS = "device-list/"
_MARKS = "device-lists/"
ENTRIES_AT_ONCE = 250
"""In one commit, and between two turns of the event loop."""


_PUBLIC_CAPABILITIES = ("platformVersion", "deviceName")
_NOT_HERE = "This replica's inventory does not have its login, hooks or capabilities yet."
_Names = Annotated[frozenset[str], PlainSerializer(sorted)]


def entry_id(device: Device) -> str:
    return f"{device.key}/{key_part(device.name)}"


class _SharedFields(BaseModel):
    """Those that a Device has under the same names."""

    name: str
    platform: Platform | None = None
    udid: str | None = None
    tags: _Names = frozenset()
    allow: _Names | None = None
    host_allow: _Names | None = None
    reset: tuple[str, ...] = RESET_STEPS
    allow_install: bool | None = None
    allow_adb: bool | None = None
    problem: str | None = None
    dedicated: bool = True
    warm: bool = False
    clear_data: tuple[str, ...] = ()
    keep_data: tuple[str, ...] = ()
    model: str | None = None
    hardware_serial: str | None = None
    other_udids: _Names = frozenset()


class DeviceEntry(_SharedFields):
    """Logins, hooks, certificates and most capabilities stay out of the store, which would
    otherwise hold the operator's secrets and decide what programs a server runs."""

    host: str
    server: str
    url: str
    attach: bool = False
    artifact_url: str | None = None
    simulated: bool = False
    capabilities: dict[str, str] = {}
    has_private_parts: bool = False

    @classmethod
    def text_of(cls, device: Device) -> str:
        """The same on every replica, so that an unchanged device is no difference."""
        server, fields = device.server, {n: getattr(device, n) for n in _SharedFields.model_fields}
        public = {
            name: str(device.capabilities[name])
            for name in _PUBLIC_CAPABILITIES
            if name in device.capabilities
        }
        private = (
            device.hooks
            or server.ca_file
            or server.public_url != str(server.url)
            or len(public) < len(device.capabilities)
        )
        return cls(
            **fields,
            host=server.host,
            server=server.name,
            url=server.public_url,
            attach=server.attach,
            artifact_url=server.artifact_url,
            simulated=server.simulated,
            capabilities=public,
            has_private_parts=bool(private),
        ).model_dump_json(exclude_defaults=True)

    def as_device(self, own: Device | None) -> Device:
        """`own` is what this replica's inventory has under the same id, which is not the same."""
        fields = {name: getattr(self, name) for name in _SharedFields.model_fields}
        if own and own.server.public_url == self.url:
            private = {n: v for n, v in own.capabilities.items() if n not in _PUBLIC_CAPABILITIES}
            return replace(own, **fields, capabilities=private | self.capabilities)
        if self.has_private_parts:
            fields["problem"] = self.problem or _NOT_HERE
        server = AppiumServer(
            self.server,
            URL(self.url),
            self.attach,
            artifact_url=self.artifact_url,
            simulated=self.simulated,
            host_name=self.host,
        )
        return Device(server=server, capabilities=self.capabilities, **fields)


class StoredDeviceList:
    def __init__(self, store: Store, source: InventorySource, name: str) -> None:
        self.name = name
        """Processes with different inventories may share a store. Each inventory has a list."""
        self.folder = f"{LISTS}{self.name}/"
        self.inventory = Inventory()
        """This replica's own."""
        self.on_change: Callable[[Device | None, Device | None], None] = lambda old, new: None
        self._store = store
        self._source = source
        self._entries = self.folder + "device/"
        self._own: dict[str, Device] = {}
        self._texts: dict[str, str] = {}
        self._listed: dict[str, Device] = {}
        self._unwritten: set[str] = set()
        """Own entries that may differ from the store's."""
        self._overruled: set[str] = set()
        """Entries that the store has otherwise than this replica's inventory."""
        self._written = False
        self._following = asyncio.Lock()

    @cached_property
    def in_order(self) -> list[Device]:
        """As the inventory has them."""
        others = sorted(self._listed.keys() - self._own.keys())
        return [self._listed[each] for each in (*self._own, *others) if each in self._listed]

    @cached_property
    def listed_twice(self) -> list[Device]:
        """Each entry of the phones that are under several servers, in order."""
        entries = Counter(each.key for each in self.in_order)
        return [each for each in self.in_order if entries[each.key] > 1]

    @cached_property
    def servers(self) -> dict[str, AppiumServer]:
        """By name."""
        others = (self._listed[each].server for each in self._overruled if each in self._listed)
        return {server.name: server for server in (*self.inventory.servers, *others)}

    @cached_property
    def servers_by_address(self) -> dict[str, list[AppiumServer]]:
        found: dict[str, list[AppiumServer]] = {}
        for server in self.servers.values():
            found.setdefault(server.plain_address, []).append(server)
        return found

    def apply(self, key: str, text: str | None) -> None:
        """A change under `folder`."""
        if key.startswith(self._entries):
            entry = key.removeprefix(self._entries)
            mirror(self._texts, entry, text)
            self._resolve(entry)

    async def read_inventory(self) -> None:
        inventory = await self._source.current()
        if inventory is not self.inventory:
            before, self.inventory = self._own, inventory
            ids = {device: entry for entry, device in before.items()}
            self._own = {
                ids.get(device) or entry_id(device): device for device in inventory.devices
            }
            changed = {each for each, device in self._own.items() if before.get(each) is not device}
            self._unwritten |= changed | (before.keys() - self._own.keys())
            self._written = False
            self._forget_views()
            self.on_change(None, None)  # The server for unlisted udids may have come or gone.

    async def follow_inventory(self) -> None:
        """The last edit or start wins. The list is also written again if the store has lost it."""
        async with self._following:
            await self.read_inventory()
            if self._written and await self._store.get(_MARKS + self.name, cached=True):
                return
            self._written = False
            await self._store.commit({_MARKS + self.name: "listed"})
            async with self._store.lock(self.folder):
                await self._write_differences()
            self._written = True

    async def _write_differences(self) -> None:
        doubtful = self._unwritten | self._overruled
        gone = doubtful - self._own.keys()
        kept = [each for each in self._own if each in doubtful]
        await self._carry_drains(gone, kept)
        await drain_new_phones(self._store, [self._own[each] for each in kept], self._own.values())
        # A renamed device is never absent, and a held phone is never listed under two keys.
        keys = {self._own[each].key for each in kept}
        renamed = {each for each in gone if each.rpartition("/")[0] in keys}
        entries = [*(gone - renamed), *kept, *renamed]
        for start in range(0, len(entries), ENTRIES_AT_ONCE):
            changes = {}
            for entry in entries[start : start + ENTRIES_AT_ONCE]:
                own = self._own.get(entry)
                text = _text_of(own)
                if text == self._texts.get(entry):
                    self._overruled.discard(entry)
                    self._replace(entry, own)  # Only its private parts may have changed.
                else:
                    changes[self._entries + entry] = text
            await self._commit(changes)
        self._unwritten -= doubtful

    async def _carry_drains(self, gone: Iterable[str], kept: Iterable[str]) -> None:
        """A device gets a new key when its server's URL spells the host in another way."""
        drains = await self._store.scan(DRAINS) if gone else {}
        drained = {
            (old.server.name, old.udid or old.name): DRAINS + old.key
            for entry in gone
            if (old := self._listed.get(entry)) and DRAINS + old.key in drains
        }
        changes: dict[str, str | None] = {}
        for new in map(self._own.__getitem__, kept if drained else ()):
            if before := drained.get((new.server.name, new.udid or new.name)):
                changes |= {before: None} | {DRAINS + new.key: drains[before]}
        await self._commit(changes)

    async def _commit(self, changes: Changes) -> None:
        if changes:
            await self._store.commit(changes)
        await asyncio.sleep(0)

    def _resolve(self, entry: str) -> None:
        own, text = self._own.get(entry), self._texts.get(entry)
        if text == _text_of(own):
            self._overruled.discard(entry)
        else:
            self._overruled.add(entry)
            own = DeviceEntry.model_validate_json(text).as_device(own) if text else None
        self._replace(entry, own)

    def _replace(self, entry: str, device: Device | None) -> None:
        before = self._listed.pop(entry, None)
        if device:
            self._listed[entry] = device
        if device is not before:
            self._forget_views()
            self.on_change(before, device)

    def _forget_views(self) -> None:
        for view in ("in_order", "listed_twice", "servers", "servers_by_address"):
            self.__dict__.pop(view, None)


def _text_of(device: Device | None) -> str | None:
    return DeviceEntry.text_of(device) if device else None


async def drop_unused_lists(store: Store) -> None:
    """Those that no running replica names in its heartbeat. One that comes back writes its own."""
    lists = await store.scan(_MARKS)
    in_use = set((await store.scan(HEARTBEATS)).values())
    for mark in lists:
        if (name := mark.removeprefix(_MARKS)) not in in_use:
            await store.commit(dict.fromkeys((mark, *await store.scan(f"{LISTS}{name}/"))))
