"""Taking devices and places in the queue from callers who are blocked or have no credential."""

from appium_mcp_auth.plugin import AppiumAuthPlugin
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.lab.pool.records import devices_by_holder, holding_since

_BLOCKED = "an admin blocked you"
_REVOKED = "your last key was revoked"


class Eviction:
    def __init__(self, auth: AppiumAuthPlugin, lab: Lab) -> None:
        self._auth = auth
        self._lab = lab

    async def evict_blocked(self) -> None:
        """Once a second: a command can block with only the store, and a session may be starting."""
        if blocked := await self._auth.authenticator.callers.blocks.current():
            present = {each.owner for each in self._lab.queue.waiters}
            present.update(each.owner for each in self._lab.devices.leases)
            for caller in present.intersection(blocked):
                await self.evict(caller)

    async def evict_revoked(self) -> None:
        """Once a second too. Nobody could give back the devices of a caller with no credential."""
        if holders := holding_since(self._lab.devices.leases):
            for caller in await self._auth.authenticator.keys.shut_out(holders):
                await self.evict(caller, _REVOKED)

    def holdings(self, caller: str) -> tuple[list[str], int]:
        """Its devices, and how many places."""
        devices = devices_by_holder(self._lab.devices.leases_of(caller)).get(caller, [])
        return devices, sum(each.owner == caller for each in self._lab.queue.waiters)

    async def evict(self, caller: str, why: str = _BLOCKED) -> None:
        # The places go first, or one of them would be given the device that has come free.
        await self._lab.queue.drop(why, caller)
        for record in await self._lab.ownership.sessions_of(caller):
            await self._lab.end(record, why)
