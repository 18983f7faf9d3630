"""System alerts."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import orjson
from pydantic import Field

from appium_mcp.toolkit import Access, Arguments, CallError, Context, Result, Tool, on_session
from appium_mcp.tools.device import recorded_steps
from appium_mcp.tools.device.replies import checked_below
from appium_mcp_devices.commands import alerts
from appium_mcp_devices.interaction.capture import page_source
from appium_mcp_devices.interaction.settling import let_settle
from appium_mcp_devices.screen.alert_buttons import usual_button
from appium_mcp_devices.screen.sources.parsing import parse_source
from appium_mcp_devices.session import Session


class AlertArguments(Arguments):
    button_label: Annotated[
        str | None, Field(min_length=1, max_length=500, description="Default: the usual button")
    ] = None


async def get_text(context: Context, session: Session, args: AlertArguments) -> Result:
    await let_settle(session)
    return Result(f'Alert text: "{await alerts.alert_text(session)}"')


async def answer(context: Context, session: Session, args: AlertArguments, accept: bool) -> Result:
    await let_settle(session)
    if args.button_label is None:  # A flow has no command for an alert, and taps the button.
        with suppress(CallError):
            if usual := usual_button(parse_source(await page_source(session)), accept=accept):
                label = usual.text or usual.description
                context.step.update(label=label or None, identifier=usual.identifier or None)
    outcome = await alerts.answer_alert(session, accept=accept, button=args.button_label)
    button = f" with {orjson.dumps(args.button_label).decode()}" if args.button_label else ""
    told = f"Successfully {'accepted' if accept else 'dismissed'} alert{button}."
    return checked_below(told, outcome)


_answering = partial(on_session, access=Access.USE, takes=("buttonLabel",), observable=True)

ALERT = Tool(
    "appium_alert",
    "Answer or read the system alert that is open.",
    AlertArguments,
    {
        "accept": _answering(partial(answer, accept=True), recorded=recorded_steps.alert("accept")),
        "dismiss": _answering(
            partial(answer, accept=False), recorded=recorded_steps.alert("dismiss")
        ),
        "get_text": on_session(get_text, Access.READ),
    },
    toolsets=("core", "screen"),
)
