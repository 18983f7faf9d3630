"""The patterns in a flow's selectors, matched by RE2 so that none can take exponential time."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import re2

from appium_mcp_devices.screen.java_patterns import NotAPattern, translate

_FLAGS = "(?ims)"
_MAX_WORK = 10**8
"""A text's characters times a pattern's instructions."""
_MAX_INSTRUCTIONS = 10_000
_MAX_PROGRAM_BYTES = 2**20
_BYTES_OF_AN_INSTRUCTION = 8
# RE2 holds every thread up while it reads a pattern, which it does before it knows the size.
_MAX_CHARACTERS = 4000
_MAX_LOOKAHEADS = 10
_MAX_UNICODE_CLASSES = 50
_COST_OF_A_CLASS = 500
_UNICODE_CLASS = re.compile(r"\\[pP]")
_SPECIAL = re.compile(r"[\\.^$*+?()\[\]{}|]")
_LEADING_LOOKAHEAD = re.compile(r"\^?\(\?([=!])")
_BRACKETS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]?|[()|]", re.DOTALL)
_OTHER_LINE_ENDS = re.compile("[\r\x85\u2028\u2029]")
_OTHER_LETTERS = re.compile(r"[^\W\x00-\x7f]")


def literal_pattern(text: str) -> str:
    """The pattern that matches this text and no other."""
    return _SPECIAL.sub(r"\\\g<0>", text)


class PatternBudget:
    """How much compiling one flow may ask for, in RE2's instructions. A repeat costs nothing."""

    def __init__(self, instructions: int) -> None:
        self._left = instructions
        self._checked: set[str] = set()

    def check(self, pattern: str) -> None:
        """Raises ValueError for a pattern that cannot be used."""
        if pattern not in self._checked:
            compile_pattern(pattern, self._spend)
            self._checked.add(pattern)

    def _spend(self, instructions: int) -> None:
        self._left -= instructions
        if self._left < 0:
            raise ValueError("the flow's patterns are too many or too large together: split it")


def compile_pattern(
    pattern: str, spend: Callable[[int], None] = lambda _: None
) -> Callable[[str], bool]:
    """Maestro's rule: the whole text in any case, or the pattern's own characters.

    What Java would not compile, such as "Total (net", is plain text. This and the test that it
    returns raise ValueError where they could not answer as Java does, in linear time.
    """
    try:
        if not _SPECIAL.search(pattern):
            raise NotAPattern
        classes = len(_UNICODE_CLASS.findall(pattern))
        if len(pattern) > _MAX_CHARACTERS or classes > _MAX_UNICODE_CLASSES:
            raise ValueError(
                f"a pattern may have {_MAX_CHARACTERS:,} characters and {_MAX_UNICODE_CLASSES} "
                "classes such as \\p{L}"
            )
        spend(len(pattern) + classes * _COST_OF_A_CLASS)
        lookaheads, rest = _split_lookaheads(pattern)
        parts = [(_Part.of(rest, spend), True)]
        parts += [(_Part.of(f"(?:{each}).*", spend), wanted) for each, wanted in lookaheads]
    except NotAPattern:
        plain = _in_one_case(pattern)
        return lambda text: len(text) == len(pattern) and _in_one_case(text) == plain
    return lambda text: text == pattern or all(part.fits(text) == wanted for part, wanted in parts)


def _in_one_case(text: str) -> str:
    """Letter by letter, as Java does it, so that ß is not ss."""
    uppers = (each if len(each.upper()) > 1 else each.upper() for each in text)
    return "".join(each.lower()[0] for each in uppers)


def _split_lookaheads(pattern: str) -> tuple[list[tuple[str, bool]], str]:
    """RE2 has no lookahead, but one at the very start is only a second match of the same text."""
    lookaheads: list[tuple[str, bool]] = []
    rest = pattern
    while opening := _LEADING_LOOKAHEAD.match(rest):
        if len(lookaheads) == _MAX_LOOKAHEADS:
            raise ValueError(f"a pattern may have {_MAX_LOOKAHEADS} lookaheads")
        depth, end = 0, 0
        for token in _BRACKETS.finditer(rest, opening.start(1) - 2):
            depth += (token[0] == "(") - (token[0] == ")")
            if depth == 0 and token[0] == "|":
                return [], pattern
            end = end or (token.end() if depth == 0 else 0)
        if not end or rest[end : end + 1] in ("*", "+", "?", "{"):
            return [], pattern
        lookaheads.append((rest[opening.end() : end - 1], opening[1] == "="))
        rest = rest[end:]
    return lookaheads, rest


@dataclass(frozen=True, slots=True)
class _Part:
    exact: Any
    without_anchors: Any
    has_word_boundary: bool

    @classmethod
    def of(cls, pattern: str, spend: Callable[[int], None]) -> "_Part":
        spelt = translate(pattern)
        exact = _compiled(spelt.exact, spend)
        has_anchors = spelt.exact != spelt.without_anchors
        loose = _compiled(spelt.without_anchors, spend) if has_anchors else None
        return cls(exact, loose, spelt.has_word_boundary)

    def fits(self, text: str) -> bool:
        if len(text) * self.exact.programsize > _MAX_WORK:
            raise ValueError("a text on this screen is too long for so large a pattern")
        fits = bool(self.exact.fullmatch(text))
        if self.without_anchors is None or not self.without_anchors.fullmatch(text):
            return fits
        # Java ends a line at more characters than RE2, and starts none at the end of a text.
        starts_late = text.endswith("\n") and "(?:^)" in self.exact.pattern[len(_FLAGS) + 1 :]
        if starts_late if fits else _OTHER_LINE_ENDS.search(text):
            raise ValueError("its ^ or $ meets an unusual line break. Write \\s+ in its place")
        if self.has_word_boundary and _OTHER_LETTERS.search(text):
            # Java 17 counts é as part of a word, and Java 19 does not.
            as_in_words = bool(self.exact.fullmatch(_OTHER_LETTERS.sub("_", text)))
            if not (fits and as_in_words):
                raise ValueError("versions of Java disagree on \\b in a text such as this. Use \\s")
        return fits


def _compiled(spelt: str, spend: Callable[[int], None]) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, _MAX_PROGRAM_BYTES
    too_large = ValueError("the pattern is too large: use smaller counts in {…}")
    try:
        compiled = re2.compile(_FLAGS + spelt, options)
    except re2.error:
        spend(_MAX_PROGRAM_BYTES // _BYTES_OF_AN_INSTRUCTION)
        raise too_large from None
    spend(compiled.programsize)
    if compiled.programsize > _MAX_INSTRUCTIONS:
        raise too_large
    return compiled
