"""Looking again and trying again. A deadline is a time of `time.monotonic`.

There is always one attempt, and none is cut short: the deadline decides only if another follows.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

_T = TypeVar("_T")
_Error = TypeVar("_Error", bound=Exception)


async def poll(
    look: Callable[[], Awaitable[_T]],
    until: Callable[[_T], object] = bool,
    *,
    pause: float,
    deadline: float = math.inf,
) -> _T:
    """The first answer that `until` accepts, or else the last one."""
    while not until(answer := await look()) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(pause)
    return answer


async def retry(
    attempt: Callable[[], Awaitable[_T]],
    after: type[_Error],
    only_if: Callable[[_Error], object] = lambda _: True,
    *,
    pause: float,
    deadline: float = math.inf,
) -> _T:
    """Raises any other error at once, and the last of these once the deadline has passed."""
    while True:
        try:
            return await attempt()
        except after as error:
            if not only_if(error) or time.monotonic() >= deadline:
                raise
        await asyncio.sleep(pause)


def in_seconds(seconds: float) -> float:
    """The deadline that is this far away."""
    return time.monotonic() + seconds
