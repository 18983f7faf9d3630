"""Controls that a naive tap or typing gets wrong, judged by the phone's own state."""

import pytest

from appium_mcp_devices.simulated import page_source
from appium_mcp_devices.simulated.views import Rect, View
from tests.standins.controls import CONTROLS_ID
from tests.standins.faulty_keyboards import FAULTY_KEYBOARDS
from tests.tools.screen.flows import by_text, events, refs, tapped
from tests.whole.properties.test_no_false_success import GeneratedApp

pytestmark = pytest.mark.promise(27)
on_android = pytest.mark.parametrize("platform", ["android"])
on_ios = pytest.mark.parametrize("platform", ["ios"])


async def exported_steps(app):
    code = (await app.caller.call("appium_generate_tests")).text
    return code.partition("def test_flow(driver):")[2]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\ue007"])
async def test_a_closing_line_feed_is_the_return_key(app, ending):
    app.open("Fields")
    reply = await app.set("Search", f"tea{ending}")
    assert (app.state.search, app.state.searched) == ("tea", ("tea",))
    assert reply.text.endswith("verified. Then pressed Return.")


async def test_a_backslash_and_an_n_are_no_return_key(app):
    app.open("Fields")
    await app.tap("Search")
    assert not (await app.set("Search", "C:\\n")).error
    assert (app.state.search, app.state.searched) == ("C:\\n", ())


async def test_return_is_not_pressed_after_text_that_went_wrong(app):
    app.open("Fields")
    app.phone.keyboard_fault = FAULTY_KEYBOARDS["drop"]
    error = (await app.set("Search", "12 High Street\n")).error
    assert error["code"] == "effect_absent"
    assert f'reads "{app.state.search}"' in error["message"]
    assert app.state.searched == ()


async def test_the_everyday_keys(app):
    app.open("Fields")
    await app.set("Search", "teas", w3cActions=True)
    for key in ("DELETE", "SPACE", "ENTER"):
        await app.caller.call("appium_mobile_press_key", key=key)
    assert app.state.searched == ("tea ",)


@on_android
async def test_a_field_that_wants_the_focus_gets_it_by_a_drivers_id_too(app):
    app.open("Fields")
    found = await app.caller.call("appium_find_element", **by_text("Nickname"))
    await app.caller.call("appium_set_value", elementUUID=found.text.split("'")[1], text="Kit")
    assert app.state.nickname == "Kit"


@on_android
@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize("part", [Rect(20, 100, 300, 40), Rect(30, 110, 100, 20)])
@pytest.mark.parametrize("is_label", [True, False])
async def test_a_compose_field_is_set_through_the_child_that_names_it(app, part, is_label, by_id):
    child = View("group", "email", part, named=is_label, native_class="android.view.View")
    field = View("field", "box", Rect(20, 100, 300, 40), children=(child,), has_resource_id=False)
    app.phone.controls = GeneratedApp(views=(field,))
    target = {"strategy": "accessibility id" if is_label else "id", "selector": "email"}
    if by_id:
        found = await app.caller.call("appium_find_element", **target)
        target = {"elementUUID": found.text.split("'")[1]}
    reply = await app.caller.call("appium_set_value", **target, text="ann@example.com")
    assert app.state.read("box") == "ann@example.com"
    assert reply.text.endswith("; verified.")


@pytest.mark.parametrize(("kind", "hint"), [("field", "Email"), ("secret", "Password")])
async def test_an_older_drivers_field_is_filled_and_cleared_by_its_hint(
    app, monkeypatch, kind, hint
):
    write = page_source._Source._add
    newer = ("hint", "showing-hint", "placeholderValue", "traits")

    def as_older_agent(source, parent, tag, attributes, view):
        known = {name: value for name, value in attributes.items() if name not in newer}
        return write(source, parent, tag, known, view)

    monkeypatch.setattr(page_source._Source, "_add", as_older_agent)
    app.phone.controls = GeneratedApp(views=(View(kind, "box", Rect(20, 100, 300, 40), hint=hint),))
    line = await app.snapshot()
    assert line.endswith(f"field {hint}")
    assert not (await app.set(hint, "s3cret-7")).error
    assert app.state.read("box") == "s3cret-7"
    await app.caller.call("appium_set_value", elementUUID=line.split()[0], text="", clear=True)
    assert app.state.read("box") == ""


async def test_a_filled_password_field_gets_the_right_password_or_a_refusal(app):
    app.open("Fields")
    reply = await app.set("Passphrase", "new")
    assert app.state.passphrase == ("old secret" if reply.error else "new")
    assert (await app.set("Passphrase", "newer", clear=True)).text.endswith("length verified.")
    assert app.state.passphrase == "newer"


async def test_a_code_of_the_wrong_length_is_no_success(app):
    app.open("Verification")
    assert (await app.set("Verification code", "4829134")).error


async def test_a_new_code_takes_the_place_of_the_old(app):
    app.open("Verification")
    await app.set("Verification code", "111111")
    assert (await app.set("Verification code", "482 913")).text.endswith("; verified.")
    assert app.state.code == "482913"


async def test_clearing_a_code_empties_every_box(app):
    app.open("Verification")
    await app.set("Verification code", "482913")
    assert (await app.set("Verification code", "", clear=True)).text.endswith("; verified.")
    assert app.state.code == ""
    assert (await exported_steps(app)).count("clear") == 6


async def test_a_line_feed_after_a_code_is_the_return_key(app):
    app.open("Verification")
    reply = await app.set("Verification code", "482913\n")
    assert reply.text.endswith("verified. Then pressed Return.")
    assert (app.state.code, app.phone.events[-1].detail) == ("482913", "\n")


@pytest.mark.promise(14)
async def test_text_after_a_tab_goes_to_the_next_field_and_is_not_shown(app):
    app.open("Fields")
    await app.set("Passphrase", "", clear=True)
    reply = await app.set("Last name", "Marlowe\thunter2")
    assert (app.state.last_name, app.state.passphrase) == ("Marlowe", "hunter2")
    assert "hunter2" not in reply.text + await exported_steps(app)


@on_android
async def test_a_tab_among_lines_stays_text(app):
    app.open("Fields")
    await app.set("Last name", "a\n\tb")
    assert app.state.last_name == "a\n\tb"


async def test_a_text_that_equals_the_placeholder_is_not_called_empty(app):
    app.open("Fields")
    assert (await app.set("Search", "Search")).text.endswith("could not be checked.")


@pytest.mark.promise(14)
@pytest.mark.parametrize("name", ["new_password", "Passwort", "密码", "PIN", "etPin", "card_cvv"])
async def test_a_revealed_password_is_hidden_however_its_field_is_named(app, name):
    field = View("field", name, Rect(20, 100, 300, 40), hint=name)
    app.phone.controls = GeneratedApp(views=(field,))
    found = await app.caller.call("appium_find_element", **by_text(name))
    by_id = {"elementUUID": found.text.split("'")[1]}
    for target in (by_id, by_text(name)):
        reply = await app.caller.call("appium_set_value", **target, text="hunter2", clear=True)
        assert app.state.read(name) == "hunter2"
        assert "hunter2" not in reply.text + await app.snapshot() + await exported_steps(app)


@pytest.mark.parametrize("name", ["SHIPPING", "Pincode", "spin", "PINK"])
async def test_a_name_that_only_has_the_letters_of_pin_is_no_password(app, name):
    app.phone.controls = GeneratedApp(
        views=(View("field", name, Rect(20, 100, 300, 40), hint=name),)
    )
    assert '"560001"' in (await app.set(name, "560001")).text


async def test_a_wheel_is_no_password(app):
    app.open("Choices")
    assert (await app.set("Month", "July")).text.endswith('to "July"; verified.')
    assert app.state.month == "July"
    assert "'July'" in await exported_steps(app)


async def test_a_value_that_a_wheel_lacks_leaves_it_as_it_was(app):
    app.open("Choices")
    error = (await app.set("Month", "Smarch")).error
    assert (error["code"], app.state.month) == ("effect_absent", "March")
    assert '"March"' in error["message"]


@pytest.mark.parametrize("text", ["loud", "nan", "250", "-3"])
async def test_what_a_slider_cannot_take_is_no_success(app, text):
    app.open("Choices")
    assert (await app.set("Volume", text)).error


async def test_clear_and_delete_are_steps_of_their_own(app):
    app.open("Fields")
    await app.set("Passphrase", "", clear=True)
    await app.set("First name", "alice", w3cActions=True)
    await app.caller.call("appium_set_value", text="\ue003", w3cActions=True)
    assert (app.state.passphrase, app.state.first_name) == ("", "alic")
    steps = await exported_steps(app)
    assert "APP_PASSWORD" not in steps
    assert "clear(driver" in steps
    assert "press_keys(driver, '\\ue003')" in steps


@on_ios
@pytest.mark.parametrize("label", ["Wi-Fi", "Bluetooth"])
async def test_the_knob_is_tapped_however_a_switch_is_named(app, label):
    app.open("Choices")
    by_id = {"strategy": "accessibility id", "selector": label}
    found = (await app.caller.call("appium_find_element", **by_id)).text.split("'")[1]
    ref = (await refs(app.caller))(label)
    for turn, target in enumerate(
        [by_id, by_text(label), {"elementUUID": ref}, {"elementUUID": found}]
    ):
        await app.caller.call("appium_gesture", action="tap", **target)
        assert (app.state.wifi or app.state.bluetooth) is (turn % 2 == 0)


async def test_a_switch_is_set_with_at_most_one_tap(app):
    app.open("Choices")
    for _ in range(2):
        assert (await app.set("Bluetooth", "on")).text.endswith("verified.")
    assert (app.state.bluetooth, len(tapped(app.phone))) == (True, 1)
    app.phone.ignored = {"tap"}
    assert (await app.set("Bluetooth", "off")).code == "effect_absent"


async def test_a_wait_for_a_state_is_exported_as_an_assertion(app):
    app.open("Choices")
    assert (await app.wait("I agree to the terms", "checked")).code == "timeout"
    await app.tap("I agree to the terms")
    assert (await app.wait("I agree to the terms", "checked")).text.startswith("Checked")
    assert (await app.wait("I agree to the terms", "unchecked")).code == "timeout"
    assert (await app.wait("I agree to the terms", "disabled")).code == "timeout"
    assert "expect_attribute(" in await exported_steps(app)


async def test_snapshots_waits_and_taps_agree_on_what_a_sheet_covers(app):
    app.open("Basket")
    ref = (await refs(app.caller))("Delete")
    await app.tap("Review order")
    by_path = {"strategy": "xpath", "selector": '//*[@text="Delete" or @label="Delete"]'}
    for target in (by_text("Delete"), by_path):
        now = {**target, "timeoutMs": 0}
        error = await app.caller.refused("appium_gesture", action="tap", **now)
        assert (error["code"], "Pay now" in error["message"]) == ("element_obscured", True)
        assert (await app.caller.refused("appium_wait", **now))["code"] == "timeout"
        gone = await app.caller.call("appium_wait", **now, state="gone")
        assert gone.text == "Out of view, but still there: covered button Delete"
    await app.caller.refused("appium_gesture", action="tap", elementUUID=ref)
    assert "Delete" not in await app.snapshot()
    assert (app.state.paid, app.state.deleted) == (0, 0)


@pytest.mark.parametrize("action", ["scroll", "scroll_to_element"])
async def test_the_list_that_scrolls_that_way_is_dragged(app, action):
    app.open("Gallery")
    target = by_text("Card 9") if action == "scroll_to_element" else {}
    await app.caller.call("appium_gesture", action=action, direction="right", **target)
    assert (app.state.carousel > 0, app.state.scrolled) == (True, 0)
    await app.caller.call("appium_gesture", action="scroll", direction="down")
    assert app.state.scrolled > 0


@on_ios
@pytest.mark.parametrize("on_left", [False, True])
async def test_back_taps_nothing_but_a_back_button(app, on_left):
    app.state.edit_on_left = on_left
    await app.caller.refused("appium_gesture", action="back")
    assert (app.state.editing, tapped(app.phone)) == (False, [])


@on_android
async def test_a_toast_is_seen_until_it_has_gone(app):
    app.open("Messages")
    app.phone.clock = lambda: 0
    assert "toast Draft saved" in (await app.tap("Save draft", observe=True)).text
    assert (await app.wait("Draft saved", "gone")).code == "timeout"
    assert "Draft saved" in (await app.caller.call("appium_get_text", **by_text("saved"))).text
    assert (await app.tap("Draft saved")).code == "not_supported"
    app.phone.clock = lambda: 4
    assert (await app.wait("Draft saved", "gone")).text.startswith("Gone")


@on_android
async def test_a_fields_error_is_shown_and_waited_for(app):
    app.open("Fields")
    assert "invalid field Email = nobody ! Enter a valid address" in await app.snapshot()
    assert (await app.wait("Enter a valid address", "gone")).code == "timeout"
    asked = await app.caller.call(
        "appium_get_element_attribute", **by_text("Email"), attribute="error"
    )
    assert asked.text.endswith(": Enter a valid address")


async def test_part_of_a_label_without_spaces_is_seen(app):
    app.open("Messages")
    assert (await app.wait("正在上传", "gone")).code == "timeout"
    assert (await app.wait("正在上传")).text.startswith("Visible")


async def test_nothing_is_called_gone_behind_a_prompt_that_hides_the_app(app):
    await app.caller.delete(
        (await app.caller.call("appium_generate_tests", format="trace")).data["sessionId"]
    )
    key = "appPackage" if app.phone.platform == "android" else "bundleId"
    await app.caller.create(
        app.phone.platform, device=app.phone.udid, capabilities={key: CONTROLS_ID}
    )
    app.open("Messages")
    await app.tap("Use camera")
    assert "Not read" in (await app.wait("Save draft", "gone")).error["message"]
    await app.tap("Allow")
    assert app.state.camera == "allowed"


async def test_a_command_that_did_nothing_is_no_success(app):
    app.open("Fields")
    await app.tap("First name")
    app.phone.ignored = {"hide_keyboard", "lock", "alert"}
    hidden = await app.caller.attempt("appium_mobile_keyboard", action="hide")
    locked = await app.caller.attempt("appium_mobile_device_control", action="lock")
    app.state.prompt = True
    answered = await app.caller.attempt("appium_alert", action="accept")
    assert [hidden.code, locked.code, answered.code] == ["effect_absent"] * 3
    assert len(set(events(app.phone, "hide_keyboard", "lock", "alert"))) == 3
