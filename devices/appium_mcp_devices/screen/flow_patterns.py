"""The patterns in a flow's selectors, matched by RE2 so that none can take exponential time."""

import re
from collections.abc import Callable
from typing import Any

import re2

MAX_MATCHED_CHARACTERS = 10_000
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
_NEEDS_BACKTRACKING = re.compile(r"\(\?(?:[=!>]|<[=!])|(?<!\\)\\[1-9]")
_JAVA_ONLY = re.compile(r"(?<!\\)\\(?:[hRZ]|[pP]\{\w+\})|\(\?[a-z]*[uxdU][a-z]*[):]|\.[*+]\+")
_JAVA_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|.)", re.DOTALL)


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

    What is no regular expression, such as "Total (net", is plain text. Raises ValueError for one
    that cannot be matched in linear time.
    """
    lookaheads, rest = _split_lookaheads(pattern, spend)
    whole = _compiled(rest, spend) if _SPECIAL.search(pattern) else None
    if whole is None:
        wanted = pattern.casefold()
        return lambda text: text.casefold() == wanted
    return lambda text: (
        text == pattern
        or (
            len(text) <= MAX_MATCHED_CHARACTERS
            and all(bool(ahead.match(text)) == expected for ahead, expected in lookaheads)
            and bool(whole.fullmatch(text))
        )
    )


def _split_lookaheads(
    pattern: str, spend: Callable[[int], None]
) -> tuple[list[tuple[Any, bool]], str]:
    """RE2 has no lookahead, but one at the very start is only a second match of the same text."""
    lookaheads: list[tuple[Any, bool]] = []
    rest = pattern
    while opening := _LEADING_LOOKAHEAD.match(rest):
        if len(lookaheads) == _MAX_LOOKAHEADS:
            raise ValueError(f"a pattern may have {_MAX_LOOKAHEADS} lookaheads")
        depth, end = 0, 0
        for token in _BRACKETS.finditer(rest):
            depth += (token[0] == "(") - (token[0] == ")")
            if depth == 0 and token[0] == "|":
                return [], pattern
            end = end or (token.end() if depth == 0 else 0)
        if not end or (ahead := _compiled(rest[opening.end() : end - 1], spend)) is None:
            return [], pattern
        lookaheads.append((ahead, opening[1] == "="))
        rest = rest[end:]
    return lookaheads, rest


def _compiled(pattern: str, spend: Callable[[int], None]) -> Any:
    classes = len(_UNICODE_CLASS.findall(pattern))
    if len(pattern) > _MAX_CHARACTERS or classes > _MAX_UNICODE_CLASSES:
        raise ValueError(
            f"a pattern may have {_MAX_CHARACTERS:,} characters and {_MAX_UNICODE_CLASSES} classes "
            "such as \\p{L}"
        )
    spend(len(pattern) + classes * _COST_OF_A_CLASS)
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, _MAX_PROGRAM_BYTES
    spelt = _JAVA_ESCAPE.sub(lambda found: rf"\x{{{found[1]}}}" if found[1] else found[0], pattern)
    too_large = ValueError("the pattern is too large: use smaller counts in {…}")
    try:
        compiled = re2.compile(f"(?ims){spelt}", options)
    except re2.error as error:
        if _NEEDS_BACKTRACKING.search(pattern):
            raise ValueError(
                "backreferences, lookbehind, and lookahead after the start of a pattern are not "
                "supported"
            ) from None
        if java := _JAVA_ONLY.search(pattern):  # As plain text it would quietly match nothing.
            raise ValueError(f"the pattern has {java[0]}, which is not supported") from None
        if "too large" in str(error) or "repetition size" in str(error):
            spend(_MAX_PROGRAM_BYTES // _BYTES_OF_AN_INSTRUCTION)
            raise too_large from None
        return None
    spend(compiled.programsize)
    if compiled.programsize > _MAX_INSTRUCTIONS:
        raise too_large
    return compiled
