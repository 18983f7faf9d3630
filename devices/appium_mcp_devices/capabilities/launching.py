"""What a session hands its app as it starts. It reaches the app as text, and nothing else."""

import json
import re
import shlex
from contextlib import suppress

from appium_mcp_devices.capabilities.rules import Rule

_LONGEST = 4000
_TAKES_TWO = re.compile(r"-e|--e(?:[szilfdu]|cn|[silfd]al?)")
_TAKES_ONE = ("--esn", "-d", "-t")
_NOT_PLAIN = re.compile(r"[^\w.,:/@=+%]")


def _quoted(word: str) -> str:
    """One character at a time, because the driver first cuts the line wherever it sees a flag,
    even inside quotes. Here no space is followed by a hyphen, and no hyphen by a letter."""
    return _NOT_PLAIN.sub(lambda found: r"\'" if found[0] == "'" else f"'{found[0]}'", word) or "''"


def _intent_arguments(line: str) -> str | None:
    """The words that the phone's shell would make of the line, none of which it may act on."""
    if len(line) > _LONGEST or not line.isprintable():
        return None
    try:
        words = shlex.split(line)
    except ValueError:
        return None
    quoted = []
    while words:
        flag, *words = words
        count = 2 if _TAKES_TWO.fullmatch(flag) else 1 if flag in _TAKES_ONE else 0
        if not 0 < count <= len(words):
            return None
        quoted += [flag, *map(_quoted, words[:count])]
        words = words[count:]
    return " ".join(quoted)


def _from_json(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text[:_LONGEST])
    return None


def _are_process_arguments(value: object) -> bool:
    if not isinstance(value, dict) or not value.keys() <= {"args", "env"}:
        return False
    words, variables = value.get("args") or [], value.get("env") or {}
    return (
        isinstance(words, list)
        and isinstance(variables, dict)
        and all(isinstance(each, str | int | float) for each in (*words, *variables.values()))
    )


INTENT_ARGUMENTS = Rule(
    """extras such as --es name "two words", or -d and -t, with their quotes closed""",
    lambda value: isinstance(value, str),
    _intent_arguments,
)
PROCESS_ARGUMENTS = Rule(
    '{"args": [strings], "env": {name: string}}', _are_process_arguments, _from_json
)
