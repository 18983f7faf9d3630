"""Reading and rewriting stored values, most of which are pydantic models, kept as JSON."""

from collections.abc import Awaitable, Callable
from typing import TypeVar
from urllib.parse import unquote

from pydantic import BaseModel

from appium_mcp_store.interface import Store

_Value = TypeVar("_Value")
_Record = TypeVar("_Record", bound=BaseModel)


def parse(model: type[_Record], stored: str | None) -> _Record | None:
    return None if stored is None else model.model_validate_json(stored)


def mirror(table: dict[str, _Value], key: str, value: _Value | None) -> None:
    """For a watcher's own copy, where None stands for a key that is absent."""
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value


async def load_all(store: Store, folder: str, model: type[_Record]) -> list[_Record]:
    """In the order of their keys."""
    return [model.model_validate_json(stored) for stored in (await store.scan(folder)).values()]


async def by_name(store: Store, folder: str, *, cached: bool = False) -> dict[str, str]:
    """A folder's values, by the texts that `key_part` made their keys of."""
    stored = await store.scan(folder, cached=cached)
    return {unquote(key.removeprefix(folder)): value for key, value in stored.items()}


async def update(
    store: Store,
    key: str,
    model: type[_Record],
    change: Callable[[_Record | None], _Record | None],
    *,
    ttl: float | None = None,
    before_commit: Callable[[], Awaitable[None]] | None = None,
) -> bool:
    """Reads, changes and writes until nobody else has written in between. False for no change."""
    while True:
        before = parse(model, stored := await store.get(key))
        if (after := change(before)) == before:
            return False
        if before_commit:
            await before_commit()
        text = after.model_dump_json(exclude_defaults=True) if after else None
        if await store.commit({key: text}, expect={key: stored}, ttl=ttl):
            return True
