import pytest
from aiohttp import web

from tests.tools.screen.flows import by_text, events, refs, sent, signed_in, tapped


async def gesture(driving, action, **arguments):
    return (await driving.caller.call("appium_gesture", action=action, **arguments)).text


async def test_double_tap_and_long_press(driving):
    title = await driving.caller.find("title")
    x, y = (540, 210) if driving.phone.platform == "android" else (195, 70)
    assert f"({x}, {y})" in await gesture(driving, "double_tap", elementUUID=title)
    assert "2000ms" in await gesture(driving, "long_press", **by_text("Sign in"))
    assert events(driving.phone, "double_tap", "long_press") == [
        ("double_tap", "title"),
        ("long_press", "sign-in"),
    ]


@pytest.mark.parametrize("inside", [{}, {"strategy": "accessibility id", "selector": "items"}])
async def test_scroll_down_shows_what_is_below_and_swipe_names_the_finger(driving, inside):
    signed_in(driving.phone)
    await gesture(driving, "scroll", direction="down", **inside)
    far = driving.phone.app.scrolled
    await gesture(driving, "scroll", direction="up", scrollDistancePreset="small", **inside)
    back = driving.phone.app.scrolled
    assert "speed=fast" in await gesture(driving, "swipe", direction="up", speed="fast", **inside)
    assert 0 < back < far < driving.phone.app.scrolled


async def test_a_scroll_keeps_off_the_keyboard(driving):
    driving.phone.app.give_focus("username")
    await gesture(driving, "scroll", direction="down")
    ((_, under_finger),) = events(driving.phone, "drag")
    assert not under_finger.startswith("key")


async def test_points_are_sent_unchanged(driving):
    assert "(200, 500)" in await gesture(driving, "tap", x=200, y=500)
    assert "(1, 2) to (300, 0)" in await gesture(driving, "swipe", x=1, y=2, endX=300, endY=0)
    assert [event.detail for event in driving.phone.events] == [(200, 500), ((1, 2), (300, 0))]


@pytest.mark.parametrize("action", ["tap", "double_tap", "long_press", "swipe", "scroll"])
async def test_a_point_off_the_screen_is_no_success(driving, action):
    path = {"endX": 10, "endY": 10} if action in ("swipe", "scroll") else {}
    error = await driving.caller.refused("appium_gesture", action=action, x=2000, y=500, **path)
    assert "off the screen" in error["message"] and not driving.phone.events


async def test_androids_bars_take_a_tap_although_they_are_outside_the_window(lab):
    async def with_a_bar(request):
        if "deviceInfo" in str(request.body):
            return web.json_response({"value": {"realDisplaySize": "1080x9000"}})
        return None

    await lab.caller().create(device="android-0")
    lab.appium.intercept = with_a_bar
    await lab.caller().call("appium_gesture", action="tap", x=500, y=8990)
    assert lab.phones["android-0"].events[-1].detail == (500, 8990)


async def test_a_swipe_with_points_and_a_direction_tells_which_it_followed(driving):
    reply = await gesture(driving, "swipe", x=1, y=2, endX=300, endY=2, direction="up")
    assert "(1, 2) to (300, 2)" in reply


async def test_pinch(driving):
    assert "pinched in (scale=2)" in await gesture(driving, "pinch_zoom", scale=2)
    assert "pinched out" in await gesture(driving, "pinch_zoom", scale=0.5, **by_text("Demo"))
    await gesture(driving, "pinch_zoom", scale=3, x=150, y=300)
    assert [event.detail for event in driving.phone.events] == ["open", "close", "open"]


async def test_scroll_to_element(driving):
    signed_in(driving.phone)
    assert "already visible" in await gesture(driving, "scroll_to_element", **by_text("Item 2"))
    found = await gesture(driving, "scroll_to_element", **by_text("Item 30"))
    assert "scroll(s)" in found
    await gesture(driving, "tap", elementUUID=found.split("'")[1])
    assert tapped(driving.phone) == ["row-30"]


async def test_scroll_to_element_stops_at_the_end_or_at_its_limit(driving):
    signed_in(driving.phone)
    missing = {"action": "scroll_to_element", **by_text("Item 400")}
    error = await driving.caller.refused("appium_gesture", **missing, maxScrollAttempts=2)
    assert (error["code"], len(events(driving.phone, "drag"))) == ("element_not_found", 2)
    error = await driving.caller.refused("appium_gesture", **missing, maxScrollAttempts=80)
    assert "stopped changing" in error["message"]
    assert len(events(driving.phone, "drag")) < 10


async def test_drag_and_drop(driving):
    signed_in(driving.phone)
    ref = await refs(driving.caller)
    await driving.caller.call(
        "appium_drag_and_drop",
        sourceElementUUID=ref("Item 1"),
        strategy="text",
        targetSelector="Item 3",
    )
    (drag,) = driving.phone.events
    assert (drag.target, driving.phone.view_at(*drag.detail[1]).name) == ("row-1", "row-3")
    (body,) = sent(driving.lab, "/actions")
    times = [action["duration"] for action in body["actions"][0]["actions"] if action["duration"]]
    assert times == [600, 1200, 150]


async def test_perform_actions_takes_a_ref_as_an_origin(driving):
    origin = (await refs(driving.caller))("Sign in")
    moves = [
        {"type": "pointerMove", "x": 0, "y": 0, "origin": origin},
        {"type": "pointerDown"},
        {"type": "pointerUp"},
    ]
    source = {"type": "pointer", "id": "finger", "actions": moves}
    assert "1 input" in (await driving.caller.call("appium_perform_actions", actions=[source])).text
    assert tapped(driving.phone) == ["sign-in"]


def pauses(count, duration=1):
    return [
        {"type": "none", "id": "n", "actions": [{"type": "pause", "duration": duration}] * count}
    ]


@pytest.mark.parametrize("platform", ["android"])
async def test_bad_arguments_are_refused_by_name_before_anything_is_sent(driving):
    for tool, arguments, named in [
        ("gesture", {"action": "tap"}, "'x'"),
        ("gesture", {"action": "tap", "x": 1}, "'y'"),
        ("gesture", {"action": "tap", "x": -1, "y": 1}, "'x'"),
        ("gesture", {"action": "tap", "selector": "a"}, "'strategy'"),
        ("gesture", {"action": "tap", "elementUUID": "e1", **by_text("a")}, "not both"),
        ("gesture", {"action": "tap", "elementUUID": "ai-element:a"}, "ai-element:x,y"),
        ("gesture", {"action": "tap", "x": 1, "y": 1, "scale": 2}, "'scale'"),
        ("gesture", {"action": "long_press", "x": 1, "y": 1, "duration": 100}, "'duration'"),
        ("gesture", {"action": "scroll"}, "'direction'"),
        ("gesture", {"action": "swipe", "x": 1, "y": 1}, "'endX'"),
        ("gesture", {"action": "pinch_zoom"}, "'scale'"),
        ("drag_and_drop", {"sourceX": 1, "sourceY": 1}, "'targetElementUUID'"),
        ("perform_actions", {"actions": pauses(2, 40_000)}, "'duration'"),
        ("perform_actions", {"actions": pauses(10_000)}, "'actions"),
        ("set_value", {"text": "a"}, "'w3cActions'"),
        ("set_value", {"elementUUID": "e1", "text": "a" * 200_000}, "'text'"),
        ("find_element", by_text("a" * 50_000), "'selector'"),
        ("wait", {"state": "gone"}, "'selector'"),
        ("wait", by_text("a", timeoutMs=10**9), "'timeoutMs'"),
        ("snapshot", {"within": "Sign in"}, "'within'"),
    ]:
        error = await driving.caller.refused(f"appium_{tool}", **arguments)
        assert error["code"] == "invalid_arguments"
        assert named in error["message"]
    assert driving.lab.commands() == []
    await driving.caller.call("appium_perform_actions", actions=pauses(2_000))
