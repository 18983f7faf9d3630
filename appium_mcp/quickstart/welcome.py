"""The first key, and what `up` prints."""

from appium_mcp.cli.clients import client_snippet
from appium_mcp.server import Server
from appium_mcp_auth.keys.record import new_key

FIRST_KEY_ID = "admin"


async def first_key(server: Server) -> str | None:
    """The token of a new admin key, unless some key already works."""
    keys = server.auth.authenticator.keys
    if await keys.any_usable():
        return None
    key = new_key(
        id=FIRST_KEY_ID, subject=FIRST_KEY_ID, kind="user", scopes=["appium:use"], roles=["admin"]
    )
    await keys.save(key.record)
    return key.token


def print_welcome(server: Server, token: str | None) -> None:
    url = server.settings.origin + server.settings.endpoint
    phones = ", ".join(each.name for each in server.services.lab.roster.inventory.devices)
    key = (
        f"{token}\n          (an admin key, shown only this once)"
        if token
        else "the one you have; if it is lost, see `appium-mcp-auth keys --help`"
    )
    print(
        f"""
  URL     {url}
  Key     {key}
  Phones  {phones}

For Cursor's mcp.json (`appium-mcp-auth config CLIENT` prints it for other clients):

{client_snippet("cursor", url, token or "YOUR_KEY")}
""",
        flush=True,
    )
