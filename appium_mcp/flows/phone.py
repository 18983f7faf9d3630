"""The phone as a flow sees it: tool calls, and finding things within Maestro's time limits."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from appium_mcp.flows.flow import NOT_CHECKED, check_failed
from appium_mcp_base.errors import CallError, ErrorCode, ignoring
from appium_mcp_base.result import Result
from appium_mcp_base.waiting import poll, retry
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
_CONTEXTS = "appium_context"
_WEB_VIEW_POLL_SECONDS = 0.5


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
        with ignoring(ErrorCode.APP_CRASHED):
            await self.read("appium_wait", state="alive", timeoutMs=0)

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
        labels = ", ".join(map(quoted, error.details["nearest"]))
        hint = labels and f"The nearest labels are {labels}."
        return CallError(error.code, message, next_step=hint, details=error.details)

    async def see(self, selector: FlowSelector, deadline: float) -> Seen:
        data = (await self.wait(selector, "visible", deadline)).data or {}
        bounds, window = (Rect(*data[key]) if data[key] else None for key in ("bounds", "window"))
        return Seen(data["reads"], bounds, window)

    async def window(self) -> Rect:
        size = (await self.read("appium_get_window_size")).facts
        return Rect(0, 0, size["width"], size["height"])

    async def settle(self, timeout_ms: int | None) -> bool:
        """Whether the screen came to rest."""
        with ignoring(ErrorCode.TIMEOUT):
            if timeout_ms:
                await self.read("appium_wait", timeoutMs=min(timeout_ms, 300_000))
            return True
        return False


def is_absence(error: CallError) -> bool:
    """The screen was read, and was not as asked. A phone that does not answer is another thing."""
    return error.code in _NOT_THERE and "nearest" in error.details


def _target(selector: FlowSelector, deadline: float) -> dict[str, Any]:
    seconds = min(max(deadline - time.monotonic(), 0), _LONGEST_CALL_SECONDS)
    wait_ms = int(seconds * 1000) + (seconds > 0)
    return {"strategy": STRATEGY, "selector": selector.to_json(), "timeoutMs": wait_ms}


class WebViews:
    """Looks for a selector inside the app's web views, through their own driver.

    A flow stays in the native context, and enters a web view for one call at a time.
    """

    def __init__(self, call: CallTool, platform: str) -> None:
        self._call, self._platform = call, platform
        self.are_searched = False
        """For what the native screen lacks, as `androidWebViewHierarchy: devtools` asks."""

    async def call(self, tool: str, arguments: dict[str, Any]) -> Result:
        if arguments.get("strategy") != STRATEGY or self._platform == "general":
            return await self._call(tool, arguments)
        has_css = any(each.css for each in FlowSelector.from_text(arguments["selector"]).parts())
        if not has_css and not (self.are_searched and self._platform == "android"):
            return await self._call(tool, arguments)
        wants_absence = arguments.get("state") == "gone"
        outcome = None if has_css else await self._attempt(tool, arguments)
        # An absence must hold in every place, and a presence in one.
        if outcome is None or isinstance(outcome, Result) == wants_absence:
            pages, current = await self._contexts()
            for page in pages:
                async with self._inside(page, current):
                    outcome = _without_places(await self._attempt(tool, arguments))
                if isinstance(outcome, Result) != wants_absence:
                    break
        if outcome is None:
            await asyncio.sleep(_WEB_VIEW_POLL_SECONDS)
            code = ErrorCode.TIMEOUT if tool == "appium_wait" else ErrorCode.ELEMENT_NOT_FOUND
            raise CallError(code, "css. Not read: any web view.", details={"nearest": []})
        if isinstance(outcome, CallError):
            raise outcome
        return outcome

    @asynccontextmanager
    async def entered(self, deadline: float) -> AsyncIterator[None]:
        """The newest web view, once there is one."""
        if self._platform == "general":
            yield
            return
        pages, current = await poll(
            self._contexts, lambda found: found[0], pause=_WEB_VIEW_POLL_SECONDS, deadline=deadline
        )
        if not pages:
            raise check_failed("The driver lists no web view. Turn on the browser's debugging.")
        async with self._inside(pages[-1], current):
            yield

    async def _attempt(self, tool: str, arguments: dict[str, Any]) -> Result | CallError:
        """An error that is returned says only that the screen was not as asked."""
        try:
            return await self._call(tool, arguments)
        except CallError as error:
            if "nearest" not in error.details:
                raise
            return error

    async def _contexts(self) -> tuple[list[str], str]:
        """The web views, and the context that the session is in."""
        listed = (await self._call(_CONTEXTS, {"action": "list"})).facts
        return [each for each in listed["contexts"] if each != "NATIVE_APP"], listed["context"]

    @asynccontextmanager
    async def _inside(self, page: str, current: str) -> AsyncIterator[None]:
        await self._call(_CONTEXTS, {"action": "switch", "context": page})
        try:
            yield
        finally:
            await self._call(_CONTEXTS, {"action": "switch", "context": current})


def _without_places(outcome: Result | CallError) -> Result | CallError:
    """A page's coordinates are not the screen's, so nothing may be aimed by them afterwards."""
    if isinstance(outcome, Result) and outcome.data and "bounds" in outcome.data:
        return replace(outcome, data={**outcome.data, "bounds": None, "window": None})
    return outcome
