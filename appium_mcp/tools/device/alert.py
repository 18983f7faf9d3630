"""System alerts."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

import orjson
from pydantic import Field
from selenium.common.exceptions import NoAlertPresentException

from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import (
    Access,
    Arguments,
    CallError,
    Context,
    Recorded,
    Result,
    Tool,
    on_session,
)
from appium_mcp.tools.device.replies import checked_below
from appium_mcp_base.errors import ErrorCode
from appium_mcp_devices.interaction.settling import let_settle
from appium_mcp_devices.screen.controls import alert_button
from appium_mcp_devices.screen.sources.parsing import parse_source
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Verdict, read_back
from appium_mcp_devices.webdriver import Refused


class AlertArguments(Arguments):
    button_label: Annotated[
        str | None, Field(min_length=1, max_length=500, description="Default: the usual button")
    ] = None


async def get_text(context: Context, session: Session, args: AlertArguments) -> Result:
    return Result(f'Alert text: "{await _open_alert(session)}"')


async def answer(context: Context, session: Session, args: AlertArguments, accept: bool) -> Result:
    """Another alert may follow at once, so only the same text means that nothing happened."""
    before = await _open_alert(session)
    if args.button_label is None:  # A flow has no command for an alert, and taps the button.
        with suppress(CallError):
            if usual := alert_button(parse_source(await session.driver.source()), accept=accept):
                label = usual.text or usual.description
                context.step.update(label=label or None, identifier=usual.identifier or None)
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
    button = f" with {orjson.dumps(args.button_label).decode()}" if args.button_label else ""
    told = f"Successfully {'accepted' if accept else 'dismissed'} alert{button}."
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


def _as_answer(action: Literal["accept", "dismiss"]) -> Recorded:
    return Recorded(
        lambda step: typed.Alert.of(
            {}, target=step.target, action=action, button=step.arguments.get("buttonLabel")
        ),
        ("buttonLabel",),
    )


_answering = partial(on_session, access=Access.USE, takes=("buttonLabel",), observable=True)

ALERT = Tool(
    "appium_alert",
    "Answer or read the system alert that is open.",
    AlertArguments,
    {
        "accept": _answering(partial(answer, accept=True), recorded=_as_answer("accept")),
        "dismiss": _answering(partial(answer, accept=False), recorded=_as_answer("dismiss")),
        "get_text": on_session(get_text, Access.READ),
    },
    toolsets=("core", "screen"),
)
