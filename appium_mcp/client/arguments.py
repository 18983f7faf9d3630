"""From `name=value` words to a tool's arguments."""

import json
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

from appium_mcp.client.errors import UsageError

MAX_VALUE_BYTES = 16 * 2**20

SESSIONLESS_ACTIONS = MappingProxyType(
    {
        "appium_session_management": frozenset({"create", "list"}),
        "appium_artifacts": frozenset({"upload", "list", "builds", "get", "delete"}),
        "appium_devices": frozenset(
            {"list", "get", "release", "drain", "enable", "drop_waiters", "usage", "webdriver_link"}
            | {"clean", "forget_choices", "reserve", "reservations", "cancel_reservation"}
        ),
    }
)
"""A schema is flat, so it cannot say that only some of a tool's actions take a session."""


def gather_texts(
    words: Sequence[str],
    from_env: Sequence[str],
    from_file: Sequence[str],
    environment: Mapping[str, str],
) -> dict[str, str]:
    """No message quotes a value, which might be a secret."""
    texts: dict[str, str] = {}
    for name, text in (
        *_pairs(words, "name=value"),
        *((n, _variable(v, environment)) for n, v in _pairs(from_env, "--from-env name=VARIABLE")),
        *((n, _contents(path)) for n, path in _pairs(from_file, "--from-file name=PATH")),
    ):
        if name in texts:
            raise UsageError(f"{name} is given twice.")
        texts[name] = text
    return texts


def typed_arguments(
    tool: str, texts: Mapping[str, str], properties: Mapping[str, Any], session: str | None
) -> dict[str, Any]:
    """The schema decides, so `text=007` stays text and `x=7` becomes a number."""
    arguments = {name: _typed(text, properties.get(name, {})) for name, text in texts.items()}
    sessionless = texts.get("action") in SESSIONLESS_ACTIONS.get(tool, ())
    if session and "sessionId" in properties and not sessionless:
        arguments.setdefault("sessionId", session)
    return arguments


def _typed(text: str, schema: Mapping[str, Any]) -> object:
    """What does not parse is sent as it is, for the server to accept or to explain."""
    if schema.get("type", "string") != "string":
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
            return text if isinstance(value, float) and not math.isfinite(value) else value
    is_list_of_words = schema.get("items", {}).get("type") == "string" and "[" not in text
    return [word.strip() for word in text.split(",")] if is_list_of_words and text else text


def _pairs(words: Sequence[str], form: str) -> Iterator[tuple[str, str]]:
    for position, word in enumerate(words, 1):
        name, equals, value = word.partition("=")
        if not (equals and name.strip()):
            raise UsageError(
                f"Argument {position} is not {form}. Put a value that has spaces in quotes."
            )
        yield name.strip(), value


def _variable(name: str, environment: Mapping[str, str]) -> str:
    if name not in environment:
        raise UsageError(
            "--from-env names a variable that is not set. Export it, and give its name without $."
        )
    return environment[name]


def _contents(path: str) -> str:
    """Less the one line end that `echo` and editors add."""
    try:
        with sys.stdin.buffer if path == "-" else Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_VALUE_BYTES + 1)
        if len(content) > MAX_VALUE_BYTES:
            raise UsageError(f"{path} is over {MAX_VALUE_BYTES >> 20} MB. Send it with `upload`.")
        return content.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Send other files with `upload`.") from None
