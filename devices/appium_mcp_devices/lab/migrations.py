"""Bringing the lab's keys in an older store up to date."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from appium_mcp_devices.inventory.entries import Inventory, device_key, plain_host
from appium_mcp_devices.lab.device_list.known_phones import acceptance_of
from appium_mcp_devices.lab.device_list.stored import LISTS
from appium_mcp_devices.lab.pool.records import LEASES, WAITERS, Lease, port_key
from appium_mcp_devices.lab.sessions.ownership import record_key
from appium_mcp_devices.lab.store_keys import DRAINS
from appium_mcp_store import Store
from appium_mcp_store.interface import Changes
from appium_mcp_store.migration import MigrationStep

# An IPv6 host has no brackets there, and a udid may be an address with a port.
_OLD_KEY = re.compile(
    r"(?P<address>(?P<host>[^:]+|[0-9a-f]*(?::[0-9a-f]*){2,7}):\d+(?:/[^:]*)?):(?P<hardware>.+)"
)


class PoolMigration:
    """From format 1, where a device's key was its Appium URL and its udid."""

    def __init__(self, store: Store, inventory: Inventory, device_list: str) -> None:
        self._store = store
        self._device_list = device_list
        self._servers = {server.address: server for server in inventory.servers}
        self._devices = inventory.devices
        self.steps = (
            MigrationStep("leases-by-host", LEASES, self._lease),
            MigrationStep("drains-by-host", DRAINS, self._drain),
            MigrationStep("stopped-waiters", WAITERS, self._waiter),
        )

    async def _lease(self, key: str, stored: str) -> Changes:
        old = json.loads(stored)
        if "host" in old:
            return {}
        address = old["server_address"]
        host = self._host_at(address)
        new_key = self._new_key(address, old["udid"] or old["device"])
        # One phone may have had two holders, under two URLs. Both keep their sessions.
        if await self._store.get(LEASES + new_key) is not None:
            new_key += "~" + old["ticket"]
        port = port_key(host, old["port_slot"])
        if await self._store.get(port) is not None:
            port = old["port_key"]
        server = self._servers[address].name if address in self._servers else ""
        moved = {"device_key": new_key, "port_key": port}
        lease = Lease(**old | moved, host=host, server=server, device_list=self._device_list)
        changes = {key: None, old["port_key"]: None} | {
            lease.key: lease.model_dump_json(),
            port: lease.ticket,
        }
        session_key = record_key(lease.session_id or "")
        if session := await self._store.get(session_key):
            changes[session_key] = json.dumps(json.loads(session) | {"device_key": new_key})
        return changes

    async def _drain(self, key: str, reason: str) -> Changes:
        name = key.removeprefix(DRAINS)
        if "/" in name:
            return {}
        old = unquote(name)
        address = next((each for each in self._servers if old.startswith(f"{each}:")), None)
        if address is None and (parts := _OLD_KEY.fullmatch(old)):
            address = parts["address"]
        if address is None:
            return {}
        return {key: None, DRAINS + self._new_key(address, old[len(address) + 1 :]): reason}

    async def _waiter(self, key: str, stored: str) -> Changes:
        """Its server has stopped, and its task says so."""
        old = json.loads(stored)
        return dict.fromkeys(filter(None, (key, old["quota_key"]))) if "wish" in old else {}

    def _host_at(self, address: str) -> str:
        if address in self._servers:
            return self._servers[address].host
        return plain_host(address.partition("/")[0].rpartition(":")[0])

    def _new_key(self, address: str, hardware: str) -> str:
        host = self._host_at(address)
        return self._by_udid.get((host, hardware.casefold())) or device_key(host, hardware)

    @cached_property
    def _by_udid(self) -> dict[tuple[str, str], str]:
        """Discovery keys a phone by its serial number, which may not be the stored udid."""
        return {(each.server.host, udid): each.key for each in self._devices for udid in each.udids}


async def _listed(key: str, text: str) -> Changes:
    return _accepted([json.loads(text)] if key.split("/")[2] == "device" else [])


async def _reported(key: str, text: str) -> Changes:
    return _accepted(json.loads(text)["report"].get("devices", []))


async def _drained(key: str, reason: str) -> Changes:
    """Its phone may be away for repair, and comes back to the admin's drain and no other."""
    return acceptance_of([unquote(key.rpartition("/")[2])])


def _accepted(phones: Iterable[Mapping[str, Any]]) -> Changes:
    physical = (each for each in phones if "physical" in each.get("tags", ()) and "udid" in each)
    return acceptance_of(each.get("hardware_serial") or each["udid"] for each in physical)


# From format 2, which lent every discovered phone. Those that it knew stay lent.
KNOWN_PHONES_MIGRATION = (
    MigrationStep("listed-phones-accepted", LISTS, _listed),
    MigrationStep("joined-phones-accepted", "hosts/", _reported),
    MigrationStep("drained-phones-accepted", DRAINS, _drained),
)
