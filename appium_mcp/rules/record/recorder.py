"""Collects steps in memory as calls end, and appends them to the store once a second."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import ValidationError

from appium_mcp.artifacts import Artifacts
from appium_mcp.rules.record.counts import StepCounts
from appium_mcp.rules.record.declaration import BY_NAME_ONLY, Recorded
from appium_mcp.rules.record.hidden_text import HiddenText, TypedSecrets
from appium_mcp.rules.record.saved_traces import SavedTraces
from appium_mcp.rules.record.step_log import Batch, StepLog
from appium_mcp.rules.record.trace import MAX_STEPS, Failure, Step, Trace
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import Store

_LONGEST_VALUE = 300


@dataclass(slots=True)
class _Call:
    """All that the call path does is make one of these, or count it again."""

    what: tuple[str, str | None, dict[str, Any], dict[str, Any], Failure | None]
    declared: Recorded
    read: bool
    at: float
    count: int = 1

    def step(self) -> Step:
        tool, action, arguments, facts, error = self.what
        known = {
            "at": self.at,
            "tool": tool,
            "action": action,
            "arguments": {
                name: value[:_LONGEST_VALUE] if isinstance(value, str) else value
                for name, value in arguments.items()
                if isinstance(value, str | int | float)
            },
            "read": self.read,
            "count": self.count,
            "error": error,
        }
        try:
            step = Step.model_validate(facts | known)
        except ValidationError:  # A plugin's tool may put anything in its step.
            step = Step.model_validate(known)
        step.typed = None if error else step.typed or self.declared.typed_step(step)
        return step


@dataclass(slots=True)
class _Buffer:
    record: SessionRecord
    calls: deque[_Call] = field(default_factory=lambda: deque(maxlen=MAX_STEPS))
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
        facts: dict[str, Any],
        error: CallError | None,
        declared: Recorded = BY_NAME_ONLY,
    ) -> None:
        lease, sent, call.in_trace = record.lease_id, call.arguments, True
        buffer = self._buffers.get(lease) or self._buffers.setdefault(lease, _Buffer(record))
        arguments = {name: sent[name] for name in declared.arguments if name in sent}
        what = (call.tool, call.action, arguments, facts, _failure(error) if error else None)
        read, calls = call.access is Access.READ, buffer.calls
        if (
            (read or "refused" in facts)
            and "result" not in facts
            and calls
            and calls[-1].what == what
        ):
            calls[-1].count += 1
            return
        buffer.overflowed += len(calls) == MAX_STEPS and not calls[0].read
        calls.append(_Call(what, declared, read, self._clock()))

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
                steps = [*buffer.unmasked, *(each.step() for each in buffer.calls)]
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
