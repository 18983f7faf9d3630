"""One page of a list, as every reply gives it."""

from collections.abc import Sequence
from typing import TypeVar

_T = TypeVar("_T")


def page(rows: Sequence[_T], offset: int, limit: int) -> tuple[Sequence[_T], dict[str, int]]:
    """Its rows, and what a reply says of the others. A limit of 0 is none."""
    end = offset + limit if limit else len(rows)
    more = {"nextOffset": end} if end < len(rows) else {}
    return rows[offset:end], {"total": len(rows), **more}
