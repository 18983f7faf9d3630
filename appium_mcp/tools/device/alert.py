"""System alerts."""

from functools import partial
from typing import Annotated

import orjson
from pydantic import Field

from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, on_session
from appium_mcp.tools.device import recorded_steps
from appium_mcp.tools.device.replies import checked_below
from appium_mcp_devices.commands import alerts
from appium_mcp_devices.interaction.settling import let_settle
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
