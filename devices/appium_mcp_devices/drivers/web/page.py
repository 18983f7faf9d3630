"""A web page, in a browser or a web view."""

import re
from collections.abc import Sequence
from typing import Any

from appium_mcp_devices.drivers import touches
from appium_mcp_devices.drivers.driver import Driver, Field, file_input_refusal
from appium_mcp_devices.drivers.touches import Anchor, Stroke
from appium_mcp_devices.drivers.web import controls
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.model import Element
from appium_mcp_devices.screen.sources.nodes import Node, State
from appium_mcp_devices.verdicts import Outcome
from appium_mcp_devices.webdriver import Coordinate, element_id, parse_answer
from appium_mcp_devices.webdriver.driver import element_reference, framed_id, split_framed_id

_BOUNDS = "const b = arguments[0].getBoundingClientRect(); return [b.x, b.y, b.width, b.height]"
_SHOW_ELEMENT = """
const element = arguments[0], before = element.getBoundingClientRect();
element.scrollIntoView({block: 'nearest', inline: 'nearest', behavior: 'instant'});
const box = element.getBoundingClientRect();
return box.top != before.top || box.left != before.left;
"""
_CONTENT_CORNER = """
const frame = arguments[0], box = frame.getBoundingClientRect(), style = getComputedStyle(frame);
return [box.x + frame.clientLeft + parseFloat(style.paddingLeft),
  box.y + frame.clientTop + parseFloat(style.paddingTop)];
"""
_READ_VALUE = """
const element = arguments[0];
if (element.matches('select')) return [...element.selectedOptions].map((o) => o.label).join(', ');
if (element.matches('input, textarea')) return element.value;
return element.getAttribute('aria-valuenow') ?? element.value ?? element.innerText;
"""
_IS_OTHER_CONTROL = """
const element = arguments[0];
const typed = /^(text|search|url|tel|email|password|number)$/;
if (element.matches('input')) return !typed.test(element.type);
if (element.matches('textarea, body') || element.isContentEditable) return false;
return element.matches('select, label, [role]') ||
  !!(element.shadowRoot || element.querySelector('input, textarea, select'));
"""
# It answers with no text, which a secret such as "password" would have masked.
_IS_PASSWORD = """
const [element, properties] = arguments;
return !!window[Symbol.for('appium-mcp-auth')]?.passwords.has(element) ||
  properties.some((name) => /password|(?<![a-z])(pin|cv[vc]|cc-csc)(?![a-z])/i.test(element[name]));
"""
_FOCUSED = """
let element = document.activeElement || document.documentElement;
while (element.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
return [element, element.matches('iframe, frame')];
"""
# The driver's own clear sends no input event, so React and its like put the old text back.
_CLEAR = f"""
const element = arguments[0], property = 'value', value = '';
if (!element.matches('input:read-write, textarea:read-write')) return false;
element.focus();
{controls.ASSIGN}
return true;
"""
_FOCUS_AT_END = """
const element = arguments[0];
if (element.getRootNode().activeElement === element) return;
element.focus();
if (element.isContentEditable) getSelection().collapse(element, element.childNodes.length);
else if (element.selectionStart != null) element.selectionStart = element.value.length;
"""
_ABSOLUTE_PATH = re.compile(r"\s*([/\\]|[A-Za-z]:[/\\])")
_Sides = tuple[Coordinate, Coordinate, Coordinate, Coordinate]
_DEEPEST_FRAME = 8
# A browser gets one event for each move, and a page's script wants several before it follows.
_MOVES_IN_A_DRAG = 12


class WebPage(Driver):
    """A browser's window is not its viewport, and its rectangles are the document's."""

    scrolls_by_itself = True

    async def window(self) -> Rect:
        size = await self.run_script("return [innerWidth, innerHeight]")
        return Rect.sized(0, 0, *parse_answer(size, tuple[Coordinate, Coordinate]))

    async def bounds(self, element: str) -> Rect:
        box = Rect.sized(*parse_answer(await self.run_with(_BOUNDS, element), _Sides))
        frames, _ = split_framed_id(element)
        for depth, frame in enumerate(frames):
            corner = await self.run_with(_CONTENT_CORNER, framed_id(frames[:depth], frame))
            box = box.moved(Point(*map(round, parse_answer(corner, tuple[Coordinate, Coordinate]))))
        return box

    async def bounds_in_view(self, element: str) -> tuple[Rect, bool]:
        moved = parse_answer(await self.run_with(_SHOW_ELEMENT, element), bool)
        return await self.bounds(element), moved

    async def touch(self, *fingers: Sequence[Stroke], near: str | None = None) -> None:
        await self.perform(touches.finger_actions(*fingers, moves=_MOVES_IN_A_DRAG))

    def state_attribute(self, node: Node, state: State) -> tuple[str, str | None]:
        names = ("aria-selected", "aria-pressed") if state is State.SELECTED else ("aria-checked",)
        stated = next((name for name in names if node.xml.get(name)), None)
        if stated:
            return stated, node.xml.get(stated)
        return "checked", None if state is State.UNCHECKED else "true"

    async def focused_element(self) -> str:
        frames: list[str] = []
        while True:
            async with self.wire.inside(frames):
                found, is_frame = parse_answer(await self.run_script(_FOCUSED), tuple[Any, bool])
            if not is_frame or len(frames) == _DEEPEST_FRAME:
                return framed_id(frames, element_id(found))
            frames = [*frames, element_id(found)]

    async def read_value(self, element: str) -> str:
        return str(await self.run_with(_READ_VALUE, element))

    async def is_password(self, element: str) -> bool:
        properties = ["type", "autocomplete", "name", "id"]
        return bool(await self.run_with(_IS_PASSWORD, element, properties))

    async def is_meant_for_passwords(self, field: Field) -> bool:
        """A name is reason to keep quiet, but `forgot-password-email` is no place for one."""
        if not (field.secret and field.id):
            return False
        return bool(await self.run_with(_IS_PASSWORD, field.id, ["type", "autocomplete"]))

    async def field_by_id(self, element: str) -> Field | None:
        is_other = await self.run_with(_IS_OTHER_CONTROL, element)
        return None if is_other else await super().field_by_id(element)

    async def field_on_screen(self, element: str, seen: Element) -> Field:
        secret = State.PASSWORD in seen.states or await self.is_password(element)
        return Field(element, secret, await self.read_value(element))

    async def refuse_file_input(self, element: str) -> None:
        """A driver sends a label's keys on to its input."""
        script = "return (arguments[0].control || arguments[0]).type === 'file'"
        if await self.run_with(script, element):
            raise file_input_refusal()
        await super().refuse_file_input(element)

    async def write(self, field: Field, element: str, text: str, *, clear: bool) -> None:
        if clear and field.content != "" and await self.run_with(_CLEAR, element, read=False):
            clear = False
        await super().write(field, element, text, clear=clear)

    async def send_value(self, element: str, text: str) -> None:
        """A path goes as keys, in case the page makes the field a file input at the last moment."""
        if not _ABSOLUTE_PATH.match(text):
            return await super().send_value(element, text)
        await self.run_with(_FOCUS_AT_END, element, read=False)
        return await self.press_plain_keys(text.replace("\n", "\ue006"))

    async def set_slider(self, element: str, seen: Element, text: str) -> tuple[Outcome[str], str]:
        return await controls.set_slider(self, element, text)

    async def set_picker(self, element: str, seen: Element, text: str) -> Outcome[str]:
        if seen.node.xml.tag == "select":
            return await controls.choose_option(self, element, text)
        if seen.node.xml.tag == "input":
            return await controls.set_formatted(self, element, text)
        return await super().set_picker(element, seen, text)


class IosWebPage(WebPage):
    """Its driver takes a bare point as the screen's, and translates only one beside an element."""

    async def press_secret_keys(self, field: Field, text: str) -> None:
        if field.id is None or not field.secret or touches.COMMAND_KEY.search(text):
            return await self.press_keys(field, text)
        return await self.send_value(field.id, text)

    async def touch(self, *fingers: Sequence[Stroke], near: str | None = None) -> None:
        anchor = None
        if near is not None:
            frames, own = split_framed_id(near)
            outermost = frames[0] if frames else own
            in_view = (await self.bounds(outermost)).overlap(await self.window())
            anchor = Anchor(element_reference(outermost), in_view.centre)
        await self.perform(touches.finger_actions(*fingers, anchor=anchor))
