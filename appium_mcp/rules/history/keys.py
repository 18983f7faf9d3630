"""Where history lies in the store's archive.

An entry's id begins with its session's start, so keys that end in one are in order of time. The
entry is also listed, by an empty key, in an index for each combination of its caller, device and
label. Any search therefore reads one run of neighbouring keys, however many entries there are.
"""

import base64
import hashlib
from typing import Literal

import orjson

from appium_mcp_devices.session_record import SessionRecord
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

NameKind = Literal["caller", "device"]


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
