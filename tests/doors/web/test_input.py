import pytest

from appium_mcp.doors.web.live.inputs import MAX_TYPED_CHARACTERS
from tests.doors.web.phones import centre_of, live_link
from tests.doors.web.watching import send, tap_at, watching
from tests.standins.controls import CONTROLS_ID
from tests.support.faults import answer_with, ends_with, w3c_error
from tests.support.lab import running_lab
from tests.support.programs import free_port

CODE = "481516"


@pytest.fixture
async def link(driving):
    return await live_link(driving.caller, control=True)


@pytest.mark.promise(14)
async def test_each_input_is_an_audited_call_and_typed_text_is_kept_nowhere(driving, link, capfd):
    lab, app = driving.lab, driving.phone.app
    lab.audit_lines.clear()
    field = await centre_of(lab, link, "username")
    for each in (tap_at(field), {"kind": "text", "text": CODE + "x"}, {"kind": "backspace"}):
        assert await send(lab.http, link, **each) == (200, None)
    assert app.username == CODE
    assert [(line["tool"], line["caller"], line["sessionId"]) for line in lab.audit] == [
        (tool, "key:first", driving.session_id)
        for tool in ("appium_gesture", "appium_set_value", "appium_set_value")
    ]
    assert all(line["requestId"].startswith("live-") for line in lab.audit)

    types = ends_with(("/actions", "/value", "/execute/sync"))
    answer_with(lab.appium, types, lambda: w3c_error(message=f"No key for {CODE}"))
    assert await send(lab.http, link, kind="text", text=CODE) == (409, "device_error")
    trace = await driving.caller.call("appium_generate_tests", format="trace")
    assert trace.data["steps"][1]["typed"]["withheld"] == "typed"
    assert CODE not in f"{trace.text} {lab.audit} {capfd.readouterr()}"


async def test_swipes_long_presses_and_keys_reach_the_phone(driving, link):
    http, phone = driving.lab.http, driving.phone
    phone.app.signed_in = True
    swipe = {**tap_at((0.5, 0.8)), "kind": "swipe", "end": [225, 450], "ms": 300}
    assert await send(http, link, **swipe) == (200, None)
    assert phone.app.scrolled > 0
    await send(http, link, **{**tap_at((0.5, 0.8)), "kind": "long_press", "ms": 900})
    assert phone.events[-1].kind == "long_press"
    await send(http, link, kind="home")
    assert phone.page == "home"


async def test_a_tap_on_a_picture_from_before_a_rotation_touches_nothing(driving, link):
    turned = {"kind": "tap", "frame": [990, 450], "start": [100, 100]}
    assert await send(driving.lab.http, link, **turned) == (409, "stale_element")
    assert not driving.phone.events


@pytest.mark.promise(1)
async def test_input_can_name_no_other_tool_or_session(lab):
    session_id = await lab.caller().create()
    link, other = await live_link(lab.caller(), control=True), await lab.caller("second").create()
    lab.appium.requests.clear()
    for bad in (
        {"kind": "back", "sessionId": other},
        {"kind": "delete"},
        {"tool": "appium_session_management", "arguments": {"action": "delete"}},
        {**tap_at((0.5, 0.5)), "frame": [0, 0]},
        {**tap_at((0.5, 0.5)), "start": [-1, "NaN"]},
        {"kind": "text", "text": "x" * (MAX_TYPED_CHARACTERS + 1)},
    ):
        assert await send(lab.http, link, **bad) == (400, "invalid_arguments"), bad
    assert await send(lab.http, link, kind="text", text="x" * 100_000) == (413, "too_large")
    assert lab.commands() == []

    app = lab.appium.sessions[session_id].phone.app
    app.focus, longest = "username", "😀" * MAX_TYPED_CHARACTERS
    assert await send(lab.http, link, kind="text", text=longest) == (200, None)
    assert app.username == longest


@pytest.mark.promise(14)
async def test_the_inspectors_locators_find_their_elements_and_show_no_password(driving, link):
    driving.phone.app.password = "open sesame"
    response = await driving.lab.http.get(f"{link}/elements")
    elements = (await response.json())["elements"]
    assert {"username", "password", "sign-in"} <= {each["locator"]["selector"] for each in elements}
    assert "open sesame" not in await response.text()
    for each in elements:
        await driving.caller.call("appium_find_element", **each["locator"])


@pytest.mark.real
@pytest.mark.xdist_group("appium")
async def test_through_the_real_drivers(tmp_path, real_appium, platform):
    udid = f"{platform}-0"
    entry = f'udid = "{udid}"\ncapabilities = {{'
    assert entry in real_appium.inventory
    # The stand-ins serve no video, so this also shows the fall back to screenshots.
    inventory = real_appium.inventory.replace(entry, f"{entry} mjpegServerPort = {free_port()},")
    async with running_lab(tmp_path, inventory=inventory) as lab:
        session_id = await lab.caller().create(platform, device=udid)
        link = await live_link(lab.caller(), control=True)
        async with watching(lab.http, link) as watcher:
            before = await watcher.frame()
            assert before["source"] == "screenshots"
            field = await centre_of(lab, link, "username")
            for each in (
                tap_at(field),
                {"kind": "text", "text": CODE + "x"},
                {"kind": "backspace"},
            ):
                assert await send(lab.http, link, **each) == (200, None)
            assert (await watcher.frame())["picture"] != before["picture"]
        assert real_appium.phones[udid].app.username == CODE
        await lab.caller().delete(session_id)


@pytest.mark.parametrize("parts", [[CODE], [CODE[0], CODE[1:4], CODE[4:]]])
async def test_a_code_reaches_six_boxes_once_however_it_is_typed(driving, link, parts):
    phone = driving.phone
    phone.activate(CONTROLS_ID)
    phone.controls.open("Verification")
    phone.controls.give_focus("code-1")
    for text in parts:
        assert await send(driving.lab.http, link, kind="text", text=text) == (200, None)
    assert phone.controls.code == CODE


async def test_a_persons_slip_is_no_failure_of_the_session(lab):
    caller = lab.caller()
    session_id = await caller.create("ios")
    status, _ = await send(lab.http, await live_link(caller, control=True), kind="back")
    assert status == 409
    await caller.delete(session_id)
    [row] = (await caller.call("appium_history")).data["sessions"]
    assert row["outcome"] == "completed"
