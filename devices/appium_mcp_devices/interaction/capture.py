"""The screen as it is now, native or a live page with its frames, and the refs that apply to it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from lxml import etree
from pydantic import BaseModel, Field
from selenium.common.exceptions import JavascriptException

from appium_mcp_base.errors import ErrorCode, ignoring
from appium_mcp_base.waiting import retry
from appium_mcp_base.workers import by_size
from appium_mcp_devices.drivers import Driver
from appium_mcp_devices.drivers.phone import NATIVE
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.model import Screen
from appium_mcp_devices.screen.reading import screen_of
from appium_mcp_devices.screen.refs import Refs, RefTable
from appium_mcp_devices.screen.sources.live_page import number_of
from appium_mcp_devices.screen.sources.nodes import (
    TOO_DEEP,
    Role,
    State,
    Tree,
    XmlElement,
    depth_of,
)
from appium_mcp_devices.screen.sources.page_script import after_reading, reading_script
from appium_mcp_devices.screen.sources.parsing import (
    FailedCapture,
    is_html,
    parse_markup,
    parse_source,
)
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused, element_id, parse_answer, unless_refused

_NOTE = "refs"
_RETRY_SECONDS = 0.3
# Android's source does not show the keyboard. On a phone it takes at least this much.
_KEYBOARD_SHARE = 0.35
_SHRUNK = 0.85
# Each agent's own limit, and the deepest that it can go: XCTest fails to send a deeper tree, and
# Android's agent overflows its stack well before the 500 that it accepts.
_DEPTHS = {"android": (70, 200), "ios": (50, 62)}
_SHALLOWEST_LIMIT = 8
"""No app can be read under a lower one, so a shallower tree is whole."""
MOST_FRAMES = 8
_T = TypeVar("_T")
UNREADABLE = (ErrorCode.DEVICE_ERROR, ErrorCode.NOT_SUPPORTED, ErrorCode.TOO_LARGE)
_CHARACTERS = (50_000, 250_000, 2_000_000)
_NODES = (150, 500, 5_000)


class _Settings(BaseModel):
    max_depth: int | None = Field(None, alias="snapshotMaxDepth")


async def capture(
    session: Session,
    enough: Callable[[Screen], Awaitable[bool]] | None = None,
    *,
    in_full: bool = True,
) -> Screen:
    """A capture that fails is taken once more, since most fail in the middle of a transition.

    Android has to be asked whether its keyboard is up. That is saved when the screen is `enough`
    for the caller even if it is.
    """
    tree = await retry(partial(_tree, session, in_full), FailedCapture, pause=[_RETRY_SECONDS])
    screen = await _with_unlisted_keyboard(session, tree, enough)
    screen = screen or await compute(tree, lambda: screen_of(tree))
    session.on_screen(screen, ())
    return screen


async def capture_if_possible(session: Session) -> Screen | None:
    """For work that a screen improves, and that can go on without one."""
    with ignoring(*UNREADABLE):
        return await capture(session)
    return None


async def load_refs(session: Session) -> RefTable:
    return RefTable.model_validate(await session.notes.get(_NOTE) or {})


@asynccontextmanager
async def kept_refs(session: Session, screen: Screen) -> AsyncIterator[Refs]:
    """The session's refs on this screen. Those issued inside the block are saved after it."""
    table = await load_refs(session)
    before = table.model_dump()
    yield await compute(screen.tree, lambda: Refs(table, screen))
    if (after := table.model_dump()) != before:
        await session.notes.put(_NOTE, after)


async def _tree(session: Session, in_full: bool) -> Tree:
    cheap = None if in_full else await _cheap_source(session)
    source = cheap or await session.driver.source()
    if is_html(source):
        # Where scripts cannot run, the plain source still has the texts and the controls.
        source = await read_live_page(session.driver) or source
    tree = await compute(source, lambda: parse_source(source))
    if tree.dialect != "web" and await _may_be_cut(session, tree):
        if await _deepened(session, tree):
            return await _tree(session, in_full)
        tree = replace(tree, unread=tree.unread or TOO_DEEP)
    if witness := session.wire.witness:
        witness.saw(tree.app_id)
    session.sight.is_native = tree.dialect != "web"
    is_cheap = bool(cheap) and not any("visible" in node.xml.attrib for node in tree.nodes[:2])
    return replace(tree, is_cheap=True) if is_cheap else tree


async def _cheap_source(session: Session) -> str | None:
    """An attached session's context can be switched from elsewhere."""
    if session.driver.has_cheap_source:
        with suppress(Refused):
            is_known = session.sight.is_native and not session.record.attached
            if is_known or await session.phone.context() == NATIVE:
                return await session.driver.cheap_source()
    return None


async def _may_be_cut(session: Session, tree: Tree) -> bool:
    if (depth := depth_of(tree.nodes)) < _SHALLOWEST_LIMIT:
        return False
    sight = session.sight
    if sight.max_depth is None:
        sight.max_depth, _ = _DEPTHS[tree.dialect]
        with suppress(Refused):
            settings = await session.driver.settings()
            sight.max_depth = parse_answer(settings, _Settings).max_depth or sight.max_depth
    return depth >= sight.max_depth


async def _deepened(session: Session, tree: Tree) -> bool:
    """A limit that the caller has set is left as it is."""
    usual, deepest = _DEPTHS[tree.dialect]
    if session.sight.max_depth == usual:
        with suppress(Refused):
            await session.driver.update_settings({"snapshotMaxDepth": deepest}, read=True)
            session.sight.max_depth = deepest
            return True
    return False


def _likely_keyboard_area(tree: Tree, window: Rect) -> Rect:
    """An app that shrinks to make room shows where the keyboard starts; else it is a guess."""
    frames = (n.bounds for n in tree.nodes if n.xml.get("resource-id") == "android:id/content")
    frame = next(frames, None)
    if frame and frame.width == window.width and frame.bottom < window.bottom * _SHRUNK:
        return window._replace(top=frame.bottom)
    return window._replace(top=window.bottom - round(window.height * _KEYBOARD_SHARE))


async def _with_unlisted_keyboard(
    session: Session, tree: Tree, enough: Callable[[Screen], Awaitable[bool]] | None
) -> Screen | None:
    """None where the source lists the keyboard, or none is up."""
    if tree.dialect != "android" or tree.keyboard or tree.lists_keyboard or not tree.window:
        return None
    if not any(node.role is Role.FIELD and State.FOCUSED in node.states for node in tree.nodes):
        return None
    is_shown = session.driver_showing(tree).is_keyboard_shown
    if enough is None and not await unless_refused(is_shown()):
        return None
    with_keys = replace(tree, keyboard_area=_likely_keyboard_area(tree, tree.window))
    screen = await compute(tree, lambda: screen_of(with_keys))
    will_do = enough is None or await enough(screen) or await unless_refused(is_shown())
    return screen if will_do else None


async def read_live_page(driver: Driver) -> str | None:
    """None where scripts cannot run. A frame that cannot be read is left empty."""
    try:
        source = await _read_document(driver)
    except Refused as error:
        if error.code == ErrorCode.SESSION_ENDED:
            raise
        if error.kind is JavascriptException:
            raise FailedCapture("the page broke the script that reads it") from None
        return None
    if "<iframe " not in source:
        return source
    page = await compute(source, lambda: parse_markup(source))
    await _fill_frames(driver, page, MOST_FRAMES)
    return etree.tostring(page, encoding="unicode")


async def ask_page(driver: Driver, method: str, *arguments: object) -> Any:
    """Calls one of the methods that a reading leaves in the current document."""
    return await driver.run_script(after_reading(method), *arguments)


async def _read_document(driver: Driver) -> str:
    source = await driver.run_script(reading_script())
    if not isinstance(source, str) or not source.startswith('<?xml version="1.0"?><page'):
        raise FailedCapture("the page broke the script that reads it")
    return source


async def _fill_frames(driver: Driver, page: XmlElement, allowance: int) -> int:
    """Those in view come first. Gives what is left of the allowance."""
    for frame in sorted(page.iter("iframe"), key=lambda each: "." not in each.get("cells", "")):
        if allowance == 0:
            break
        allowance -= 1
        with suppress(Refused, FailedCapture):
            if element := await ask_page(driver, "element", number_of(frame)):
                async with driver.wire.inside([element_id(element)]):
                    source = await _read_document(driver)
                    inner = await compute(source, lambda: parse_markup(source))  # noqa: B023
                    allowance = await _fill_frames(driver, inner, allowance)
                frame.append(inner)
    return allowance


async def compute(subject: Tree | str, work: Callable[[], _T]) -> _T:
    if isinstance(subject, str):
        return await by_size(len(subject), work, _CHARACTERS)
    return await by_size(len(subject.nodes), work, _NODES)
