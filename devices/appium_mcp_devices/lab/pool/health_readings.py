"""The latest health of each phone, which every replica mirrors."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel

from appium_mcp_base.errors import CallError
from appium_mcp_devices.health import Ailment, Health
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_store import Store

HEALTH = "pool/health/"
_RENEW_SECONDS = 300
"""A reading that has not changed is written this often."""
_IN_SESSION_SECONDS = 60


class Reading(BaseModel, frozen=True):
    health: Health
    ailment: Ailment | None
    at: float

    @property
    def problem(self) -> str | None:
        return self.ailment and self.health.explain(self.ailment)


@dataclass(frozen=True)
class Readings:
    store: Store
    known: Mapping[str, Reading]
    clock: Callable[[], float]

    async def note(self, found: Mapping[str, Health]) -> None:
        """By device key."""
        changes, now = {}, self.clock()
        for key, health in found.items():
            last = self.known.get(key)
            if health.connection == "lost" and not (last and last.health.connection):
                continue  # This adb never had it, so its Appium may well use another.
            if not last or last.health != health or now - last.at >= _RENEW_SECONDS:
                ailment = health.ailment(last.ailment if last else None)
                reading = Reading(health=health, ailment=ailment, at=now)
                changes[HEALTH + key] = reading.model_dump_json()
        if changes:
            await self.store.commit(changes)

    async def take_in(self, session: Session) -> None:
        """In a session of the lab's own, unless adb or a recent session has told already."""
        device, last = session.device, self.known.get(session.device.key)
        is_known = last and (last.health.connection or self.clock() - last.at < _IN_SESSION_SECONDS)
        if is_known or not device.udid or session.platform is Platform.GENERAL:
            return
        with suppress(CallError):
            battery = await session.phone.battery()
            health = Health(
                battery=battery.percent, is_throttled=await session.phone.is_throttled()
            )
            await self.note({device.key: health})
