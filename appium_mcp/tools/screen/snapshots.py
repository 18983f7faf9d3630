"""Reading the whole screen, and waiting for it."""

from typing import Literal

from pydantic import Field

from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import Access, Arguments, Context, Recorded, Result, Tool, on_session
from appium_mcp.toolkit.tool import invalid
from appium_mcp.tools.screen.targeting import QUERY, Selector, Strategy, WaitMs, query_of, traced
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.interaction import ocr
from appium_mcp_devices.interaction.capture import (
    capture,
    capture_if_possible,
    compute,
    kept_refs,
)
from appium_mcp_devices.interaction.finding import element_of_ref
from appium_mcp_devices.interaction.ocr import drawn_lines
from appium_mcp_devices.interaction.settling import screen_to_show, tell_changes, until_still
from appium_mcp_devices.interaction.targets import Found, Query, Ref, named_target
from appium_mcp_devices.interaction.waiting import Condition, require_alive, wait_for
from appium_mcp_devices.screen import rendering
from appium_mcp_devices.screen.flow_selectors import STRATEGY
from appium_mcp_devices.screen.locators import interactable_elements
from appium_mcp_devices.screen.sources.nodes import Role, State
from appium_mcp_devices.screen.sources.parsing import FailedCapture, without_passwords
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import AppCrashed

MAX_PAGE_SOURCE_CHARACTERS = 8_000_000


class Snapshot(Arguments):
    text: Selector | None = Field(None, description="Only lines with this, uncut")
    within: str | None = Field(None, max_length=20, description="Only under this ref")
    all: bool = Field(False, description="Also off-screen and covered elements")
    changes: bool = Field(False, description="Only what changed since the last")
    ocr: bool = Field(False, description="Also text in the picture, as in games")
    offset: int | None = Field(None, ge=0)


class Wait(Arguments):
    strategy: Strategy | None = None
    selector: Selector | None = None
    state: Literal[Condition, "alive"] = "visible"
    timeout_ms: WaitMs = 10_000


async def snapshot(context: Context, session: Session, args: Snapshot) -> Result:
    if args.changes and (args.text or args.within or args.all or args.offset or args.ocr):
        raise invalid("'changes' covers the whole screen, and goes with no other argument")
    ref = named_target(args.within) if args.within else None
    if ref is not None and not isinstance(ref, Ref):
        raise invalid("'within' takes a ref, such as e12")
    try:
        screen, crash = await screen_to_show(session), ""
    except AppCrashed as error:
        if (left := await capture_if_possible(session)) is None:
            raise
        screen, crash = left, f"({error.message})\n"
    if args.changes:
        return Result(crash + await tell_changes(session, screen))
    within = await element_of_ref(session, screen, ref) if ref else None
    view = rendering.View(args.text, within, args.all, args.offset or 0)
    async with kept_refs(session, screen) as refs:
        lines = await compute(screen.tree, lambda: rendering.snapshot(screen, refs, view))
    if args.ocr:
        lines = "\n".join([lines, *await drawn_lines(session, screen, args.text)])
    elif ocr.is_installed() and not any(each.shown_labels for each in screen.elements):
        lines += "\n(no text is exposed; ocr=true reads the picture)"
    return Result(crash + lines)


async def wait(context: Context, session: Session, args: Wait) -> Result:
    query = query_of(args.strategy, args.selector, args.timeout_ms)
    if args.state == "alive":
        if query:
            raise invalid("'state' alive is about the app, and takes no target")
        await require_alive(session, args.timeout_ms / 1000)
        return Result("The app has not crashed.", verified=True)
    if query is None:
        if args.state != "visible":
            raise invalid(f"'state' {args.state} needs 'strategy' and 'selector'")
        return await _until_still(session, args.timeout_ms / 1000)
    waited = await wait_for(session, query, args.state)
    found = waited.found
    target = traced(Found(locator=found.locator) if args.state == "gone" else found)
    if target.locator or args.strategy == STRATEGY:  # Or no test could look for it.
        context.step.typed = typed.Expect(
            target=target,
            state=args.state,
            seconds=args.timeout_ms / 1000,
            text=None if args.state == "gone" else _plain_text(found),
            attribute=waited.attribute,
        )
    if args.state == "gone":
        return _gone(query, found)
    subject = rendering.describe(found.element) if found.element else str(query)
    confirmed = not found.element or State.UNCONFIRMED not in found.element.states
    text = f"{args.state.capitalize()}: {subject}"
    return Result(text, _for_flows(text, found), verified=confirmed)


def _for_flows(text: str, found: Found) -> dict[str, object] | None:
    """A flow copies an element's text, and aims at points inside it."""
    if not found.flow_match or not found.screen:
        return None
    boxes = {"bounds": found.flow_match.node.bounds, "window": found.screen.tree.window}
    sides = {name: box and list(box) for name, box in boxes.items()}
    return {"text": text, "reads": found.flow_match.text, **sides}


def _gone(query: Query, found: Found) -> Result:
    """It is called gone only when the whole screen was read, and it is nowhere on it."""
    if found.element:
        return Result(f"Out of view, but still there: {rendering.describe(found.element)}")
    return Result(f"Gone: {query}", verified=True)


async def _until_still(session: Session, seconds: float) -> Result:
    screen, still = await until_still(session, seconds)
    if not still:
        raise CallError(
            ErrorCode.TIMEOUT,
            f"The screen was still changing after {seconds:g} s.",
            next_step="Wait for one element instead.",
            retryable=True,
        )
    return Result(await tell_changes(session, screen), verified=True)


def _plain_text(found: Found) -> str | None:
    """What the driver will give as a label's text, for an exported test to assert."""
    if found.element is None or found.element.role is not Role.TEXT:
        return None
    xml = found.element.node.xml
    return xml.get("text") or xml.get("value") or None


async def get_page_source(context: Context, session: Session, args: Arguments) -> Result:
    source = await session.driver.source()
    if not source.strip():
        raise FailedCapture("it is empty")
    if len(source) > MAX_PAGE_SOURCE_CHARACTERS:
        raise CallError(
            ErrorCode.TOO_LARGE,
            f"The page source has over {MAX_PAGE_SOURCE_CHARACTERS:,} characters.",
            for_agents="Use appium_snapshot.",
        )
    # As a character reference a backtick is the same XML, and cannot close the fence.
    safe = (await compute(source, lambda: without_passwords(source))).replace("```", "&#96;" * 3)
    return Result(f"Page source retrieved successfully:\n```xml \n{safe}\n```")


async def generate_locators(context: Context, session: Session, args: Arguments) -> Result:
    screen = await capture(session)
    return Result.of(await compute(screen.tree, lambda: interactable_elements(screen)))


SNAPSHOT = Tool(
    "appium_snapshot",
    "Read the screen, an element a line: `ref states role label = value`. Pass a ref (e12) as "
    "elementUUID. Far cheaper than a screenshot or the page source.",
    Snapshot,
    on_session(snapshot, Access.READ),
    toolsets=("core", "screen"),
)
WAIT = Tool(
    "appium_wait",
    "Wait for an element's state. With no target, wait until the screen is still and get what "
    "changed; or, with state alive, check that the app did not crash.",
    Wait,
    on_session(wait, Access.READ, observable=True, recorded=Recorded(arguments=(*QUERY, "state"))),
    toolsets=("core", "screen"),
)
GET_PAGE_SOURCE = Tool(
    "appium_get_page_source",
    "The screen's raw XML. Large: prefer appium_snapshot.",
    Arguments,
    on_session(get_page_source, Access.READ),
    toolsets=("screen",),
)
GENERATE_LOCATORS = Tool(
    "generate_locators",
    "Locators for each control on the screen, each matching one element, for writing tests.",
    Arguments,
    on_session(generate_locators, Access.READ),
    toolsets=("screen", "tests"),
)
