"""Whether what a control reads is the text that was asked for, in the control's own format."""

import re
import unicodedata
from itertools import accumulate

from appium_mcp_devices.screen.wording import folded
from appium_mcp_devices.verdicts import Verdict

# The last character of a password may show for a moment.
_MASKED = re.compile(r"[•●∙·*]+.?", re.DOTALL)
# iOS puts direction marks, which draw nothing, around a phone number.
_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u00a0\u202f\u2011\u2212",
    "''\"\"  --",
    "\u200e\u200f\u202a\u202c\u202d\u2066\u2069",
)
_SEPARATORS = " ()[]-/:"
_SEPARATOR_RUN = re.compile(f"[{re.escape(_SEPARATORS)}]+")
_UNIT = re.compile(r"[A-Z]{0,2}\$|[£¥%\u20a0-\u20c0]")
_NEGATIVE = re.compile(r"[^\w-]*-\W*\d")
_PLAIN_AMOUNT = re.compile(r"(\d+)(?:[.,](\d{1,2}))?")
_WRITTEN_AMOUNT = re.compile(
    r"(?P<whole>\d+|\d{1,3}(?P<mark>[,.' ])(?:\d{2,3}(?P=mark))*\d{3})"
    r"(?:(?!(?P=mark))[.,](?P<cents>\d{1,2}))?"
)
_DOTTED_GROUPS = re.compile(r"\d+(\.\d+){2,}[-/\d]*")
_DATE_OR_TIME = re.compile(r".*[/:].*|\d{1,4}[- ]\d{1,2}[- ]\d{1,4}")
_SHORTEST_PHONE_NUMBER = 7


def is_masked(reading: str) -> bool:
    return _MASKED.fullmatch(reading) is not None


def compare_text(asked: str, reading: str) -> Verdict:
    """A format adds separators, or turns everything to capitals. It loses and changes nothing."""
    asked, reading = (
        unicodedata.normalize("NFC", text).replace("\r\n", "\n") for text in (asked, reading)
    )
    if asked == reading:
        return Verdict.AS_ASKED
    asked, reading = asked.translate(_TYPOGRAPHY), reading.translate(_TYPOGRAPHY)
    if bool(_NEGATIVE.match(asked)) != bool(_NEGATIVE.match(reading)):
        return Verdict.DIFFERENT
    # Masks are for numbers and codes. A space that turns up in a word is the keyboard's doing.
    is_code = reading == reading.upper() or (asked.isalnum() and not asked.isalpha())
    formatted = (
        reading in (asked, asked.upper())
        or (is_code and any(_only_adds_separators(a, reading) for a in (asked, asked.upper())))
        or _is_same_amount(asked, reading)
        or _is_same_digits(asked, reading)
    )
    return Verdict.FORMATTED if formatted else Verdict.DIFFERENT


def compare_option(asked: str, reading: str) -> Verdict:
    """A wheel pads its numbers, and iOS adds their unit: "5" is "05 minutes"."""
    asked, reading = folded(asked).casefold(), folded(reading).casefold()
    if asked == reading:
        return Verdict.AS_ASKED
    number = re.fullmatch(r"(\d+)(?: ?[^\d.,:]+)?", reading)
    same = number and asked.isdecimal() and number[1].lstrip("0") == asked.lstrip("0")
    return Verdict.FORMATTED if same else Verdict.DIFFERENT


def _only_adds_separators(asked: str, reading: str) -> bool:
    """One that repeats its neighbour is a key that bounced, and a leading dash is a minus."""
    matched = 0
    for position, character in enumerate(reading):
        if asked[matched : matched + 1] == character:
            matched += 1
        elif character not in _SEPARATORS or character == (reading[position - 1 : position] or "-"):
            return False
    return bool(asked) and matched == len(asked)


def _is_same_amount(asked: str, reading: str) -> bool:
    """A field for money adds its sign, groups the thousands and fills up the cents."""
    ours = _PLAIN_AMOUNT.fullmatch(asked.removeprefix("-"))
    theirs = _WRITTEN_AMOUNT.fullmatch(_UNIT.sub("", reading).strip().removeprefix("-"))
    if not ours or not theirs:
        return False
    cents = ours[2] or ""
    same_cents = (theirs["cents"] or "") in (cents, cents.ljust(2, "0"))
    return same_cents and re.sub(r"\D", "", theirs["whole"]) == ours[1]


def _is_same_digits(asked: str, reading: str) -> bool:
    """A mask for digits drops the separators that were typed, and puts in its own.

    That leaves a phone or card number what it was. It makes another date of 1/2/2024.
    """
    reading = reading.rstrip(f"_{_SEPARATORS}")
    if "." not in asked and _DOTTED_GROUPS.fullmatch(reading):
        reading = reading.replace(".", "-")
    ours, theirs = (_SEPARATOR_RUN.split(text.strip(_SEPARATORS)) for text in (asked, reading))
    digits = "".join(ours)
    if digits != "".join(theirs) or not re.fullmatch(r"\+?\d+", digits):
        return False
    keeps_groups = set(accumulate(map(len, ours))) <= set(accumulate(map(len, theirs)))
    is_dated = _DATE_OR_TIME.fullmatch(asked) is not None
    return keeps_groups or (len(digits) >= _SHORTEST_PHONE_NUMBER and not is_dated)
