"""What any WebDriver can do, in the plain W3C way. Each back end overrides where it differs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from appium.webdriver import Remote
from appium.webdriver.mobilecommand import MobileCommand
from selenium.common.exceptions import NoAlertPresentException
from selenium.webdriver.remote.command import Command

from appium_mcp_base.errors import CallError, ErrorCode, ignoring
from appium_mcp_devices.drivers import touches
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.model import Element
from appium_mcp_devices.screen.sources.nodes import Node, State
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.verdicts import Outcome
from appium_mcp_devices.webdriver import (
    Coordinate,
    Refused,
    WebDriver,
    element_id,
    parse_answer,
    unless_refused,
)
from appium_mcp_devices.webdriver.driver import element_reference, split_framed_id
from appium_mcp_devices.webdriver.replies import Box, Size

_CLEAR_STORAGE = """
return (async () => {
  localStorage.clear();
  sessionStorage.clear();
  for (const {name} of await indexedDB.databases()) indexedDB.deleteDatabase(name);
  for (const name of await window.caches?.keys() ?? []) await caches.delete(name);
  const workers = await navigator.serviceWorker?.getRegistrations() ?? [];
  for (const worker of workers) await worker.unregister();
})();
"""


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


@dataclass(eq=False)
class Driver:
    wire: WebDriver
    record: SessionRecord
    device: Device

    scrolls_by_itself = False
    """The driver scrolls to an element before it acts, and refuses one that is covered."""
    types_without_touch = False
    """Text is put into a field from outside: it gets no focus, and a line feed is no Return."""
    has_wide_switches = False
    has_back_key = True
    has_cheap_source = False
    may_show_pages = True
    """Its elements may be HTML's."""
    log_type = "browser"

    def blocking(self) -> Remote:
        """The official client on this session. It blocks, so use it in `asyncio.to_thread`."""
        return self.wire.blocking()

    def unsupported(self, what: str, instead: str) -> CallError:
        message = f"{what} is not available on {self.record.platform} sessions. {instead}"
        return CallError(ErrorCode.NOT_SUPPORTED, message)

    # The session

    async def ping_server(self, seconds: float) -> None:
        await self.wire.execute(Command.GET_TIMEOUTS, timeout=seconds)

    async def ping_device(self, seconds: float) -> None:
        await self.wire.execute(Command.GET_WINDOW_RECT, timeout=seconds)

    async def settings(self) -> dict[str, Any]:
        return parse_answer(await self.wire.execute(MobileCommand.GET_SETTINGS), dict[str, Any])

    async def update_settings(self, settings: Mapping[str, Any], *, read: bool = False) -> None:
        """`read` is for those that only change how the lab itself reads the screen."""
        await self.wire.execute(MobileCommand.UPDATE_SETTINGS, {"settings": settings}, read=read)

    async def new_log_entries(self, kind: str | None = None) -> list[Any]:
        entries = await self.wire.execute(Command.GET_LOG, {"type": kind or self.log_type}) or []
        return entries if isinstance(entries, list) else parse_answer(entries, list)

    async def new_crash_reports(self) -> list[Any]:
        return []

    async def drop_logs(self) -> None:
        """Appium hands out each line once. It refuses where it keeps no log."""
        with suppress(Refused):
            await self.new_log_entries()
        await self.new_crash_reports()

    # The screen

    async def source(self) -> str:
        source = await self.wire.execute(Command.GET_PAGE_SOURCE)
        return source if isinstance(source, str) else ""

    async def cheap_source(self) -> str:
        """Of the native context, without what takes the device long to tell."""
        return await self.source()

    async def screenshot(self, element: str | None = None) -> str:
        """In base64."""
        command = Command.ELEMENT_SCREENSHOT if element else Command.SCREENSHOT
        return str(await self.wire.execute(command, element=element))

    async def window_size(self) -> tuple[int, int]:
        """In the units that taps use."""
        return await self._viewport() or await self._outer_size()

    async def tap_units_per_pixel(self, width: int, height: int) -> float:
        """For a screenshot of this size. Asked each time, since a rotation changes it."""
        return (await self.window_size())[0] / width

    async def _outer_size(self) -> tuple[int, int]:
        window = await Driver.window(self)
        return window.width, window.height

    async def _viewport(self) -> tuple[int, int] | None:
        """A browser's window includes its toolbars, while taps and screenshots do not."""
        try:
            size = await self.run_script("return [window.innerWidth, window.innerHeight]")
        except Refused:
            return None
        width, height = parse_answer(size, tuple[Coordinate, Coordinate])
        return round(width), round(height)

    async def is_off_screen(self, point: Point) -> bool:
        """A browser's driver refuses such a touch by itself."""
        return False

    async def is_keyboard_shown(self) -> bool:
        return False

    async def window(self) -> Rect:
        size = parse_answer(await self.wire.execute(Command.GET_WINDOW_RECT), Size)
        return Rect.sized(0, 0, size.width, size.height)

    async def back(self) -> None:
        await self.wire.execute(Command.GO_BACK)

    async def alert_text(self) -> str | None:
        """None if no alert is open."""
        try:
            text = await self.wire.execute(Command.W3C_GET_ALERT_TEXT)
        except Refused as error:
            if error.kind is NoAlertPresentException:
                return None
            raise
        return None if text is None else str(text)

    async def answer_alert(self, *, accept: bool) -> None:
        await self.wire.execute(Command.W3C_ACCEPT_ALERT if accept else Command.W3C_DISMISS_ALERT)

    # Pages

    async def open_page(self, url: str) -> None:
        await self.wire.execute(Command.GET, {"url": url})

    async def page_url(self) -> str:
        return str(await self.wire.execute(Command.GET_CURRENT_URL))

    async def clear_open_site(self) -> None:
        await self.run_script(_CLEAR_STORAGE, read=False)
        await self.wire.execute(Command.DELETE_ALL_COOKIES)

    async def run_script(self, script: str, *arguments: object, read: bool = True) -> Any:
        body = {"script": script, "args": list(arguments)}
        return await self.wire.execute(Command.W3C_EXECUTE_SCRIPT, body, read=read)

    async def run_with(self, script: str, element: str, *values: object, read: bool = True) -> Any:
        """In the element's own frame, with the element as the first argument."""
        frames, own = split_framed_id(element)
        async with self.wire.inside(frames):
            return await self.run_script(script, element_reference(own), *values, read=read)

    # Elements

    async def find(self, strategy: str, selector: str) -> list[str]:
        query, found = {"using": strategy, "value": selector}, None
        with ignoring(ErrorCode.ELEMENT_NOT_FOUND):
            found = await self.wire.execute(Command.FIND_ELEMENTS, query)
        return [element_id(each) for each in parse_answer(found or [], list[object])]

    async def text(self, element: str) -> str:
        return str(await self.wire.execute(Command.GET_ELEMENT_TEXT, element=element) or "")

    async def is_displayed(self, element: str) -> bool:
        return bool(await self.wire.execute(MobileCommand.IS_ELEMENT_DISPLAYED, element=element))

    async def is_enabled(self, element: str) -> bool:
        return bool(await self.wire.execute(Command.IS_ELEMENT_ENABLED, element=element))

    async def box(self, element: str) -> Box:
        """As the driver gives it, which on a page is within the document."""
        return parse_answer(await self.wire.execute(Command.GET_ELEMENT_RECT, element=element), Box)

    async def bounds(self, element: str) -> Rect:
        box = await self.box(element)
        return Rect.sized(box.x, box.y, box.width, box.height)

    async def bounds_in_view(self, element: str) -> tuple[Rect, bool]:
        """The element's bounds, and whether the page was scrolled to show it."""
        return await self.bounds(element), False

    async def attribute(self, element: str, name: str) -> Any:
        return await self.wire.execute(Command.GET_ELEMENT_ATTRIBUTE, element=element, name=name)

    def state_attribute(self, node: Node, state: State) -> tuple[str, str | None]:
        """The attribute and the value by which a test can tell that the node is in this state."""
        name = "selected" if state is State.SELECTED else "checked"
        return name, str(state is not State.UNCHECKED).lower()

    # Fingers and keys

    async def click(self, element: str) -> None:
        await self.wire.execute(Command.CLICK_ELEMENT, element=element)

    async def tap(self, point: Point) -> None:
        await self.touch([touches.press(point)])

    async def perform(self, sources: Sequence[Mapping[str, Any]]) -> None:
        await self.wire.execute(Command.W3C_ACTIONS, {"actions": sources})

    async def press_plain_keys(self, text: str) -> None:
        await self.perform(touches.key_actions(text))

    async def send_keys(self, element: str, keys: str) -> None:
        """For Return and its like, which need not be kept out of an error."""
        await self.wire.execute(Command.SEND_KEYS_TO_ELEMENT, {"text": keys}, element=element)

    async def pinch(
        self, area: Rect, point: Point | None, element: str | None, scale: float, velocity: float
    ) -> None:
        move_ms = round(min(max(1000 / velocity, 100), 3000))
        strokes = touches.pinch(area, point or area.centre, scale, move_ms)
        await self.touch(*([stroke] for stroke in strokes), near=element)

    async def touch(self, *fingers: Sequence[touches.Stroke], near: str | None = None) -> None:
        """`near` is the element from whose place the points were worked out."""
        await self.perform(touches.finger_actions(*fingers))

    # Fields

    async def focused_element(self) -> str:
        return element_id(await self.wire.execute(Command.W3C_GET_ACTIVE_ELEMENT))

    async def refuse_file_input(self, element: str) -> None:
        """A browser's driver takes text for such an input as a path, and uploads that file."""
        kind = self.may_show_pages and await unless_refused(self.attribute(element, "type"))
        if str(kind).lower() == "file":
            raise file_input_refusal()

    async def read_value(self, element: str) -> str:
        return await self.text(element)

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
            await self.wire.execute(Command.CLEAR_ELEMENT, element=element)
        if text:
            await self.send_value(element, text)

    async def send_value(self, element: str, text: str) -> None:
        body = {"text": text}
        await self.wire.execute(Command.SEND_KEYS_TO_ELEMENT, body, element=element, hide=text)

    async def press_keys(self, field: Field, text: str) -> None:
        """They go to whatever has the focus, which is `field` if that is known."""
        await self.press_plain_keys(text)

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
    with suppress(ValueError):
        if abs(number := float(text)) < 1e12:
            return number
    raise CallError(
        ErrorCode.INVALID_ARGUMENTS, "A slider takes a number as its 'text', such as 70."
    )
