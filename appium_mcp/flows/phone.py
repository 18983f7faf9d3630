"""The phone as a flow sees it: tool calls, and finding things within Maestro's time limits."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from appium_mcp.flows.outcomes import NOT_CHECKED
from appium_mcp.flows.web_views import WebViews
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Result
from appium_mcp_base.waiting import retry
from appium_mcp_devices.screen.flow_selectors import STRATEGY, FlowSelector
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.wording import quoted

CallTool = Callable[[str, dict[str, Any]], Awaitable[Result]]
"""On the flow's session. Raises CallError."""

FIND_SECONDS = 17
OPTIONAL_FIND_SECONDS = 7
_NOT_THERE = (ErrorCode.ELEMENT_NOT_FOUND, ErrorCode.TIMEOUT)
_NOT_READY = (ErrorCode.ELEMENT_OBSCURED, ErrorCode.ELEMENT_DISABLED, ErrorCode.STALE_ELEMENT)
_LONGEST_CALL_SECONDS = 3
"""A longer wait is several calls, since a phone is given back only once its call has ended."""
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Seen:
    text: str
    bounds: Rect | None
    window: Rect | None


class FlowPhone:
    def __init__(self, call: CallTool, platform: str, find_seconds: float = FIND_SECONDS) -> None:
        self.web_views = WebViews(call, platform)
        self._call = self.web_views.call
        self.platform = platform
        self._find_seconds = find_seconds
        self._waits_from = time.monotonic()
        self._may_crash = False

    async def read(self, tool: str, **arguments: Any) -> Result:
        return await self._call(tool, {k: v for k, v in arguments.items() if v is not None})

    async def do(self, tool: str, **arguments: Any) -> Result:
        result = await self.read(tool, **arguments)
        self._waits_from = time.monotonic()
        self._may_crash = arguments.get("action") != "terminate"
        return result

    async def do_checked(self, tool: str, **arguments: Any) -> str | None:
        """The step's remark, if the tool could not read its effect back."""
        result = await self.do(tool, **arguments)
        return NOT_CHECKED if result.facts.get("is_unchecked") else None

    def restart_waits(self) -> None:
        self._waits_from = time.monotonic()

    def deadline(self, *, optional: bool, timeout_ms: int | None = None) -> float:
        """Maestro counts a wait from the last action, so that checks in a row share one."""
        usual = min(self._find_seconds, OPTIONAL_FIND_SECONDS) if optional else self._find_seconds
        return self._waits_from + (usual if timeout_ms is None else timeout_ms / 1000)

    async def forget_crashes(self) -> None:
        """So that no crash from before the flow is laid at its door."""
        try:
            await self.read("appium_wait", state="alive", timeoutMs=0)
        except CallError as error:
            if error.code != ErrorCode.APP_CRASHED:
                raise

    async def require_no_crash(self) -> None:
        """Before the app is stopped or the flow ends, after which nothing would show one."""
        if self._may_crash:
            self._may_crash = False
            await self.read("appium_wait", state="alive")

    async def touch(
        self, action: str, selector: FlowSelector, deadline: float, **arguments: Any
    ) -> Result:
        """Sent again only after an error that says that nothing was done."""
        try:
            return await retry(
                lambda: self.do(
                    "appium_gesture", action=action, **_target(selector, deadline), **arguments
                ),
                CallError,
                lambda error: error.code in (*_NOT_READY, ErrorCode.ELEMENT_NOT_FOUND),
                pause=_POLL_SECONDS,
                deadline=deadline,
            )
        except CallError as error:
            raise self.explained(error, "Nothing matched") from None

    async def wait(self, selector: FlowSelector, state: str, deadline: float) -> Result:
        async def look() -> Result:
            return await self.read("appium_wait", state=state, **_target(selector, deadline))

        try:
            return await retry(look, CallError, is_absence, pause=0, deadline=deadline)
        except CallError as error:
            outcome = "It was still visible" if state == "gone" else "It was not visible"
            raise self.explained(error, outcome) from None

    def explained(self, error: CallError, outcome: str) -> CallError:
        """The tool tells only of its last call, and gives advice that is meant for an agent."""
        if not is_absence(error):
            return error
        message = f"{outcome} after {time.monotonic() - self._waits_from:.0f} s."
        if unread := error.details.get("unread"):
            message = f"It was not seen, but it may be there. Not read: {unread}."
        if labels := error.details["nearest"]:
            message += f" The nearest labels are {', '.join(map(quoted, labels))}."
        return CallError(error.code, message, details=error.details)

    async def see(self, selector: FlowSelector, deadline: float) -> Seen:
        data = (await self.wait(selector, "visible", deadline)).data or {}
        bounds, window = (Rect(*data[key]) if data[key] else None for key in ("bounds", "window"))
        return Seen(data["reads"], bounds, window)

    async def window(self) -> Rect:
        size = (await self.read("appium_get_window_size")).facts
        return Rect(0, 0, size["width"], size["height"])

    async def settle(self, timeout_ms: int | None) -> bool:
        """Whether the screen came to rest."""
        try:
            if timeout_ms:
                await self.read("appium_wait", timeoutMs=min(timeout_ms, 300_000))
        except CallError as error:
            if error.code != ErrorCode.TIMEOUT:
                raise
            return False
        return True


def is_absence(error: CallError) -> bool:
    """The screen was read, and was not as asked. A phone that does not answer is another thing."""
    return error.code in _NOT_THERE and "nearest" in error.details


def _target(selector: FlowSelector, deadline: float) -> dict[str, Any]:
    seconds = min(max(deadline - time.monotonic(), 0), _LONGEST_CALL_SECONDS)
    wait_ms = int(seconds * 1000) + (seconds > 0)
    return {"strategy": STRATEGY, "selector": selector.to_json(), "timeoutMs": wait_ms}
