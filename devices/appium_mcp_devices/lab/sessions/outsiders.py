"""Sessions that somebody opened straight on Appium, which ends whatever the phone had before."""

from typing import Any

from pydantic import BaseModel

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.requested import flatten
from appium_mcp_devices.drivers.answers import parse_answer
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.appium_servers import PROBE_TIMEOUT_SECONDS, AppiumServers
from appium_mcp_devices.webdriver import AppiumConnection
from appium_mcp_devices.webdriver.driver import segment


class _Listed(BaseModel):
    id: str
    created: float = 0
    capabilities: dict[str, Any] = {}


async def outsider_since(servers: AppiumServers, device: Device, *own: str | None) -> float | None:
    """When a session began that somebody opened straight on Appium, which ends whatever the
    phone had before. None if there is none, or if Appium will not say.

    Appium lists its sessions only with `--allow-insecure='*:session_discovery'`. It goes on
    listing the lab's `own` after the on-device agent has dropped that for the outsider's.
    """
    if device.is_slot:
        return None
    try:
        connection = servers.connection(device.server)
        listed = await connection.send(
            "GET", "/appium/sessions", timeout=PROBE_TIMEOUT_SECONDS, read=True
        )
        sessions = parse_answer(listed, list[_Listed])
    except CallError:
        return None
    for session in sessions:
        capabilities = flatten(session.capabilities)
        udid = capabilities.get("deviceUDID") or capabilities.get("udid")
        is_on_it = session.id not in own and str(udid).casefold() in device.udids
        if is_on_it and await _is_alive(connection, session.id):
            return session.created / 1000
    return None


async def _is_alive(connection: AppiumConnection, session_id: str) -> bool:
    """Appium also lists sessions that a newer one has ended.

    A real command would keep an idle session open. This one is refused for its empty body, but
    only after Appium has looked for the session.
    """
    try:
        path = f"/session/{segment(session_id, 'a session id')}/appium/log_event"
        await connection.send("POST", path, {}, timeout=PROBE_TIMEOUT_SECONDS, read=True)
    except CallError as error:
        return error.code != ErrorCode.SESSION_ENDED
    return True
