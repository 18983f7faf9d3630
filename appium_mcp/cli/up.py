"""`up`: a working lab with no set-up."""

from dataclasses import asdict

from appium_mcp.cli.flags import Flag, Listening, Offering


def up(
    *,
    simulated: Flag = False,
    listening: Listening | None = None,
    offering: Offering | None = None,
) -> None:
    """Serve the attached phones, or simulated ones, and print a URL and a key.

    Where a phone is attached and no Appium answers, it installs and runs one.

    Example: `appium-mcp-auth up --port 9000`

    Args:
        simulated: Use a simulated Android and a simulated iOS phone, even if real ones are
            attached.
    """
    from appium_mcp.cli.quickstart.lab import quick_lab
    from appium_mcp.server.process import run_until_stopped
    from appium_mcp.settings import read_settings
    from appium_mcp_base.environment import read_environment

    flags = asdict(listening or Listening()) | asdict(offering or Offering())
    settings, _ = read_settings(read_environment(), **flags)  # The server lists the problems.
    run_until_stopped(quick_lab(flags, simulated=simulated), settings.log_level)
