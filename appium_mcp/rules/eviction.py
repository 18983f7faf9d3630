"""Taking devices, places and reservations from callers who are blocked or have no credential."""

from dataclasses import dataclass

from appium_mcp.rules.teams import Teams
from appium_mcp_auth.plugin import AppiumAuthPlugin
from appium_mcp_base.identity import TEAM
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.lab.pool.records import devices_by_holder, holding_since

_BLOCKED = "an admin blocked you"
_REVOKED = "your last key was revoked"


@dataclass
class Eviction:
    auth: AppiumAuthPlugin
    lab: Lab
    teams: Teams

    async def evict_blocked(self) -> None:
        """Once a second: a command can block with only the store, and a session may be starting."""
        if blocked := await self.auth.authenticator.callers.blocks.current():
            present = {each.owner for each in self.lab.queue.waiters}
            present.update(each.owner for each in self.lab.devices.leases)
            for caller in present.intersection(blocked):
                await self.evict(caller)
            for each in [each for each in self.lab.reserving.all if each.made_by in blocked]:
                await self.lab.reserving.cancel(each)

    async def evict_revoked(self) -> None:
        """Once a second too. Nobody could give back the devices of a caller with no credential."""
        if holders := holding_since(self.lab.devices.leases):
            for caller in await self.auth.authenticator.keys.shut_out(holders):
                await self.evict(caller, _REVOKED)
        await self._cancel_reservations_of_revoked()
        for each in [each for each in self.lab.reserving.all if each.holder.startswith(TEAM)]:
            if not await self.teams.exists(each.holder):
                await self.lab.reserving.cancel(each)

    async def _cancel_reservations_of_revoked(self) -> None:
        """One that was made for a team stays, since its members can still use it."""
        personal = [each for each in self.lab.reserving.all if each.holder == each.made_by]
        personal.sort(key=lambda each: -each.made_at)
        if since := {each.holder: each.made_at for each in personal}:
            shut_out = await self.auth.authenticator.keys.shut_out(since)
            for each in personal:
                if each.holder in shut_out:
                    await self.lab.reserving.cancel(each)

    def holdings(self, caller: str) -> tuple[list[str], int]:
        """Its devices, and how many places."""
        devices = devices_by_holder(self.lab.devices.leases_of(caller)).get(caller, [])
        return devices, sum(each.owner == caller for each in self.lab.queue.waiters)

    async def evict(self, caller: str, why: str = _BLOCKED) -> None:
        # The places go first, or one of them would be given the device that has come free.
        await self.lab.queue.drop(why, caller)
        for record in await self.lab.ownership.sessions_of(caller):
            await self.lab.end(record, why)
