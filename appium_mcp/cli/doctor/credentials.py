"""Checks of the store, the keys and the OAuth issuers."""

import secrets
import time

from appium_mcp.cli.doctor.finding import Finding, Status
from appium_mcp.cli.doctor.running_lab import check_running_lab
from appium_mcp.rules.secrets import KEY_REMEDY, StoredSecrets
from appium_mcp.settings import Settings
from appium_mcp_auth.config import AuthConfig, variable
from appium_mcp_auth.config_checks import find_warnings
from appium_mcp_auth.keys.store import KeyStore
from appium_mcp_auth.oauth.introspection import Introspector
from appium_mcp_auth.oauth.issuer import IssuerConfig
from appium_mcp_auth.oauth.requests import IssuerFault
from appium_mcp_auth.oauth.signing_keys import fetch_keys
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_store import StoreUnavailable, StoreUnusable, open_store


async def check_store_and_keys(settings: Settings, config: AuthConfig) -> list[Finding]:
    try:
        store = await open_store(settings.home, settings.store)
        try:
            await store.commit({"doctor": "written"}, ttl=1)
            keys = await KeyStore(store, config).all()
            of_the_lab = await check_running_lab(store)
            stored = StoredSecrets(store, settings.home, settings.secrets_key)
            about_secrets = await _check_secrets(stored)
        finally:
            await store.close()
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
