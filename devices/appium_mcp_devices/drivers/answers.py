"""Checking the shape of Appium's answers, which a proxy, a plugin or an odd driver may change."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, TypeVar, overload

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.webdriver import Refused

MAX_COORDINATE = 2**31

# Drivers report most of their own limits as "unknown error".
_BEYOND_THE_DEVICE = re.compile(
    r"can only be performed on|only supported (on|since|for)|does not (work|support)"
    r"|is not supported|insecure feature",
    re.IGNORECASE,
)

_T = TypeVar("_T")
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]


class Size(BaseModel, frozen=True):
    width: Coordinate
    height: Coordinate


class Box(Size, frozen=True):
    x: Coordinate
    y: Coordinate


@overload
def parse_answer(answer: object, shape: type[_T]) -> _T: ...
@overload
def parse_answer(answer: object, shape: object) -> Any: ...
def parse_answer(answer: object, shape: Any) -> Any:
    try:
        return _adapter(shape).validate_python(answer)
    except ValidationError:
        raise _misshapen() from None


def decoded(answer: object) -> bytes:
    """From base64."""
    try:
        return base64.b64decode(parse_answer(answer, str))
    except ValueError:
        raise _misshapen() from None


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _misshapen() -> CallError:
    return CallError(
        ErrorCode.DEVICE_ERROR,
        "Appium's answer does not have the form that its drivers give. Check the device; "
        "if it happens again, ask the operator to check the versions of Appium and its drivers.",
    )


@contextmanager
def where_supported() -> Iterator[None]:
    """For what only simulators, only real phones or only newer systems can do."""
    try:
        yield
    except Refused as error:
        if _BEYOND_THE_DEVICE.search(error.said):
            raise CallError(ErrorCode.NOT_SUPPORTED, f"This device cannot: {error.said}") from error
        raise
