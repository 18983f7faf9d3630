"""Reads the steps that earlier releases stored, which had what they did in loose fields."""

from typing import Any

from appium_mcp.rules.record import typed_steps as typed

_OF_A_TARGET = ("element", "name", "locator", "focused", "scrolls")
_LOOSE = {*_OF_A_TARGET, "app", "text", "secret", "keys", "strokes", "fingers", "actions"}
_TAPS = {"tap": "single", "double_tap": "double", "long_press": "long"}
_ON_APPS = {each: each for each in ("activate", "terminate", "clear")} | {"uninstall": "remove"}


def with_typed_step(row: Any) -> Any:
    if not isinstance(row, dict) or (_LOOSE.isdisjoint(row) and not _acted_on_an_app(row)):
        return row
    try:
        if did := row.get("typed"):  # It lacks only its target's name.
            target = {"name": row.get("name")} | did.get("target", {})
            return row | {"typed": did | {"target": target}}
        return row | {"typed": _typed(row)}
    except (ValueError, TypeError, AttributeError):  # An uploaded trace may hold anything.
        return row | {"typed": typed.Unrepeatable()}


def _acted_on_an_app(row: dict[str, Any]) -> bool:
    is_done = row.get("tool") == "appium_app_lifecycle" and "error" not in row
    return is_done and str(row.get("action")) in _ON_APPS


def _typed(row: dict[str, Any]) -> typed.TypedStep:
    arguments = row.get("arguments", {})
    known = {
        **arguments,
        **row,
        "target": {name: row[name] for name in _OF_A_TARGET if name in row},
    }
    tool, action = row.get("tool"), row.get("action")
    if action in _TAPS:
        return typed.Tap.of(known, how=_TAPS[action])
    if action == "scroll_to_element":
        return typed.ScrollTo.of(known)
    if action == "back":
        return typed.Back.of(known)
    if fingers := tool != "appium_set_value" and (row.get("strokes") or row.get("fingers")):
        how = (action or "drag").removesuffix("_zoom")
        return typed.Stroke.of(known, how=how, fingers=fingers)
    if tool == "appium_set_value" or "secret" in row:
        return typed.SetValue.of(
            known,
            withheld=("typed" if row.get("guest") else "password") if "secret" in row else None,
            clears=bool(arguments.get("clear") or row.get("replaces")),
            as_keys=bool(arguments.get("w3cActions")),
            boxes=row.get("parts", ()),
            then_keys=row.get("keys", ""),
        )
    if tool == "appium_wait" and "locator" in row:
        seconds = float(arguments.get("timeoutMs", 0)) / 1000
        return typed.Expect.of(known, seconds=seconds, text=row.get("reads"))
    if _acted_on_an_app(row):
        app_id = row.get("app") or arguments.get("id")
        return typed.App.of({}, action=_ON_APPS[row["action"]], app_id=app_id)
    if "actions" in row:
        return typed.Actions(sources=row["actions"])
    return (typed.Find if row.get("read") else typed.Unrepeatable).of(known)
