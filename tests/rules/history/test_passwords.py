"""A password that its caller or the app repeats is in no record of the session."""

import pytest

from tests.doors.webdriver.client import Suite
from tests.rules.history.reading import details
from tests.rules.secrets.test_typing import store

pytestmark = pytest.mark.promise(14)
FIELD = {"strategy": "accessibility id", "selector": "password"}
PASSWORD = "#Tr0ub4dor!"


async def look_for(caller, text):
    await caller.refused("appium_wait", strategy="text", selector=text, timeoutMs=0)


async def records_of(driving):
    """The trace while the session runs, and its trace, history and screens afterwards."""
    caller, lab, session = driving.caller, driving.lab, {"sessionId": driving.session_id}
    texts = [(await caller.call("appium_generate_tests", format="trace")).text]
    await caller.delete(driving.session_id)
    await lab.settle()
    texts.append((await caller.call("appium_generate_tests", format="trace", **session)).text)
    texts.append(str(await details(caller, **session)))
    entry = await lab.services.history.of_session("key:first", driving.session_id)
    screens = lab.services.failure_screens
    ids = await screens.ids_of(entry.session)
    return texts, [await screens.read(entry.session, each) for each in ids]


@pytest.mark.parametrize("door", ["tool", "secret", "suite"])
async def test_a_password_is_masked_wherever_it_is_repeated(driving, door):
    caller, suite = driving.caller, Suite.of(driving.lab)
    suite.session_id = driving.session_id
    if door != "secret":  # Whose text a caller cannot know beforehand.
        await look_for(caller, f"Before {PASSWORD}")
        await driving.lab.pass_time()
    if door == "suite":
        await suite.command("POST", f"{await suite.find('password')}/value", {"text": PASSWORD})
    elif door == "secret":
        await store(text=PASSWORD)
        await caller.call("appium_set_value", **FIELD, secret="SHOP_PASSWORD")
    else:
        await caller.call("appium_set_value", **FIELD, text=PASSWORD)
    await look_for(caller, f"After {PASSWORD}")
    await suite.script("lab: result", status="failed", reason=f"Refused {PASSWORD}")
    driving.phone.app.error = f"{PASSWORD} is wrong"
    await look_for(caller, "Welcome")

    texts, (echoed, plain, *_) = await records_of(driving)
    for text in texts:
        assert f"After {'•' * len(PASSWORD)}" in text
        assert "ub4dor" not in text
    assert (echoed.picture, "ub4dor" in echoed.snapshot) == (None, False)
    assert plain.picture


async def test_the_password_password_leaves_the_export_whole(driving):
    await driving.caller.call("appium_set_value", **FIELD, text="password")
    trace = (await driving.caller.call("appium_generate_tests", format="trace")).data
    assert trace["steps"][-1]["typed"]["target"]["locator"] == ["accessibility id", "password"]


async def test_a_password_that_is_a_word_of_the_trace_leaves_it_readable(driving):
    await driving.caller.call("appium_mobile_device_control", action="set_dark_mode", on=True)
    await driving.caller.call("appium_set_value", **FIELD, text="dark")
    trace = (await driving.caller.call("appium_generate_tests", format="trace")).data
    assert trace["steps"][0]["typed"] == {"kind": "mode", "mode": "dark", "on": True}
