"""Arguments that model APIs fill in, and those that clients add, over the whole catalogue."""

import pytest

from appium_mcp.toolkit import Access, Arguments, Tool, standalone
from appium_mcp.toolkit.parsing import ADDED_BY_CLIENTS, Fillers, Parser
from appium_mcp.toolkit.schema import input_schema
from tests.devices.lab.steps import SESSIONS
from tests.tools.catalogue.calls import OPERATIONS, label, smallest_call

BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}
# Where a blank is a value: a corner, sea level, the first line, an empty file or field.
MEANINGFUL = {"x", "y", "end_x", "end_y", "source_x", "source_y", "target_x", "target_y"}
MEANINGFUL |= {"altitude", "max_sessions", "scopes", "offset", "payload_base64", "text"}


def filled(tool, **meant):
    """As a model that must give every property of the tool's flat schema would send it."""
    properties = input_schema(tool)["properties"].items()
    return {name: each.get("default", BLANKS[each["type"]]) for name, each in properties} | meant


def named(name):
    return next(tool for tool, _ in OPERATIONS if tool.name == name)


@pytest.mark.parametrize(("tool", "action"), OPERATIONS, ids=[label(*each) for each in OPERATIONS])
def test_a_call_means_the_same_with_every_other_argument_filled(tool, action):
    parser, meant = Parser(tool, action), smallest_call(tool, action)
    if tool.name == "appium_mobile_press_key":
        meant["key"] = "HOME"
    sent = filled(tool, **meant) | dict.fromkeys(ADDED_BY_CLIENTS, "anything")
    plain, padded = parser.parse(meant), parser.parse(parser.without_fillers(sent))
    assert padded.shared == plain.shared
    differing = {
        name
        for name, value in padded.arguments
        if value != getattr(plain.arguments, name) and value is not False
    }
    assert differing <= MEANINGFUL


@pytest.mark.parametrize(
    ("tool", "meant"),
    [
        ("appium_gesture", {"action": "tap", "x": 0, "y": 0}),
        ("appium_gesture", {"action": "tap", "x": 0, "y": 300}),
        ("appium_gesture", {"action": "tap", "elementUUID": "e1"}),
        ("appium_gesture", {"action": "scroll", "direction": "down"}),
        ("appium_gesture", {"action": "scroll", "direction": "down", "x": 9, "y": 0}),
        ("appium_gesture", {"action": "swipe", "x": 0, "y": 0, "endX": 0, "endY": 300}),
        ("appium_gesture", {"action": "swipe", "x": 300, "y": 300, "endX": 0, "endY": 0}),
        ("appium_gesture", {"action": "pinch_zoom", "scale": 2}),
        ("appium_drag_and_drop", {"sourceElementUUID": "e1", "targetX": 0, "targetY": 0}),
        ("appium_set_value", {"elementUUID": "e1", "text": "", "clear": True}),
        ("appium_mobile_clipboard", {"action": "set", "content": ""}),
        ("appium_geolocation", {"action": "set", "latitude": 0, "longitude": 0, "altitude": 0}),
        ("appium_app_lifecycle", {"action": "background", "seconds": 0}),
        ("appium_wait", {"strategy": "text", "selector": "Done", "timeoutMs": 0}),
    ],
    ids=str,
)
def test_a_blank_that_means_something_stays_and_one_that_would_mislead_goes(tool, meant):
    sent = filled(named(tool), **meant)
    if "strategy" in sent:
        sent["strategy"] = "text"  # An enum has no blank.
    left = Fillers(named(tool), meant.get("action")).removed_from(sent)
    properties = input_schema(named(tool))["properties"]
    assert meant.items() <= left.items()
    for name in left.keys() - meant.keys():
        assert left[name] is False or left[name] == properties[name].get("default"), name


def test_a_plugins_own_blanks_reach_it():
    class Note(Arguments):
        note: str = "none"
        x: int = 5

    tool = Tool("take_note", "", Note, standalone(None, Access.USE))
    sent = {"note": "", "x": 0}
    assert Fillers(tool, None).removed_from(sent | {"toolCallId": "1"}) == sent


async def test_a_flow_of_filled_calls_works_the_phone(lab):
    async def call(name, **meant):
        return await lab.caller().call(name, **filled(named(name), **meant), wait_for_previous=True)

    created = await call(SESSIONS, action="create", platform="android")
    phone = lab.appium.sessions[created.data["sessionId"]].phone
    assert "Sign in" in (await call("appium_snapshot")).text
    field = {"strategy": "accessibility id", "selector": "username"}
    await call("appium_set_value", **field, text="alice")
    assert phone.app.username == "alice"
    await call("appium_set_value", **field, text="", clear=True)
    assert phone.app.username == ""
    await call("appium_mobile_file", action="push", remotePath="/sdcard/empty")
    assert phone.files["/sdcard/empty"] == b""
    await call("appium_mobile_press_key", key="HOME")
    assert phone.foreground is None
    await call(SESSIONS, action="delete")
    assert not lab.appium.sessions


async def test_a_misspelt_or_misplaced_argument_is_still_refused(driving):
    misspelt = await driving.caller.refused("appium_snapshot", txet="")
    assert "did you mean 'text'" in misspelt["message"]
    misplaced = await driving.caller.refused("appium_gesture", action="tap", x=1, y=1, endX=5)
    assert "belongs to another action" in misplaced["message"]


async def test_the_objects_in_a_list_may_be_filled_too(driving):
    blanks = {"duration": 0, "x": 0, "y": 0, "button": 0, "value": "", "origin": ""}
    touch = [
        {"type": "pointerMove", "x": 40, "y": 0},
        {"type": "pointerDown"},
        {"type": "pointerUp"},
    ]
    finger = {"type": "pointer", "id": "finger", "actions": [blanks | each for each in touch]}
    step = {"tool": "appium_perform_actions", "arguments": {"actions": [finger], "sessionId": ""}}
    await driving.caller.call("appium_batch", steps=[step])
    assert (driving.phone.events[-1].kind, driving.phone.events[-1].detail) == ("tap", (40, 0))
