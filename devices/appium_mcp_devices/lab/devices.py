"""Looking devices up, what state each is in, and what an admin can do about it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from appium_mcp_base.errors import CallError
from appium_mcp_devices.inventory.entries import Allowance, AppiumServer, Device, allowance_for
from appium_mcp_devices.lab.device_list.index import Candidates, DeviceFilter
from appium_mcp_devices.lab.device_list.known_phones import acceptance_of_device
from appium_mcp_devices.lab.pool.health_readings import HEALTH
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.pool.refusals import busy, nothing_suits
from appium_mcp_devices.lab.pool.view import State
from appium_mcp_devices.lab.sessions import endings
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.lab.store_keys import DRAINS
from appium_mcp_devices.leftovers import Leftovers, Plan
from appium_mcp_devices.owner import Owner
from appium_mcp_store import key_part


@dataclass(frozen=True, slots=True)
class DeviceStatus:
    device: Device
    state: State
    reason: str | None = None
    lease: Lease | None = None
    draining: bool = False


class Devices:
    def __init__(self, lab: LabParts) -> None:
        self._lab = lab
        self._store, self._view, self._leases = lab.store, lab.view, lab.leases

    @property
    def servers(self) -> Collection[AppiumServer]:
        return self._view.devices.servers.values()

    @property
    def leases(self) -> Collection[Lease]:
        return self._view.leases.by_key.values()

    def leases_of(self, owner_id: str) -> list[Lease]:
        return self._view.leases.of_owner(owner_id)

    def keys_held_by(self, lease: Lease) -> set[str]:
        """Its own, and any that an edit of the inventory has given its phone since."""
        return {
            lease.device_key,
            *(each.key for each in self._view.leases.listed_devices_of(lease)),
        }

    def is_leased_under(self, ticket: str) -> bool:
        return self._leases.under(ticket) is not None

    def webdriver_allowance(self, owner: Owner) -> Allowance:
        return allowance_for(owner.labels, self._view.devices.inventory.webdriver)

    def server_called(self, name: str, plain_address: str) -> AppiumServer | None:
        listed = self._view.devices
        at_address = listed.servers_by_address.get(plain_address, [None])
        return listed.servers.get(name) or at_address[0]

    def all(self) -> Iterator[tuple[Device, State]]:
        """In the inventory's order, and then any other that is leased or has leftovers.

        A phone that is listed under two servers comes twice, with one key.
        """
        states = self._view.states
        yield from ((device, states[device]) for device in self._view.devices.in_order)
        yield from ((device, self._view.state_of(device)[0]) for device in self._unlisted())

    def apart(self, keys: Collection[str]) -> dict[Device, State]:
        """Those with these keys, those that are listed twice, and those that are not listed."""
        view = self._view
        asked = (each for key in keys for each in view.index.with_key(key))
        devices = (*view.devices.listed_twice, *asked, *self._unlisted())
        return {each: view.states.get(each) or view.state_of(each)[0] for each in devices}

    def alike(self, but_for: set[Device]) -> Iterator[tuple[Device, State, int]]:
        """One listed device of each class in each state, and how many it stands for."""
        for (_, state), devices in self._view.alike.items():
            if number := len(devices) - len(devices & but_for):
                yield next(each for each in devices if each not in but_for), state, number

    def named(self, name_or_udid: str) -> Sequence[Device]:
        wanted = name_or_udid.casefold()
        return self._view.index.named(wanted) or [
            each for each in self._unlisted() if wanted in (each.name.casefold(), *each.udids)
        ]

    def tagged(self, tag: str) -> Iterator[Device]:
        return self._view.index.tagged(tag)

    def matching(self, wanted: DeviceFilter) -> Candidates:
        """Free or not."""
        return self._view.candidates(wanted)

    def nothing_suits(self, wanted: DeviceFilter) -> CallError:
        return nothing_suits(self._view.devices, wanted.labels)

    def status(self, device: Device) -> DeviceStatus:
        state, reason = self._view.state_of(device)
        lease = self._view.leases.holding(device)
        return DeviceStatus(device, state, reason, lease, device.key in self._view.drained)

    def leftovers_on(self, device: Device) -> list[tuple[Leftovers, Plan]]:
        table = self._view.leftovers
        return [(left, table.plan(left, device)) for left in table.maybe_on(device)]

    def choices_for(self, device: Device) -> dict[str, str]:
        return self._view.leftovers.choices_for(device)

    def is_kept_for(self, device: Device, owner_id: str) -> bool:
        return self._view.is_kept(device) and not self._view.bars(device, owner_id)

    def is_awaited(self, device: Device) -> bool:
        """By a caller who holds nothing, and for whom no other phone is about to be free."""
        view = self._view
        coming = [
            each
            for (_, state), alike in view.alike.items()
            if state == "resetting"
            for each in alike
        ]
        return any(
            not self.leases_of(waiter.owner)
            and view.reservations.admits(device.key, waiter.wanted.labels)
            and not any(each in view.candidates(waiter.wanted) for each in coming)
            for waiter in view.lines.waiting_for(device)
        )

    async def release(self, device: Device, reason: str | None) -> Lease | None:
        """End the holder's session. Returns the lease that it had."""
        lease = await self._lease_on(device)
        if lease and lease.state == "starting":
            message = "A session is starting on it. Release it once that has finished."
            raise busy(message, retry_after_ms=2000)
        why = "an admin released its device" + (f" ({reason})" if reason else "")
        return lease if lease and await endings.end_lease(self._lab, lease, why) else None

    async def drain(self, device: Device, reason: str | None) -> None:
        """Its holder may finish; nobody gets it after that."""
        await self._store.commit({DRAINS + device.key: reason or "An admin drained it."})

    async def drains_on(self, host: str) -> dict[str, str]:
        """The reasons by device key, whether or not those devices are listed now."""
        stored = await self._store.scan(f"{DRAINS}{key_part(host)}/")
        return {key.removeprefix(DRAINS): reason for key, reason in stored.items()}

    async def set_drains(self, device_keys: Collection[str], reason: str | None) -> None:
        """None ends them."""
        await self._store.commit({DRAINS + key: reason for key in device_keys})

    async def enable(self, device: Device, *, skip_check: bool) -> None:
        """Undo a drain, which accepts a new phone, and forget its health. A quarantined device is
        checked at once, or taken on trust."""
        forgotten = dict.fromkeys((DRAINS + device.key, HEALTH + device.key))
        await self._store.commit({**forgotten, **acceptance_of_device(device)})
        lease = await self._lease_on(device)
        if lease and lease.state == "quarantined":
            if skip_check:
                await self._leases.release(lease)
            else:
                await self._leases.move(lease, check_at=0, failed_checks=0)

    async def _lease_on(self, device: Device) -> Lease | None:
        known = self._view.leases.holding(device)
        return await self._leases.get(known.device_key if known else device.key)

    def _unlisted(self) -> list[Device]:
        table = self._view.leases
        leases = (each for each in self.leases if not table.listed_devices_of(each))
        leased = list(filter(None, map(table.device_of, leases)))
        if (server := self._view.devices.inventory.open_server) is None:
            return leased
        return leased + [
            Device(left.device, server, left.platform, left.udid)
            for key, left in self._view.leftovers.by_key.items()
            if left.host == server.host and key not in table.by_key
        ]
