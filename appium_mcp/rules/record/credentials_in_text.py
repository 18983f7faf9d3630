"""Telling a link or a launch argument that a trace may keep from one that may sign someone in."""

import re
from urllib.parse import unquote

_NAME = re.compile(
    r"(?i)token|secret|passw|pwd|credential|session|ticket|nonce|bearer|signature|jwt|otp"
    r"|(?:key|code|auth|authorization)$|(?<![a-z])(?:pass|pin|sid|sig)$"
)
_PARAMETER = re.compile(r"[?&;#]([^=?&;#]*)=")
_LOGIN = re.compile(r"[^/]*//[^/?#]*@")
_LETS_IN = re.compile(
    r"(?i)(?:auth|confirm|invit|join|log-?in|magic|otp|reset|sign-?in|token|verif)[\w-]{0,20}/"
    r"[^?#]{0,200}\d"
)
_WORD = re.compile(r"[A-Za-z0-9]{20,}")


def may_be_a_credential(text: str, name: str = "") -> bool:
    """It errs towards yes, which only costs an exported test one variable."""
    plain = unquote(text)
    if any(map(_NAME.search, (name, *_PARAMETER.findall(plain)))):
        return True
    is_random = any(re.search(r"\d", word) for word in _WORD.findall(plain))
    return is_random or bool(_LOGIN.match(plain) or _LETS_IN.search(plain))
