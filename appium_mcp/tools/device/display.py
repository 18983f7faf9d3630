"""What is around the app's screen: its window, orientation, web views and system alerts."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

import orjson
from pydantic import BeforeValidator, Field
from selenium.common.exceptions import NoAlertPresentException

from appium_mcp.rules.record import Step
from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import (
    Access,
    Arguments,
    Context,
    Operation,
    Recorded,
    Result,
    Tool,
    on_session,
)
from appium_mcp.tools.device.replies import checked, checked_below
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Facts
from appium_mcp_devices.interaction.settling import let_settle
from appium_mcp_devices.screen.matching import alert_button
from appium_mcp_devices.screen.sources.parsing import parse_source
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Verdict, expect, read_back
from appium_mcp_devices.webdriver import Refused


class OrientationArguments(Arguments):
    orientation: Annotated[
        Literal["LANDSCAPE", "PORTRAIT"] | None, BeforeValidator(lambda sent: str(sent).upper())
    ] = None


class ContextArguments(Arguments):
    context: str | None = Field(None, description="NATIVE_APP, or a listed WEBVIEW_…")


async def window_size(context: Context, session: Session, args: Arguments) -> Result:
    width, height = await session.driver.window_size()
    return Result(f"Width: {width}, Height: {height}", facts=Facts(width=width, height=height))


async def get_orientation(context: Context, session: Session, args: OrientationArguments) -> Result:
    way = await session.phone.orientation()
    return Result(f"Successfully got orientation: {way}", facts=Facts(text=way))


def _rotation(step: Step) -> typed.Rotate:
    return typed.Rotate(orientation=str(step.arguments.get("orientation")).upper())


async def set_orientation(context: Context, session: Session, args: OrientationArguments) -> Result:
    await session.phone.rotate(wanted := str(args.orientation))
    outcome = await expect(
        session.phone.orientation,
        wanted,
        f"The screen did not turn to {wanted}: it is {{}}. "
        "The app in front may allow one orientation only.",
    )
    return checked(f"Successfully set orientation to {args.orientation}.", outcome)


async def list_contexts(context: Context, session: Session, args: ContextArguments) -> Result:
    available, current = await session.phone.contexts(), await session.phone.context()
    return Result(
        f"Available contexts: {orjson.dumps(available).decode()}\nCurrent context: {current}",
        facts=Facts(contexts=available, context=current),
    )


def _context_switch(step: Step) -> typed.SwitchContext:
    return typed.SwitchContext.of({"name": step.arguments.get("context")})


async def switch_context(context: Context, session: Session, args: ContextArguments) -> Result:
    old = await session.phone.context()
    if old == args.context:
        return Result(f'Already on context "{old}".')
    await session.phone.switch_context(str(args.context))
    return Result(f'Successfully switched context from "{old}" to "{args.context}".')


WINDOW_SIZE = Tool(
    "appium_get_window_size",
    "The window's width and height, in the units that taps use.",
    Arguments,
    on_session(window_size, Access.READ),
    toolsets=("screen",),
)

ORIENTATION = Tool(
    "appium_orientation",
    "Read or turn the screen's orientation.",
    OrientationArguments,
    {
        "get": on_session(get_orientation, Access.READ),
        "set": on_session(
            set_orientation,
            Access.USE,
            needs=("orientation",),
            observable=True,
            recorded=Recorded(_rotation, ["orientation"]),
        ),
    },
    toolsets=("device",),
)

CONTEXT = Tool(
    "appium_context",
    "List the native and web view contexts, or switch to one.",
    ContextArguments,
    {
        "list": on_session(list_contexts, Access.READ),
        "switch": on_session(
            switch_context,
            Access.USE,
            needs=("context",),
            recorded=Recorded(_context_switch, ["context"]),
        ),
    },
    toolsets=("screen",),
)


class AlertArguments(Arguments):
    button_label: str | None = Field(
        None, min_length=1, max_length=500, description="Default: the usual button"
    )


async def get_alert_text(context: Context, session: Session, args: AlertArguments) -> Result:
    return Result(f'Alert text: "{await _open_alert(session)}"')


async def answer(context: Context, session: Session, args: AlertArguments, accept: bool) -> Result:
    """Another alert may follow at once, so only the same text means that nothing happened."""
    before = await _open_alert(session)
    if args.button_label is None:  # A flow has no command for an alert, and taps the button.
        with suppress(CallError):
            if usual := alert_button(parse_source(await session.driver.source()), accept=accept):
                label = usual.text or usual.description
                button = typed.Target(label=label or None, identifier=usual.identifier or None)
                context.step.typed = typed.Alert(
                    target=button, action="accept" if accept else "dismiss"
                )
    try:
        if args.button_label is None:
            await session.driver.answer_alert(accept=accept)
        else:
            await session.phone.press_alert_button(args.button_label, accept=accept)
    except Refused as error:
        if error.kind is NoAlertPresentException:
            raise _no_alert() from error
        raise
    outcome = await read_back(
        session.driver.alert_text,
        lambda text: Verdict.of(text != before) if before else Verdict.UNCHECKED,
        lambda _: "The alert is still open. Take a snapshot, and tap one of its buttons.",
    )
    pressed = f" with {orjson.dumps(args.button_label).decode()}" if args.button_label else ""
    told = f"Successfully {'accepted' if accept else 'dismissed'} alert{pressed}."
    return checked_below(told, outcome)


async def _open_alert(session: Session) -> str:
    await let_settle(session)
    if (text := await session.driver.alert_text()) is None:
        raise _no_alert()
    return text


def _no_alert() -> CallError:
    return CallError(
        ErrorCode.ELEMENT_NOT_FOUND,
        "No alert is open.",
        for_agents="If the app draws its own dialog, tap its button with appium_gesture.",
    )


def _answering(action: Literal["accept", "dismiss"]) -> Operation:
    def step(step: Step) -> typed.Alert:
        return typed.Alert.of({}, action=action, button=step.arguments.get("buttonLabel"))

    handler, label = partial(answer, accept=action == "accept"), ("buttonLabel",)
    return on_session(
        handler, Access.USE, takes=label, observable=True, recorded=Recorded(step, label)
    )


ALERT = Tool(
    "appium_alert",
    "Answer or read the system alert that is open.",
    AlertArguments,
    {
        "accept": _answering("accept"),
        "dismiss": _answering("dismiss"),
        "get_text": on_session(get_alert_text, Access.READ),
    },
    toolsets=("core", "screen"),
)
