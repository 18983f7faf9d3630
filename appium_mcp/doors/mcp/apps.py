"""MCP Apps: a screenshot and the live view, shown by clients that say that they can."""

import asyncio
from contextlib import suppress
from typing import Any

from appium_mcp.doors.mcp.messages import APP_TYPE, bad_params
from appium_mcp.doors.web.inlining import embedded_page
from appium_mcp.doors.web.live.inspector import layout_of
from appium_mcp.rules.admission import identity_of
from appium_mcp.rules.link_grants import TO_INSPECT, embedded_link
from appium_mcp.rules.services import Services
from appium_mcp.toolkit.dispatcher import Dispatcher
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError
from appium_mcp_base.result import Result
from appium_mcp_store import StoreUnavailable

VIEWER = "ui://appium-mcp-auth/viewer.html"
VIEW_KEY = "appium-mcp-auth/view"
"""In a result's `_meta`, which a client gives to the view and not to the model."""
LAYOUT_SECONDS = 3

_SHOWN = ("appium_screenshot", "appium_devices")


def with_views(tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
    view = {"_meta": {"ui": {"resourceUri": VIEWER}}}
    return [tool | view if tool["name"] in _SHOWN else tool for tool in tools]


async def resources(services: Services, call: Call, uri: object) -> dict[str, Any]:
    """The call's action is what follows `resources/` in the method's name."""

    async def described() -> dict[str, Any]:
        identity_of(call)
        csp = {"connectDomains": [services.public_url()]}
        ui = {"csp": csp, "permissions": {"clipboardWrite": {}}, "prefersBorder": False}
        return {"uri": VIEWER, "mimeType": APP_TYPE, "_meta": {"ui": ui}}

    viewer = await services.admission.admit(call, described)
    if call.action == "list":
        return {"resources": [{**viewer, "name": "viewer"}]}
    if call.action != "read":
        return {"resourceTemplates": []}
    if uri != VIEWER:
        raise bad_params(f"The only resource is {VIEWER}.")
    return {"contents": [{**viewer, "text": embedded_page()}]}


async def view_of(dispatcher: Dispatcher, call: Call, result: Result) -> dict[str, Any] | None:
    """The call has succeeded, and does so without this."""
    services = dispatcher.services
    with suppress(CallError, StoreUnavailable, TimeoutError):
        if (call.tool, call.action) == ("appium_devices", "live_view") and result.data:
            link = await embedded_link(services, result.data["url"])
            return {"link": link, "control": result.data["control"]}
        if call.tool == "appium_screenshot" and not call.arguments.get("elementUUID"):
            rights = (dispatcher.permission(*each) for each in TO_INSPECT)
            services.admission.require(identity_of(call), rights)
            record = await services.session_use.find(call, call.session_id)
            async with asyncio.timeout(LAYOUT_SECONDS):
                session = await services.session_use.peek(call, record)
                return {"layout": await layout_of(session)}
    return None
