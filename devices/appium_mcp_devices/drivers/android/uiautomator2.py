"""Android, as UiAutomator2's on-device server drives it."""

import re
import string
from itertools import groupby

from selenium.webdriver.remote.command import Command

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers import touches
from appium_mcp_devices.drivers.android.phone import AndroidPhone
from appium_mcp_devices.drivers.driver import Driver, Field, number_in
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.model import Element
from appium_mcp_devices.screen.sources.android import FIELD_CLASSES, is_wheel
from appium_mcp_devices.screen.sources.nodes import Node, State
from appium_mcp_devices.screen.text_formats import compare_option, is_masked
from appium_mcp_devices.screen.wording import names_a_password, quoted
from appium_mcp_devices.verdicts import EffectAbsent, Outcome, Verdict, read_back
from appium_mcp_devices.webdriver import Refused, element_id

_NUMBER = re.compile(r"-?\d+(\.\d+)?(E-?\d+)?")
_META_SHIFT_ON = 1
# By the key character map of the virtual keyboard: the first of a run of key codes, and what
# those keys type without Shift and with it.
_KEY_RUNS = (
    (7, string.digits, ")!@#$%^&*("),
    (29, string.ascii_lowercase + ",.", string.ascii_uppercase + "<>"),
    (62, " ", ""),
    (68, "`-=[]\\;'/", '~_+{}|:"?'),
)
_KEY_PRESSES = {
    character: {"keycode": code, "metastate": metastate}
    for first, plain, shifted in _KEY_RUNS
    for metastate, characters in ((0, plain), (_META_SHIFT_ON, shifted))
    for code, character in enumerate(characters, first)
}
MAX_WHEEL_STEPS = 200
_MOST_OPTIONS_NAMED = 31
_EARLIER, _LATER = -1, 1


class UiAutomator2(AndroidPhone):
    types_without_touch = True
    may_show_pages = False

    async def find(self, strategy: str, selector: str) -> list[str]:
        """The agent completes a bare id only with an app that it was started for."""
        if strategy == "id" and self.record.was_warm and self.record.app_id:
            selector = selector if ":id/" in selector else f"{self.record.app_id}:id/{selector}"
        return await super().find(strategy, selector)

    async def tap(self, point: Point) -> None:
        await self.wire.mobile("clickGesture", {"x": point.x, "y": point.y})

    async def pinch(
        self, area: Rect, point: Point | None, element: str | None, scale: float, velocity: float
    ) -> None:
        if scale <= 1 or point:
            return await super().pinch(area, point, element, scale, velocity)
        box = {"left": area.left, "top": area.top, "width": area.width, "height": area.height}
        where = {"elementId": element} if element else box
        await self.wire.mobile("pinchOpenGesture", {"percent": min(0.99, 1 - 1 / scale), **where})
        return None

    async def is_password(self, element: str) -> bool | None:
        flag = await self.attribute(element, "password")
        return None if flag is None else str(flag).lower() == "true"

    async def field_by_id(self, element: str) -> Field | None:
        if not str(await self.attribute(element, "class")).endswith(FIELD_CLASSES):
            return None
        secret, text = await self.is_password(element), await self.read_value(element)
        if secret is False:  # "Show password" makes it a plain field, which its name gives away.
            resource = str(await self.attribute(element, "resource-id"))
            secret = names_a_password(resource.rpartition(":id/")[2])
        try:
            hint = str(await self.attribute(element, "hint") or "") if text or not secret else ""
        except Refused:  # An older agent does not know the attribute, so the text may be the hint.
            return Field(element, secret, text if is_masked(text) or not text else None)
        secret = names_a_password(hint) or secret
        return Field(element, secret, "" if text == hint else text, placeholder=hint)

    async def field_on_screen(self, element: str, seen: Element) -> Field:
        xml, content = seen.node.xml, None
        if not seen.value and not seen.inferred_hint:
            content = xml.get("text", "") if xml.get("text", "").isspace() else ""
        elif xml.get("showing-hint") or xml.get("hint") or is_masked(xml.get("text", "")):
            content = await self.read_value(element)  # The source may have lost characters.
        return Field(
            element,
            State.PASSWORD in seen.states,
            content,
            placeholder=xml.get("hint") or ("" if seen.value else xml.get("text", "")),
            needs_tap=_is_drawn_by_a_toolkit(seen.node) and State.FOCUSED not in seen.states,
        )

    async def may_want_focus(self, element: str) -> bool:
        return ":id/" not in str(await self.attribute(element, "resource-id"))

    async def write(self, field: Field, element: str, text: str, *, clear: bool) -> None:
        """SendKeysToElement.java adds text by setting the old text again, before the new.

        That writes a password's bullets into it, and loses the old text of a field with a hint.
        """
        if field.content and is_masked(field.content) and not clear:
            raise CallError(
                ErrorCode.INVALID_ARGUMENTS,
                "Android cannot add to a password that is already there, so nothing was typed.",
                for_agents="Pass clear=true with the whole password.",
            )
        if field.content == "" or (field.content is None and not clear):
            return await super().write(field, element, text, clear=False)
        whole = text if clear else f"{field.content}{text}"
        if not whole:
            return await super().write(field, element, "", clear=True)
        await self.wire.mobile("replaceElementValue", {"elementId": element, "text": whole})
        return None

    async def press_keys(self, field: Field, text: str) -> None:
        """ActionsExecutor.java throws for a character that is on no key, halfway through."""
        if all(map(_is_on_a_key, text)):
            return await super().press_keys(field, text)
        readable = field.content is not None and not is_masked(field.content)
        if field.id and readable and not touches.COMMAND_KEY.search(text):
            return await self.write(field, field.id, text, clear=False)
        for on_keys, run in groupby(text, _is_on_a_key):
            if on_keys:
                await super().press_keys(field, "".join(run))
            else:  # The driver encodes these, so none of them reaches the device's shell as it is.
                await self.wire.mobile("type", {"text": "".join(run)})
        return None

    async def press_secret_keys(self, field: Field, text: str) -> None:
        """With flags, PressKeyCode.java does not wait for the app to be idle before each key."""
        if not text.isascii() and field.id and field.content == "":
            return await self.press_keys(field, text)  # Which sets the field's text.
        for has_code, run in groupby(text, _KEY_PRESSES.__contains__):
            if has_code:
                for character in run:
                    await self.wire.mobile("pressKey", {**_KEY_PRESSES[character], "flags": 0})
            else:
                await self.press_keys(Field(), "".join(run))
        return None

    async def set_slider(self, element: str, seen: Element, text: str) -> tuple[Outcome[str], str]:
        if text.strip().endswith("%"):
            raise CallError(
                ErrorCode.INVALID_ARGUMENTS,
                "Android does not tell a slider's range, so a percentage means nothing. "
                f"Give a number in its own units; it now reads {seen.value or 'nothing'}.",
            )
        asked = number_in(text)

        def judge(reading: str) -> Verdict:
            if not _NUMBER.fullmatch(reading):
                return Verdict.UNCHECKED
            return Verdict.of(abs(float(reading) - asked) <= abs(asked) * 1e-6)

        await self.send_value(element, sent := repr(asked))
        outcome = await read_back(
            lambda: self.read_value(element),
            judge,
            lambda reading: (
                f"The slider reads {reading}, not {asked:g}. Its range or its steps may not "
                "allow that number: choose another."
            ),
        )
        return outcome, sent

    async def set_picker(self, element: str, seen: Element, text: str) -> Outcome[str]:
        if not is_wheel(seen.node):
            return await super().set_picker(element, seen, text)
        return await _Wheel(self, element, seen).turn_to(text)


def _is_on_a_key(character: str) -> bool:
    return character.isascii() or bool(touches.COMMAND_KEY.match(character))


def _is_drawn_by_a_toolkit(field: Node) -> bool:
    """Flutter's views are all `android.view.View`, and have no ids from an app's resources.

    It takes text only with the focus, and may report text that it did not take until it next draws.
    """
    has_id = ":id/" in field.xml.get("resource-id", "")
    return not has_id and any(upper.xml.tag == "android.view.View" for upper in field.ancestors())


class _Wheel:
    """A NumberPicker, turned a step at a time.

    Text that is set into its middle field is shown and not taken until the field loses the focus,
    so it would read back as a success. A tap above or below the middle is taken at once.
    """

    def __init__(self, driver: Driver, element: str, seen: Element) -> None:
        self._driver, self._element, self._seen = driver, element, seen
        self._value = seen.value
        self._options = {seen.value: None}
        self._steps = 0

    async def turn_to(self, asked: str) -> Outcome[str]:
        start, heading = self._value, self._likely_heading(asked)
        # A wheel that wraps comes back to its start. One that does not stops at an end.
        wrapped = await self._turn(heading, asked, or_to=start)
        if not wrapped:
            await self._turn(-heading, asked)
        if (verdict := compare_option(asked, self._value)) is not Verdict.DIFFERENT:
            return Outcome(verdict, self._value)
        await self._turn(heading, start)
        options = ", ".join(map(quoted, list(self._options)[:_MOST_OPTIONS_NAMED]))
        raise EffectAbsent(
            f"The wheel did not come to {quoted(asked)} in {self._steps} steps, and reads "
            f"{quoted(self._value)}. Choose one of the values that it showed, such as {options}."
        )

    async def _turn(self, heading: int, to: str, or_to: str | None = None) -> bool:
        """False when the wheel stopped at an end, or the steps ran out."""
        while compare_option(to, self._value) is Verdict.DIFFERENT:
            if self._steps >= MAX_WHEEL_STEPS or not await self._step(heading):
                return False
            if self._value == or_to:
                break
        return True

    async def _step(self, heading: int) -> bool:
        box, before = self._seen.bounds, self._value
        assert box
        point = Point(box.centre.x, box.centre.y + heading * box.height // 3)
        await self._driver.touch([touches.press(point)])
        self._steps += 1
        try:
            moved = await read_back(self._read, lambda value: Verdict.of(value != before), str)
        except EffectAbsent:
            return False
        if moved.reading is None:
            raise CallError(
                ErrorCode.STALE_ELEMENT,
                "The wheel could not be read while it was turned.",
                for_agents="Take a snapshot.",
            )
        self._value = moved.reading
        self._options[self._value] = None
        return True

    async def _read(self) -> str:
        middle = {"using": "class name", "value": "android.widget.EditText"}
        found = await self._driver.wire.execute(
            Command.FIND_CHILD_ELEMENT, middle, element=self._element
        )
        return await self._driver.read_value(element_id(found))

    def _likely_heading(self, asked: str) -> int:
        if asked.strip().isdecimal() and self._value.isdecimal() and len(asked) < 20:
            return _EARLIER if int(asked) < int(self._value) else _LATER
        above = next((part.get("text", "") for part in self._seen.node.xml), "")
        return _LATER if compare_option(asked, above) is Verdict.DIFFERENT else _EARLIER
