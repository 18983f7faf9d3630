"""The phone under test, a step of `certify` on it, and the ways in which a step can end.

Steps find their way in the system's Settings app, in any language, without touching a setting.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise
from typing import Any

from appium_mcp.client.arguments import typed_arguments
from appium_mcp.client.blocking import blocking
from appium_mcp.client.connection import Json, McpClient, Reply
from appium_mcp.client.errors import CallFailed
from appium_mcp_base.result import Facts

_POLL_SECONDS = 0.25
APPS, GESTURE = "appium_app_lifecycle", "appium_gesture"
_IDS = {"android": "com.android.settings", "ios": "com.apple.Preferences"}
_LINE = re.compile(
    r"(?P<indent> *)(?P<ref>e\d+) (?P<words>(?:[a-z]+ )*?)"
    r"(?P<role>row|button|field|switch|checkbox|radio|slider|list)\b ?(?P<label>.*)"
)
_PLAIN_TOPICS = ("General", "Display", "Accessibility", "Notifications", "Apps", "Sound")
_ANDROID_SEARCH = "(//*[@clickable='true'][contains(@resource-id,'search')])[1]"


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
        self.timings: dict[tuple[str, str], list[int]] = {}
        """In milliseconds, by the command and what it was about."""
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

    def facts(self, tool: str, action: str | None = None, /, **arguments: Any) -> Facts:
        return self.result(tool, action, **arguments).facts

    def do(self, tool: str, action: str | None = None, /, **arguments: Any) -> None:
        self.last_change = self.text(tool, action, **arguments)

    def send(self, method: str, route: str, parameters: Json | None = None) -> Any:
        """One WebDriver command, with none of what a tool does around it."""
        try:
            return blocking(
                self.connection.command(str(self.session_id), method, route, parameters)
            )
        except CallFailed as failed:
            raise ToolFailed(f"{method} /{route}", failed) from None

    def mobile(self, name: str, arguments: Json) -> Any:
        return self.send("POST", "execute/sync", {"script": f"mobile: {name}", "args": [arguments]})

    @contextmanager
    def timed(self, command: str, about: str = "") -> Iterator[None]:
        began = time.perf_counter()
        yield
        ms = round(1000 * (time.perf_counter() - began))
        self.timings.setdefault((command, about), []).append(ms)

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

    @property
    def settings_id(self) -> str:
        return _IDS[self.platform]

    def app_state(self) -> int:
        """Appium's numbers: 1 is not running, 2 and 3 are in the background, and 4 is in front."""
        return self.facts(APPS, "query_state", id=self.settings_id)["app_state"]

    def lines(self) -> list["Line"]:
        return lines_of(self.text("appium_snapshot"))

    def shown(self) -> set[str]:
        """What the screen says, less refs and numbers, which change by themselves."""
        said = self.text("appium_snapshot").splitlines()
        return {re.sub(r"^e\d+ |\d", "", line.strip()) for line in said if not line.startswith("(")}

    def open_settings(self) -> None:
        """Afresh, so that no step depends on where another left it."""
        if f"{APPS} terminate" not in self.failed:
            self.text(APPS, "terminate", id=self.settings_id)
        self.text(APPS, "activate", id=self.settings_id)

    def first_topic(self) -> "Line":
        """Opens Settings, and gives a row that is safe to tap."""
        self.open_settings()
        self.becomes(lambda: topics(self.lines()))
        self.text("appium_wait")
        for row in topics(self.lines()):
            return row
        raise StepEnded(Verdict.NOT_TRIED, "Settings shows no row that is surely safe to tap.")

    def search_field(self) -> str:
        """Opens Settings, and gives the ref of its search field, which then has the focus."""

        def fields() -> list[str]:
            return [line.ref for line in self.lines() if line.role == "field"]

        self.first_topic()
        if not fields():
            if not self.is_android:
                # Some versions hide it above the list.
                self.text(GESTURE, "scroll", direction="up")
            elif not self.refuses(
                "element_not_found", GESTURE, "tap", strategy="xpath", selector=_ANDROID_SEARCH
            ):
                # The search is another app's page, which would outlast a restart of Settings.
                # The first Back may only close the keyboard.
                for _ in range(2):
                    self.afterwards("appium_mobile_press_key", key="BACK")
        if not self.becomes(fields):
            raise StepEnded(Verdict.NOT_TRIED, "No search field was found in Settings.")
        self.text(GESTURE, "tap", elementUUID=fields()[0])
        self.text("appium_wait")
        return next(iter(fields()), "e0")

    def window_size(self) -> tuple[int, int]:
        reply = self.result("appium_get_window_size")
        sides = reply.facts["width"], reply.facts["height"]
        require(all(sides), "a width and a height", reply.text)
        return sides

    def open_topic(self) -> set[str]:
        """Returns what the first page said."""
        row = self.first_topic()
        before = self.shown()
        self.do(GESTURE, "tap", elementUUID=row.ref)
        self.expect(lambda: len(self.shown() - before) > 1, f"'{row.title}' did not open")
        return before


def require(holds: object, expected: str, reply: object) -> None:
    if not holds:
        raise StepEnded(Verdict.FAILS, f"Expected {expected}, but it answered: {reply!s:.300}")


class Verdict(Enum):
    WORKS = "works"
    UNCHECKED = "accepted, not checked"
    FAILS = "fails"
    UNSUPPORTED = "not supported here"
    NOT_TRIED = "not tried"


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


@dataclass(frozen=True, slots=True)
class Line:
    """A line of a snapshot that has a ref."""

    depth: int
    ref: str
    states: str
    role: str
    label: str

    @property
    def title(self) -> str:
        return self.label.partition(" | ")[0]


def lines_of(snapshot: str) -> list[Line]:
    found = filter(None, map(_LINE.fullmatch, snapshot.splitlines()))
    return [
        Line(len(each["indent"]), *each.group("ref", "words", "role", "label")) for each in found
    ]


def topics(listed: list[Line]) -> list[Line]:
    """Rows that only open a page. The last may be cut short, with its switch out of sight."""
    plain = [
        row
        for row, below in pairwise(listed)
        if row.role in {"row", "button"}
        and row.depth
        and not row.states
        and (below.depth <= row.depth and below.role in {"row", "button"})
        and re.fullmatch(r"[^\W\d][^=…\"]*", row.title)
    ]
    # The first rows are the owner's account, flight mode and suggestions.
    plain.reverse()
    return sorted(plain, key=lambda row: row.title not in _PLAIN_TOPICS)
