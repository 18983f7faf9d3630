"""iOS, as WebDriverAgent drives it."""

import re

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers.driver import Field, number_in
from appium_mcp_devices.drivers.ios.phone import IosPhone
from appium_mcp_devices.drivers.touches import COMMAND_KEY
from appium_mcp_devices.screen.cheap_reads import CHEAP_SOURCE
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.model import Element
from appium_mcp_devices.screen.sources.nodes import Node, State
from appium_mcp_devices.screen.text_formats import compare_option
from appium_mcp_devices.screen.wording import names_a_password, quoted
from appium_mcp_devices.verdicts import Outcome, Verdict, read_back

_PLAIN_FIELDS = ("TextField", "SearchField", "TextView")
_PERCENTAGE = re.compile(r"(\d{1,3})\s?%")
# XCTest drags a slider's thumb, and promises only to get near.
_SLIDER_SLACK_PERCENT = 2


class XCUITest(IosPhone):
    has_wide_switches = True
    has_back_key = False
    has_cheap_source = True
    may_show_pages = False

    async def cheap_source(self) -> str:
        return str(await self.wire.mobile("source", CHEAP_SOURCE, read=True))

    def state_attribute(self, node: Node, state: State) -> tuple[str, str | None]:
        if state is State.SELECTED:
            return super().state_attribute(node, state)
        return "value", node.xml.get("value")

    async def pinch(
        self, area: Rect, point: Point | None, element: str | None, scale: float, velocity: float
    ) -> None:
        if scale <= 1 or point:
            return await super().pinch(area, point, element, scale, velocity)
        await self.wire.mobile(
            "pinch", {"scale": scale, "velocity": velocity, "elementId": element}
        )
        return None

    async def read_value(self, element: str) -> str:
        """An element's text would be its label whenever it has no value."""
        return str(await self.attribute(element, "value") or "")

    async def is_password(self, element: str) -> bool | None:
        kind = str(await self.attribute(element, "type"))
        # Anything but a field may be a wrapper, which passes the keys to whatever field it holds.
        return "Secure" in kind if kind.endswith(_PLAIN_FIELDS) else None

    async def field_by_id(self, element: str) -> Field | None:
        if (secret := await self.is_password(element)) is None:
            return None
        value = await self.read_value(element)
        placeholder = str(await self.attribute(element, "placeholderValue") or "") if value else ""
        # "Show password" makes it a plain field, which its name gives away.
        secret = secret or names_a_password(placeholder, str(await self.attribute(element, "name")))
        return Field(element, secret, "" if value == placeholder else value, placeholder)

    async def field_on_screen(self, element: str, seen: Element) -> Field:
        value, placeholder = (seen.node.xml.get(name, "") for name in ("value", "placeholderValue"))
        if seen.inferred_hint:
            return Field(element, State.PASSWORD in seen.states, None, value)
        content = "" if value == placeholder else value
        return Field(element, State.PASSWORD in seen.states, content, placeholder)

    async def press_secret_keys(self, field: Field, text: str) -> None:
        """WebDriverAgent types a field's value on the keyboard, so these are keys all the same."""
        if field.id is None or field.secret is None or COMMAND_KEY.search(text):
            return await self.press_keys(field, text)
        return await self.send_value(field.id, text)

    async def set_slider(self, element: str, seen: Element, text: str) -> tuple[Outcome[str], str]:
        # FBElementCommands.m would tap anything but a Slider, and type the number as keys.
        if not seen.node.xml.tag.endswith("Slider"):
            return await super().set_slider(element, seen, text)
        number = number_in(text.strip().removesuffix("%"))
        percent = number if "%" in text or number >= 1 else number * 100
        if not 0 <= percent <= 100:
            raise CallError(
                ErrorCode.INVALID_ARGUMENTS, "An iOS slider takes a percentage, 0 to 100."
            )

        def judge(reading: str) -> Verdict:
            if not (shown := _PERCENTAGE.fullmatch(reading)):
                return Verdict.UNCHECKED  # The app words the value in its own units.
            if int(shown[1]) == round(percent):
                return Verdict.AS_ASKED
            near = abs(int(shown[1]) - percent) <= _SLIDER_SLACK_PERCENT
            return Verdict.UNCHECKED if near else Verdict.DIFFERENT

        await self.send_value(element, sent := f"{percent / 100:g}")
        outcome = await read_back(
            lambda: self.read_value(element),
            judge,
            lambda reading: (
                f"The slider reads {reading}, not {percent:g}%. It may move in steps: "
                "choose another value, or set it again."
            ),
        )
        return outcome, sent

    async def set_picker(self, element: str, seen: Element, text: str) -> Outcome[str]:
        await self.send_value(element, text)
        return await read_back(
            lambda: self.read_value(element),
            lambda reading: compare_option(text, reading),
            lambda reading: (
                f"The wheel reads {quoted(reading)}, not {quoted(text)}. "
                "Give a value just as the wheel writes it; swipe it to see them."
            ),
        )
