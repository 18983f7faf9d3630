"""Waiting, looking again and trying again. A deadline is a time of `time.monotonic`.

There is always one attempt, and none is cut short: the deadline decides only if another follows.
`pause` is the seconds between any two attempts, or each pause in turn, which also limits them.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from itertools import repeat
from typing import TypeVar

_T = TypeVar("_T")
_Error = TypeVar("_Error", bound=Exception)


async def poll(
    look: Callable[[], Awaitable[_T]],
    until: Callable[[_T], object] = bool,
    *,
    pause: float | Iterable[float],
    deadline: float = math.inf,
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
) -> _T:
    """The first answer that `until` accepts, or else the last one."""
    for seconds in pause if isinstance(pause, Iterable) else repeat(pause):
        if until(answer := await look()) or time.monotonic() >= deadline:
            return answer
        await sleep(seconds)
    return await look()


async def retry(
    attempt: Callable[[], Awaitable[_T]],
    after: type[_Error],
    only_if: Callable[[_Error], object] = lambda _: True,
    *,
    pause: float | Iterable[float],
    deadline: float = math.inf,
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
) -> _T:
    """Raises any other error at once, and the last of these once the deadline has passed."""
    for seconds in pause if isinstance(pause, Iterable) else repeat(pause):
        try:
            return await attempt()
        except after as error:
            if not only_if(error) or time.monotonic() >= deadline:
                raise
        await sleep(seconds)
    return await attempt()


async def within(awaited: Awaitable[_T], seconds: float) -> _T:
    """Raises TimeoutError.

    Python 3.11's `asyncio.wait_for` loses a cancellation that comes along with the result, and a
    loop around it then runs for ever.
    """
    async with asyncio.timeout(seconds):
        return await awaited


def in_seconds(seconds: float) -> float:
    """The deadline that is this far away."""
    return time.monotonic() + seconds
