"""`secrets`. It works on the store directly, so no server need be running."""

import getpass
import json
import shlex
import sys
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

from cyclopts import App, Parameter
from pydantic import ValidationError

from appium_mcp.cli.flags import AsJson, Flag
from appium_mcp.cli.store_access import with_store
from appium_mcp.client.errors import UsageError
from appium_mcp.client.terminal import print_table
from appium_mcp.rules.secrets import LONGEST, Secret, StoredSecrets
from appium_mcp.settings import Settings
from appium_mcp_store import Store

T = TypeVar("T")
Name = Annotated[str, Parameter(name="NAME")]

secrets = App(name="secrets", help="Store passwords that callers type by name and never see.")

_BAD_NAME = "NAME must be up to 64 letters, digits and underscores, and not start with a digit."


@secrets.command(name="set")
def set_secret(
    name: Name,
    /,
    *,
    allow: Annotated[list[str] | None, Parameter(negative=())] = None,
    everyone: Flag = False,
    any_field: Flag = False,
    command: Annotated[
        list[str] | None,
        Parameter(consume_multiple=True, allow_leading_hyphen=True, negative=(), json_list=False),
    ] = None,
) -> None:
    """Store a secret, encrypted. Its value comes from stdin.

    For example: `appium-mcp-auth secrets set SHOP_PASSWORD --allow role:qa < password.txt`

    Args:
        name: What callers call it. Letter case does not matter.
        allow: Who may use it: key:SUBJECT, role:NAME, team:NAME or oauth:ISSUER#SUBJECT.
        everyone: Every caller may use it. With neither flag, an existing secret keeps its rules.
        any_field: Let it be typed into fields that are not for passwords.
        command: A program and its arguments, which the server runs to get the value. Give it last.
    """
    if allow and everyone:
        raise UsageError("Give --allow or --everyone, not both.")
    try:
        words = shlex.split(command[0]) if command and len(command) == 1 else command or []
        value = None if words else _read_value()
        secret = Secret(
            name=name, value=value, command=tuple(words), allow=allow, any_field=any_field
        )
    except ValidationError as error:
        first = error.errors()[0]
        what = {"allow": "--allow", "value": "The value"}.get(str(first["loc"][0]))
        problem = first["msg"].removeprefix("Value error, ")
        raise UsageError(f"{what} {problem}." if what else _BAD_NAME) from None
    except UnicodeDecodeError:
        raise UsageError("The value is not UTF-8. Save it as UTF-8.") from None
    except ValueError as error:
        raise UsageError(f"--command cannot be split into words: {error}.") from None
    if allow or everyone:
        _with_secrets(lambda stored: stored.save(secret))
    elif renewed := _with_secrets(lambda stored: stored.renew(secret)):
        secret = renewed
    else:
        raise UsageError(
            f"{secret.name} is new, so say who may use it: --allow role:NAME, or --everyone."
        )
    facts = _facts(secret)
    print(f"Saved {secret.name}, for {_callers(secret)} to type into {facts['fields']}.")


@secrets.command(name="list")
def list_secrets(*, as_json: AsJson = False) -> None:
    """Show each secret's name and who may use it, and never its value.

    Args:
        as_json: Print an array.
    """
    found = _with_secrets(StoredSecrets.all)
    if as_json:
        print(json.dumps([{**_facts(each), "allow": each.allow} for each in found], indent=2))
    elif found:
        rows = ([*_facts(each).values(), _callers(each)] for each in found)
        print_table(("Name", "Source", "Typed into", "By"), rows)
    else:
        print("There are no secrets. Store one with `appium-mcp-auth secrets set NAME`.")


@secrets.command
def delete(name: Name, /) -> None:
    """Remove a secret. Sessions that have typed it go on masking it.

    Args:
        name: The secret's name.
    """
    if not _with_secrets(lambda stored: stored.delete(name)):
        sys.exit(f"There is no secret {name}. `appium-mcp-auth secrets list` names them.")
    print(f"Deleted {name.upper()}.")


def _read_value() -> str:
    if sys.stdin.isatty():
        return getpass.getpass("Value: ")
    # Spaces may be part of a password. The line's end is the editor's or the shell's.
    return sys.stdin.buffer.read(5 * LONGEST).decode("utf-8-sig").strip("\r\n")


def _facts(secret: Secret) -> dict[str, str]:
    return {
        "name": secret.name,
        "source": "command" if secret.command else "store",
        "fields": "any field" if secret.any_field else "password fields",
    }


def _callers(secret: Secret) -> str:
    return "every caller" if secret.allow is None else ", ".join(secret.allow)


def _with_secrets(work: Callable[[StoredSecrets], Awaitable[T]]) -> T:
    async def run(store: Store, settings: Settings) -> T:
        return await work(StoredSecrets(store, settings.home, settings.secrets_key))

    return with_store(run, "secrets_key")
