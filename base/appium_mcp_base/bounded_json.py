"""Reading JSON that someone else wrote, at a cost that its length alone would not bound.

Eight megabytes of text parse in milliseconds. Eight megabytes of `{},` are millions of objects,
and no other thread runs while they are made. So values are counted before any is.
"""

from typing import Any

import orjson

MAX_DEPTH = 64
MAX_VALUES = 200_000
MAX_FIELDS = 5000
"""Of one object. A model makes an error of each field that it does not know."""

_PIECE_BYTES = 2**20
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'",[{'))


class UnreadableJson(ValueError):
    """Its text goes on from the input's name: "is broken JSON (…)"."""


class OversizedJson(UnreadableJson):
    """It may be JSON, but of a shape that is past a limit."""


def load_json(text: bytes | bytearray | str, most_values: int = MAX_VALUES) -> Any:
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    if has_more_values(data, most_values):
        raise OversizedJson(f"has over {most_values:,} values")
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise UnreadableJson(f"is broken JSON ({error.msg})") from None
    # Counting is far cheaper than walking, and clears nearly every message.
    if data.count(b"{") + data.count(b"[") > MAX_DEPTH or data.count(b":") > MAX_FIELDS:
        _check_shape(value)
    return value


def has_more_values(data: bytes | bytearray, most: int) -> bool:
    """Counts the commas and opening brackets outside strings, one piece at a time."""
    if len(data) <= most:
        return False
    count, in_string, open_escape = 0, 0, b""
    for start in range(0, len(data), _PIECE_BYTES):
        piece = open_escape + data[start : start + _PIECE_BYTES]
        piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        open_escape = b"\\" if piece.endswith(b"\\") else b""
        stretches = piece.translate(None, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')
        count += sum(map(len, stretches[in_string::2]))
        if count > most:
            return True
        in_string = (in_string + len(stretches) - 1) % 2
    return False


def _check_shape(value: object) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        if any(len(each) > MAX_FIELDS and isinstance(each, dict) for each in level):
            raise OversizedJson(f"has an object of over {MAX_FIELDS:,} fields")
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise OversizedJson(f"is nested too deeply, over {MAX_DEPTH} levels")
