"""One session's entry in the history, the keys by which it is found, and its steps once filed."""

import base64
import re
import zlib
from itertools import product
from typing import Any, Literal

from pydantic import BaseModel

from appium_mcp.rules.history import keys
from appium_mcp.rules.record import Step, Trace
from appium_mcp.rules.record.trace import StepCounts
from appium_mcp_auth.callers import subject_of
from appium_mcp_devices.lab.sessions.ownership import GIVEN_BACK
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import key_part

Outcome = Literal["running", "failed", "interrupted", "passed", "completed"]
_MOST_WORDS_OF_A_NAME = 4

MAX_FILED_CHARACTERS = 64 * 1024
_LONGEST_TEXT = 300
_BULKY = dict.fromkeys(("sources", "settings", "boxes", "arguments", "attribute", "url"), True)
_TO_FIND_IT = {"target": {"locator", "label", "identifier", "scrolls"}}
_FOR_EXPORTS: dict[str, Any] = {"steps": {"__all__": {"typed": _BULKY | _TO_FIND_IT}}}


class Entry(BaseModel, frozen=True):
    session: SessionRecord
    host: str
    udid: str | None = None
    ended_at: float | None = None
    ended: str | None = None
    """Why, as its owner was told."""
    counts: StepCounts | None = None
    """None until its steps are filed. Till then they are in the session's step log."""

    @property
    def id(self) -> str:
        return keys.entry_id(self.session)

    @property
    def caller_name(self) -> str:
        return self.session.owner_name or subject_of(self.session.owner)

    @property
    def failed(self) -> bool:
        return self.counts is not None and self.counts.failed

    @property
    def outcome(self) -> Outcome:
        if self.ended is None:
            return "running"
        if self.failed:
            return "failed"
        if self.ended not in GIVEN_BACK or (self.counts and self.counts.is_cut_short):
            return "interrupted"
        return "passed" if self.counts and self.counts.result else "completed"

    def stored(self) -> dict[str, str]:
        return {keys.ENTRIES + self.id: self.model_dump_json(exclude_defaults=True)}

    def index_keys(self) -> dict[str, str]:
        session = self.session
        label = keys.folded(session.label or "") or None
        filters = product((session.owner, None), (session.device, None), (label, None))
        folders = {keys.index(*each) for each in filters} - {keys.ENTRIES}
        folders.add(keys.by_session(session.owner, session.id))
        entry_id = self.id
        return {folder + entry_id: "" for folder in folders}

    def name_keys(self) -> dict[str, str]:
        """They lead from what people call its caller and device to what the indexes do. Each holds
        the last entry that used it, and goes when that does."""
        caller, name = self.session.owner, self.caller_name
        words = re.split(r"[\s,]+", name.partition("@")[0])[:_MOST_WORDS_OF_A_NAME]
        words += re.split(r"[\s,._-]+", name.partition("@")[0])[:_MOST_WORDS_OF_A_NAME]
        names = filter(None, (subject_of(caller), name, *words))
        found = [keys.named("caller", each) + key_part(caller) for each in names]
        if self.udid:
            found.append(keys.named("device", self.udid) + key_part(self.session.device))
        return dict.fromkeys(found, self.id)


def packed(trace: Trace) -> str:
    """Compressed, and without what only an export needs. The oldest give way until the rest fit."""
    trace = trace.model_copy(update={"steps": list(map(_shortened, trace.steps))})
    while True:
        text = trace.model_dump_json(by_alias=True, exclude_defaults=True, exclude=_FOR_EXPORTS)
        stored = base64.b64encode(zlib.compress(text.encode())).decode()
        if len(stored) <= MAX_FILED_CHARACTERS or not trace.steps:
            return stored
        kept = int(len(trace.steps) * 0.9 * MAX_FILED_CHARACTERS / len(stored))
        trace = trace.model_copy(update={"steps": trace.steps[len(trace.steps) - kept :]})


def unpacked(stored: str) -> Trace:
    return Trace.model_validate_json(zlib.decompress(base64.b64decode(stored)))


def _shortened(step: Step) -> Step:
    """So that one long text does not push out every step."""
    if step.typed and len(text := getattr(step.typed, "text", None) or "") > _LONGEST_TEXT:
        shorter = step.typed.model_copy(update={"text": text[:_LONGEST_TEXT] + "…"})
        return step.model_copy(update={"typed": shorter})
    return step
