"""Which discovered phones the lab may lend. A person who charges theirs has not offered it.

The phones that a host first shows are accepted. Once it lends any, a further physical phone is
drained until an admin enables it. The decision goes by serial number, so it follows the phone.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import structlog

from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.store_keys import DRAINS
from appium_mcp_store import Store, key_part

NEW_PHONE = (
    "It is new to this lab, and may be somebody's own. An admin accepts it with "
    "appium_devices enable, or on the Devices page."
)
_FOLDER = "known-phones/"
_ACCEPTED, _WAITING = "accepted", "waiting"
_KINDS = frozenset(("physical", "emulator", "simulator"))

log = structlog.get_logger()


async def drain_new_phones(
    store: Store, arriving: Collection[Device], listed: Iterable[Device]
) -> None:
    """Before the arriving devices are listed, so that a new phone is never free for a moment."""
    by_host: dict[str, list[Device]] = defaultdict(list)
    for device in filter(_is_discovered, arriving):
        by_host[device.server.host].append(device)
    if not by_host:
        return
    listed = [each for each in listed if each.server.host in by_host]
    while True:
        known = await store.scan(_FOLDER)
        lending = {each.server.host for each in listed if _decision(each, known)}
        changes: dict[str, str] = {}
        for host, devices in by_host.items():
            for device in devices:
                changes |= _on_arrival(device, known, host_lends=host in lending)
        # An admin or another replica may decide meanwhile.
        decided = {key: known.get(key) for key in changes if key.startswith(_FOLDER)}
        if not changes or await store.commit(changes, expect=decided):
            return


def acceptance_of_device(device: Device) -> dict[str, str]:
    return {_key_of(device): _ACCEPTED} if _is_discovered(device) else {}


def acceptance_of(serials: Iterable[str]) -> dict[str, str]:
    """The changes that accept these physical phones."""
    return {_key(serial): _ACCEPTED for serial in serials}


def _on_arrival(device: Device, known: Mapping[str, str], *, host_lends: bool) -> dict[str, str]:
    key = _key_of(device)
    decision = _decision(device, known)
    if decision is None and host_lends and "physical" in device.tags:
        log.warning("a new phone is drained until an admin enables it", device=device.name)
        decision = _WAITING
    if decision == _WAITING:
        # It replaces the drain of a whole host, whose end would otherwise lend this phone too.
        return {key: _WAITING, DRAINS + device.key: NEW_PHONE}
    return {} if key in known else {key: _ACCEPTED}


def _is_discovered(device: Device) -> bool:
    return not device.dedicated and device.udid is not None and not _KINDS.isdisjoint(device.tags)


def _decision(device: Device, known: Mapping[str, str]) -> str | None:
    """Until a phone allows debugging, only adb's name for it is known. An address is no name."""
    if not _is_discovered(device):
        return None
    by_udid = None if ":" in str(device.udid) else known.get(_key(str(device.udid)))
    return known.get(_key_of(device)) or by_udid


def _key_of(device: Device) -> str:
    """Every host has an emulator-5554, so only a physical phone is the same on another host."""
    if "physical" in device.tags:
        return _key(device.hardware_serial or str(device.udid))
    return _FOLDER + device.key


def _key(serial: str) -> str:
    return _FOLDER + key_part(serial.casefold())
