"""Reservations as every replica mirrors them, and which phone each one has in force."""

from collections.abc import Collection

from pydantic import BaseModel

from appium_mcp_base.identity import TEAM
from appium_mcp_base.times import iso_time
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.pool.tables import MultiMap

RESERVATIONS = "pool/reserved/"


class Reservation(BaseModel, frozen=True):
    id: str
    holder: str
    """A caller's id, or `team:<name>`."""
    made_by: str
    wanted: DeviceFilter
    device_list: str
    start: float
    until: float
    phones: dict[str, float]
    """By device key, when whoever else holds it has to go. That is later for a replacement."""
    reason: str | None = None
    teams: tuple[str, ...] = ()
    """Those whose quota it counts against."""
    is_in_force: bool = False
    """From a while before its start, nobody else is lent its phones."""
    made_at: float = 0
    used_at: float = 0

    @property
    def key(self) -> str:
        return RESERVATIONS + self.id

    def is_for(self, lease: Lease) -> bool:
        return self.holder in (lease.owner, *(TEAM + name for name in lease.teams))

    def overlaps(self, other: "Reservation") -> bool:
        return self.id != other.id and self.start < other.until and other.start < self.until


class ReservationTable:
    def __init__(self) -> None:
        self.by_id: dict[str, Reservation] = {}
        self._in_force: MultiMap[str, str] = MultiMap()

    def replace(self, reservation_id: str, new: Reservation | None) -> Collection[str]:
        """Returns the keys of the phones that this concerns."""
        old = self.by_id.pop(reservation_id, None)
        for key in old.phones if old and old.is_in_force else ():
            self._in_force.remove(key, reservation_id)
        if new:
            self.by_id[reservation_id] = new
            for key in new.phones if new.is_in_force else ():
                self._in_force.add(key, reservation_id)
        return {key for each in (old, new) if each for key in each.phones}

    def on(self, device_key: str) -> list[Reservation]:
        """Those in force, of which the first has the phone now."""
        found = map(self.by_id.__getitem__, self._in_force[device_key])
        return sorted(found, key=lambda each: each.start)

    def admits(self, device_key: str, labels: Collection[str]) -> bool:
        return all(each.holder in labels for each in self.on(device_key)[:1])

    def warning_for(self, lease: Lease) -> str | None:
        """For a holder who will have to make way."""
        key = lease.device_key
        if due := min((r.phones[key] for r in self.on(key) if not r.is_for(lease)), default=None):
            return f"The phone is reserved, so this session ends at {iso_time(due, 'seconds')}."
        return None
