"""Collects steps in memory as calls end, and appends them to the store once a second.

An ended session's trace becomes its owner's artifact.
"""

import asyncio
import hashlib
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter

import structlog

from appium_mcp.artifacts.ledger import SAVED_TRACE_NAME, SAVED_TRACES, Artifact, by_name
from appium_mcp.artifacts.service import Artifacts
from appium_mcp.rules.record.hidden_text import HiddenText, TypedSecrets
from appium_mcp.rules.record.step_log import Batch, StepLog
from appium_mcp.rules.record.trace import (
    BY_NAME_ONLY,
    MAX_STEPS,
    Failure,
    Recorded,
    Step,
    StepCounts,
    Trace,
)
from appium_mcp_base.bounded_json import load_json
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.workers import by_size
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import Store

_LONGEST_VALUE = 300
MAX_SAVED_TRACES = 200
"""For each owner, so that a busy CI bot's traces never crowd out its uploads."""
MAX_TRACE_FILE_BYTES = 8 * 2**20
_WHAT = attrgetter(*(name for name in Step.model_fields if name not in ("at", "count")))

log = structlog.get_logger(__name__)


@dataclass(slots=True)
class _Buffer:
    record: SessionRecord
    calls: deque[Step] = field(default_factory=lambda: deque(maxlen=MAX_STEPS))
    overflowed: int = 0
    unmasked: list[Step] = field(default_factory=list)
    under_way: Batch | None = None
    """It stays here until the store has confirmed it."""
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)
    """A reader must not come between the calls' being taken and their being stored."""


class Traces:
    def __init__(
        self,
        store: Store,
        artifacts: Artifacts,
        clock: Callable[[], float],
        longest_session: float = 0,
        typed_secrets: TypedSecrets | None = None,
    ) -> None:
        self.saved = SavedTraces(artifacts)
        self.hidden_text = HiddenText(store, longest_session, typed_secrets)
        self.on_closed: list[Callable[[SessionRecord, Trace, StepCounts], Awaitable[None]]] = []
        """Told of an ended session's trace, and again if more steps come late."""
        self._log_of = partial(StepLog, store, longest_session=longest_session)
        self._clock = clock
        self._buffers: dict[str, _Buffer] = {}

    def record(
        self,
        call: Call,
        record: SessionRecord,
        step: Step,
        error: CallError | None,
        declared: Recorded = BY_NAME_ONLY,
    ) -> None:
        lease, sent, call.in_trace = record.lease_id, call.arguments, True
        buffer = self._buffers.get(lease) or self._buffers.setdefault(lease, _Buffer(record))
        step.at, step.tool, step.action = self._clock(), call.tool, call.action
        step.read, step.error = call.access is Access.READ, _failure(error) if error else None
        for name in declared.arguments:
            if isinstance(value := sent.get(name), str | int | float):
                step.arguments[name] = value[:_LONGEST_VALUE] if isinstance(value, str) else value
        step.typed, calls = declared.typed_step(step), buffer.calls
        may_be_counted = (step.read or step.refused) and not step.result
        if may_be_counted and calls and _WHAT(calls[-1]) == _WHAT(step):
            calls[-1].count += 1
            return
        buffer.overflowed += len(calls) == MAX_STEPS and not calls[0].read
        calls.append(step)

    async def flush(self) -> None:
        for buffer in list(self._buffers.values()):
            await self.store_steps(buffer.record)
            await asyncio.sleep(0)  # SQLite answers without letting callers in.

    async def current(self, record: SessionRecord) -> Trace:
        """What another replica ran in the last second may still be missing."""
        await self.store_steps(record)
        return await self._masked_anew(record, await self._log_of(record).read())

    async def counts(self, record: SessionRecord) -> StepCounts:
        await self.store_steps(record)
        return await self._log_of(record).counts()

    async def session_ended(self, record: SessionRecord, reason: str) -> None:
        await self._append(record)
        await self.hidden_text.session_ended(record)
        trace, counts = await self._log_of(record).close(reason)
        trace = await self._masked_anew(record, trace)
        if trace.steps:
            await self.saved.save(record.owner, trace)
        for listener in self.on_closed:
            await listener(record, trace, counts)

    async def _masked_anew(self, record: SessionRecord, trace: Trace) -> Trace:
        """A step may have named a password before it was typed, and so known to be one."""
        trace.steps = await self._masked(record, trace.steps)
        return trace

    async def _masked(self, record: SessionRecord, steps: list[Step]) -> list[Step]:
        """In a thread, since a caller chooses how much text there is to search."""
        mask = await self.hidden_text.mask_for(record)
        return await asyncio.to_thread(lambda: list(map(mask.step, steps))) if mask else steps

    async def store_steps(self, record: SessionRecord) -> None:
        """Now, and not at the next flush."""
        if ended := await self._append(record):  # It ended on another replica.
            await self.session_ended(record, ended)

    async def _append(self, record: SessionRecord) -> str | None:
        """Stores the steps so far. Gives why the session ended, if the store says that it has."""
        if (buffer := self._buffers.get(record.lease_id)) is None:
            return None
        async with buffer.writing:
            log, ended = self._log_of(record), None
            if buffer.under_way:
                ended = await log.append(buffer.under_way)
                buffer.under_way = None
            if buffer.calls or buffer.unmasked:
                # Only as many as a trace keeps, should the store stay away.
                steps = [*buffer.unmasked, *buffer.calls]
                buffer.overflowed += sum(not each.read for each in steps[:-MAX_STEPS])
                buffer.unmasked = steps[-MAX_STEPS:]
                buffer.calls.clear()
                masked = await self._masked(record, buffer.unmasked)
                buffer.under_way = Batch(masked, buffer.overflowed)
                buffer.unmasked, buffer.overflowed = [], 0
                ended = await log.append(buffer.under_way)
            buffer.under_way = None
            if not buffer.calls and self._buffers.get(record.lease_id) is buffer:
                del self._buffers[record.lease_id]
            return ended


def _failure(error: CallError) -> Failure:
    """A cause that a door has taken out of the message may quote typed text, and stays out."""
    failure = Failure(code=error.code, message=error.message[:_LONGEST_VALUE])
    if error.for_people != error.message and error.cause in error.message:
        failure.for_people = error.for_people[:_LONGEST_VALUE]
    return failure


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
