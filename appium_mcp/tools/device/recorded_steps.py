"""The typed steps that the device's operations declare."""

from typing import Literal

from appium_mcp.rules.record import Recorded, Step
from appium_mcp.rules.record import typed_steps as typed

_APP = ("id", "name")


def app(action: Literal["activate", "terminate", "clear"]) -> Recorded:
    return Recorded(
        lambda step: typed.App.of({}, action=action, app_id=step.app or step.arguments.get("id")),
        _APP,
    )


def alert(action: Literal["accept", "dismiss"]) -> Recorded:
    return Recorded(
        lambda step: typed.Alert.of({}, action=action, button=step.arguments.get("buttonLabel")),
        ("buttonLabel",),
    )


def mobile(method: str, *arguments: str, **defaults: object) -> Recorded:
    """For an operation that passes these arguments on under their own names."""
    return Recorded(
        lambda step: typed.MobileCommand(method=method, arguments=defaults | step.arguments),
        (*arguments, *defaults),
    )


def _key(step: Step) -> typed.Key:
    given = step.arguments
    long = bool(given.get("isLongPress"))
    return typed.Key.of({}, name=given.get("key"), android_code=given.get("keyCode"), long=long)


NAMES_THE_APP = Recorded(arguments=_APP)
PERMISSIONS = Recorded(
    arguments=(*_APP, "dedicatedOnly"),
    is_implied=lambda step: bool(step.arguments.get("dedicatedOnly")),
)
KEY = Recorded(_key, ("key", "keyCode", "isLongPress"))
ROTATE = Recorded(
    lambda step: typed.Rotate(orientation=str(step.arguments.get("orientation")).upper()),
    ("orientation",),
)
SWITCH_CONTEXT = Recorded(
    lambda step: typed.SwitchContext.of({}, name=step.arguments.get("context")), ("context",)
)
SET_LOCATION = Recorded(
    lambda step: typed.SetLocation.of(step.arguments), ("latitude", "longitude", "altitude")
)
