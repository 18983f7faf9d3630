"""Printing for people. What an app shows must never act on the terminal that reads it."""

import json
import re
import shutil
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
    from rich.cells import cell_len, set_cell_size

    head, *body = ([inert(cell) for cell in row] for row in (headings, *rows))
    lines = [head, *body] if any(head) else body
    widths = [max(1, *map(cell_len, column)) for column in zip(*lines, strict=True)]
    # A pipe has no width to wrap at.
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000
    if sum(widths) + 2 * len(widths) > room or not all("".join(row).isprintable() for row in lines):
        _print_folded(head, body, room)
    else:  # Rich takes seconds to lay out thousands of rows.
        print("\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in lines))


def _print_folded(headings: Sequence[str], rows: Iterable[Sequence[str]], width: int) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(each, overflow="fold") for each in headings)
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, width=width)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_data(data: Mapping[str, Any], prefix: str = "") -> None:
    """A list of records is a table, and anything else a line. Lines never fold, so links work.

    A table is named unless it opens the answer."""
    for key, value in data.items():
        name = prefix + key
        if value and isinstance(value, dict):
            print_data(value, f"{name}.")
        elif value and isinstance(value, list) and all(isinstance(each, dict) for each in value):
            if prefix or key != next(iter(data)):
                print(inert(f"{name}:"))
            columns = list(dict.fromkeys(column for row in value for column in row))
            print_table(columns, ([_cell(row.get(each, "")) for each in columns] for row in value))
        else:
            print(inert(f"{name}: {_cell(value) or 'none'}"))


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
