"""Who holds which devices, also for a command that has only the store."""

from collections.abc import Iterable

from appium_mcp_devices.lab.pool.records import LEASES, Lease
from appium_mcp_store import Store


async def stored_leases(store: Store) -> list[Lease]:
    return [Lease.model_validate_json(text) for text in (await store.scan(LEASES)).values()]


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
