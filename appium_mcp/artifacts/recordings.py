"""Screen recordings that would be lost with their Appium session."""

import re

import structlog

from appium_mcp.artifacts.ledger import by_name
from appium_mcp.artifacts.service import Artifacts
from appium_mcp_base.errors import CallError
from appium_mcp_devices.commands import recording
from appium_mcp_devices.session import Session

log = structlog.get_logger()


async def save_recording(artifacts: Artifacts, session: Session) -> str | None:
    """Stop a recording that is under way and make it the holder's artifact. Returns its id."""
    if not await recording.is_under_way(session.notes):
        return None
    try:
        if video := await recording.stop(session):
            return (await artifacts.save(session.record.owner, _file_name(session.id), video)).id
    except CallError as error:
        log.warning("a recording could not be saved", session=session.id, cause=error.message)
    return None


async def saved_recordings(artifacts: Artifacts, owner_id: str, session_id: str) -> set[str]:
    """The ids of the artifacts that `save_recording` has made of this session."""
    return set(await artifacts.ledger.ids_in(owner_id, by_name(_file_name(session_id))))


def _file_name(session_id: str) -> str:
    return f"recording-{re.sub(r'[^A-Za-z0-9-]', '_', session_id)[:64]}.mp4"
