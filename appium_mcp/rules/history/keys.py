"""Where history lies in the store's archive, and reading a page of it.

An entry's id begins with its session's start, so keys that end in one are in order of time. The
entry is also listed, by an empty key, in an index for each combination of its caller, device and
label. Any search therefore reads one run of neighbouring keys, however many entries there are.
"""

import base64
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, TypeVar

import orjson
from pydantic import BaseModel

from appium_mcp_base.paging import Page, cursor_page
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import Store
from appium_mcp_store.interface import ARCHIVE

ENTRIES = ARCHIVE + "entry/"
STEPS = ARCHIVE + "steps/"
UNFILED = "history-unfiled/"
"""Sessions that have ended, and whose steps are not in the archive yet."""
AFTER_ALL = "~"
"""Sorts after every id and digest."""

_TIME_DIGITS = 13
ID_LENGTH = _TIME_DIGITS + 5
ID_PATTERN = f"^[0-9a-f]{{{ID_LENGTH}}}$"

DAY_SECONDS = 24 * 3600

NameKind = Literal["caller", "device"]
_Row = TypeVar("_Row", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Window:
    limit: int
    cursor: str | None = None
    since: float = 0
    until: float | None = None


@dataclass
class Archive:
    store: Store
    days: float
    clock: Callable[[], float]

    def oldest_kept(self) -> float:
        return self.clock() - self.days * DAY_SECONDS

    async def newest(self, folders: Iterable[str], window: Window) -> Page[str]:
        """The ids that these folders list."""
        lowest = time_part(max(window.since, self.oldest_kept()))
        until = AFTER_ALL if window.until is None else time_part(window.until)
        below, most = min(until, window.cursor or until), window.limit + 1
        found = {
            key.removeprefix(folder)
            for folder in folders
            for key in await self.store.archive_keys(folder + lowest, folder + below, most)
        }
        return cursor_page(sorted(found, reverse=True), window.limit)

    async def read(self, kind: type[_Row], folder: str, ids: Iterable[str]) -> list[_Row]:
        texts = await self.store.archive_values([folder + each for each in ids])
        return [kind.model_validate_json(text) for text in texts if text]


def time_part(seconds: float) -> str:
    """Sorts after the ids of all earlier sessions, and before the others."""
    microseconds = min(max(round(seconds * 1e6), 0), 16**_TIME_DIGITS - 1)
    return f"{microseconds:0{_TIME_DIGITS}x}"


def entry_id(session: SessionRecord) -> str:
    unique = hashlib.sha256(session.lease_id.encode()).hexdigest()
    return (time_part(session.created_at) + unique)[:ID_LENGTH]


def folded(text: str) -> str:
    """Searches mind neither case nor spacing."""
    return " ".join(text.casefold().split())


def index(caller: str | None, device: str | None, label: str | None) -> str:
    """The folder that lists the entries with these, where None is any."""
    if not (caller or device or label):
        return ENTRIES
    return folder("by", caller, device and folded(device), label and folded(label))


def by_session(caller: str, session_id: str) -> str:
    return folder("by", caller, session_id)


def named(kind: NameKind, name: str) -> str:
    """The folder of the callers or devices that have gone by this name."""
    return folder("named", kind, folded(name))


def screens_of(caller: str) -> str:
    return folder("screen", caller)


def folder(series: str, *parts: str | None) -> str:
    """A digest, so that no caller's text can make a key long or reach another's folder."""
    digest = hashlib.blake2b(orjson.dumps(parts), digest_size=12).digest()
    return f"{ARCHIVE}{series}/{base64.urlsafe_b64encode(digest).decode()}/"
