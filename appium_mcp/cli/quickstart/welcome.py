"""What `up` prints once it serves."""

import shlex

from appium_mcp.cli.quickstart.first_key import FIRST_KEY_ID
from appium_mcp.client.configurations import client_snippet
from appium_mcp.server.server import Server

MAX_PHONES_NAMED = 12
_INDENT = "\n" + " " * 13


def welcome(server: Server, token: str | None, about_phones: str) -> str:
    origin = server.settings.origin
    url = origin + server.settings.endpoint
    lab_devices = server.services.lab.devices
    devices = [device for device, _ in lab_devices.all()]
    drained = (lab_devices.status(each) for each, state in lab_devices.all() if state == "drained")
    names = [each.name for each in devices[:MAX_PHONES_NAMED]]
    if len(devices) > MAX_PHONES_NAMED:
        names.append(f"and {len(devices) - MAX_PHONES_NAMED} more")
    phones = [
        ", ".join(names) or "those that callers name by udid",
        *about_phones.splitlines(),
        *(f"{each.name}: {each.problem}" for each in devices if each.problem),
        *(f"{each.device.name} is drained. {each.reason}" for each in drained),
    ]
    key = (
        f"{token}{_INDENT}An admin key, shown only this once."
        if token
        else f"the one you have (lost? `appium-mcp-auth keys rotate {FIRST_KEY_ID}`)"
    )
    usable = (each.platform for each in devices if each.platform and not each.problem)
    credential = token or "YOUR_KEY"
    snippet = client_snippet("cursor", url, credential, server.auth.config.gateway_header)
    return f"""
  URL        {url}
  Dashboard  {origin}/
  Key        {key}
  Phones     {_INDENT.join(phones)}

Take a phone from a shell:

  export APPIUM_MCP_URL={shlex.quote(url)} APPIUM_MCP_TOKEN={credential}
  appium-mcp-auth call appium_session_management action=create platform={next(usable, "android")}

For Cursor's mcp.json (`appium-mcp-auth config CLIENT` prints it for other clients):

{snippet}
"""
