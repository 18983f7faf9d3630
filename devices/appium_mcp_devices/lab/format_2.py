"""Migrating from store format 2, which lent every discovered phone. Those it knew stay lent."""

import json
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from appium_mcp_devices.lab.device_list.known_phones import acceptance_of
from appium_mcp_devices.lab.device_list.stored import LISTS
from appium_mcp_devices.lab.store_keys import DRAINS
from appium_mcp_store.interface import Changes
from appium_mcp_store.migration import MigrationStep


async def _listed(key: str, text: str) -> Changes:
    return _accepted([json.loads(text)] if key.split("/")[2] == "device" else [])


async def _reported(key: str, text: str) -> Changes:
    return _accepted(json.loads(text)["report"].get("devices", []))


async def _drained(key: str, reason: str) -> Changes:
    """Its phone may be away for repair, and comes back to the admin's drain and no other."""
    return acceptance_of([unquote(key.rpartition("/")[2])])


def _accepted(phones: Iterable[Mapping[str, Any]]) -> Changes:
    physical = (each for each in phones if "physical" in each.get("tags", ()) and "udid" in each)
    return acceptance_of(each.get("hardware_serial") or each["udid"] for each in physical)


KNOWN_PHONES_MIGRATION = (
    MigrationStep("listed-phones-accepted", LISTS, _listed),
    MigrationStep("joined-phones-accepted", "hosts/", _reported),
    MigrationStep("drained-phones-accepted", DRAINS, _drained),
)
