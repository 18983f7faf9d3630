"""The typed steps that the device's operations declare."""

from collections.abc import Mapping
from typing import Literal

from appium_mcp.rules.record import Recorded, Step
from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.rules.record.credentials_in_text import may_be_a_credential

_APP = ("id", "name")


def app(action: Literal["activate", "terminate", "clear", "remove"]) -> Recorded:
    return Recorded(
        lambda step: typed.App.of({}, action=action, app_id=step.app or step.arguments.get("id")),
        _APP,
    )


def alert(action: Literal["accept", "dismiss"]) -> Recorded:
    return Recorded(
        lambda step: typed.Alert.of(
            {}, target=step.target, action=action, button=step.arguments.get("buttonLabel")
        ),
        ("buttonLabel",),
    )


def mobile(method: str, *arguments: str, **defaults: object) -> Recorded:
    """For an operation that passes these arguments on under their own names."""
    return Recorded(
        lambda step: typed.MobileCommand(method=method, arguments=defaults | step.arguments),
        (*arguments, *defaults),
    )


def mode(name: Literal["dark", "airplane"]) -> Recorded:
    return Recorded(lambda step: typed.SetMode.of(step.arguments, mode=name), ("on",))


def launch(app_id: str, arguments: Mapping[str, bool | float | str]) -> typed.App:
    kept = {
        name: None
        if may_be_a_credential(str(value), name) and not isinstance(value, bool)
        else value
        for name, value in arguments.items()
    }
    return typed.App(action="activate", app_id=app_id, arguments=kept)


def link(url: str, app_id: str | None = None) -> typed.OpenLink:
    return typed.OpenLink(url=None if may_be_a_credential(url) else url.strip(), app_id=app_id)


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
