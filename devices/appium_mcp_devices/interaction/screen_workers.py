"""Work on a large screen leaves the event loop, so that it delays no other caller."""

from collections.abc import Callable
from typing import TypeVar

from appium_mcp_base.workers import by_size
from appium_mcp_devices.screen.sources.nodes import Tree

_T = TypeVar("_T")
_CHARACTERS = (50_000, 250_000, 2_000_000)
_NODES = (150, 500, 5_000)


async def compute(subject: Tree | str, work: Callable[[], _T]) -> _T:
    if isinstance(subject, str):
        return await by_size(len(subject), work, _CHARACTERS)
    return await by_size(len(subject.nodes), work, _NODES)
