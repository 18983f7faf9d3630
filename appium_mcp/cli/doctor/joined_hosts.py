"""Checks of what the running lab has recorded: its hosts, its phones, and where it keeps files."""

from appium_mcp.artifacts.sharing import NOT_SHARED, is_shared
from appium_mcp.cli.doctor.finding import Finding
from appium_mcp.cli.doctor.kept_phones import check_kept_phones
from appium_mcp.version import VERSION
from appium_mcp_base.times import iso_time
from appium_mcp_devices.joining.hosts import JoinedHost, stored_hosts
from appium_mcp_store import Store
from appium_mcp_store.migration import HEARTBEATS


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
