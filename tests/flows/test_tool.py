"""appium_flow, and with it the engine's commands, judged by the phone's own state."""

import pytest

from tests.flows.conftest import SIGN_IN
from tests.rules.secrets.test_typing import TEXT, store
from tests.tools.device.conftest import answers

CONTROLS = "- launchApp: com.example.controls\n"


def taps(phone):
    return [each.target for each in phone.events if each.kind == "tap"]


async def passes(play, flow, **arguments):
    reply = await play(flow, **arguments)
    assert not reply.error, reply.text
    return reply


async def test_a_sign_in_is_replayed_in_one_call_and_each_step_is_audited(driving, play):
    await passes(play, SIGN_IN.replace("Text: ci-bot", "Text: ${WHO}"), env={"WHO": "ci-bot"})
    app = driving.phone.app
    assert (app.username, app.password, app.signed_in) == ("ci-bot", "007", True)
    assert [each.get("tool") for each in driving.lab.audit].count("appium_set_value") == 2


async def test_a_failure_names_its_line_and_the_nearest_labels_and_mends_nothing(driving, play):
    flow = "- extendedWaitUntil: {visible: Sign im, timeout: 100}\n- tapOn: Sign in"
    error = (await play(flow)).error
    assert (error["line"], error["nearest"][0], error["retryable"]) == (3, "Sign in", False)
    assert taps(driving.phone) == []


@pytest.mark.parametrize("last", ["nope", "inputText: ${UNSET}", "evalScript: ${1 + 1}"])
async def test_a_flow_is_checked_whole_before_its_first_step(driving, play, last):
    error = (await play(f"- tapOn: Sign in\n- {last}")).error
    assert "flow:4:" in error["message"]
    assert driving.lab.commands() == []


async def test_blocks_conditions_and_hooks(driving, platform):
    flow = """\
env: {WHO: outer}
onFlowStart: [{tapOn: Username}]
onFlowComplete: [{inputText: "!"}]
---
- runFlow: {when: {platform: iOS}, commands: [{inputText: i}]}
- runFlow: {when: {true: "${UNSET}"}, commands: [{inputText: never}]}
- runFlow: {when: {visible: Sign.*}, env: {WHO: inner}, commands: [{inputText: "${WHO}"}]}
- repeat: {times: 2, commands: [{inputText: "${WHO}"}]}
- eraseText: 2
- assertTrue: {condition: "0", optional: true}
- inputText: \\${WHO}
- assertTrue: "false"
- inputText: never
"""
    error = await driving.caller.refused("appium_flow", flow=flow)
    assert error["line"] == 12
    assert driving.phone.app.username == "i" * (platform == "ios") + "innerouterout${WHO}!"


async def test_typing_that_does_not_arrive_fails(driving, play):
    driving.phone.keyboard_fault = lambda text: text[1:]
    assert (await play("- tapOn: Username\n- inputText: hello")).code == "effect_absent"


async def test_scrolling_copying_and_erasing(driving, play):
    flow = """\
- scrollUntilVisible: {element: Item 30, centerElement: true}
- copyTextFrom: Item 3\\d
- tapOn: Sign out
- tapOn: Username
- inputText: old
- eraseText
- pasteText
"""
    await passes(play, SIGN_IN + flow)
    assert driving.phone.app.username == "Item 30"


async def test_points_swipes_and_keys(driving, play):
    flow = """\
- tapOn: {text: Sign in, point: "10%,50%", repeat: 2}
- assertVisible: Enter a username.*
- longPressOn: {point: "50%,50%"}
"""
    await passes(play, flow)
    assert taps(driving.phone) == ["sign-in", "sign-in"]
    await passes(play, SIGN_IN + "- swipe: {direction: UP, from: Item 5}")
    assert driving.phone.app.scrolled > 0
    await passes(play, "- pressKey: home")
    assert driving.phone.page == "home"


@pytest.mark.parametrize(
    "step", ["tapOn: {point: '90,5000'}", "swipe: {start: '5000,9', end: '9,9'}"]
)
async def test_a_point_of_a_larger_phone_fails(play, step):
    assert "is off this screen" in (await play(f"- {step}")).error["message"]


async def test_what_is_covered_is_not_visible(driving, play):
    flow = "- tapOn: Basket\n- tapOn: Review order\n- assertNotVisible: Delete\n"
    reply = await play(CONTROLS + flow + "- extendedWaitUntil: {visible: Delete, timeout: 0}")
    assert reply.error["line"] == 7


async def test_the_device_is_set_and_its_modes_are_put_back(driving, play, platform):
    flow = """\
- launchApp: {clearState: true, clearKeychain: true, permissions: {camera: deny}}
- setLocation: {latitude: 52.5, longitude: 13.4}
- setOrientation: landscapeLeft
- toggleDarkMode
- assertDarkMode
- setAirplaneMode: {value: enabled, optional: true}
"""
    reply, phone = await passes(play, flow), driving.phone
    camera = "android.permission.CAMERA" if platform == "android" else "camera"
    assert phone.permissions["com.example.demo", camera] == "no"
    assert (phone.location[:2], phone.orientation) == ((52.5, 13.4), "LANDSCAPE")
    assert (phone.dark_mode, phone.airplane_mode) == (True, platform == "android")
    assert ("Not done" in reply.text) == (platform == "ios")
    phone.ignored = {"dark_mode"}
    assert (await play("- setDarkMode: disabled")).code == "effect_absent"
    phone.ignored = set()
    await driving.caller.delete(driving.session_id)
    await driving.lab.settle()
    assert not phone.dark_mode and not phone.airplane_mode


@pytest.mark.parametrize("body", ["[]", "[{assertTrue: {condition: 'false', optional: true}}]"])
async def test_an_endless_loop_is_stopped(play, body):
    assert (await play(f"- repeat: {{optional: true, commands: {body}}}")).code == "too_large"


@pytest.mark.promise(32)
async def test_a_secret_is_typed_by_name_exported_by_name_and_never_copied(driving, play):
    await store("--any-field")
    typing = "- launchApp\n- tapOn: Password\n- inputText: ${secrets.SHOP_PASSWORD}\n"
    await passes(play, typing)
    exported = (await driving.caller.call("appium_generate_tests", format="maestro")).text
    assert driving.phone.app.password == TEXT and exported.endswith(typing)
    shown = "- tapOn: Username\n- inputText: ${PW}\n"
    await passes(play, shown, env={"PW": "${secrets.SHOP_PASSWORD}"})
    seen = await driving.caller.call("appium_wait", strategy="maestro", selector="Username")
    assert driving.phone.app.username == TEXT and "c0rrect" not in str(seen.result)


async def test_an_export_tells_namesakes_apart(driving, play, platform):
    await passes(play, "- launchApp")
    driving.phone.app.error = "Sign in"
    driving.phone.epoch += 1
    await driving.caller.call("appium_gesture", action="tap", strategy="text", selector="Sign in")
    exported = (await driving.caller.call("appium_generate_tests", format="maestro")).text
    told_by = "id: sign-in" if platform == "ios" else "text: Sign in\n    index: 0"
    assert exported.endswith(f"- tapOn:\n    {told_by}\n")


async def test_a_code_is_typed_across_its_boxes(driving, play):
    await passes(play, CONTROLS + "- tapOn: Verification")
    driving.phone.controls.give_focus("code-1")
    driving.phone.epoch += 1
    await passes(play, "- inputText: 123456")
    assert driving.phone.controls.code == "123456"


@pytest.mark.parametrize("condition", ["1 == 2", "${A} == ${B}", "${A} == 2"])
async def test_an_assertion_that_could_never_be_false_fails(play, condition):
    reply = await play(f"- assertTrue: {condition}", env={"A": "1", "B": "2"})
    assert "could never be false" in reply.error["message"]
    block = f"- runFlow:\n    when:\n      true: {condition}\n    commands: [back]"
    reply = await play(block, env={"A": "1", "B": "2"})
    assert "could never be false" in reply.error["message"]


async def test_a_sum_that_came_to_no_number_is_not_true(play):
    reply = await play("- assertTrue: ${TOTAL}", env={"TOTAL": "NaN"})
    assert "is not true" in reply.error["message"]


async def test_clearing_an_app_that_is_not_there_is_marked(play):
    assert "nothing was cleared" in (await passes(play, "- clearState: com.example.dmeo")).text


@pytest.mark.promise(27)
@pytest.mark.parametrize(
    ("step", "readings"),
    [
        ("setLocation: {latitude: 1, longitude: 2}", "getGeolocation getSimulatedLocation"),
        ("travel: {points: ['1, 2']}", "getGeolocation getSimulatedLocation"),
        ("pressKey: Lock", "isLocked"),
        ("stopApp", "queryAppState"),
        ("launchApp", "queryAppState"),
    ],
)
async def test_a_step_whose_effect_could_not_be_read_says_so(driving, play, step, readings):
    assert "could not be checked" not in (await passes(play, f"- {step}")).text
    await driving.caller.call("appium_mobile_device_control", action="unlock")
    await passes(play, "- launchApp")
    answers(driving.lab.appium, dict.fromkeys(readings.split(), Exception("No answer")))
    assert "could not be checked" in (await passes(play, f"- {step}")).text


async def test_permissions_that_cannot_be_read_back_are_marked_only_when_asked_for(play):
    assert "Line" not in (await passes(play, "- launchApp: {clearState: true}")).text
    reply = await passes(play, "- setPermissions: {permissions: {all: allow}}")
    assert "could not be checked" in reply.text
