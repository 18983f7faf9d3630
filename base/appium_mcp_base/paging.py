"""One page of a list: by its offset, or by a cursor where the list is too long to count."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Page(Generic[_T]):
    rows: list[_T]
    next_cursor: str | None


def cursor_page(ids: list[str], limit: int) -> Page[str]:
    """Give it more ids than the limit, if there are more."""
    return Page(ids[:limit], ids[limit - 1] if len(ids) > limit else None)


def page(rows: Sequence[_T], offset: int, limit: int) -> tuple[Sequence[_T], dict[str, int]]:
    """Its rows, and what a reply says of the others. A limit of 0 is none."""
    end = offset + limit if limit else len(rows)
    more = {"nextOffset": end} if end < len(rows) else {}
    return rows[offset:end], {"total": len(rows), **more}
