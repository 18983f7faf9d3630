"""What any WebDriver can do with a screen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from selenium.webdriver.remote.command import Command

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.commands.answers import Box, Size, parse_answer
from appium_mcp_devices.interaction import touches
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.model import Element
from appium_mcp_devices.screen.sources.nodes import Node, State
from appium_mcp_devices.verdicts import Outcome
from appium_mcp_devices.webdriver import Refused, WebDriver, element_id
from appium_mcp_devices.webdriver.driver import element_reference as element_reference


def file_input_refusal() -> CallError:
    return CallError(
        ErrorCode.NOT_ALLOWED,
        "That is a file input, where text would name a file on the browser's host, so nothing was "
        "typed. On a phone, tap it and choose the file in the system's picker.",
    )


@dataclass(frozen=True, slots=True)
class Field:
    """A text field, before anything is typed into it. None stands for what cannot be told."""

    id: str | None = None
    secret: bool | None = None
    content: str | None = None
    placeholder: str = ""
    """What the driver gives as its text while it is empty."""
    needs_tap: bool = False
    """It takes no text until it has the focus, and the driver does not see to that."""


class Surface:
    scrolls_by_itself = False
    """The driver scrolls to an element before it acts, and refuses one that is covered."""
    types_without_touch = False
    """Text is put into a field from outside: it gets no focus, and a line feed is no Return."""
    has_wide_switches = False
    has_back_key = True
    may_show_pages = True
    """Its elements may be HTML's."""

    def __init__(self, driver: WebDriver) -> None:
        self.driver = driver

    async def window(self) -> Rect:
        size = parse_answer(await self.driver.execute(Command.GET_WINDOW_RECT), Size)
        return Rect.sized(0, 0, size.width, size.height)

    async def bounds(self, element: str) -> Rect:
        box = parse_answer(
            await self.driver.execute(Command.GET_ELEMENT_RECT, element=element), Box
        )
        return Rect.sized(box.x, box.y, box.width, box.height)

    async def bounds_in_view(self, element: str) -> tuple[Rect, bool]:
        """The element's bounds, and whether the page was scrolled to show it."""
        return await self.bounds(element), False

    async def attribute(self, element: str, name: str) -> Any:
        return await self.driver.execute(Command.GET_ELEMENT_ATTRIBUTE, element=element, name=name)

    def state_attribute(self, node: Node, state: State) -> tuple[str, str | None]:
        """The attribute and the value by which a test can tell that the node is in this state."""
        name = "selected" if state is State.SELECTED else "checked"
        return name, str(state is not State.UNCHECKED).lower()

    async def pinch(
        self, area: Rect, point: Point | None, element: str | None, scale: float, velocity: float
    ) -> None:
        move_ms = round(min(max(1000 / velocity, 100), 3000))
        strokes = touches.pinch(area, point or area.centre, scale, move_ms)
        await self.touch(*([stroke] for stroke in strokes), near=element)

    async def touch(self, *fingers: Sequence[touches.Stroke], near: str | None = None) -> None:
        """`near` is the element from whose place the points were worked out."""
        await touches.perform(self.driver, *fingers)

    async def focused_element(self) -> str:
        return element_id(await self.driver.execute(Command.W3C_GET_ACTIVE_ELEMENT))

    async def refuse_file_input(self, element: str) -> None:
        """A browser's driver takes text for such an input as a path, and uploads that file."""
        kind = None
        with suppress(Refused):
            kind = await self.attribute(element, "type") if self.may_show_pages else None
        if str(kind).lower() == "file":
            raise file_input_refusal()

    async def read_value(self, element: str) -> str:
        return str(await self.driver.execute(Command.GET_ELEMENT_TEXT, element=element) or "")

    async def is_password(self, element: str) -> bool | None:
        """None where it cannot be told."""
        return None

    async def is_meant_for_passwords(self, field: Field) -> bool:
        """Whether a secret that is kept to password fields may go into it."""
        return bool(field.secret)

    async def field_by_id(self, element: str) -> Field | None:
        """None when it is not plainly a text field."""
        return Field(element, await self.is_password(element), await self.read_value(element))

    async def field_on_screen(self, element: str, seen: Element) -> Field:
        """An empty field, which is the usual one, is described without asking the device."""
        content = await self.read_value(element) if seen.value else ""
        return Field(element, State.PASSWORD in seen.states, content)

    async def may_want_focus(self, element: str) -> bool:
        """Whether a field that took no text could be one that takes it only with the focus."""
        return False

    async def write(self, field: Field, element: str, text: str, *, clear: bool) -> None:
        """Adds the text to what the field holds, or with `clear` puts it in its place."""
        if clear and field.content != "":
            await self.driver.execute(Command.CLEAR_ELEMENT, element=element)
        if text:
            await self.send_value(element, text)

    async def send_value(self, element: str, text: str) -> None:
        body = {"text": text}
        await self.driver.execute(Command.SEND_KEYS_TO_ELEMENT, body, element=element, hide=text)

    async def press_keys(self, field: Field, text: str) -> None:
        """They go to whatever has the focus, which is `field` if that is known."""
        await touches.press_keys(self.driver, text)

    async def press_secret_keys(self, field: Field, text: str) -> None:
        """As `press_keys`, but where it can, not as W3C actions: both mobile drivers spell those
        out in Appium's log, even for a request that is marked as sensitive."""
        await self.press_keys(field, text)

    async def set_slider(self, element: str, seen: Element, text: str) -> tuple[Outcome[str], str]:
        """Also gives the number as the driver was sent it."""
        raise CallError(ErrorCode.NOT_SUPPORTED, "This slider takes no value. Swipe it instead.")

    async def set_picker(self, element: str, seen: Element, text: str) -> Outcome[str]:
        raise CallError(
            ErrorCode.NOT_SUPPORTED, "This picker opens a list. Tap it, and then tap the option."
        )


def number_in(text: str) -> float:
    try:
        if abs(number := float(text)) < 1e12:
            return number
    except ValueError:
        pass
    raise CallError(
        ErrorCode.INVALID_ARGUMENTS, "A slider takes a number as its 'text', such as 70."
    )
