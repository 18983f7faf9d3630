"""Checks of the issuers, and of the store with its keys, secrets, hosts and kept phones."""

import secrets
import time

from appium_mcp.artifacts.files import NOT_SHARED, is_shared
from appium_mcp.cli.doctor.finding import Finding, Status
from appium_mcp.cli.store_access import opened_store
from appium_mcp.rules.runs.suspects import Suspects
from appium_mcp.rules.secrets import KEY_REMEDY, StoredSecrets
from appium_mcp.settings import Settings
from appium_mcp.version import VERSION
from appium_mcp_auth.config import AuthConfig, variable
from appium_mcp_auth.config_checks import find_warnings
from appium_mcp_auth.keys.store import KeyStore
from appium_mcp_auth.oauth.issuer import IssuerConfig
from appium_mcp_auth.oauth.requests import IssuerFault
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.times import iso_time
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.joined_hosts import JoinedHost, stored_hosts
from appium_mcp_devices.lab.device_list.stored import LISTS, DeviceEntry
from appium_mcp_devices.lab.pool.health_readings import HEALTH, Reading
from appium_mcp_devices.lab.pool.records import LEASES
from appium_mcp_devices.leftovers import CHOICES, LEFTOVERS, Leftovers, choices_on, plan_for
from appium_mcp_store import Store, StoreUnavailable, StoreUnusable
from appium_mcp_store.migration import HEARTBEATS

MAX_ITEMS_NAMED = 10


async def check_store_and_keys(settings: Settings, config: AuthConfig) -> list[Finding]:
    try:
        async with opened_store(settings) as store:
            await store.commit({"doctor": "written"}, ttl=1)
            keys = await KeyStore(store, config).all()
            of_the_lab = await check_running_lab(store)
            stored = StoredSecrets(store, settings.home, settings.secrets_key)
            about_secrets = await _check_secrets(stored)
    except (StoreUnusable, StoreUnavailable) as error:
        remedy = (
            "Check that Redis runs, and the address and password in APPIUM_MCP_STORE."
            if settings.store
            else "Check the disk, and that this user owns APPIUM_MCP_HOME."
        )
        return [Finding("store", "failed", str(error), remedy)]
    where = "Redis" if settings.store else f"SQLite in {settings.home}"
    now = time.time()
    active = sum(key.state(now) == "active" for key in keys)
    status: Status = "warning" if active or config.oauth else "failed"
    about_keys = [Finding("keys", status, each) for each in find_warnings(config, keys, now)]
    return [
        Finding("store", "ok", f"{where} can be read and written."),
        *(about_keys or [Finding("keys", "ok", f"{active} active.")]),
        *about_secrets,
        *of_the_lab,
    ]


async def _check_secrets(stored: StoredSecrets) -> list[Finding]:
    if unreadable := await stored.unreadable():
        return [Finding("secrets", "failed", unreadable, KEY_REMEDY)]
    if names := ", ".join(each.name for each in await stored.all() if each.allow is None):
        remedy = "If that is not meant, set each again with `secrets set NAME --allow role:NAME`."
        return [Finding("secrets", "warning", f"Every caller may use {names}.", remedy)]
    return []


async def check_issuer(issuer: IssuerConfig) -> Finding:
    from appium_mcp_auth.oauth.validator import Introspector, fetch_keys  # Slow to import.

    check = f"issuer {issuer.issuer}"
    if issuer.introspection:
        # A token that nobody issued: an issuer that knows this client calls it inactive.
        introspector = Introspector(issuer.issuer, issuer.introspection, time.time)
        try:
            await introspector.claims(secrets.token_urlsafe())
        except CallError as error:
            if error.code == ErrorCode.UNAVAILABLE:
                return Finding(
                    check,
                    "failed",
                    f"{issuer.introspection.url} does not answer, or refuses this client.",
                    f"Check introspection's url, clientId and clientSecret in {variable('oauth')}.",
                )
    try:
        keys = await fetch_keys(issuer.issuer, issuer.jwks_uri)
    except IssuerFault as fault:
        if issuer.introspection and not issuer.jwks_uri:
            return Finding(check, "ok", "It answers introspection.")
        remedy = f"Check `issuer` and `jwksUri` in {variable('oauth')}, and this host's way there."
        return Finding(check, "failed", f"Its signing keys cannot be fetched: {fault}.", remedy)
    return Finding(check, "ok", f"Signing keys published: {len(keys)}.")


async def check_running_lab(store: Store) -> list[Finding]:
    alive = await store.scan(HEARTBEATS)
    findings = [
        _check_host(host, HEARTBEATS + host.replica in alive) for host in await stored_hosts(store)
    ]
    findings += await check_kept_phones(store) + await _check_health(store)
    if not await is_shared(store):
        findings.append(Finding("artifacts", "failed", NOT_SHARED))
    return findings


def _check_host(host: JoinedHost, has_replica: bool) -> Finding:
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


async def _listed_devices(store: Store) -> dict[str, Device]:
    entries = (text for key, text in (await store.scan(LISTS)).items() if "/device/" in key)
    devices = (DeviceEntry.model_validate_json(text).as_device(None) for text in entries)
    return {device.key: device for device in devices}


async def _check_health(store: Store) -> list[Finding]:
    stored, findings = await store.scan(HEALTH), []
    by_key = await _listed_devices(store) if stored else {}
    for key, text in stored.items():
        reading, device = Reading.model_validate_json(text), by_key.get(key.removeprefix(HEALTH))
        facts = ", ".join(f"{name} {value}" for name, value in reading.health.shown.items())
        if device and (said := reading.problem or facts):
            status: Status = "warning" if reading.problem else "ok"
            findings.append(Finding(f"health of {device.name}", status, said))
    return findings + [
        Finding(f"device {name}", "warning", why, "Look at it, or drain it.")
        for name, why in (await Suspects(store).all()).items()
    ]


async def check_kept_phones(store: Store) -> list[Finding]:
    if not (stored := await store.scan(LEFTOVERS)):
        return []
    choices, leases = await store.scan(CHOICES), await store.scan(LEASES)
    by_key, findings = await _listed_devices(store), []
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
