"""A drained host, as a drain on each of its phones. Those carry the host's reason, which tells
them from one that an admin put on a single phone."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from appium_mcp_devices.inventory.entries import device_key, joined_host
from appium_mcp_devices.joining.hosts import JoinedHosts
from appium_mcp_devices.joining.report import Report
from appium_mcp_devices.lab.lab import Lab


class HostDrains:
    """A drained host is a drain on each of its phones. Those carry the host's reason, which tells
    them from one that an admin put on a single phone."""

    def __init__(self, lab: Lab, hosts: JoinedHosts) -> None:
        self._lab, self._hosts = lab, hosts

    async def change(self, name: str, reason: str | None) -> None:
        """None ends it."""
        before = self._hosts.by_name[name].drained
        drains = await self._lab.devices.drains_on(joined_host(name))
        keys = {key for key, why in drains.items() if why == before}
        await self._hosts.set_drained(name, reason)
        if reason and (host := self._hosts.by_name.get(name)):
            keys |= _keys_of(host.report) - drains.keys()
        await self._lab.devices.set_drains(keys, reason)

    async def forget(self, name: str) -> None:
        """Whoever takes the name next starts with none."""
        await self._lab.devices.set_drains(
            await self._lab.devices.drains_on(joined_host(name)), None
        )

    @asynccontextmanager
    async def following(self, report: Report, owner: str) -> AsyncIterator[None]:
        """Around the storing of a report, so that a new phone is never free for a moment."""
        known = self._hosts.by_name.get(report.name)
        if known is None or known.owner != owner or known.report.devices == report.devices:
            yield
            return
        new = _keys_of(report) - _keys_of(known.report)
        await self._bring_up_to_date(report.name, new)
        try:
            yield
        finally:  # The report may have been refused, or the host drained meanwhile.
            await self._bring_up_to_date(report.name, new, only_listed=True)

    async def _bring_up_to_date(self, name: str, new: set[str], only_listed: bool = False) -> None:
        if (host := self._hosts.by_name.get(name)) is None or not host.drained:
            return
        drains = await self._lab.devices.drains_on(joined_host(name))
        wanted = _keys_of(host.report) | (set() if only_listed else new)
        await self._lab.devices.set_drains((new & wanted) - drains.keys(), host.drained)
        gone = {key for key, why in drains.items() if why == host.drained} - wanted
        await self._lab.devices.set_drains(gone, None)


def _keys_of(report: Report) -> set[str]:
    host = joined_host(report.name)
    return {
        device_key(host, each.hardware_serial or each.udid or f"{each.name}@{report.name}")
        for each in report.devices
    }
