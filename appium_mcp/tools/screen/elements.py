"""Finding one element and reading from it."""

from pydantic import Field

from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import Access, Arguments, Context, Recorded, Result, Tool, on_session
from appium_mcp.tools.screen.targeting import (
    QUERY,
    TARGET_WAIT_MS,
    Selector,
    Strategy,
    Targeted,
    WaitMs,
    about,
    line_of,
    traced,
)
from appium_mcp_devices.drivers import Driver
from appium_mcp_devices.interaction.driver_ids import note_if_wide_switch
from appium_mcp_devices.interaction.finding import Matching, find
from appium_mcp_devices.interaction.targets import Found, Query
from appium_mcp_devices.interaction.values.request import holds_password
from appium_mcp_devices.screen.sources.nodes import MASK, Role, State
from appium_mcp_devices.session import Session
from appium_mcp_devices.sight import Need
from appium_mcp_devices.webdriver import Refused

MAX_TEXT_CHARACTERS = 100_000
_READING = Matching(partial=True, need=Need.PRESENCE)
# Android answers to several spellings of each name.
_MAY_HOLD_WHAT_WAS_TYPED = ("text", "value", "name")


class Find(Arguments):
    strategy: Strategy
    selector: Selector
    timeout_ms: WaitMs = TARGET_WAIT_MS


class Attribute(Targeted):
    attribute: str = Field(min_length=1, max_length=200)


async def find_element(context: Context, session: Session, args: Find) -> Result:
    query = Query(args.strategy, args.selector, args.timeout_ms / 1000)
    found = await find(session, query, Matching(first=True))
    await note_if_wide_switch(session, found)
    context.step.typed = typed.Find(target=traced(found))
    which = f"the first of {found.matches} matches" if found.matches > 1 else line_of(found)
    return about(found, f"Successfully found {which}.")


async def get_text(context: Context, session: Session, args: Targeted) -> Result:
    found = await find(session, args.target(), _READING)
    text = await session.driver.text(found.element_id)
    if element := found.element:
        if State.PASSWORD in element.states:
            text = element.value
        elif not text:  # A row's text is in its children, and a web field's in its value.
            text = element.value if element.role is Role.FIELD else " | ".join(element.labels)
    shown = _bounded(text)
    return about(found, f"Successfully got text {shown} from element {found.id}.", text=shown)


async def get_attribute(context: Context, session: Session, args: Attribute) -> Result:
    found, name = await find(session, args.target(), _READING), args.attribute.strip()
    try:
        value = await session.driver.attribute(found.element_id, name)
    except Refused:
        # Android's agent writes attributes such as `error` in the source, and will not be asked.
        if found.element is None or (value := found.element.node.xml.get(name)) is None:
            raise
    if value and name.lower().endswith(_MAY_HOLD_WHAT_WAS_TYPED):
        driver = await session.driver_in_context()
        if await holds_password(driver, found) and await _is_content(driver, found, name, value):
            value = MASK
    subject = f'Attribute "{name}" of element {found.id}'
    if value is None:
        return about(found, f"{subject} is not set.")
    shown = str(value).lower() if isinstance(value, bool) else _bounded(value)
    return about(found, f"{subject}: {shown}", text=shown)


async def _is_content(driver: Driver, found: Found, name: str, value: object) -> bool:
    """`name` is a field's text on Android when it has no description, and its id elsewhere."""
    return not name.lower().endswith("name") or value == await driver.read_value(found.element_id)


async def get_active_element(context: Context, session: Session, args: Arguments) -> Result:
    found = Found(await session.driver.focused_element())
    context.step.typed = typed.Find(target=typed.Target(element=found.id, focused=True))
    return about(found, "Successfully found the element that has the focus.")


def _bounded(value: object) -> str:
    text = str(value)
    extra = len(text) - MAX_TEXT_CHARACTERS
    return text if extra <= 0 else f"{text[:MAX_TEXT_CHARACTERS]}… ({extra} more characters)"


_AS_A_READ = Recorded(arguments=(*QUERY, "attribute"))


FIND_ELEMENT = Tool(
    "appium_find_element",
    "Wait for an element and get its id. Acting tools take strategy and selector themselves.",
    Find,
    on_session(find_element, Access.READ, recorded=_AS_A_READ),
    toolsets=("core", "screen"),
)
GET_TEXT = Tool(
    "appium_get_text",
    "Read an element's text.",
    Targeted,
    on_session(get_text, Access.READ, recorded=_AS_A_READ),
    toolsets=("core", "screen"),
)
GET_ELEMENT_ATTRIBUTE = Tool(
    "appium_get_element_attribute",
    "Read one attribute of an element, such as enabled, checked or value.",
    Attribute,
    on_session(get_attribute, Access.READ, recorded=_AS_A_READ),
    toolsets=("screen",),
)
GET_ACTIVE_ELEMENT = Tool(
    "appium_get_active_element",
    "Get the id of the focused element.",
    Arguments,
    on_session(get_active_element, Access.READ),
    toolsets=("screen",),
)
