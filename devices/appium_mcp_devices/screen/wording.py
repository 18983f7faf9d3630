"""Text as a person reads it: on one line, and with look-alike characters made equal."""

import json
import re
import unicodedata

# Control characters and direction overrides draw nothing, but can disguise a line. Icon fonts
# use the private area, whose characters mean nothing outside the app.
_UNREADABLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060"
    "\u2066-\u2069\ufeff\ufffc\ue000-\uf8ff\U000f0000-\U0010ffff]"
)
_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u200c\u200d\ufe0e\ufe0f", "")
    | {"\u2236": ":"}
)
# A number is one word, so that "5 stars" is not in "3.5 stars".
_WORD = re.compile(r"\w+(?:(?<=\d)[.,]\d\w*)*|[^\w\s,.]")
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese, Chinese and Korean, where no space ends a word.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\U00020000-\U0003ffff]"
)
_PASSWORD_NAME = re.compile(
    r"pass(word|code|phrase)(?!s)|passwd|(?<![a-z])pwd|passwort|kennwort|wachtwoord|mot de passe"
    r"|contraseña|\bsenha\b|hasło|пароль|密码|密碼|パスワード|비밀번호"
    # Short names must stand alone, or be a word of an id such as `etPin`.
    r"|(?-i:(?<![A-Z])(?:PIN|CV[VC])(?![A-Za-z])"
    r"|(?:Pin|Cv[vc]|(?<![A-Za-z])(?:pin|cv[vc]))(?![a-z]))",
    re.IGNORECASE,
)


def one_line(text: str) -> str:
    """Every run of spaces and line breaks, of any kind, becomes one plain space."""
    return " ".join(_UNREADABLE.sub("", text).split()) if text else ""


def folded(text: str) -> str:
    """Equal for two texts that look the same. Case is kept."""
    return one_line(unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES))


def words(text: str) -> list[str]:
    """Words and symbols, without the commas and stops that platforms add to join labels."""
    return _WORD.findall(text.casefold())


def has_phrase(text: str, phrase: str) -> bool:
    """Whether the words of `phrase` stand together in `text`."""
    wanted, said = (" ".join(words(_UNSPACED.sub(r" \g<0> ", each))) for each in (phrase, text))
    return bool(wanted) and f" {wanted} " in f" {said} "


def names_a_password(*names: str) -> bool:
    return any(_PASSWORD_NAME.search(name) for name in names)


def is_word_for_password(text: str) -> bool:
    """As a password it cannot be masked: its field's label would go, and so give it away."""
    return _PASSWORD_NAME.fullmatch(text) is not None


def cut(text: str, length: int) -> str:
    return text if len(text) <= length + 1 else text[:length] + "…"


def quoted(text: str) -> str:
    """Screen text inside a sentence of the server's, which it must not pass for."""
    return json.dumps(cut(text, 200), ensure_ascii=False)
