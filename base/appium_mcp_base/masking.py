"""Replacing secrets with bullets: in a driver's replies, and in all that is kept of a session.

`Mask` has the secrets, and so can search megabytes for every way of writing them. `RecordMask` has
only digests, since a typed password is stored nowhere, and so must hash each stretch of a text.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote

from appium_mcp_base.errors import CallError

BULLET = "•"
SHORTEST = 4
LONGEST_PIECE = 16

_CODE = re.compile(rf"\d{{{SHORTEST},{LONGEST_PIECE}}}")
_ESCAPE = re.compile(r"%[2-7][\da-f]|&(?:amp|lt|gt|quot|apos|#\w{2,4});|\\u00[2-7][\da-f]", re.I)
"""Punctuation, as a URL, XML or JSON in a log writes it."""
_NOT_TEXT = frozenset({"element-6066-11e4-a52e-4f735466cecf", "ELEMENT", "error"})
_XML_TEXT = re.compile(r'(?<=\s)([\w:-]+)="([^"]*)"|(?<=>)[^<]+')
# A PIN may be a coordinate too. Masking that would break the page source, and give the PIN away.
_LAYOUT = frozenset({"bounds", "x", "y", "width", "height", "index", "class", "type", "version"})
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
_BETWEEN_GROUPS = r"(?:[ \xa0/-]|\) ?| \(| [/-] )?"
_GROUPED_DIGITS = re.compile(r"\+?(?:[ ()-]*\d){7,}")
_SHORTEST_TRIMMED = 4
_LONGEST_PLAIN_BASE64 = 8192
"""A longer string that decodes is a file or a picture, in which any short text occurs by chance."""


class Digest(NamedTuple):
    length: int
    hash: str
    """32 bits: too few to tell a strong password from others."""
    exact: bool = False
    """It is of a piece as it was typed, and not of its letters and digits alone."""


def mask_strings(value: Any, mask: Callable[[str], str], except_in: Container[str]) -> Any:
    """Every string of a JSON value, but for those under these keys."""
    if isinstance(value, dict):
        return {
            name: each if name in except_in else mask_strings(each, mask, except_in)
            for name, each in value.items()
        }
    if isinstance(value, list | tuple):
        return type(value)(mask_strings(each, mask, except_in) for each in value)
    return mask(value) if isinstance(value, str) else value


def mask_error(error: CallError, mask: Callable[[str], str]) -> None:
    """It may quote the screen."""
    error.message, error.cause = mask(error.message), mask(error.cause)
    if nearest := error.details.get("nearest"):
        error.details = {**error.details, "nearest": list(map(mask, nearest))}


class RecordMask:
    """For a trace, a history and a run's reports. It knows a text by short digests, which are
    enough to find it again. So replicas can share it, and the text itself is stored nowhere."""

    def __init__(self, salt: str, digests: Iterable[Digest]) -> None:
        self._salt = salt
        self._digests = set(digests)
        self._shapes = {(each.length, each.exact) for each in self._digests}
        self.text = lru_cache(maxsize=4096)(self._text)  # A trace repeats its labels.

    def _text(self, text: str) -> str:
        masked = list(text)
        for view in {text, _ESCAPE.sub(lambda found: " " * len(found[0]), text)}:
            for first, last in self._found_in(view):
                masked[first : last + 1] = BULLET * (last + 1 - first)
        return "".join(masked)

    def _found_in(self, text: str) -> Iterator[tuple[int, int]]:
        """An app may change the case, or group the characters in its own way."""
        plain = _plain(text)
        alphanumerics = [place for place, character in enumerate(text) if character.isalnum()]
        for length, exact in self._shapes:
            searched = text if exact else plain
            places: Sequence[int] = range(len(text)) if exact else alphanumerics
            for start in range(len(searched) - length + 1):
                if _digest(self._salt, searched[start : start + length], exact) in self._digests:
                    yield places[start], places[start + length - 1]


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


class Mask:
    """For a reply, before anything can cut or reword it. It knows the secrets themselves."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = sorted(secrets, key=len, reverse=True)
        self._pattern = re.compile("|".join(f"({_any_form_of(each)})" for each in self._secrets))

    def __call__(self, value: Any) -> Any:
        return mask_strings(value, self._in_string, _NOT_TEXT)

    def _in_string(self, text: str) -> str:
        """The clipboard and a pulled file come in base64."""
        if text.startswith("<?xml"):
            return _XML_TEXT.sub(self._in_xml, text) if self._pattern.search(text) else text
        try:
            content = base64.b64decode(text.replace("\r", "").replace("\n", ""), validate=True)
        except ValueError:
            return self._in_text(text)
        with suppress(UnicodeDecodeError):
            if (masked := self._in_text(inner := content.decode())) != inner:
                return base64.b64encode(masked.encode()).decode()
        return text if len(text) > _LONGEST_PLAIN_BASE64 else self._in_text(text)

    def _in_xml(self, found: re.Match[str]) -> str:
        if found[1] is None:
            return self._in_text(found[0])
        return found[0] if found[1] in _LAYOUT else f'{found[1]}="{self._in_text(found[2])}"'

    def _in_text(self, text: str) -> str:
        return self._pattern.sub(self._bullets, text)

    def _bullets(self, found: re.Match[str]) -> str:
        """As many as were typed, as a password field shows, so that a length can be checked."""
        return BULLET * len(self._secrets[(found.lastindex or 1) - 1])


def _any_form_of(secret: str) -> str:
    """An app changes the case, trims the spaces, or groups the characters in its own way."""
    texts = [secret, secret.upper()]
    if len(trimmed := " ".join(secret.split())) >= _SHORTEST_TRIMMED:
        texts.append(trimmed)
    if _GROUPED_DIGITS.fullmatch(secret):
        texts.append(re.sub(r"\D", "", secret))
    forms = "|".join(map(_written, dict.fromkeys(texts)))
    # A plain word in any case would hide labels, such as "Password".
    return forms if secret.isalpha() else f"(?i:{forms})"


def _written(text: str) -> str:
    is_code = text.isalnum() and (text.isupper() or not text.isalpha())
    return (_BETWEEN_GROUPS if is_code else "").join(map(_any_form_of_character, text))


def _any_form_of_character(character: str) -> str:
    """As XML, JSON and URLs write it."""
    if character.isascii() and character.isalnum():
        return character
    code, units = ord(character), character.encode("utf-16-be").hex(" ", 2).split()
    forms = [
        *([f"&{_ENTITIES[character]};"] if character in _ENTITIES else []),
        *(f"&#{code};", f"&#x{code:x};", quote(character, safe="")),
        *("".join(f"\\u{unit}" for unit in units), f"\\{character}", character),
        *(["+"] if character == " " else []),
    ]
    # Forms that differ only in case would each be tried in turn, at every character.
    distinct = {each.lower(): each for each in forms}.values()
    return f"(?i:{'|'.join(map(re.escape, distinct))})"
