"""From java.util.regex, in which flows are written, to RE2, which matches in linear time.

The two read much of the same text differently, so nothing is passed through: each piece is read
by Java's rules and spelt out anew.
"""

import re
import unicodedata
from dataclasses import dataclass

_Ranges = list[tuple[int, int]]
_LAST = 0x10FFFF
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
# Each pair of characters is the two ends of a range.
_SHORTHANDS = {
    "d": "09",
    "s": "\t\r  ",
    "h": "\t\t  \xa0\xa0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000",
    "v": "\n\r\x85\x85\u2028\u2029",
}
_POSIX = "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space"
_CATEGORY = re.compile(
    r"(?:Is|gc=)?(L[lmotu]?|M[cen]?|N[dlo]?|P[cdefios]?|S[ckmo]?|Z[lps]?|C[cfo])"
)
_SCRIPT = re.compile(
    r"(?:Is|sc=|script=)(Arabic|Cyrillic|Devanagari|Greek|Han|Hangul|Hebrew|Hiragana|Katakana"
    r"|Latin|Thai)"
)
_DOTTED_AND_DOTLESS = "iI\u0130\u0131"
"""Java takes these four for one letter when it ignores case."""
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)
_CODE = re.compile(
    r"u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})"
    r"|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|x\{([0-9a-fA-F]+)\}"
    r"|0([0-3][0-7]{2}|[0-7]{1,2})|c(.)|N\{([^}]*)\}",
    re.DOTALL,
)
_PROPERTY = re.compile(r"([pP])(?:\{([^}]+)\}|([^{]))")
_QUANTIFIER = re.compile(r"([*+?]|\{(\d{1,9})(?:,(\d{0,9}))?\})([?+]?)")
_GROUP = re.compile(
    r"\?(?:<[A-Za-z][A-Za-z0-9]*>|(<?[=!]|>)|([cdimsuxU]*)(?:-([cdimsuxU]*))?([:)]))"
)
_PLAIN_NEXT = re.compile(r"\Z|\.[*]|([^\\.^$*+?()\[\]{}|])(?![*?{])")
_ANCHORS = {"^": "^", "$": "$", "\\b": "\\b", "\\B": "\\B", "\\A": "\\A", "\\G": "\\A"}
_BACKTRACKS = "backreferences, lookbehind, and lookahead after the start of a pattern are not"


class NotAPattern(Exception):
    """Java would not compile it, and Maestro then takes it as plain text."""


@dataclass(frozen=True, slots=True)
class Translation:
    exact: str
    without_anchors: str
    """Where this differs, an anchor may fall elsewhere in Java: see `flow_patterns`."""
    has_word_boundary: bool


def translate(pattern: str) -> Translation:
    """Raises NotAPattern, or ValueError for what Java has and RE2 cannot do."""
    return _Translator(_QUOTED.sub(_unquoted, pattern)).translation()


def _unquoted(found: re.Match[str]) -> str:
    return found[0] if found[1] is None else "".join(_spelt(ord(each)) for each in found[1])


def _spelt(code: int) -> str:
    return f"\\x{{{code:x}}}"


class _Translator:
    def __init__(self, pattern: str) -> None:
        self._pattern, self._at = pattern, 0
        self._pieces: list[str] = []
        self._anchors: set[int] = set()
        self._ignores_case = [True]
        """For the pattern, and then for each group that is open."""
        self._refusal: str | None = None
        """Told only at the end, since a later mistake would make all of it plain text."""

    def translation(self) -> Translation:
        while self._at < len(self._pattern):
            self._piece()
        if len(self._ignores_case) > 1:
            raise NotAPattern
        if self._refusal:
            raise ValueError(self._refusal)
        loose = ("(?:)" if at in self._anchors else each for at, each in enumerate(self._pieces))
        boundary = any(self._pieces[at] in ("(?:\\b)", "(?:\\B)") for at in self._anchors)
        return Translation("".join(self._pieces), "".join(loose), boundary)

    def _piece(self) -> None:
        literal, two = None, self._pattern[self._at : self._at + 2]
        if anchor := next((each for each in _ANCHORS if two.startswith(each)), None):
            self._at += len(anchor)
            self._anchors.add(len(self._pieces))
            piece = f"(?:{_ANCHORS[anchor]})"
        elif self._pattern.startswith("{", self._at) and self._take(_QUANTIFIER):
            return self._refuse("a count that follows no character")
        else:
            match letter := self._next():
                case "(":
                    return self._open_group()
                case "|":
                    return self._pieces.append("|")
                case ")" if len(self._ignores_case) > 1:
                    self._ignores_case.pop()
                    piece = ")"
                case ")" | "*" | "+" | "?" | "{":
                    raise NotAPattern
                case ".":
                    piece = "."
                case "[":
                    piece = "[" + "^" * self._skip("^") + self._members(depth=0) + "]"
                case "\\" if two in ("\\R", "\\z", "\\Z"):
                    breaks = f"(?:\\r\\n|[{_written(_shorthand('v'))}])"
                    piece = breaks if self._next() == "R" else "(?:\\z)"
                    if two == "\\Z" and self._at < len(self._pattern):
                        self._refuse("\\Z before its end")
                case _:
                    member = self._escape() if letter == "\\" else ord(letter)
                    literal = member if isinstance(member, int) else None
                    piece = f"[{member if literal is None else self._range(literal, literal)}]"
        self._pieces.append(piece)
        return self._quantifier(literal)

    def _quantifier(self, literal: int | None) -> None:
        if not (found := self._take(_QUANTIFIER)):
            return
        count = found[1]
        if found[2]:
            if found[3] and int(found[3]) < int(found[2]):
                raise NotAPattern
            count = re.sub(r"\d+", lambda digits: str(int(digits[0])), count)
        if found[4] == "+":  # As in "C++". It is an ordinary repeat if nothing could be given back.
            after = _PLAIN_NEXT.match(self._pattern, self._at)
            if literal is None or not after or (after[1] or "").lower() == chr(literal).lower():
                self._refuse(f"the possessive {found[0]}")
        self._pieces.append(count)

    def _open_group(self) -> None:
        ignores_case, found = self._ignores_case[-1], self._take(_GROUP)
        if found and found[1]:
            self._refusal = self._refusal or f"{_BACKTRACKS} supported"
        elif found and found[4]:
            on, off = set(found[2]), set(found[3] or "")
            if on - set("imsu") or off - {"i"}:
                if "x" in on:  # What follows is read by other rules.
                    raise ValueError("the pattern has (?x), which is not supported")
                self._refuse(f"({found[0]}")
            ignores_case = (ignores_case or "i" in on) and "i" not in off
            if found[4] == ")":
                self._ignores_case[-1] = ignores_case
                return self._pieces.append("(?i)" if ignores_case else "(?-i)")
        self._ignores_case.append(ignores_case)
        return self._pieces.append("(?i:" if ignores_case else "(?-i:")

    def _members(self, depth: int) -> str:
        """Of a class, up to its closing bracket."""
        members, is_first = "", True
        while (letter := self._next()) != "]" or is_first:
            is_first = False
            if letter == "[":
                if depth > 20:
                    raise ValueError("the pattern's brackets are nested too deep")
                if self._skip("^"):
                    self._refuse("[^…] inside brackets")
                members += self._members(depth + 1)
            elif letter == "&" and self._skip("&"):
                self._refuse("&& inside brackets")
            elif isinstance(first := self._escape() if letter == "\\" else ord(letter), str):
                members += first
            else:
                last: int | str = first
                if self._pattern[self._at + 1 : self._at + 2] not in "[]" and self._skip("-"):
                    last = self._escape() if (letter := self._next()) == "\\" else ord(letter)
                if isinstance(last, str) or last < first:
                    raise NotAPattern
                members += self._range(first, last)
        return members

    def _escape(self) -> int | str:
        """A character's code, or the members of a class."""
        if found := self._take(_CODE):
            return _code_of(found)
        if found := self._take(_PROPERTY):
            name, is_negated = found[2] or found[3], found[1] == "P"
            if name in _POSIX.split():
                return f"[:{'^' * is_negated}{name.lower()}:]"
            if known := _CATEGORY.fullmatch(name) or _SCRIPT.fullmatch(name):
                return f"\\{found[1]}{{{known[1]}}}"
            if found[3]:  # As in C:\Program Files.
                raise NotAPattern
            self._refuse(f"\\{found[0]}")
            return ""
        letter = self._next()
        if letter.isascii() and letter.lower() in (*_SHORTHANDS, "w"):
            # Spelt as ranges, \W would take in the long s, and with it the letter s.
            return f"\\{letter}" if letter in "wW" else _written(_shorthand(letter))
        if letter in "123456789" or (letter == "k" and self._skip("<")):
            self._refusal = self._refusal or f"{_BACKTRACKS} supported"
        elif letter == "X":
            self._refuse("\\X")
        elif letter.isascii() and letter.isalnum() and letter not in _CONTROLS:
            raise NotAPattern
        return ord(_CONTROLS.get(letter, letter))

    def _range(self, first: int, last: int) -> str:
        ranges = [(first, last)]
        if self._ignores_case[-1] and any(
            first <= ord(each) <= last for each in _DOTTED_AND_DOTLESS
        ):
            is_one_letter = first == last or first <= ord("i") <= last or first <= ord("I") <= last
            ranges += [(ord(each), ord(each)) for each in _DOTTED_AND_DOTLESS if is_one_letter]
        return _written(ranges)

    def _next(self) -> str:
        if self._at == len(self._pattern):
            raise NotAPattern
        self._at += 1
        return self._pattern[self._at - 1]

    def _skip(self, letter: str) -> bool:
        is_next = self._pattern.startswith(letter, self._at)
        self._at += is_next
        return is_next

    def _take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self._pattern, self._at):
            self._at = found.end()
        return found

    def _refuse(self, what: str) -> None:
        self._refusal = self._refusal or f"the pattern has {what}, which is not supported"


def _code_of(found: re.Match[str]) -> int:
    high, low, *hexadecimal, octal, control, name = found.groups()
    if high:
        return ord(bytes.fromhex(high + low).decode("utf-16-be"))
    if name is not None:
        try:
            return ord(unicodedata.lookup(name))
        except (KeyError, TypeError):
            raise NotAPattern from None
    if octal or control:
        return int(octal, 8) if octal else ord(control) ^ 64
    if (code := int("".join(filter(None, hexadecimal)), 16)) > _LAST:
        raise NotAPattern
    return code


def _shorthand(letter: str) -> _Ranges:
    ends = [ord(each) for each in _SHORTHANDS[letter.lower()]]
    if letter.isupper():
        ends = [0, *(end + (1 if at % 2 else -1) for at, end in enumerate(ends)), _LAST]
    return list(zip(ends[::2], ends[1::2], strict=True))


def _written(ranges: _Ranges) -> str:
    return "".join(_spelt(a) if a == b else f"{_spelt(a)}-{_spelt(b)}" for a, b in ranges)
