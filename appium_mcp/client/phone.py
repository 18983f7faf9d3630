"""A device that this program holds. Every method is one tool call, and raises CallFailed."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from appium_mcp.client.connection import McpClient, Reply
from appium_mcp.client.errors import CallFailed

if TYPE_CHECKING:
    from appium.webdriver import Remote

Target = str | tuple[str, str]
"""A visible label, or a strategy and a selector such as `("accessibility id", "sign-in")`."""
Direction = Literal["up", "down", "left", "right"]
State = Literal["visible", "gone", "enabled", "disabled", "checked", "unchecked", "selected"]

_ENDED = ("session_ended", "not_session_owner")


class Phone:
    """Made by `Lab.device`."""

    def __init__(self, client: McpClient, session_id: str, device: str, platform: str) -> None:
        self.session_id, self.device, self.platform = session_id, device, platform
        self._client = client

    def call(self, tool: str, /, **arguments: Any) -> Reply:
        """Any tool that works on a session, with its own arguments."""
        sent = {**arguments, "sessionId": self.session_id}
        return self._client.call_within_rate(tool, sent)

    def launch(self, app_id: str) -> Reply:
        return self.call("appium_app_lifecycle", action="activate", id=app_id)

    def tap(self, target: Target) -> Reply:
        return self.call("appium_gesture", action="tap", **_query(target))

    def long_press(self, target: Target) -> Reply:
        return self.call("appium_gesture", action="long_press", **_query(target))

    def swipe(self, direction: Direction, target: Target | None = None) -> Reply:
        """The finger moves that way."""
        within = _query(target) if target else {}
        return self.call("appium_gesture", action="swipe", direction=direction, **within)

    def scroll_to(self, target: Target, direction: Direction = "down") -> Reply:
        query = _query(target)
        return self.call("appium_gesture", action="scroll_to_element", direction=direction, **query)

    def back(self) -> Reply:
        return self.call("appium_gesture", action="back")

    def fill(self, target: Target, text: str | None = None, *, secret: str | None = None) -> Reply:
        """Replaces a field's text, or sets a switch, a wheel or a slider. `secret` is a name."""
        return self.call("appium_set_value", **_query(target), text=text, secret=secret, clear=True)

    def wait(self, target: Target, state: State = "visible", *, seconds: float = 10) -> Reply:
        """A label may be part of a longer text."""
        query = _query(target)
        return self.call("appium_wait", **query, state=state, timeoutMs=round(seconds * 1000))

    def text(self, target: Target) -> str:
        return self.call("appium_get_text", **_query(target)).facts["text"]

    def snapshot(self) -> str:
        return self.call("appium_snapshot").text

    def screenshot(self, path: str | Path | None = None) -> bytes:
        """A PNG, which is also saved if there is a `path`."""
        picture = self.call("appium_screenshot", returnRawBase64=True).image or b""
        if path is not None:
            Path(path).write_bytes(picture)
        return picture

    def mark(self, status: Literal["passed", "failed"], reason: str = "") -> None:
        """The dashboard and the trace then show the test's result."""
        self.driver.execute_script("lab: result", {"status": status, "reason": reason})

    @property
    def trace_url(self) -> str:
        """The session's page in the dashboard, which outlasts the session."""
        return f"{self._client.origin}/#/sessions/{quote(self.session_id, safe='')}"

    @cached_property
    def driver(self) -> "Remote":
        """The official client on this session, through the lab's WebDriver endpoint."""
        from appium_mcp.client.official import remote_on

        return remote_on(
            f"{self._client.origin}/wd/hub", lambda: self._client.token, self.session_id
        )

    def give_back(self) -> None:
        """It is no failure if the session has ended, as after `driver.quit()`."""
        try:
            self.call("appium_session_management", action="delete")
        except CallFailed as failed:
            if failed.code not in _ENDED:
                raise


def _query(target: Target) -> dict[str, str]:
    strategy, selector = ("text", target) if isinstance(target, str) else target
    return {"strategy": strategy, "selector": selector}
