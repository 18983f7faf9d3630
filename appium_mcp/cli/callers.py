"""`callers`. It works on the store directly, so no server need be running."""

import json
import sys
import time
from typing import Annotated, Any

from cyclopts import App, Parameter

from appium_mcp.cli.flags import AsJson
from appium_mcp.cli.keys import with_keys
from appium_mcp.client.errors import UsageError
from appium_mcp.client.terminal import inert, note, print_table
from appium_mcp_auth.blocks import Blocks, caller_id
from appium_mcp_auth.callers import CallerDirectory
from appium_mcp_auth.keys.store import KeyStore
from appium_mcp_base.errors import CallError
from appium_mcp_devices.lab.pool.records import devices_by_holder, stored_leases
from appium_mcp_store import Store

MAX_REASON_LENGTH = 200

Caller = Annotated[str, Parameter(name="CALLER")]

callers = App(name="callers", help="List, block and unblock callers. Servers follow at once.")


@callers.command(name="list")
def list_callers(*, as_json: AsJson = False) -> None:
    """Show who has a key, has signed in, holds a device or is blocked.

    Args:
        as_json: Print an array of callers.
    """

    async def read(keys: KeyStore, store: Store) -> list[dict[str, Any]]:
        held = devices_by_holder(await stored_leases(store))
        return await CallerDirectory(store, keys, time.time).listing(held)

    rows = with_keys(read)
    if as_json:
        print(json.dumps(rows, indent=2))
    elif rows:
        print_table(("Name", "Caller", "State", "Keys", "Devices", "Reason"), map(_cells, rows))
    else:
        print("Nobody has a key, has signed in or is blocked.")


@callers.command
def block(caller: Caller, /, *, reason: str | None = None, as_json: AsJson = False) -> None:
    """Refuse a caller at every door, and end its sessions, waits, links and the keys that it made.

    For example: `appium-mcp-auth callers block key:ci-bot --reason "Its key is in a public log"`

    Args:
        caller: key:SUBJECT or oauth:ISSUER#SUBJECT, as `callers list` shows it.
        reason: A note for admins. The caller is not shown it.
        as_json: Print {"caller", "blocked", "known", "revokedKeys", "devices"}.
    """
    caller = _checked(caller)
    if reason and (len(reason) > MAX_REASON_LENGTH or not reason.isprintable()):
        raise UsageError(f"--reason: expected one line of up to {MAX_REASON_LENGTH} characters.")

    async def change(keys: KeyStore, store: Store) -> dict[str, Any]:
        devices = devices_by_holder(await stored_leases(store)).get(caller, [])
        done = await CallerDirectory(store, keys, time.time).block(caller, None, reason)
        return {
            "caller": caller,
            "blocked": True,
            "known": done.known or bool(devices),
            "revokedKeys": done.revoked_keys,
            "devices": devices,
        }

    outcome = with_keys(change)
    if not outcome["known"]:
        note("Warning: no key or sign-in here has that id. Compare it with `callers list`.")
    lines = [f"{caller} is blocked."]
    if outcome["revokedKeys"]:
        lines.append(f"Revoked the keys that it made: {', '.join(outcome['revokedKeys'])}.")
    if outcome["devices"]:
        lines.append(f"A running server now takes back {', '.join(outcome['devices'])}.")
    print(json.dumps(outcome) if as_json else inert("\n".join(lines)))


@callers.command
def unblock(caller: Caller, /, *, as_json: AsJson = False) -> None:
    """Let a caller in again. Its sessions, links and the keys that it made stay ended.

    Args:
        caller: key:SUBJECT or oauth:ISSUER#SUBJECT, as `callers list` shows it.
        as_json: Print {"caller", "blocked"}.
    """
    caller = _checked(caller)
    if not with_keys(lambda _, store: Blocks(store).end(caller)):
        sys.exit("That caller is not blocked. `callers list` shows who is.")
    outcome = {"caller": caller, "blocked": False}
    print(json.dumps(outcome) if as_json else inert(f"{caller} is no longer blocked."))


def _checked(caller: str) -> str:
    try:
        return caller_id(caller)
    except CallError as error:
        raise UsageError(error.message) from None


def _cells(row: dict[str, Any]) -> list[str]:
    state = f"blocked {row['blockedAt'][:16]}Z" if row["blocked"] else "allowed"
    counts = (str(row["keys"]), ",".join(row["devices"]))
    return [row["name"], row["caller"], state, *counts, row.get("reason", "")]
