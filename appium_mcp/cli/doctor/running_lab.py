"""Checks of what the running lab has recorded: its hosts, its phones, and where it keeps files."""

from appium_mcp.artifacts.sharing import NOT_SHARED, is_shared
from appium_mcp.cli.doctor.finding import Finding
from appium_mcp.version import VERSION
from appium_mcp_base.times import iso_time
from appium_mcp_devices.joining.hosts import JoinedHost, stored_hosts
from appium_mcp_devices.lab.device_list.stored import LISTS, DeviceEntry
from appium_mcp_devices.lab.pool.records import LEASES
from appium_mcp_devices.leftovers import CHOICES, LEFTOVERS, Leftovers, choices_on, plan_for
from appium_mcp_store import Store
from appium_mcp_store.migration import HEARTBEATS

MAX_ITEMS_NAMED = 10


async def check_running_lab(store: Store) -> list[Finding]:
    alive = await store.scan(HEARTBEATS)
    findings = [
        _check(host, HEARTBEATS + host.replica in alive) for host in await stored_hosts(store)
    ]
    findings += await check_kept_phones(store)
    return (
        findings
        if await is_shared(store)
        else [*findings, Finding("artifacts", "failed", NOT_SHARED)]
    )


def _check(host: JoinedHost, has_replica: bool) -> Finding:
    report, check = host.report, f"host {host.report.name}"
    if not (host.link and has_replica):
        remedy = "Run `appium-mcp-auth join` on it, or remove it with appium_hosts forget."
        message = f"It has no link. It last reported at {iso_time(host.seen_at, 'seconds')}."
        return Finding(check, "warning", message, remedy)
    if unusable := next((each for each in report.devices if each.problem), None):
        return Finding(check, "warning", f"{unusable.name}: {unusable.problem}")
    if report.version != VERSION:
        return Finding(check, "warning", f"It runs {report.version}.", f"Install {VERSION} on it.")
    return Finding(check, "ok", f"It is connected, and lends {len(report.devices)} device(s).")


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
