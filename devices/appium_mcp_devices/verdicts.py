"""The one rule for what a reply may claim: what is read back is compared with what was asked."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.waiting import poll

_T = TypeVar("_T")
READ_BACK_PAUSES = (0.1, 0.3, 0.6, 1)
"""Seconds between the readings. An effect that is there at once costs one request and no wait."""


class Verdict(Enum):
    AS_ASKED = auto()
    FORMATTED = auto()
    """As asked, once the device's own way of writing it is allowed for."""
    DIFFERENT = auto()
    UNCHECKED = auto()

    @classmethod
    def of(cls, as_asked: bool) -> "Verdict":
        return cls.AS_ASKED if as_asked else cls.DIFFERENT


@dataclass(frozen=True, slots=True)
class Outcome(Generic[_T]):
    """An action that did not turn out different. `reading` is what the device last gave."""

    verdict: Verdict
    reading: _T | None = None

    @property
    def verified(self) -> bool:
        return self.verdict in (Verdict.AS_ASKED, Verdict.FORMATTED)


async def read_back(
    read: Callable[[], Awaitable[_T]],
    judge: Callable[[_T], Verdict],
    explain: Callable[[_T], str],
) -> Outcome[_T]:
    """Reads until the device agrees or has had its time, and never repeats the action.

    Raises EffectAbsent if it still differs. `explain` says what it reads and what to do next.
    """
    try:
        reading = await poll(
            read, lambda it: judge(it) is not Verdict.DIFFERENT, pause=READ_BACK_PAUSES
        )
    except CallError:
        # The action itself went through, so a failed reading must not invite a repeat of it.
        return Outcome(Verdict.UNCHECKED)
    if (verdict := judge(reading)) is Verdict.DIFFERENT:
        raise EffectAbsent(explain(reading))
    return Outcome(verdict, reading)


async def expect(
    read: Callable[[], Awaitable[_T]], asked: _T, if_not: str | Callable[[_T], str]
) -> Outcome[_T]:
    """For a reading that must equal what was asked. `{}` in a text stands for the reading."""
    explain = if_not if callable(if_not) else lambda reading: if_not.replace("{}", str(reading))
    return await read_back(read, lambda reading: Verdict.of(reading == asked), explain)


class EffectAbsent(CallError):
    """Appium said yes, and reading back shows something other than what was asked for."""

    def __init__(self, message: str, *, for_agents: str = "", for_people: str = "") -> None:
        super().__init__(
            ErrorCode.EFFECT_ABSENT, message, for_agents=for_agents, for_people=for_people
        )


class AppCrashed(CallError):
    def __init__(self, app_id: str, cause: str) -> None:
        super().__init__(
            ErrorCode.APP_CRASHED,
            f"{app_id} has crashed: {cause[:300].rstrip('.')}.",
            for_agents="See appium_logs, and activate it again.",
            details={"appId": app_id},
        )
