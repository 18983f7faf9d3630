"""What the store holds under `pool/`, which every replica mirrors."""

from typing import Literal

from pydantic import BaseModel

from appium_mcp_devices.platforms import Platform

LEASES = "pool/lease/"
WAITERS = "pool/wait/"
DRAINS = "pool/drain/"
LAST_CLAIM = "pool/last-claim"


class Wish(BaseModel, frozen=True):
    """Which devices would do."""

    labels: frozenset[str]
    platform: Platform | None = None
    device: str | None = None
    """A name, a udid or a tag."""
    udid: str | None = None
    server: str | None = None
    version: str | None = None


class Waiter(BaseModel, frozen=True):
    ticket: str
    owner: str
    wish: Wish
    replica: str
    since: float
    quota_key: str | None
    label: str | None = None


class Lease(BaseModel, frozen=True):
    """While a device has one, nobody else gets it. Only `active` and `quarantined` are at rest."""

    ticket: str
    state: Literal["starting", "active", "ending", "quarantined", "checking"]
    device_key: str
    device: str
    server_address: str
    platform: Platform
    udid: str | None
    owner: str
    replica: str
    since: float
    port_slot: int
    port_key: str
    quota_key: str | None
    session_id: str | None = None
    driver_id: str | None = None
    reason: str | None = None
    failed_checks: int = 0
    check_at: float = 0

    @property
    def key(self) -> str:
        return LEASES + self.device_key
