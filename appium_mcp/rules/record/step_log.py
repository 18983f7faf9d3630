"""A live session's steps in the store: chunks that are written once, and a tally of them.

Looks and actions go into separate chunks, a step a line, so that the oldest of either can be
dropped unparsed. The store may hold a chunk of each more than the limits allow; a reader applies
them exactly.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import orjson

from appium_mcp.rules.record.old_steps import with_typed_step
from appium_mcp.rules.record.trace import Step, StepCounts, Trace, exceeds_limits
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import Store
from appium_mcp_store.interface import Changes
from appium_mcp_store.migration import MigrationStep

_LIVE_SECONDS = 7 * 24 * 3600
"""Beyond the longest session, for a chunk whose session no server saw ending."""
# Long enough for every other replica to hand in the steps that it still holds.
_ENDED_SECONDS = 60
_FOLDER, _FORMAT_1_FOLDER = "trace-log/", "trace/"
_TALLY, _LOOKS, _ACTIONS = "tally", "looks", "actions"
_HEAD = "head"
"""A whole trace that the chunks continue: an ended session's, or one from store format 1."""


class Batch:
    """The steps of one flush."""

    def __init__(self, steps: Sequence[Step], lost_actions: int) -> None:
        lines: dict[str, list[str]] = {}
        for step in steps:
            lines.setdefault(_LOOKS if step.only_looks else _ACTIONS, []).append(step.to_json())
        self.chunks = {series: "\n".join(each) for series, each in lines.items()}
        self.actions = len(lines.get(_ACTIONS, ())) + lost_actions
        self.counts = StepCounts.of(steps)
        self.attempt: tuple[str, str] | None = None
        """A key and a value of its last write, which may have got no answer."""


@dataclass(slots=True)
class _Series:
    """The chunks that are numbered from `first` up to `next`."""

    first: int = 0
    next: int = 0
    steps: int = 0
    characters: int = 0


@dataclass(slots=True)
class _Tally:
    series: dict[str, _Series] = field(default_factory=dict)
    actions: int = 0
    """All that were recorded, so that a reader knows how many are missing."""
    ended: str | None = None
    counts: StepCounts = field(default_factory=StepCounts)

    @classmethod
    def parse(cls, text: str | None) -> "_Tally":
        fields = orjson.loads(text or "{}")
        series = {n: _Series(**fields.get("series", {}).get(n, {})) for n in (_LOOKS, _ACTIONS)}
        return cls(**fields | {"series": series, "counts": StepCounts(**fields.get("counts", {}))})

    def text(self) -> str:
        return orjson.dumps(self).decode()


class StepLog:
    def __init__(self, store: Store, record: SessionRecord, longest_session: float) -> None:
        self._store = store
        self._live_seconds = longest_session + _LIVE_SECONDS
        self._record = record
        self._folder = f"{_FOLDER}{record.lease_id}/"
        self._tally_key = self._folder + _TALLY

    async def append(self, batch: Batch) -> str | None:
        """Stores the batch once, however often it is tried. Gives why the session ended, if so."""
        unanswered = batch.attempt
        while True:
            stored = await self._store.get(self._tally_key)
            tally = _Tally.parse(stored)
            if unanswered and await self._store.get(unanswered[0]) == unanswered[1]:
                return tally.ended
            changes = await self._spare_chunks(tally)
            tally.actions += batch.actions
            tally.counts = tally.counts.plus(batch.counts)
            for name, chunk in batch.chunks.items():
                series = tally.series[name]
                batch.attempt = key, _ = self._key(name, series.next), chunk
                changes[key] = chunk
                series.next += 1
                series.steps += _steps_in(chunk)
                series.characters += len(chunk)
            changes[self._tally_key] = tally.text()
            ttl = _ENDED_SECONDS if tally.ended else self._live_seconds
            if await self._store.commit(changes, expect={self._tally_key: stored}, ttl=ttl):
                return tally.ended

    async def read(self) -> Trace:
        return self._trace_in(await self._store.scan(self._folder))

    async def counts(self) -> StepCounts:
        return _Tally.parse(await self._store.get(self._tally_key)).counts

    async def close(self, reason: str) -> tuple[Trace, StepCounts]:
        """Joins the chunks into the head, which is kept only for steps that come late."""
        while True:
            stored = await self._store.scan(self._folder)
            trace = self._trace_in(stored)
            trace.ended = trace.ended or reason
            changes: dict[str, str | None] = dict.fromkeys(stored)
            changes[self._folder + _HEAD] = trace.to_json()
            tally = _Tally.parse(stored.get(self._tally_key))
            # The numbers go on, so that no tally comes twice and a stale commit cannot pass.
            emptied = {name: _Series(each.next, each.next) for name, each in tally.series.items()}
            changes[self._tally_key] = _Tally(emptied, 0, trace.ended, tally.counts).text()
            unchanged = {self._tally_key: stored.get(self._tally_key)}
            if await self._store.commit(changes, expect=unchanged, ttl=_ENDED_SECONDS):
                return trace, tally.counts

    async def _spare_chunks(self, tally: _Tally) -> dict[str, str | None]:
        """Takes off the tally the oldest chunks that no reader would keep a step of."""
        deletions: dict[str, str | None] = {}
        looks, actions = tally.series[_LOOKS], tally.series[_ACTIONS]
        # Looks give way to everything, and actions only to later actions.
        for name, series, others in ((_LOOKS, looks, actions), (_ACTIONS, actions, _Series())):
            # A chunk has a step at least, so where one less would fit, it need not be read.
            while series.first < series.next and _overfull(series, others, less_steps=1):
                key = self._key(name, series.first)
                chunk = await self._store.get(key) or ""
                rest = _Series(
                    series.first + 1,
                    series.next,
                    series.steps - _steps_in(chunk),
                    series.characters - len(chunk),
                )
                if not _overfull(rest, others):
                    break
                deletions[key] = None
                series = tally.series[name] = rest
        return deletions

    def _trace_in(self, stored: Mapping[str, str]) -> Trace:
        head = stored.get(self._folder + _HEAD)
        trace = Trace.model_validate_json(head) if head else _empty(self._record)
        looks, actions = (
            [
                Step.model_validate(with_typed_step(orjson.loads(line)))
                for key, chunk in stored.items()
                if key.startswith(self._folder + name)
                for line in chunk.split("\n")
            ]
            for name in (_LOOKS, _ACTIONS)
        )
        trace.dropped += _Tally.parse(stored.get(self._tally_key)).actions - len(actions)
        # A batch whose answer was lost is sent again if its chunk has since gone into the head.
        joined = {(step.at, step.tool) for step in trace.steps}
        trace.add(step for step in (*looks, *actions) if (step.at, step.tool) not in joined)
        return trace

    def _key(self, series: str, number: int) -> str:
        return f"{self._folder}{series}-{number:09}"


def _steps_in(chunk: str) -> int:
    return chunk.count("\n") + 1 if chunk else 0


def _overfull(one: _Series, other: _Series, less_steps: int = 0) -> bool:
    return exceeds_limits(one.steps + other.steps - less_steps, one.characters + other.characters)


def _empty(record: SessionRecord) -> Trace:
    return Trace(
        session_id=record.id,
        device=record.device,
        platform=record.platform,
        automation=record.automation,
        app_id=record.app_id,
        capabilities=record.started_with,
        started_at=record.created_at,
        steps=[],
    )


async def _as_head(key: str, trace: str) -> Changes:
    return {key: None, f"{_FOLDER}{key.removeprefix(_FORMAT_1_FOLDER)}/{_HEAD}": trace}


TRACE_MIGRATION = MigrationStep("traces-appended", _FORMAT_1_FOLDER, _as_head)
