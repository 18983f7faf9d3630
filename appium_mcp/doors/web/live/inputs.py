"""What a watcher can do to the screen, and the tool call that each thing becomes."""

from dataclasses import dataclass, field
from operator import itemgetter
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from selenium.webdriver.common.keys import Keys

from appium_mcp.doors.web.live.inspector import layout_of, window_of
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.sources.nodes import Role
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused

MAX_TYPED_CHARACTERS = 2000

_Pixel = Annotated[float, Field(ge=0, le=100_000)]
_Side = Annotated[int, Field(ge=1, le=100_000)]
# Of the window's height, at most. Its true place would cost a page source for every key.
_UPRIGHT_SHARE, _SIDEWAYS_SHARE = 0.5, 0.7
_TAPPED_WHOLE = (Role.BUTTON, Role.FIELD, Role.LINK, Role.TAB, Role.CHECKBOX, Role.RADIO)
_TYPED_KEYS = {
    "enter": "\n",
    "backspace": Keys.BACKSPACE,
    "forward_delete": Keys.DELETE,
    "tab": Keys.TAB,
    "left": Keys.LEFT,
    "right": Keys.RIGHT,
    "up": Keys.UP,
    "down": Keys.DOWN,
    "line_start": Keys.HOME,
    "line_end": Keys.END,
}


@dataclass(frozen=True, slots=True)
class ToolCall:
    tool: str
    arguments: dict[str, Any] = field(repr=False)
    secret: bool = False
    """It may enter a password: as text, or by its points on a keypad or a pattern of any app's."""
    on_keyboard: bool = False


class _Input(BaseModel, frozen=True, extra="forbid", hide_input_in_errors=True):
    made_at: Annotated[float | None, Field(alias="madeAt", allow_inf_nan=False)] = None
    """By the clock of the stream's lines. It tells how long the input was on its way."""


class Touch(_Input, frozen=True):
    """Points are in the pixels of the frame that the watcher saw, whose size is `frame`."""

    kind: Literal["tap", "long_press", "swipe", "pinch_zoom"]
    frame: tuple[_Side, _Side]
    start: tuple[_Pixel, _Pixel]
    end: tuple[_Pixel, _Pixel] = (0, 0)
    ms: Annotated[int, Field(ge=0, le=10_000)] = 600
    scale: Annotated[float, Field(ge=0.1, le=10)] = 2
    keep: bool = False
    """Its maker wants it in a flow, and so lets the trace have it, unless it may be a key."""

    async def call(self, session: Session) -> ToolCall:
        window = await window_of(session)
        if (window.width - window.height) * (self.frame[0] - self.frame[1]) < 0:
            raise CallError(
                ErrorCode.STALE_ELEMENT, "The screen has turned, so nothing was touched."
            )
        arguments: dict[str, Any] = {"action": self.kind}
        arguments["x"], arguments["y"] = self._within(window, self.start)
        if self.kind == "pinch_zoom":
            return ToolCall("appium_gesture", {**arguments, "scale": self.scale})
        if self.kind != "tap":
            arguments["duration"] = self.ms
        if self.kind == "swipe":
            arguments["endX"], arguments["endY"] = self._within(window, self.end)
            arguments["speed"] = "fast"  # No pause before the finger moves.
        on_keyboard = await may_be_on_keyboard(session, window, arguments["y"])
        if on_keyboard or not self.keep:
            return ToolCall("appium_gesture", arguments, secret=True, on_keyboard=on_keyboard)
        if self.kind == "tap" and (
            control := await _control_at(session, arguments["x"], arguments["y"])
        ):
            arguments = {"action": "tap", **control, "timeoutMs": 0}
        return ToolCall("appium_gesture", arguments)

    def _within(self, window: Rect, point: tuple[float, float]) -> tuple[int, int]:
        # By the short side, since Android may leave its navigation bar out of the long one.
        scale = min(window.width, window.height) / min(self.frame)
        return int(point[0] * scale), int(point[1] * scale)


class Scroll(_Input, frozen=True):
    """By a page. It has no point, so the tool finds the list, wherever on the screen that is."""

    kind: Literal["scroll"]
    direction: Literal["up", "down"]

    async def call(self, session: Session) -> ToolCall:
        await _wait_for_appium(session)
        return ToolCall("appium_gesture", {"action": "scroll", "direction": self.direction})


class Text(_Input, frozen=True):
    kind: Literal["text"]
    text: Annotated[str, Field(min_length=1, max_length=MAX_TYPED_CHARACTERS, repr=False)]
    after: Annotated[str, Field(max_length=MAX_TYPED_CHARACTERS, repr=False)] = ""
    """What was typed just before it, key by key."""

    async def call(self, session: Session) -> ToolCall:
        await _wait_for_appium(session)
        return _typing(self.text)


class Key(_Input, frozen=True):
    kind: Literal[
        "back", "home", "app_switch", "volume_up", "volume_down",
        "enter", "backspace", "forward_delete", "tab",
        "left", "right", "up", "down", "line_start", "line_end",
    ]  # fmt: skip

    async def call(self, session: Session) -> ToolCall:
        await _wait_for_appium(session)
        if self.kind in _TYPED_KEYS:
            return _typing(_TYPED_KEYS[self.kind])
        if self.kind == "back":
            return ToolCall("appium_gesture", {"action": "back"})
        return ToolCall("appium_mobile_press_key", {"key": self.kind.upper()})


_ANY_INPUT: TypeAdapter[Touch | Scroll | Text | Key] = TypeAdapter(
    Annotated[Touch | Scroll | Text | Key, Field(discriminator="kind")]
)


def parse_input(body: bytes) -> Touch | Scroll | Text | Key:
    try:
        return _ANY_INPUT.validate_json(body)
    except ValidationError:
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            f"Send a touch, a scroll, a key, or text of up to {MAX_TYPED_CHARACTERS} characters.",
        ) from None


async def _wait_for_appium(session: Session) -> None:
    """Appium queues commands behind one that hangs. Better this read than an input, done late."""
    await session.driver_in_context()


async def _control_at(session: Session, x: int, y: int) -> dict[str, str] | None:
    """Its locator, which serves a flow on any phone. Where the very point may matter, None."""
    under = []
    for each in (await layout_of(session))["elements"]:
        left, top, right, bottom = each["bounds"]
        if left <= x < right and top <= y < bottom:
            under.append(((right - left) * (bottom - top), each))
    _, smallest = min(reversed(under), key=itemgetter(0), default=(0, None))
    if smallest is None or smallest["role"] not in _TAPPED_WHOLE:
        return None
    return {"strategy": smallest["locator"].strategy, "selector": smallest["locator"].selector}


def _typing(text: str) -> ToolCall:
    return ToolCall("appium_set_value", {"text": text, "w3cActions": True}, secret=True)


async def may_be_on_keyboard(session: Session, window: Rect, y: int) -> bool:
    share = _UPRIGHT_SHARE if window.height >= window.width else _SIDEWAYS_SHARE
    if session.platform is Platform.GENERAL or y < window.height * (1 - share):
        return False
    try:
        return await session.phone.is_keyboard_shown()
    except Refused:
        return True


async def focused_text(session: Session) -> str:
    """Empty if it cannot be read, as when the last digit of a code has left the screen."""
    driver = session.driver
    try:
        return await driver.read_value(await driver.focused_element())
    except CallError:
        return ""
