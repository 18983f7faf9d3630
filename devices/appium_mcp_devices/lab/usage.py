"""How long each caller held devices, and waited for them."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel

from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import Store, key_part
from appium_mcp_store.records import load_all, update

DAY_SECONDS = 24 * 3600
DAYS_KEPT = 30


class Totals(BaseModel, frozen=True):
    owner: str
    sessions: int = 0
    held_seconds: float = 0
    waited_seconds: float = 0

    def plus(self, other: "Totals | None") -> "Totals":
        if other is None:
            return self
        return Totals(
            owner=self.owner,
            sessions=self.sessions + other.sessions,
            held_seconds=self.held_seconds + other.held_seconds,
            waited_seconds=self.waited_seconds + other.waited_seconds,
        )


@dataclass(frozen=True)
class Usage:
    store: Store
    clock: Callable[[], float]

    async def add(self, record: SessionRecord, reason: str) -> None:
        now = self.clock()
        key = f"usage/{int(now // DAY_SECONDS)}/{key_part(record.owner)}"
        this = Totals(
            owner=record.owner,
            sessions=1,
            held_seconds=now - record.created_at,
            waited_seconds=record.waited_seconds,
        )
        await update(self.store, key, Totals, this.plus, ttl=DAYS_KEPT * DAY_SECONDS)

    async def by_owner(self) -> list[Totals]:
        """Over the days that are kept, heaviest user first."""
        totals: dict[str, Totals] = {}
        for day in await load_all(self.store, "usage/", Totals):
            totals[day.owner] = day.plus(totals.get(day.owner))
        return sorted(totals.values(), key=lambda each: -each.held_seconds)
