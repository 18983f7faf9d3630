"""Looking for a flow's selector inside the app's web views, through their own driver.

A flow stays in the native context, and enters a web view for one call at a time.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from appium_mcp.flows.outcomes import check_failed
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Result
from appium_mcp_base.waiting import poll
from appium_mcp_devices.screen.flow_selectors import STRATEGY, FlowSelector

_CONTEXTS = "appium_context"
_POLL_SECONDS = 0.5


class WebViews:
    def __init__(
        self, call: Callable[[str, dict[str, Any]], Awaitable[Result]], platform: str
    ) -> None:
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
            await asyncio.sleep(_POLL_SECONDS)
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
            self._contexts, lambda found: found[0], pause=_POLL_SECONDS, deadline=deadline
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
