"""Taking and giving up a place in the queue, with the caller's quota and the queue's limits."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Literal

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.lab.device_list.filters import DeviceFilter
from appium_mcp_devices.lab.pool.records import WAITERS, Waiter
from appium_mcp_devices.lab.pool.waiters_by_device import WaitersByDevice
from appium_mcp_devices.owner import Owner
from appium_mcp_store import Store, key_part
from appium_mcp_store.interface import Changes
from appium_mcp_store.local_locks import LocalLocks

MAX_WAITERS = 10_000
MAX_WAITERS_PER_OWNER = 2000
REMEMBER_DROPPED_SECONDS = 600
_DROPPED = "dropped/"


@dataclass(frozen=True, slots=True)
class QueuePolicy:
    order: Literal["arrival", "fair"] = "arrival"
    max_connected: int = MAX_WAITERS
    """Waiters on this replica whose caller keeps a connection open."""


def has_room(*, waiting: int, limit: int, own: int, own_limit: int) -> bool:
    """A tenth more is kept for callers with no waiter, so that a few cannot shut out the rest."""
    return own < own_limit and waiting < (limit if own else limit + limit // 10)


class QueueEntries:
    def __init__(
        self,
        store: Store,
        lines: WaitersByDevice,
        replica_id: str,
        fair: bool,
        clock: Callable[[], float],
    ) -> None:
        self._store = store
        self._lines = lines
        self._replica_id = replica_id
        self._fair = fair
        self._clock = clock
        self._joining = LocalLocks()

    def has_room_for(self, owner_id: str) -> bool:
        return has_room(
            waiting=len(self._lines.waiters),
            limit=MAX_WAITERS,
            own=len(self._lines.by_owner[owner_id]),
            own_limit=MAX_WAITERS_PER_OWNER,
        )

    async def take(
        self, owner: Owner, wanted: DeviceFilter, ticket: str, label: str | None
    ) -> Waiter:
        # One at a time, or a burst of one caller's creates would all get the same round.
        async with self._joining[owner.id] if self._fair else nullcontext():
            while True:
                waiter = Waiter(
                    ticket=ticket,
                    owner=owner.id,
                    wanted=wanted,
                    replica=self._replica_id,
                    since=self._clock(),
                    quota_key=await self._free_quota_key(owner),
                    label=label,
                    round=self._lines.next_round(owner.id, wanted) if self._fair else 0,
                )
                quota = {waiter.quota_key: ticket} if waiter.quota_key else {}
                changes = {WAITERS + ticket: waiter.model_dump_json(), **quota}
                if await self._store.commit(changes, expect=dict.fromkeys(quota)):
                    return waiter

    async def give_up(self, waiter: Waiter, *, along: Changes | None = None) -> bool:
        """False if the place has gone already, as when it was traded for a device."""
        place = WAITERS + waiter.ticket
        stored = await self._store.get(place)
        freed = {key: None for key in (place, waiter.quota_key) if key}
        return stored is not None and await self._store.commit(
            {**freed, **(along or {})}, expect={place: stored}, ttl=REMEMBER_DROPPED_SECONDS
        )

    async def drop(self, waiters: Iterable[Waiter], reason: str) -> int:
        """Each is told the reason, on whichever replica it waits. Returns how many went."""
        return sum([await self.give_up(w, along={_DROPPED + w.ticket: reason}) for w in waiters])

    async def why_dropped(self, ticket: str) -> str | None:
        return await self._store.get(_DROPPED + ticket)

    async def _free_quota_key(self, owner: Owner) -> str | None:
        """A quota of N is N keys, and each create has to win one of them."""
        if not owner.max_sessions:
            return None
        folder = f"quota/{key_part(owner.id)}/"
        taken = await self._store.scan(folder)
        if len(taken) >= owner.max_sessions:
            cause = (
                f"You have {len(taken)} of {owner.max_sessions} sessions open, starting or queued."
            )
            raise CallError(
                ErrorCode.SESSION_QUOTA_EXCEEDED,
                cause,
                for_agents="Delete one with appium_session_management, then create again.",
                for_people=f"{cause} Give one back first.",
                retryable=True,
                retry_after_ms=5000,
            )
        return next(key for n in range(owner.max_sessions) if (key := f"{folder}{n}") not in taken)
