"""Printing for people. What an app shows must never act on the terminal that reads it."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# Control characters but tab and newline, what reverses the direction of text, and what XML forbids.
_ACTIVE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def note(text: str) -> None:
    """For the person watching; stdout is the script's."""
    print(inert(text), file=sys.stderr, flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(inert(each), overflow="fold") for each in headings)
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*map(inert, row))
    # A pipe has no width to wrap at.
    console = Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_data(data: Mapping[str, Any], prefix: str = "") -> None:
    """A list of records is a table, and anything else a line. Lines never fold, so links work."""
    for key, value in data.items():
        name = prefix + key
        if value and isinstance(value, dict):
            print_data(value, f"{name}.")
        elif value and isinstance(value, list) and all(isinstance(each, dict) for each in value):
            columns = list(dict.fromkeys(column for row in value for column in row))
            print_table(columns, ([_cell(row.get(each, "")) for each in columns] for row in value))
        else:
            print(inert(f"{name}: {_cell(value) or 'none'}"))


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
