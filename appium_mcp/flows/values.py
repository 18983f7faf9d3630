"""The kinds of value that a flow's commands take, each read from text."""

import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

_POINT = re.compile(r"\s*(\d{1,6}(?:\.\d+)?)\s*+(%?)\s*,\s*(\d{1,6}(?:\.\d+)?)\s*+(%?)\s*")

KEYS: dict[str, str | int] = {
    "enter": "ENTER",
    "backspace": "DELETE",
    "back": "BACK",
    "home": "HOME",
    "lock": 276,
    "power": 26,
    "tab": "TAB",
    "escape": "ESCAPE",
    "volume up": "VOLUME_UP",
    "volume down": "VOLUME_DOWN",
    "remote dpad up": "UP",
    "remote dpad down": "DOWN",
    "remote dpad left": "LEFT",
    "remote dpad right": "RIGHT",
    "remote dpad center": "SELECT",
    "remote menu": "MENU",
    "remote media play pause": "PLAY_PAUSE",
    "remote media stop": 86,
    "remote media next": 87,
    "remote media previous": 88,
    "remote media rewind": 89,
    "remote media fast forward": 90,
    "remote button a": 96,
    "remote button b": 97,
    "remote system navigation up": 280,
    "remote system navigation down": 281,
    "tv input": 178,
    "tv input hdmi 1": 243,
    "tv input hdmi 2": 244,
    "tv input hdmi 3": 245,
}
"""From Maestro's name to the tool's, or to Android's key code where the tool has no name."""

ANDROID_PERMISSIONS = {
    "bluetooth": "BLUETOOTH_CONNECT BLUETOOTH_SCAN",
    "calendar": "READ_CALENDAR WRITE_CALENDAR",
    "camera": "CAMERA",
    "contacts": "READ_CONTACTS WRITE_CONTACTS",
    "location": "ACCESS_COARSE_LOCATION ACCESS_FINE_LOCATION",
    "medialibrary": "READ_EXTERNAL_STORAGE WRITE_EXTERNAL_STORAGE READ_MEDIA_AUDIO "
    "READ_MEDIA_IMAGES READ_MEDIA_VIDEO",
    "microphone": "RECORD_AUDIO",
    "notifications": "POST_NOTIFICATIONS",
    "phone": "ANSWER_PHONE_CALLS CALL_PHONE",
    "sms": "READ_SMS RECEIVE_SMS SEND_SMS",
    "storage": "READ_EXTERNAL_STORAGE WRITE_EXTERNAL_STORAGE",
}
_ONLY_ON_IOS = "faceid health homekit motion photos reminders siri speech usertracking"


class FlowPoint(NamedTuple):
    x: float
    y: float
    in_percent: bool

    def within(self, left: int, top: int, width: int, height: int) -> tuple[int, int]:
        if not self.in_percent:
            return left + int(self.x), top + int(self.y)
        return (
            left + min(int(width * self.x / 100), width - 1),
            top + min(int(height * self.y / 100), height - 1),
        )


def _point(value: Any) -> FlowPoint:
    if not (found := _POINT.fullmatch(str(value))):
        raise ValueError("write a point as 50%,80% or as 120,300")
    point = FlowPoint(float(found[1]), float(found[3]), bool(found[2] or found[4]))
    if point.in_percent and max(point.x, point.y) > 100:
        raise ValueError("a percentage is at most 100")
    return point


def _key(value: Any) -> str:
    if (name := str(value).lower()) not in KEYS:
        raise ValueError(f"the keys are {', '.join(KEYS)}")
    return name


def _orientation(value: Any) -> str:
    name = str(value).replace("_", "").upper()
    if name not in ("PORTRAIT", "UPSIDEDOWN", "LANDSCAPELEFT", "LANDSCAPERIGHT"):
        raise ValueError("give PORTRAIT, UPSIDE_DOWN, LANDSCAPE_LEFT or LANDSCAPE_RIGHT")
    return name


def _permission(name: str) -> str:
    known = (*ANDROID_PERMISSIONS, *_ONLY_ON_IOS.split(), "all")
    if "." in name or "${" in name:  # One of Android's, by its full name.
        return name
    if name.lower() not in known:
        raise ValueError(f"the permissions are {', '.join(known)}, and Android's full names")
    return name.lower()


def _place(value: Any) -> object:
    return value.split(",") if isinstance(value, str) else value


def _listed(value: Any) -> object:
    return [value] if isinstance(value, str) else value


def split_tags(value: Any) -> object:
    """`danger, slow` is two, and so is `danger slow`, except as an item of a list."""
    if isinstance(value, str):
        value = re.split(r"[,;]", value) if re.search(r"[,;]", value) else value.split()
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        return value
    # A list item that is indented too far arrives as "danger - slow".
    parts = (part.strip() for each in value for part in re.split(r"[,;]|\s-\s", each))
    return [part for part in parts if part]


Lowered = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

Count = Annotated[int, Field(ge=0, le=10**9)]
Percentage = Annotated[float, Field(ge=0, le=100)]
Point = Annotated[FlowPoint, PlainValidator(_point)]
Key = Annotated[str, PlainValidator(_key)]
Orientation = Annotated[str, PlainValidator(_orientation)]
Direction = Annotated[Literal["up", "down", "left", "right"], Lowered]
PlatformName = Annotated[Literal["android", "ios", "web"], Lowered]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Place = Annotated[tuple[Latitude, Longitude], BeforeValidator(_place)]
Permissions = dict[
    Annotated[str, AfterValidator(_permission)],
    Annotated[Literal["allow", "deny", "unset", "always", "inuse", "never", "limited"], Lowered],
]
Tags = Annotated[list[str], BeforeValidator(split_tags)]
Texts = Annotated[list[str], BeforeValidator(_listed)]
