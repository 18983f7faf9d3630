"""What the store holds under `pool/`, which every replica mirrors."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.replica import numbered
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Opened
from appium_mcp_store import Store, key_part
from appium_mcp_store.records import load_all

LEASES = "pool/lease/"
WAITERS = "pool/wait/"
WARM = "pool/warm/"
LAST_CLAIM = "pool/last-claim"

Place = tuple[int, str]
PORT_SLOTS = 3000
"""Sessions at once on one host. The ports lie below the range that Linux hands out by itself."""
FIRST_AGENT_PORT = 21000
FIRST_MJPEG_PORT = FIRST_AGENT_PORT + PORT_SLOTS


class Counted(BaseModel, frozen=True):
    """A create or a lease, with the keys that it has won of its caller's and a team's quota."""

    quota_key: str | None
    team_quota_key: str | None = None
    teams: tuple[str, ...] = ()
    """Its caller's, whose members may see who it is."""

    @property
    def quota_keys(self) -> list[str]:
        return [key for key in (self.quota_key, self.team_quota_key) if key]


UNCOUNTED = Counted(quota_key=None)


class Waiter(Counted, frozen=True):
    ticket: str
    owner: str
    wanted: DeviceFilter
    replica: str
    since: float
    label: str | None = None
    round: int = 0
    """In the `fair` queue a caller has one waiter in each round. Otherwise all are in the first."""

    @property
    def place(self) -> Place:
        return self.round, self.ticket


class Offer(BaseModel, frozen=True):
    to: str
    """A caller's label."""
    until: float
    is_hold: bool = False
    """Its holder has gone. The session does not idle out, and ends with the offer."""


class Lease(Counted, frozen=True):
    """While a device has one, nobody else gets it. Only `active` and `quarantined` are at rest."""

    ticket: str
    state: Literal["starting", "active", "ending", "quarantined", "checking"]
    device_key: str
    device: str
    device_list: str
    """The replicas that share this list know the device, so one of them keeps the lease up."""
    host: str
    server: str
    server_address: str
    platform: Platform
    udid: str | None
    owner: str
    replica: str
    since: float
    port_slot: int
    port_key: str
    session_id: str | None = None
    driver_id: str | None = None
    reason: str | None = None
    public_reason: str | None = None
    """Of a quarantine, without Appium's words, which may name the last holder's app."""
    failed_checks: int = 0
    check_at: float = 0
    offer: Offer | None = None

    @property
    def key(self) -> str:
        return LEASES + self.device_key

    def is_of(self, create: str) -> bool:
        """Whether the create with that ticket took it."""
        return numbered(self.ticket, 0) == numbered(create, 0)

    @property
    def is_in_quarantine(self) -> bool:
        return self.state in ("quarantined", "checking")


class Warm(BaseModel, frozen=True):
    """The Appium session that waits on a free phone."""

    unclaimed: Lease
    """Nobody's. It says where the session is, and which ports are kept for it."""
    opened: Opened | None = None
    """None while it starts."""
    is_lost: bool = False

    @property
    def key(self) -> str:
        return WARM + self.unclaimed.device_key

    @property
    def entry(self) -> dict[str, str | None]:
        return {self.key: self.model_dump_json()}


def port_key(host: str, slot: int) -> str:
    return f"port/{key_part(host)}/{slot}"


async def stored_leases(store: Store) -> list[Lease]:
    return await load_all(store, LEASES, Lease)


def devices_by_holder(leases: Iterable[Lease]) -> dict[str, list[str]]:
    held: dict[str, list[str]] = {}
    for lease in sorted(leases, key=lambda each: each.device):
        if lease.state in ("starting", "active"):
            held.setdefault(lease.owner, []).append(lease.device)
    return held


def holding_since(leases: Iterable[Lease]) -> dict[str, float]:
    """By holder, when it got the device that it has had longest."""
    held = (lease for lease in leases if lease.state in ("starting", "active"))
    return {each.owner: each.since for each in sorted(held, key=lambda each: -each.since)}
