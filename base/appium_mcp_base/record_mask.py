"""The one mask for all that is kept of a session: its trace, its history and a run's reports.

It knows a hidden text by short digests, which are enough to find it again. So replicas can share
it, and the text itself is stored nowhere.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

BULLET = "•"
SHORTEST = 4
LONGEST_PIECE = 16

_CODE = re.compile(rf"\d{{{SHORTEST},{LONGEST_PIECE}}}")


class Digest(NamedTuple):
    length: int
    hash: str
    """32 bits: too few to tell a strong password from others."""
    exact: bool = False
    """It is of a piece as it was typed, and not of its letters and digits alone."""


class RecordMask:
    def __init__(self, salt: str, digests: Iterable[Digest]) -> None:
        self._salt = salt
        self._digests = set(digests)
        self._shapes = {(each.length, each.exact) for each in self._digests}
        self.text = lru_cache(maxsize=4096)(self._text)  # A trace repeats its labels.

    def _text(self, text: str) -> str:
        """An app may change the case, or group the characters in its own way."""
        plain, masked = _plain(text), list(text)
        alphanumerics = [place for place, character in enumerate(text) if character.isalnum()]
        for length, exact in self._shapes:
            searched = text if exact else plain
            places: Sequence[int] = range(len(text)) if exact else alphanumerics
            for start in range(len(searched) - length + 1):
                if _digest(self._salt, searched[start : start + length], exact) in self._digests:
                    first, last = places[start], places[start + length - 1]
                    masked[first : last + 1] = BULLET * (last + 1 - first)
        return "".join(masked)


def digests_of_typing(salt: str, text: str, *, with_codes: bool = True) -> list[Digest]:
    """For whatever a person types. An app may take a number out of it, and show that alone."""
    pieces = [*_pieces(_plain(text)), *_CODE.findall(text)]
    return [_digest(salt, each, False) for each in pieces if with_codes or not each.isdigit()]


def digests_of_password(salt: str, text: str) -> list[Digest]:
    """Its punctuation counts too. A year in it does not, or every date would point to it."""
    loose = [_digest(salt, each, False) for each in _pieces(_plain(text))]
    exact = [] if text.isalnum() else [_digest(salt, each, True) for each in _pieces(text)]
    return [*loose, *exact]


def _pieces(text: str) -> list[str]:
    """A long text is known in parts, since a record may keep only its start."""
    last = max(0, len(text) - LONGEST_PIECE)
    starts = [*range(0, last, LONGEST_PIECE), last] if len(text) >= SHORTEST else []
    return [text[start : start + LONGEST_PIECE] for start in starts]


def _plain(text: str) -> str:
    return "".join(character.lower()[0] for character in text if character.isalnum())


def _digest(salt: str, piece: str, exact: bool) -> Digest:
    salted = f"{salt} {piece}".encode(errors="replace")
    return Digest(len(piece), hashlib.blake2s(salted, digest_size=4).hexdigest(), exact)
