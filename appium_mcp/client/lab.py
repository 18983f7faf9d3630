"""A lab and its phones, for a Python program that is not asynchronous."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self
from urllib.parse import quote

from appium_mcp.client.blocking import blocking
from appium_mcp.client.connection import McpClient, Reply
from appium_mcp.client.errors import CallFailed
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import ErrorCode, ignoring

if TYPE_CHECKING:
    from appium.webdriver import Remote

Target = str | tuple[str, str]
"""A visible label, or a strategy and a selector such as `("accessibility id", "sign-in")`."""
Direction = Literal["up", "down", "left", "right"]
State = Literal["visible", "gone", "enabled", "disabled", "checked", "unchecked", "selected"]

_NOT_A_PATH = re.compile(r"[A-Za-z][\w+.-]+:")


class Lab:
    """By default, the one that APPIUM_MCP_URL and APPIUM_MCP_TOKEN name, or `./.env` does.

    Without a token, it uses the sign-in from `appium-mcp-auth login`.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        given = {"APPIUM_MCP_TOKEN": token.strip()} if token else {}
        self._client = McpClient(read_environment() | given, url)
        self._uploaded: dict[tuple[Path, str | None, int], str] = {}

    def call(self, tool: str, /, **arguments: Any) -> Reply:
        """Any tool, with its own arguments. Raises CallFailed."""
        return blocking(self._client.call_within_rate(tool, arguments))

    @contextmanager
    def for_job(self) -> Iterator[Self]:
        """Where the token is a CI job's, which may last only minutes, the block has one that
        outlasts it. That one is revoked when the block ends."""
        blocking(self._client.exchange_job_token())
        try:
            yield self
        finally:
            blocking(self._client.end_job_token())

    def upload(self, path: str | Path, team: str | None = None) -> str:
        """The artifact's id. Nothing is sent if the lab has your copy of the file."""
        from appium_mcp.client.uploads import sha256_of, upload_file

        file = Path(path).expanduser().absolute()
        version = file, team, file.stat().st_mtime_ns if file.exists() else 0
        if version not in self._uploaded:
            stored = blocking(
                upload_file(self._client, file, file.name, sha256_of(file), team=team)
            )
            self._uploaded[version] = stored["artifactId"]
        return self._uploaded[version]

    @contextmanager
    def device(
        self,
        device: str | None = None,
        *,
        platform: Literal["android", "ios", "general"] | None = None,
        app: str | Path | None = None,
        label: str | None = None,
        capabilities: Mapping[str, Any] | None = None,
        wait_seconds: float = 300,
        team: str | None = None,
    ) -> Iterator["Phone"]:
        """Queues for a device, and gives it back when the block ends.

        `device` is a name, a udid or a tag. `app` is a file, an artifact id, `build:APP@TAG` or
        an allowed URL. `team` is whose build a file becomes.
        """
        wanted = {
            "device": device,
            "platform": platform,
            "label": label,
            "waitSeconds": wait_seconds,
        }
        with self._taking(app, team, capabilities, **wanted) as (phone,):
            yield phone

    def devices(
        self,
        *wanted: str,
        app: str | Path | None = None,
        label: str | None = None,
        capabilities: Mapping[str, Any] | None = None,
        wait_seconds: float = 300,
        team: str | None = None,
    ) -> AbstractContextManager[list["Phone"]]:
        """As `device`, for several at once or none. Each is a platform, a name or a tag."""
        asked = {"together": wanted, "label": label, "waitSeconds": wait_seconds}
        return self._taking(app, team, capabilities, **asked)

    @contextmanager
    def _taking(
        self, app: str | Path | None, team: str | None, capabilities: Any, **wanted: object
    ) -> Iterator[list["Phone"]]:
        if isinstance(app, Path) or (app and not _NOT_A_PATH.match(app)):
            app = self.upload(app, team)
        wanted |= {"app": app, "capabilities": dict(capabilities or {})}
        created = self.call("appium_session_management", action="create", **wanted).data
        phones = [
            Phone(self._client, each["sessionId"], each["device"], each["platform"])
            for each in created.get("sessions", [created])
        ]
        giving_back = ExitStack()
        for phone in phones:
            giving_back.callback(phone.give_back)
        try:
            yield phones
        except BaseException:
            with suppress(CallFailed):  # The block's own failure is the one to tell.
                giving_back.close()
            raise
        giving_back.close()


@dataclass(eq=False)
class Phone:
    """Made by `Lab.device`. Every method is one tool call, and raises CallFailed."""

    _client: McpClient = field(repr=False)
    session_id: str
    device: str
    platform: str
    is_on_hold: bool = False

    def call(self, tool: str, /, **arguments: Any) -> Reply:
        """Any tool that works on a session, with its own arguments."""
        sent = {**arguments, "sessionId": self.session_id}
        return blocking(self._client.call_within_rate(tool, sent))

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

    def leave_on_hold(self, to: str, seconds: float) -> None:
        """The lab keeps it as it stands, for a caller or `team:<name>` to take over."""
        self.call("appium_session_management", action="hand_over", to=to, holdSeconds=seconds)
        self.is_on_hold = True

    def give_back(self) -> None:
        """It is no failure if the session has ended, as after `driver.quit()`."""
        if self.is_on_hold:
            return
        with ignoring(ErrorCode.SESSION_ENDED, ErrorCode.NOT_SESSION_OWNER):
            self.call("appium_session_management", action="delete")


def _query(target: Target) -> dict[str, str]:
    strategy, selector = ("text", target) if isinstance(target, str) else target
    return {"strategy": strategy, "selector": selector}
