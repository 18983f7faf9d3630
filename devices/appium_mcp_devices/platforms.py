"""The kinds of session."""

from enum import StrEnum


class Platform(StrEnum):
    ANDROID = "android"
    IOS = "ios"
    GENERAL = "general"

    @classmethod
    def _missing_(cls, value: object) -> "Platform | None":
        return cls.__members__.get(str(value).strip().upper())
