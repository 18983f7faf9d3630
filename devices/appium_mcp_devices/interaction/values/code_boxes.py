"""A one-time code, typed into a row of boxes that each take one character.

Each box is given its own character. As keys, the code would race the app's moving of the focus.
"""

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.interaction.capture import capture, capture_if_possible
from appium_mcp_devices.interaction.driver_ids import identify
from appium_mcp_devices.interaction.resolver import TargetResolver
from appium_mcp_devices.interaction.targets import Found
from appium_mcp_devices.interaction.values.request import (
    ValueRequest,
    ValueSet,
    admit_secret,
    unquoted,
)
from appium_mcp_devices.interaction.values.typing import Typist
from appium_mcp_devices.screen.matching import code_boxes
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.sources.nodes import State
from appium_mcp_devices.screen.text_formats import compare_text, is_masked
from appium_mcp_devices.screen.wording import quoted
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Verdict, read_back


def boxes_for(found: Found, request: ValueRequest) -> list[Element]:
    """The row that the text fills or clears, if the control is a box of one."""
    boxes = code_boxes(found.screen, found.element) if found.screen and found.element else []
    code = _without_separators(request.text)
    if len(code) == len(boxes) or not boxes or (request.clear and not request.text):
        return boxes
    if len(code) > 1 and boxes[0].node.xml.get("max-text-length") == "1":
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            f"The row has {len(boxes)} boxes and the text has {len(code)} characters, so nothing "
            "was typed. Give the whole code.",
        )
    return []


async def boxes_spell(session: Session, text: str, *, in_parts: bool = False) -> bool:
    """Whether a row of boxes on the screen holds this text, a character in each.

    Of a code that is typed `in_parts`, it is the last that they hold so far.
    """
    screen = await capture_if_possible(session) if text.isalnum() else None
    if screen is None:
        return False
    rows = ([box.value for box in code_boxes(screen, element)] for element in screen.elements)
    if in_parts:
        rows = (list(filter(None, row))[-len(text) :] for row in rows)
    return list(text) in rows


async def type_code(
    resolver: TargetResolver, found: Found, boxes: list[Element], request: ValueRequest
) -> ValueSet:
    session, driver, code = resolver.session, await resolver.driver(), request.text
    code, secret = _without_separators(code), any(State.PASSWORD in box.states for box in boxes)
    await admit_secret(request, is_field=False, is_password=secret)
    if secret and request.on_password:
        await request.on_password(code)
    hidden = secret or request.private
    # All are found first, since their locators are those of the screen before any typing.
    row = [await identify(session, Found(screen=found.screen, element=box)) for box in boxes]
    with unquoted(hidden):
        for box, each, character in zip(boxes, row, code or [""] * len(row), strict=True):
            field = await driver.field_on_screen(each.element_id, box)
            if field.needs_tap:
                await resolver.tap(each)
            await driver.write(field, each.element_id, character, clear=True)

    async def read() -> str:
        screen = await capture(session, enough=_whatever_the_keyboard_covers)
        rows = (code_boxes(screen, element) for element in screen.elements)
        now = next((each for each in rows if len(each) == len(boxes)), None)
        if now is None:
            raise CallError(ErrorCode.STALE_ELEMENT, "The app has moved on.")
        return "".join(box.value[:1] if secret else box.value for box in now)

    def judge(reading: str) -> Verdict:
        if is_masked(reading) and len(reading) == len(code):
            return Verdict.UNCHECKED
        return compare_text(code, reading)

    def explain(reading: str) -> str:
        reads = "do not hold the code" if hidden else f"read {quoted(reading)}, not {quoted(code)}"
        return f"The boxes {reads}. The app may have refused the code: take a snapshot."

    outcome = await read_back(read, judge, explain)
    masked = outcome.reading is not None and not outcome.verified
    keys = ""
    # An app that has taken the code and moved on would get the key on its next page.
    if request.text.endswith("\n") and outcome.reading is not None:
        last = await driver.field_on_screen(row[-1].element_id, boxes[-1])
        keys = (await Typist(resolver, row[-1], last, ValueRequest("\n")).type()).keys
    parts = tuple((each.locator.strategy, each.locator.selector) for each in row if each.locator)
    return ValueSet(
        row[0],
        outcome,
        "code",
        code,
        keys,
        secret=secret or masked,
        length_matches=masked,
        parts=parts,
    )


def _without_separators(text: str) -> str:
    return "".join(text.split()).replace("-", "")


async def _whatever_the_keyboard_covers(screen: Screen) -> bool:
    return True
