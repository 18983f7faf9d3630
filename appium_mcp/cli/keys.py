"""`keygen` and `keys`. They work on the store directly, so no server need be running."""

import json
import re
import shlex
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, TypeVar

from cyclopts import App, Parameter
from pydantic import ValidationError

from appium_mcp.cli.flags import AsJson, Flag
from appium_mcp.cli.store_access import with_store
from appium_mcp.client.errors import UsageError
from appium_mcp.client.terminal import inert, note, print_table
from appium_mcp.settings import Settings
from appium_mcp_auth.config import read_config, variable
from appium_mcp_auth.fields import describe
from appium_mcp_auth.key_record import MIN_SECRET_LENGTH, NewKey, new_key
from appium_mcp_auth.keys.issuing import refuse_misspelt
from appium_mcp_auth.keys.store import KeyStore, read_last_use
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import CallError
from appium_mcp_base.times import iso_time
from appium_mcp_store import Store

T = TypeVar("T")
KeyId = Annotated[str, Parameter(name="ID")]

_HEADINGS = ("Id", "Subject", "Kind", "Scopes", "Roles", "State", "Source", "Expires", "Used")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}

keys = App(name="keys", help="List, revoke and rotate API keys. A running server follows at once.")


def keygen(
    *,
    key_id: Annotated[str, Parameter(name="--id")],
    subject: str,
    scopes: str = "appium:use",
    kind: Literal["service", "user"] = "service",
    roles: str = "",
    name: str | None = None,
    expires_in: str | None = None,
    secret: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    as_json: AsJson = False,
    save: Flag = False,
) -> None:
    """Make an API key.

    For example: `appium-mcp-auth keygen --id ci --subject ci-bot --expires-in 90d --save`

    Args:
        key_id: Names the key in lists and audit lines. No underscore.
        subject: Whom the key stands for. Keys with one subject share sessions and limits.
        scopes: Comma list of scopes.
        kind: A service must always name its session; a user need not.
        roles: Comma list of roles, such as admin.
        name: A note for people.
        expires_in: A duration such as 12h or 30d. By default the key never expires.
        secret: Use this secret in place of a random one.
        as_json: Print {"token", "record"}.
        save: Put the record in the store, where the server finds it without a restart.
    """
    lifetime = None if expires_in is None else _seconds("--expires-in", expires_in)
    if lifetime == 0:
        raise UsageError(
            "--expires-in: the key would be expired already. Leave it out for no expiry."
        )
    try:
        key = new_key(
            id=key_id,
            subject=subject,
            scopes=scopes,
            kind=kind,
            roles=roles,
            name=name,
            expires_at=lifetime and iso_time(time.time() + lifetime),
            secret=secret,
        )
    except ValidationError as error:
        faults = (f"--{where[0] if where else 'secret'}: {what}" for where, what in describe(error))
        raise UsageError("\n".join(faults)) from None
    if key.record.has_short_secret:
        note(f"Warning: a secret of fewer than {MIN_SECRET_LENGTH} characters can be guessed.")
    try:
        refuse_misspelt(key.record.scopes, read_config(read_environment())[0])
    except CallError as error:
        raise UsageError(f"--scopes: {error.message}") from None
    if save:
        with_keys(lambda known, _: known.save(key.record))
    _show(key, as_json, saved=save)


@keys.command(name="list")
def list_keys(*, as_json: AsJson = False) -> None:
    """Show every key, saved or in the environment, with its last use.

    Args:
        as_json: Print an array of records, without their hashes.
    """

    async def read(known: KeyStore, store: Store) -> list[dict[str, Any]]:
        last_use = await read_last_use(store)
        return [key.facts(time.time(), last_use.get(key.record.id)) for key in await known.all()]

    rows = with_keys(read)
    if as_json:
        print(json.dumps(rows, indent=2))
    elif rows:
        print_table(_HEADINGS, map(_cells, rows))
    else:
        print("There are no keys. Make one with `appium-mcp-auth keygen --save`.")


@keys.command
def revoke(key_id: KeyId, /, *, force: Flag = False, as_json: AsJson = False) -> None:
    """End a key, saved or in the environment, with its session tokens and links.

    A caller who has no other credential also loses its devices.

    Args:
        key_id: The key's id.
        force: Bar an id that is unknown here, such as one in the server's environment only.
        as_json: Print {"id", "state", "caller", "devices", "releasedDevices"}.
    """

    from appium_mcp_devices.lab.pool.records import devices_by_holder, holding_since, stored_leases

    async def change(known: KeyStore, store: Store) -> dict[str, Any]:
        # A key that some server has used is no typing mistake, whatever this shell's variables say.
        used = key_id in await read_last_use(store)
        leases = await stored_leases(store)  # First, since a server may take them back at once.
        await known.revoke(key_id, even_if_unknown=force or used)
        if (key := await known.find(key_id)) is None:
            return {"id": key_id, "state": "revoked" if used else "barred"}
        caller = key.identity.id
        held, released = devices_by_holder(leases).get(caller, []), []
        if caller in await known.shut_out(holding_since(leases)):
            held, released = [], held
        devices = {"devices": held, "releasedDevices": released}
        return {"id": key_id, "state": "revoked", "caller": caller, **devices}

    outcome = with_keys(change)
    print(json.dumps(outcome) if as_json else inert(_after_revoking(outcome)))


@keys.command
def rotate(key_id: KeyId, /, *, overlap: str = "0", as_json: AsJson = False) -> None:
    """Give a saved key a new secret, and end its session tokens and links.

    Args:
        key_id: The key's id.
        overlap: How long the old secret goes on working, such as 1h.
        as_json: Print {"token", "record"}.
    """
    seconds = _seconds("--overlap", overlap)
    _show(with_keys(lambda known, _: known.rotate(key_id, seconds)), as_json, saved=True)
    if not as_json:
        until = f"works until {iso_time(time.time() + seconds)}" if seconds else "has ended"
        print(f"The old secret {until}.")


def with_keys(work: Callable[[KeyStore, Store], Awaitable[T]]) -> T:
    async def run(store: Store, _: Settings) -> T:
        config, warnings = read_config(read_environment())
        for warning in warnings:
            note(f"Warning: {warning}")
        return await work(KeyStore(store, config), store)

    return with_store(run)


def _seconds(flag: str, text: str) -> float:
    if text.strip() == "0":
        return 0
    match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?)\s*(ms|[smhdwy])", text.strip().lower())
    seconds = float(match[1]) * _SECONDS[match[2]] if match else None
    if seconds is None or seconds > 100 * _SECONDS["y"]:
        raise UsageError(
            f"{flag}: expected a duration of up to 100y, such as 90s, 15m, 12h, 30d or 2w."
        )
    return seconds


def _show(key: NewKey, as_json: bool, *, saved: bool) -> None:
    record = key.record.to_json()
    if as_json:
        print(json.dumps({"token": key.token, "record": record}))
        return
    where = "saved in the store" if saved else f"to add to the array in {variable('api_keys')}"
    print(f"For the client (shown only now):\n\n  Authorization: Bearer {key.token}\n")
    print(f"The server's record, {where}:\n\n  {json.dumps(record)}\n")


def _after_revoking(outcome: dict[str, Any]) -> str:
    key_id, caller = outcome["id"], outcome.get("caller")
    if outcome["state"] == "barred":
        return (
            f"No key {key_id} is known here, and no server has seen it used. The id is now barred, "
            "so a key that has it in a server's environment will not work. Check its spelling."
        )
    if caller is None:
        return (
            f"Revoked {key_id}. Its subject is only in the server's environment, so look for its "
            "devices with `appium-mcp-auth callers list`."
        )
    if released := ", ".join(outcome["releasedDevices"]):
        return f"Revoked {key_id}. {caller} has no other key here, so it loses {released}."
    if not outcome["devices"]:
        return f"Revoked {key_id}. {caller} holds no device."
    return (
        f"Revoked {key_id}. {caller} has another credential, "
        f"and still holds {', '.join(outcome['devices'])}.\n"
        "Release them in the dashboard, or put the caller out with "
        f"`appium-mcp-auth callers block {shlex.quote(caller)}`."
    )


def _cells(row: dict[str, Any]) -> list[str]:
    times = (row[name] for name in ("expiresAt", "lastUsedAt"))
    return [
        *(row[name] for name in ("id", "callerName", "kind")),
        *(",".join(row[name]) for name in ("scopes", "roles")),
        *(row[name] for name in ("state", "source")),
        *(f"{time[:16]}Z" if time else "never" for time in times),
    ]
