"""The window's size and orientation, and web views."""

from typing import Annotated, Literal

import orjson
from pydantic import BeforeValidator, Field

from appium_mcp.rules.record import Step
from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import Access, Arguments, Context, Recorded, Result, Tool, on_session
from appium_mcp.tools.device.replies import checked
from appium_mcp_base.result import Facts
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import expect


class OrientationArguments(Arguments):
    orientation: Annotated[
        Literal["LANDSCAPE", "PORTRAIT"] | None, BeforeValidator(lambda sent: str(sent).upper())
    ] = None


class ContextArguments(Arguments):
    context: Annotated[str | None, Field(description="NATIVE_APP, or a listed WEBVIEW_…")] = None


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
