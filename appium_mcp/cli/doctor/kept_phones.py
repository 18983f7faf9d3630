"""The phones that are kept for their last holders, as the running lab has recorded them."""

from appium_mcp.cli.doctor.finding import Finding
from appium_mcp_devices.lab.device_list.entry import DeviceEntry
from appium_mcp_devices.lab.device_list.stored import LISTS
from appium_mcp_devices.lab.pool.records import LEASES
from appium_mcp_devices.leftovers import CHOICES, LEFTOVERS, Leftovers, choices_on, plan_for
from appium_mcp_store import Store

MAX_ITEMS_NAMED = 10


async def check_kept_phones(store: Store) -> list[Finding]:
    if not (stored := await store.scan(LEFTOVERS)):
        return []
    choices, leases = await store.scan(CHOICES), await store.scan(LEASES)
    entries = (text for key, text in (await store.scan(LISTS)).items() if "/device/" in key)
    devices = (DeviceEntry.model_validate_json(text).as_device(None) for text in entries)
    by_key, findings = {device.key: device for device in devices}, []
    for left in map(Leftovers.model_validate_json, stored.values()):
        if (device := by_key.get(left.device_key)) is None or LEASES + device.key in leases:
            continue
        if keeping := plan_for(left, device, choices_on(device.key, choices.get)).keeping:
            items = "; ".join(f"{left.kind_of(i)}: {i}" for i in keeping[:MAX_ITEMS_NAMED])
            message = f"It is kept for {left.owner}, who left this on it: {items}."
            remedy = (
                f"Erase that with `appium-mcp-auth call appium_devices action=clean "
                f"device={device.name}`, or add share=true to accept it."
            )
            findings.append(Finding(f"device {device.name}", "warning", message, remedy))
    return findings
