"""A session that was explored on Android, as a flow that runs on both platforms."""

from pathlib import Path

import pytest

from tests.flows.conftest import run
from tests.support.lab import running_lab

EXPORTED = r"""# Run it with -e APP_PASSWORD=…
appId: com.example.demo
---
- launchApp
- tapOn: Username
- inputText: '007'
- tapOn: Password
- inputText: ${APP_PASSWORD}
- tapOn: Sign in
- assertVisible: .*\bWelcome\b.*
- runFlow:
    when:
      visible:
        text: Notifications
        checked: false
    commands:
    - tapOn: Notifications
- assertVisible:
    text: Notifications
    checked: true
- scrollUntilVisible:
    element: Item 25
    direction: DOWN
- tapOn: Sign out
- assertNotVisible: .*\bWelcome\b.*
"""


def by_text(selector):
    return {"strategy": "text", "selector": selector}


async def explore(caller):
    session = await caller.create("android")
    await caller.call("appium_app_lifecycle", action="activate", id="com.example.demo")
    await caller.call("appium_set_value", **by_text("Username"), text="007")
    await caller.call("appium_set_value", **by_text("Password"), text="hunter2")
    await caller.call("appium_gesture", action="tap", **by_text("Sign in"))
    await caller.call("appium_wait", **by_text("Welcome"))
    await caller.call("appium_set_value", **by_text("Notifications"), text="on")
    await caller.call("appium_gesture", action="scroll_to_element", **by_text("Item 25"))
    await caller.call("appium_gesture", action="tap", **by_text("Sign out"))
    await caller.call("appium_wait", **by_text("Welcome"), state="gone")
    flow = (await caller.call("appium_generate_tests", format="maestro")).text
    await caller.delete(session)
    return flow


async def test_the_export_is_by_labels_and_holds_no_password(lab):
    assert await explore(lab.caller()) == EXPORTED


async def test_text_stays_text_and_what_cannot_be_repeated_is_left_out_only_on_request(driving):
    caller, phone = driving.caller, driving.phone
    await caller.call("appium_app_lifecycle", action="activate", id="com.example.demo")
    await caller.call("appium_set_value", **by_text("Username"), text="${a} \\${b}: #c")
    await caller.call("appium_gesture", action="pinch_zoom", scale=2)
    refusal = (await caller.refused("appium_generate_tests", format="maestro"))["message"]
    assert "appium_gesture pinch_zoom" in refusal and "partial" in refusal
    flow = (await caller.call("appium_generate_tests", format="maestro", partial=True)).text
    assert flow.endswith("# Left out: appium_gesture pinch_zoom\n")
    phone.app.username = ""
    await caller.call("appium_flow", flow=flow)
    assert phone.app.username == "${a} \\${b}: #c"


@pytest.mark.parametrize("platform", ["android"])
@pytest.mark.parametrize(
    "step",
    [
        "setLocation:\n    latitude: 0.0\n    longitude: 13.4",
        "setOrientation: LANDSCAPE_LEFT",
        "setDarkMode: enabled",
        "setAirplaneMode: disabled",
        "setPermissions:\n    appId: com.example.demo\n    permissions:\n      all: deny",
    ],
)
async def test_a_change_to_the_device_is_exported_as_it_was_played(driving, step):
    await driving.caller.call("appium_flow", flow=f"- {step}")
    flow = (await driving.caller.call("appium_generate_tests", format="maestro")).text
    assert flow.endswith(f"- {step}\n")


@pytest.mark.real
@pytest.mark.xdist_group("appium")
@pytest.mark.timeout(300)
async def test_it_passes_through_both_real_drivers_and_fails_where_the_app_breaks(
    tmp_path, real_appium, monkeypatch
):
    phones = [real_appium.phones[name] for name in ("android-0", "ios-0")]
    flags = ("explored.yaml", "--device=android-0", "--device=ios-0", "-e", "APP_PASSWORD=pw")
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        Path("explored.yaml").write_text(await explore(lab.caller()))
        for phone in phones:
            phone.events.clear()
        ran = await run(lab, *flags, who="first")  # The phone is kept for whoever signed in.
        assert ran.status == 0 and "2 passed" in ran.out, ran
        for phone in phones:
            tapped = [each.target for each in phone.events if each.kind == "tap"]
            assert tapped[-3:] == ["sign-in", "notifications", "sign-out"]

        demo, press = type(phones[0].app), type(phones[0].app).press
        monkeypatch.setattr(demo, "press", lambda app, name: name == "sign-in" or press(app, name))
        ran = await run(lab, *flags, "--find-seconds=3", who="first")
        assert ran.status == 1
        assert ran.out.count("explored.yaml:10: assertVisible .*\\bWelcome") == 2, ran
    assert not real_appium.sessions()
