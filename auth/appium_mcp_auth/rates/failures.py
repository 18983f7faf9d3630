"""Keeps failed attempts from flooding an issuer or the audit log."""

from collections.abc import Callable
from typing import Literal

from appium_mcp_auth.rates.limiter import rate_limited
from appium_mcp_auth.rates.windows import Rate, Windows, network_of

FAILURES_PER_ADDRESS = Rate(limit=100, window_ms=60_000)


class FailureThrottle:
    """Counts in this process, so that a flood costs the store nothing."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._failures = Windows(FAILURES_PER_ADDRESS, clock)
        self._lines = Windows(FAILURES_PER_ADDRESS, clock)
        self._notices = Windows(Rate(1, FAILURES_PER_ADDRESS.window_ms), clock)

    def count(self, address: str) -> None:
        """Raises Denial when the address has failed too often."""
        if wait := self._failures.hit(network_of(address)):
            raise rate_limited("Too many invalid credentials came from this address.", wait)

    def forgive(self, address: str) -> None:
        self._failures.take_back(network_of(address))

    def audit_turn(self, address: str) -> Literal["write", "last", "skip"]:
        """Whether an unidentified caller's failure gets a line. The last one says that it is."""
        network = network_of(address)
        if not self._lines.hit(network):
            return "write"
        return "skip" if self._notices.hit(network) else "last"
