"""The forms that a caller's value may take."""

import json
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from appium_mcp_base.errors import CallError, ErrorCode

_LONGEST = 4000
_TAKES_TWO = re.compile(r"-e|--e(?:[szilfdu]|cn|[silfd]al?)")
_TAKES_ONE = ("--esn", "-d", "-t")
_NOT_PLAIN = re.compile(r"[^\w.,:/@=+%]")


@dataclass(frozen=True, slots=True)
class Rule:
    wanted: str
    accepts: Callable[[object], bool]
    from_text: Callable[[str], object] = str
    """Appium takes a capability's flag or number as a string too, as CI variables give them."""

    def read(self, name: str, value: object) -> object:
        """The value in its proper type, once checked."""
        value = self.from_text(value) if isinstance(value, str) else value
        self.check(name, value)
        return value

    def check(self, name: str, value: object) -> None:
        if not self.accepts(value):
            raise CallError(ErrorCode.INVALID_ARGUMENTS, f"'{name}' must be {self.wanted}.")


def text(pattern: re.Pattern[str] | str, wanted: str) -> Rule:
    form = re.compile(pattern, re.ASCII) if isinstance(pattern, str) else pattern
    return Rule(
        wanted,
        lambda value: isinstance(value, str) and len(value) <= 1000 and bool(form.fullmatch(value)),
    )


def number(most: int, least: int = 0) -> Rule:
    return Rule(
        f"a number from {least} to {most}",
        lambda value: (
            isinstance(value, int | float)
            and not isinstance(value, bool)
            and least <= value <= most
        ),
        _number_in,
    )


def _number_in(said: str) -> object:
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,12})?", said.strip()):
        return said
    return float(said) if "." in said else int(said)


def _flag_in(said: str) -> object:
    return {"true": True, "false": False, "": False}.get(said.strip().lower(), said)


def one_of(*choices: str) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda value: value in choices)


def each(rule: Rule, names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


FLAG = Rule("true or false", lambda value: isinstance(value, bool), _flag_in)
MILLISECONDS = number(600_000)
SECONDS = number(600)


def refuse(kind: str, names: list[str]) -> CallError:
    listed = ", ".join(f"'{name[:60]}'" for name in names[:10])
    return CallError(
        ErrorCode.NOT_ALLOWED,
        f"Callers may not set the {kind} {listed}. "
        "Leave it out, or ask the operator to set it in the inventory.",
    )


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


# What a session hands its app as it starts. It reaches the app as text, and nothing else.
INTENT_ARGUMENTS = Rule(
    """extras such as --es name "two words", or -d and -t, with their quotes closed""",
    lambda value: isinstance(value, str),
    _intent_arguments,
)
PROCESS_ARGUMENTS = Rule(
    '{"args": [strings], "env": {name: string}}', _are_process_arguments, _from_json
)
