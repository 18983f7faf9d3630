"""Telling a field's hint from its value, where an older driver gives either as the field's text.

Nothing in such a source says which it is, so only a text that reads as a field's name is a hint.
"""

import re

from appium_mcp_devices.screen.sources.nodes import Node, State
from appium_mcp_devices.screen.wording import is_word_for_password, names_a_password

_LONGEST_HINT = 60
_LETTERS = re.compile(r"[^\W\d_]+")
_ONLY_WORDS = re.compile(r"(?:[^\W\d_]|[ '\u2019/,()-])+")
_WORD_OF_AN_ID = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CHINESE_JAPANESE_OR_KOREAN = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
_FIELD_NAMES = re.compile(
    "e?mail|user(name)?|login|name|surname|phone|mobile|address|city|postcode|code|search|amount"
)
_QUALIFIERS = re.compile(
    "please|enter|type|confirm|repeat|re|your|an?|the|or|here|new|old|current|first|last|full|e|id"
    "|number|zip|postal|verification|optional|required"
)


def take_text_as_hint(field: Node, text: str) -> None:
    """Unless the text may well be what somebody typed."""
    if State.PASSWORD in field.states:
        field.hint_is_inferred = asks_for_a_password(text)
    else:
        field.hint_is_inferred = _names_a_field(text, field.identifier)
    if field.hint_is_inferred:
        field.hint, field.value = text, ""


def reads_as_hint(text: str) -> bool:
    return asks_for_a_password(text) or _names_a_field(text, "")


def asks_for_a_password(text: str) -> bool:
    """A few drivers give a password in clear, so "Password1" and "mypassword" do not count."""
    phrase = _phrase(text)
    is_sentence = " " in phrase or _CHINESE_JAPANESE_OR_KOREAN.search(phrase)
    return names_a_password(phrase) if is_sentence else is_word_for_password(phrase)


def _names_a_field(text: str, identifier: str) -> bool:
    own = {word.casefold() for word in _WORD_OF_AN_ID.findall(identifier)}
    words = _LETTERS.findall(_phrase(text).casefold())
    nouns = [word for word in words if not _QUALIFIERS.fullmatch(word)]
    return bool(nouns) and all(
        noun in own or _FIELD_NAMES.fullmatch(noun) or is_word_for_password(noun) for noun in nouns
    )


def _phrase(text: str) -> str:
    """Without the marks that end a label, and empty if it has digits or other signs."""
    phrase = text.rstrip(" .:*\u2026")
    return phrase if len(phrase) <= _LONGEST_HINT and _ONLY_WORDS.fullmatch(phrase) else ""
