"""Work on a large input leaves the event loop, so that it delays no other caller.

Python runs one thread at a time, and the loop waits its turn among all that are busy. So inputs of
about the same size queue for one thread, and only a far larger one runs beside them.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

_T = TypeVar("_T")
BYTES = (2**19, 2**22, 2**24)


async def by_size(size: int, work: Callable[[], _T], classes: Sequence[int] = BYTES) -> _T:
    """`classes` are where each begins. Below the first, handing over is not worth it."""
    size_class = bisect_left(classes, size)
    if size_class == 0:
        return work()
    return await asyncio.get_running_loop().run_in_executor(_worker(size_class), work)


@cache
def _worker(size_class: int) -> ThreadPoolExecutor:
    """One for the whole process, as the interpreter's lock is."""
    return ThreadPoolExecutor(1, thread_name_prefix=f"large-inputs-{size_class}")
