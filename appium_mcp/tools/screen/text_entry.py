"""appium_set_value."""

import json
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from appium_mcp.toolkit import Access, Context, Result, Tool, on_session
from appium_mcp.tools.screen.gestures import touch
from appium_mcp.tools.screen.targeting import Targeted, about, invalid, name_of, trace_target
from appium_mcp_devices.interaction.reaching import Approach
from appium_mcp_devices.interaction.targets import Found
from appium_mcp_devices.interaction.text_entry import Typed, active_element, type_text
from appium_mcp_devices.screen.wording import cut
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused

MAX_TYPED_CHARACTERS = 20_000


class SetValue(Targeted):
    text: Annotated[str, Field(max_length=MAX_TYPED_CHARACTERS, repr=False)]
    clear: Annotated[bool, Field(description="Empty the field first")] = False
    w3c_actions: Annotated[
        bool, Field(alias="w3cActions", description="Press keys; needs no target")
    ] = False


async def set_value(context: Context, session: Session, args: SetValue) -> Result:
    target = args.optional_target()
    if target is None and not args.w3c_actions:
        raise invalid("Give 'elementUUID', or 'strategy' and 'selector', or set 'w3cActions'")
    approach = Approach(session, typing=not args.w3c_actions, must_be_enabled=True)
    named = field = Found() if target is None else await approach.to(target)
    trace_target(context, named)
    if args.w3c_actions:
        if target is not None:
            await touch(context, session, named)
        # What was tapped may have handed the focus to a field that is a password's.
        field = Found()
        with suppress(Refused):
            focused = await active_element(session.driver)
            field = named if focused == named.id else Found(focused)
    surface = await approach.surface()
    typed = await type_text(
        surface,
        field,
        args.text,
        clear=args.clear,
        as_keys=args.w3c_actions,
        secret=context.channel.secret_text,
    )
    context.step.update({"secret": True} if typed.secret else {"text": args.text})
    where = "the focused element" if target is None else name_of(named)
    return Result(about(named, _told(args, typed, where)), verified=typed.seen)


def _told(args: SetValue, typed: Typed, where: str) -> str:
    if not args.text:
        done = f"Cleared {where}" if args.clear else f"Typed nothing into {where}"
    else:
        done = f"Typed {'hidden text' if typed.secret else _quoted(args.text)} into {where}"
    if not typed.seen:
        return f"{done}; the effect could not be checked."
    if typed.shown is not None:
        return f"{done}; verified, it now reads {_quoted(typed.shown)}."
    return f"{done}; verified."


def _quoted(text: str) -> str:
    return json.dumps(cut(text, 200), ensure_ascii=False)


SET_VALUE = Tool(
    "appium_set_value",
    "Type into a field and read it back. Passwords are never echoed. End with \\n to press Return.",
    SetValue,
    on_session(set_value, Access.USE, observable=True),
    toolsets=("core", "screen"),
)
