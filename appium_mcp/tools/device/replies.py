"""Wording that several of these tools share."""

from appium_mcp.toolkit import Context, Result
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session


def checked(text: str, seen: bool) -> Result:
    """For an effect that is read back. One that is absent is an error, and never gets here."""
    outcome = "The effect was seen." if seen else "The effect could not be checked."
    return Result(f"{text} {outcome}", verified=seen)


async def keep(context: Context, name: str, data: bytes) -> tuple[str, str]:
    """Make it the caller's artifact. Returns the id and a download link."""
    artifacts, owner_id = context.services.artifacts, context.owner.id
    artifact = await artifacts.save(owner_id, name, data)
    return artifact.id, await artifacts.download_link(owner_id, artifact.id)


def platform_name(session: Session) -> str:
    """As appium-mcp spells it in results."""
    return "iOS" if session.platform is Platform.IOS else session.platform.title()
