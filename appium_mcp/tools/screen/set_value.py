"""appium_set_value."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import Field
from selenium.webdriver.common.keys import Keys

from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import Access, Context, Recorded, Result, Tool, on_session
from appium_mcp.toolkit.tool import EMPTY_IS_A_VALUE, invalid
from appium_mcp.tools.screen.targeting import (
    QUERY,
    Targeted,
    about,
    name_of,
    strokes_of_tap,
    traced,
)
from appium_mcp_devices.interaction import values
from appium_mcp_devices.interaction.values import ValueRequest, ValueSet
from appium_mcp_devices.interaction.values.request import NamedSecret
from appium_mcp_devices.screen.wording import quoted
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Verdict

_KEY_NAMES = {Keys.RETURN: "Return", Keys.TAB: "Tab", Keys.BACKSPACE: "Delete"}
_NO_FOCUS = "No field has the focus, so it may have gone nowhere."
MAX_TYPED_CHARACTERS = 20_000
FOCUSED = "focused"
"""In place of an element: whatever has the focus, by keys or by a quicker way."""


class SetValue(Targeted):
    text: Annotated[
        str | None, Field(max_length=MAX_TYPED_CHARACTERS, repr=False), EMPTY_IS_A_VALUE
    ] = None
    secret: str | None = Field(
        None, max_length=64, description="Instead of text: a name from auth_whoami"
    )
    clear: bool = Field(False, description="Empty the field first")
    w3c_actions: bool = Field(False, alias="w3cActions", description="Press keys; needs no target")


async def set_value(context: Context, session: Session, args: SetValue) -> Result:
    target = None if args.element_uuid == FOCUSED else args.optional_target()
    if target is None and not (args.w3c_actions or args.element_uuid):
        raise invalid("Give 'elementUUID', or 'strategy' and 'selector', or set 'w3cActions'")
    request = await _request(context, session, args)
    done = await values.set_value(session, target, request)
    if done.secret and request.on_password:  # Some fields show what they are only by bullets.
        await request.on_password(done.text)
    context.step.typed = _typed(request, done, args)
    where = "the focused element" if target is None else name_of(done.control)
    reply = about(
        done.control,
        _told(request, done, where),
        verified=done.outcome.verified,
        is_unchecked=not (done.outcome.verified or done.length_matches),
        is_hidden=done.secret or request.private,
        had_no_field=done.had_no_field,
    )
    return replace(reply, warning=_NO_FOCUS) if done.had_no_field else reply


async def _request(context: Context, session: Session, args: SetValue) -> ValueRequest:
    if not args.secret:
        if args.text is None:
            raise invalid("Give 'text', or the name of a 'secret'")
        if context.channel.secret_text:  # The live view has told the trace of it.
            return ValueRequest(args.text, args.clear, args.w3c_actions, private=True)
        remember = partial(context.services.traces.hidden_text.remember_password, session.record)
        return ValueRequest(args.text, args.clear, args.w3c_actions, on_password=remember)
    if args.text:
        raise invalid("Give 'text' or 'secret', not both")
    secrets = context.services.secrets
    secret, text = await secrets.for_typing(context.owner, args.secret)
    context.call.notes["namedSecret"] = secret.name
    context.step.typed = typed.SetValue(secret_name=secret.name)  # Should the typing fail.
    named = NamedSecret(
        secret.any_field, partial(secrets.start_masking, session.notes, secret, text)
    )
    return ValueRequest(text, args.clear, args.w3c_actions, private=True, named=named)


def _typed(request: ValueRequest, done: ValueSet, args: SetValue) -> typed.SetValue:
    did = typed.SetValue(
        target=traced(done.control),
        control=done.kind,
        secret_name=args.secret and args.secret.upper(),
        clears=args.clear,
        tapped=done.tapped,
        strokes=strokes_of_tap(done.control) if done.tapped else [],
        as_keys=args.w3c_actions,
        boxes=list(done.parts),
        then_keys=done.keys,
    )
    if done.text and (done.secret or request.private):
        did.withheld = "password" if done.secret or request.named else "typed"
    elif done.text:
        did.text = done.sent or done.text
        did.clears |= done.kind == "text" and bool(done.sent)  # It is the field's whole new text.
    return did


def _told(request: ValueRequest, done: ValueSet, where: str) -> str:
    hidden = done.secret or request.private
    keys = ", ".join(_KEY_NAMES.get(key, "a key") for key in done.keys[:5])
    keys += " and more" if len(done.keys) > 5 else ""
    text = "hidden text" if hidden else quoted(done.text)
    if done.kind not in ("text", "code"):
        action = f"Set {where} to {text}"
    elif done.text:
        action = f"Typed {text} into {where}"
    elif request.clear:
        action = f"Cleared {where}"
    else:
        action, keys = f"Pressed {keys} in {where}" if keys else f"Typed nothing into {where}", ""
    pressed = f" Then pressed {keys}." if keys else ""
    warning = f" {_NO_FOCUS}" if done.had_no_field else ""
    return f"{action}; {_verdict(done, hidden)}.{pressed}{warning}"


def _verdict(done: ValueSet, hidden: bool) -> str:
    verdict, reading = done.outcome.verdict, done.outcome.reading
    if done.length_matches:
        return "length verified"
    is_plain = verdict is Verdict.AS_ASKED and (done.kind != "text" or reading == done.text)
    reads = "" if hidden or reading is None or is_plain else f", it now reads {quoted(reading)}"
    return ("verified" if done.outcome.verified else "the effect could not be checked") + reads


SET_VALUE = Tool(
    "appium_set_value",
    "Set a field, code boxes, wheel, slider or switch (on/off), and read it back. Passwords are "
    "never echoed. End with \\n to press Return.",
    SetValue,
    on_session(
        set_value,
        Access.USE,
        observable=True,
        recorded=Recorded(arguments=(*QUERY, "clear", "w3cActions")),
    ),
    toolsets=("core", "screen"),
)
