"""`join`: lend this host's phones to a lab."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from appium_mcp.cli.flags import Flag
from appium_mcp.client.errors import CallFailed, UsageError


def join(
    url: Annotated[str, Parameter(name="URL")],
    /,
    *,
    name: str | None = None,
    inventory: Path | None = None,
    simulated: Flag = False,
) -> None:
    """Lend this host's phones to a lab. The host dials out, and listens only on its loopback.

    APPIUM_MCP_TOKEN is a credential with the scope appium:host.

    Example: `appium-mcp-auth join https://phones.example.com --name mac-1`

    Args:
        url: The lab's origin.
        name: What the lab calls this host. Default: its host name.
        inventory: A list of this host's devices and their hooks, in place of the attached phones.
        simulated: Lend a simulated Android and a simulated iOS phone.
    """
    from appium_mcp.cli.join.lending import lending
    from appium_mcp.cli.store_access import fail
    from appium_mcp.server.process import run_until_stopped
    from appium_mcp.settings import load_settings

    settings = load_settings(inventory=inventory)
    try:
        run_until_stopped(lending(url, name, settings, simulated=simulated), settings.log_level)
    except UsageError as error:
        fail(str(error), 2)
    except CallFailed as failed:
        sys.exit(failed.message)
