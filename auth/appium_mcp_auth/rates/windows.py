"""Moving windows in this process.

The in-memory store of `limits` starts a task on every hit, hands each of its keys to a thread, and
has no bound, so that library is used for Redis alone.
"""

import ipaddress
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import NamedTuple

MAX_WINDOWS = 20_000


class Rate(NamedTuple):
    limit: int
    window_ms: int


class Windows:
    def __init__(self, rate: Rate, clock: Callable[[], float]) -> None:
        self._limit = rate.limit
        self._seconds = rate.window_ms / 1000
        self._clock = clock
        self._hits: OrderedDict[str, deque[float]] = OrderedDict()

    def hit(self, name: str) -> float:
        """Count one and return 0, or return the seconds until there is room for it."""
        now = self._clock()
        hits = self._hits.get(name)
        if hits is None:
            hits = self._hits[name] = deque()
            if len(self._hits) > MAX_WINDOWS:
                self._hits.popitem(last=False)
        self._hits.move_to_end(name)
        while hits and hits[0] + self._seconds <= now:
            hits.popleft()
        if len(hits) >= self._limit:
            return hits[0] + self._seconds - now
        hits.append(now)
        return 0

    def take_back(self, name: str) -> None:
        if hits := self._hits.get(name):
            hits.pop()


def network_of(address: str) -> str:
    """What is counted for a client address: one IPv6 host has a whole /64 to choose from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
