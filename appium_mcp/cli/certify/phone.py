"""The phone under test, a step of `certify` on it, and the ways in which a step can end."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from appium_mcp.client.arguments import typed_arguments
from appium_mcp.client.blocking import blocking
from appium_mcp.client.connection import Json, McpClient, Reply
from appium_mcp.client.errors import CallFailed

_POLL_SECONDS = 0.25


class ToolFailed(CallFailed):
    def __init__(self, name: str, failed: CallFailed) -> None:
        super().__init__(failed.code, failed.message)
        self.operation = name


class Phone:
    def __init__(self, connection: McpClient, patience: float) -> None:
        self.connection = connection
        self.session_id: str | None = None
        self.device = self.platform = ""
        self.failed: set[str] = set()
        """Operations whose own step has failed, so that nothing else may be judged by them."""
        self.last_change = ""
        """The reply to the latest call that was to have an effect."""
        self.undoings: list[Callable[[], object]] = []
        self._patience = patience
        self._schemas = {each["name"]: each["inputSchema"] for each in blocking(connection.tools())}
        self.offered = [
            (tool, action)
            for tool, schema in self._schemas.items()
            for action in schema["properties"].get("action", {}).get("enum", [None])
        ]

    @property
    def is_android(self) -> bool:
        return self.platform == "android"

    def result(self, tool: str, action: str | None = None, /, **arguments: Any) -> Reply:
        name = operation(tool, action)
        if (tool, action) not in self.offered:
            raise StepEnded(Verdict.NOT_TRIED, f"This server does not offer you {name}.")
        if name in self.failed:
            raise StepEnded(Verdict.NOT_TRIED, f"It needs {name}, which fails.")
        named = {"action": action} if action else {}
        sent = typed_arguments(tool, named, self._schemas[tool]["properties"], self.session_id)
        try:
            return blocking(self.connection.call_within_rate(tool, sent | arguments))
        except CallFailed as failed:
            raise ToolFailed(name, failed) from None

    def text(self, tool: str, action: str | None = None, /, **arguments: Any) -> str:
        return self.result(tool, action, **arguments).text

    def data(self, tool: str, action: str | None = None, /, **arguments: Any) -> Json:
        return self.result(tool, action, **arguments).data

    def do(self, tool: str, action: str | None = None, /, **arguments: Any) -> str:
        self.last_change = self.text(tool, action, **arguments)
        return self.last_change

    def afterwards(self, tool: str, action: str | None = None, /, **arguments: Any) -> None:
        """Call this when the step ends, however it ends. Ask before making the change."""
        self.undoings.append(lambda: self.text(tool, action, **arguments))

    def becomes(self, condition: Callable[[], object]) -> bool:
        """Whether it holds within the time that an animation or a slow phone may take."""
        deadline = time.monotonic() + self._patience
        while not condition():
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def expect(self, condition: Callable[[], object], otherwise: str) -> None:
        """Judges the latest change by what is read back, never by its own reply."""
        if not self.becomes(condition):
            said = self.last_change.rpartition("\n")[2]
            raise StepEnded(Verdict.FAILS, f'It answered "{said}", but {otherwise}.')

    def refuses(self, code: str, tool: str, action: str | None = None, /, **arguments: Any) -> bool:
        try:
            self.result(tool, action, **arguments)
        except ToolFailed as failed:
            if failed.code != code:
                raise
            return True
        return False


def require(holds: object, expected: str, reply: object) -> None:
    if not holds:
        raise StepEnded(Verdict.FAILS, f"Expected {expected}, but it answered: {reply!s:.300}")


class Verdict(Enum):
    WORKS = "works"
    UNCHECKED = "accepted, not checked"
    FAILS = "fails"
    UNSUPPORTED = "not supported here"
    NOT_TRIED = "not tried"


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    verdict: Verdict
    detail: str = ""
    exchanges: Sequence[Any] = ()


class StepEnded(Exception):
    """A step that returns works. This is any other end."""

    def __init__(self, verdict: Verdict, detail: str) -> None:
        super().__init__(detail)
        self.verdict = verdict


def unchecked(why: str) -> StepEnded:
    return StepEnded(Verdict.UNCHECKED, why)


def operation(tool: str, action: str | None) -> str:
    return f"{tool} {action}" if action else tool


@dataclass(frozen=True, slots=True)
class Step:
    tool: str
    actions: tuple[str, ...]
    """Those that it judges, and none for a tool without actions."""
    run: Callable[[Phone], None]

    @property
    def name(self) -> str:
        return f"{self.tool} {', '.join(self.actions)}".strip()

    @property
    def operations(self) -> list[str]:
        return [operation(self.tool, action) for action in self.actions or (None,)]


def step(tool: str, *actions: str) -> Callable[[Callable[[Phone], None]], Step]:
    return lambda run: Step(tool, actions, run)
