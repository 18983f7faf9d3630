import asyncio

import pytest

from tests.devices.screen.sources import android, band, button, ios, ios_button, view
from tests.support.lab import until
from tests.tools.screen.flows import answering, by_text, events, refs, sent, signed_in, tapped

BY_ID = {"strategy": "accessibility id"}


async def tap(driving, **target):
    return await driving.caller.attempt("appium_gesture", action="tap", **target)


async def test_a_drivers_id_needs_no_page_source_and_keeps_appium_mcps_anchors(driving):
    caller, title = driving.caller, await driving.caller.find("title")
    driving.lab.appium.requests.clear()
    reply = await caller.call("appium_get_text", elementUUID=title)
    assert reply.text == f"elementId '{title}'\nSuccessfully got text Demo from element {title}."
    assert (await tap(driving, elementUUID=title)).text.startswith(f"elementId '{title}'\n")
    sent = [each.path.rpartition("/")[2] for each in driving.lab.commands()]
    assert sent == ["text", "sync", "sync", "click"]  # Which app takes the tap, and is it typing?


async def test_every_kind_of_target_reaches_the_same_button(driving):
    ref = await refs(driving.caller)
    x, y = (540, 615) if driving.phone.platform == "android" else (195, 205)
    targets = [
        {"elementUUID": f" {ref('Sign in')}\n"},
        {"elementUUID": f"ai-element:{x},{y}:0,0,1,1"},
        {"x": x, "y": y},
        by_text("sign in"),
        {**BY_ID, "selector": "sign-in"},
    ]
    for target in targets:
        assert not (await tap(driving, **target)).error
    assert tapped(driving.phone) == ["sign-in"] * len(targets)


async def test_a_ref_works_for_reading_too(driving):
    signed_in(driving.phone)
    caller, row = driving.caller, (await refs(driving.caller))("Item 2")
    assert "got text Item 2 from" in (await caller.call("appium_get_text", elementUUID=row)).text
    reply = await caller.call("appium_get_element_attribute", elementUUID=row, attribute="enabled")
    assert reply.text.endswith(": true")
    unset = "hint" if driving.phone.platform == "android" else "placeholderValue"
    reply = await caller.call("appium_get_element_attribute", elementUUID=row, attribute=unset)
    assert "is not set" in reply.text


async def test_a_ref_from_a_page_that_was_left_is_stale_and_nothing_is_tapped(driving):
    old = (await refs(driving.caller))("Sign in")
    signed_in(driving.phone)
    assert (await tap(driving, elementUUID=old)).code == "stale_element"
    await refs(driving.caller)
    assert (await tap(driving, elementUUID=old)).code == "stale_element"
    assert "never given out" in (await tap(driving, elementUUID="e999")).error["message"]
    assert tapped(driving.phone) == []


@pytest.mark.parametrize("target", [by_text("Need help?"), {**BY_ID, "selector": "help"}])
async def test_what_the_keyboard_covers_is_refused(driving, target):
    driving.phone.app.give_focus("username")
    error = (await tap(driving, **target, timeoutMs=0)).error
    assert error["code"] == "element_obscured"
    assert "Hide the keyboard" in error["message"]
    assert tapped(driving.phone) == []
    assert "\nkeyboard" in (await driving.caller.call("appium_snapshot")).text


@pytest.mark.parametrize("platform", ["ios"])
async def test_what_is_off_screen_is_scrolled_to_in_both_directions(driving):
    signed_in(driving.phone)
    ref = await refs(driving.caller, all=True)
    await tap(driving, elementUUID=ref("Item 35"))
    await tap(driving, **by_text("Item 1"))
    assert tapped(driving.phone) == ["row-35", "row-1"]


@pytest.mark.parametrize("platform", ["ios"])
async def test_what_cannot_be_scrolled_to_is_never_tapped_at_the_edge(driving):
    answering(driving.lab, "/source", ios(ios_button("Away", 799, visible=False)))
    assert (await tap(driving, **by_text("Away", timeoutMs=0))).code == "element_obscured"
    assert sent(driving.lab, "/click") == sent(driving.lab, "/actions") == []


@pytest.mark.parametrize("platform", ["android"])
async def test_an_app_that_makes_room_for_the_keyboard_has_nothing_covered(driving):
    driving.phone.app.give_focus("username")
    field = view("EditText", band(0), focused=True, hint="Message")
    frame = view(
        "FrameLayout", band(0, 1500), field, button("Send", 1400), resource_id="android:id/content"
    )
    answering(driving.lab, "/source", android(frame))
    assert (await driving.caller.call("appium_snapshot")).text.endswith("button Send\nkeyboard")


@pytest.mark.parametrize("platform", ["android"])
async def test_a_disabled_button_is_no_success(driving):
    answering(driving.lab, "/source", android(button("Pay", 0, enabled=False)))
    assert (await tap(driving, **by_text("Pay", timeoutMs=0))).code == "element_disabled"


async def test_several_matches_give_candidates_whose_refs_work(driving):
    kind = (
        "android.widget.Button" if driving.phone.platform == "android" else "XCUIElementTypeButton"
    )
    buttons = {"strategy": "class name", "selector": kind}
    error = (await tap(driving, **buttons)).error
    assert (error["code"], tapped(driving.phone)) == ("ambiguous_element", [])
    await tap(driving, elementUUID=error["candidates"][1].split()[0])
    assert tapped(driving.phone) == ["help"]
    assert "first of 2" in (await driving.caller.call("appium_find_element", **buttons)).text


async def test_no_match_gives_the_nearest_labels(driving):
    error = await driving.caller.refused("appium_find_element", **by_text("Sing in", timeoutMs=0))
    assert error["message"].startswith("Failed to find element.")
    assert (error["code"], error["nearest"][0]) == ("element_not_found", "Sign in")


async def test_a_target_is_waited_for(driving):
    tapping = asyncio.create_task(tap(driving, **by_text("Show alert")))
    await until(lambda: sent(driving.lab, "/source"))
    signed_in(driving.phone)
    await tapping
    assert tapped(driving.phone) == ["show-alert"]


@pytest.mark.promise(22)
async def test_a_click_that_fails_is_sent_once(driving):
    answering(driving.lab, "/click", error="unknown error", message="The agent crashed")
    assert (await tap(driving, **by_text("Sign in"))).code == "device_error"
    assert len(sent(driving.lab, "/click")) == 1


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("get_text", {}), ("gesture", {"action": "tap"}), ("set_value", {"text": "a"})],
)
async def test_no_such_element_names_the_element(driving, tool, arguments):
    error = await driving.caller.refused(f"appium_{tool}", elementUUID="gone-1", **arguments)
    assert error["code"] == "element_not_found"
    assert "gone-1" in error["message"]


@pytest.mark.promise(8)
@pytest.mark.parametrize("platform", ["android"])
@pytest.mark.parametrize("text", ["../../status", "a/click", "a?b", "a#b", "%2e%2e", ".."])
async def test_ids_and_attribute_names_stay_out_of_the_url(driving, text):
    caller, title = driving.caller, await driving.caller.find("title")
    driving.lab.appium.requests.clear()
    move = {"type": "pointer", "id": "f", "actions": [{"type": "pointerMove", "origin": text}]}
    for tool, arguments in [
        ("get_text", {"elementUUID": text}),
        ("gesture", {"action": "long_press", "elementUUID": text}),
        ("set_value", {"elementUUID": text, "text": "a"}),
        ("get_element_attribute", {"elementUUID": title, "attribute": text}),
        ("perform_actions", {"actions": [move]}),
    ]:
        assert (await caller.refused(f"appium_{tool}", **arguments))["code"] == "invalid_arguments"
    assert all(each.path.endswith("/context") for each in driving.lab.commands())


@pytest.mark.promise(8)
async def test_a_text_selector_never_reaches_the_driver(driving):
    await tap(driving, **by_text('x"] | //*[@a="', timeoutMs=0))
    assert sent(driving.lab, "/elements") == events(driving.phone, "tap") == []
