"""The traces of ended sessions, which are their owners' artifacts."""

import hashlib
from contextlib import suppress

import structlog

from appium_mcp.artifacts import Artifact, Artifacts
from appium_mcp.artifacts.ledger import SAVED_TRACE_NAME, SAVED_TRACES, by_name
from appium_mcp.rules.record.trace import Trace
from appium_mcp_base.bounded_json import load_json
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.workers import by_size

MAX_SAVED_TRACES = 200
"""For each owner, so that a busy CI bot's traces never crowd out its uploads."""
MAX_TRACE_FILE_BYTES = 8 * 2**20

log = structlog.get_logger(__name__)


class SavedTraces:
    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts

    async def file_of(self, owner_id: str, session_id: str) -> Artifact | None:
        return await self._artifacts.ledger.newest_in(owner_id, by_name(_file_name(session_id)))

    async def of_session(self, owner_id: str, session_id: str) -> Trace | None:
        found = await self.file_of(owner_id, session_id)
        return await self.read(found) if found else None

    async def read(self, artifact: Artifact) -> Trace:
        if artifact.size <= MAX_TRACE_FILE_BYTES:
            content = await self._artifacts.read(artifact)
            with suppress(ValueError):  # Any upload may have a trace's name.
                return await by_size(len(content), lambda: _parsed(content))
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            f"'{artifact.name}' is not a session's trace. Those are named trace-….json.",
        )

    async def save(self, owner_id: str, trace: Trace) -> None:
        name = _file_name(trace.session_id)
        try:
            replaced = await self._artifacts.ledger.ids_in(owner_id, by_name(name))
            await self._artifacts.save(owner_id, name, trace.to_json().encode())
            saved = await self._artifacts.ledger.ids_in(owner_id, SAVED_TRACES)
            others = [each for each in saved if each not in replaced]
            for old in replaced + others[:-MAX_SAVED_TRACES]:
                with suppress(CallError):  # Another session's end got there first.
                    await self._artifacts.delete(owner_id, old)
        except (CallError, OSError) as error:
            # A full quota or disk must not keep a device from being released.
            log.warning("trace_not_saved", session=trace.session_id, cause=str(error))


def _parsed(content: bytes) -> Trace:
    load_json(content)  # For its limits.
    return Trace.model_validate_json(content)


def _file_name(session_id: str) -> str:
    """The id where it can stand in a file's name, and else a digest of it."""
    if not SAVED_TRACE_NAME.fullmatch(name := f"trace-{session_id}.json"):
        name = f"trace-{hashlib.sha256(session_id.encode()).hexdigest()[:32]}.json"
    return name
