"""Approvals, judged by whether the app is still on the phone."""

import asyncio

import pytest

from appium_mcp.flows.commands import planned_calls
from appium_mcp.flows.reader import read_flow_text
from appium_mcp.rules.approvals.service import (
    DECIDED_SECONDS,
    MAX_REQUESTS_PER_CALLER,
    PENDING_SECONDS,
)
from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.auth.issuer import running_issuer
from tests.doors.web.watching import send, tap_at
from tests.doors.webdriver.client import Suite
from tests.flows.conftest import SIGN_IN, run, write
from tests.rules.guard_rails.conftest import APPS, RULES, UNINSTALL, decide, held, waiting
from tests.support.lab import Clock, running_lab, simulated_appium, token, until

pytestmark = pytest.mark.promise(34)


@pytest.fixture
def platform():
    return "android"


async def test_a_held_call_runs_once_after_a_person_has_seen_it(driving):
    lab, caller, phone = driving.lab, driving.caller, driving.phone
    request_id = await held(caller, APPS, **UNINSTALL)
    assert await held(caller, APPS, **UNINSTALL, confirmationId=request_id) == request_id
    assert lab.commands() == []
    (shown,) = await waiting(lab)
    assert {name: shown[name] for name in ("caller", "call", "arguments", "device")} == {
        "caller": "key:first",
        "call": f"{APPS}.uninstall",
        "arguments": {"id": NOTES_ID},
        "device": phone.udid,
    }
    assert shown["destructive"]

    assert (await decide(lab, request_id)).data["state"] == "approved"
    await held(caller, APPS, **UNINSTALL)
    await caller.call(APPS, **UNINSTALL, confirmationId=request_id)
    assert NOTES_ID not in phone.installed
    assert lab.audit[-1]["notes"] == {"confirmationId": request_id, "approvedBy": "key:approver"}
    phone.install(NOTES_ID)
    error = await caller.refused(APPS, **UNINSTALL, confirmationId=request_id)
    assert error["message"].startswith("That approval has expired, was used")
    assert NOTES_ID in phone.installed
    assert (await caller.call("appium_history")).data["sessions"][0]["failures"] == 0


async def test_destructive_is_by_action_and_never_holds_a_phone_back(driving):
    await driving.caller.call(APPS, action="activate", id=NOTES_ID)
    tools = {tool["name"]: tool for tool in await driving.caller.tools()}
    assert "confirmationId" in tools[APPS]["inputSchema"]["properties"]
    assert "confirmationId" not in tools["appium_gesture"]["inputSchema"]["properties"]
    assert "appium_approvals" not in tools
    assert not tools["appium_gesture"]["annotations"]["destructiveHint"]
    await driving.caller.delete(driving.session_id)


async def test_it_serves_no_other_session_or_arguments(driving):
    lab, caller = driving.lab, driving.caller
    request_id = await held(caller, APPS, **UNINSTALL)
    await decide(lab, request_id)
    given = {"confirmationId": request_id}
    await held(caller, APPS, **UNINSTALL | {"id": "com.example.demo"}, **given)
    await held(caller, APPS, **UNINSTALL | {"action": "clear"}, **given)
    other = await caller.create("ios")
    await held(caller, APPS, **UNINSTALL, sessionId=other, **given)

    assert all(len(phone.installed) == 4 for phone in lab.phones.values())


async def test_it_serves_no_other_caller(tmp_path):
    async with running_lab(tmp_path, auth=RULES | {"confirm": "appium_artifacts"}) as lab:
        await decide(lab, request_id := await held(lab.caller(), "appium_artifacts", action="list"))
        given = {"action": "list", "confirmationId": request_id}
        await held(lab.caller("second"), "appium_artifacts", **given)
        await lab.caller().call("appium_artifacts", **given)


async def test_an_approved_release_is_of_the_holder_that_was_shown(lab):
    admin, release = lab.caller("admin"), {"action": "release", "device": "android-0"}
    session_id = await lab.caller().create(device="android-0")
    request_id = await held(admin, "appium_devices", **release)
    assert (await decide(lab, request_id)).data["affects"]["holder"] == "key:first"
    await lab.caller().delete(session_id)
    await lab.caller("second").create(device="android-0")
    request_id = await held(admin, "appium_devices", **release, confirmationId=request_id)
    await lab.caller("second").call("appium_snapshot")
    await decide(lab, request_id)
    await admin.call("appium_devices", **release, confirmationId=request_id)
    assert (await lab.caller("second").attempt("appium_snapshot")).error


async def test_a_request_and_an_approval_expire(driving):
    lab, caller = driving.lab, driving.caller
    request_id = await held(caller, APPS, **UNINSTALL)
    lab.clock.offset += PENDING_SECONDS + 1
    assert (await decide(lab, request_id)).code == "not_found"
    request_id = await held(caller, APPS, **UNINSTALL)
    await decide(lab, request_id)
    lab.clock.offset += DECIDED_SECONDS + 1
    assert await held(caller, APPS, **UNINSTALL, confirmationId=request_id) != request_id


async def test_a_denial_gives_its_reason_and_stands(driving):
    lab = driving.lab
    request_id = await held(driving.caller, APPS, **UNINSTALL)
    await decide(lab, request_id, "deny", reason="The notes are needed.")
    assert "already denied" in (await decide(lab, request_id)).error["message"]
    error = await driving.caller.refused(APPS, **UNINSTALL, confirmationId=request_id)
    assert (error["code"], "The notes are needed." in error["message"]) == ("not_allowed", True)


async def test_the_credential_that_asked_cannot_approve(lab):
    admin = lab.caller("admin")
    await admin.create()
    request_id = await held(admin, APPS, **UNINSTALL)
    login = await lab.caller_with(None).call("auth_login", apiKey=token("admin"))
    approve = {"action": "approve", "confirmationId": request_id}
    for caller in (admin, lab.caller_with(login.data["sessionToken"])):
        assert (await caller.refused("appium_approvals", **approve))["code"] == "not_allowed"
    refusal = await lab.caller("second").refused("appium_approvals", **approve)
    assert "appium:approve" in refusal["message"]
    assert [each["state"] for each in await waiting(lab)] == ["pending"]


@pytest.mark.parametrize("id_in_the_step", [False, True])
async def test_a_batch_is_held_whole(driving, id_in_the_step):
    lab, caller, phone = driving.lab, driving.caller, driving.phone
    home = {"tool": "appium_mobile_press_key", "arguments": {"key": "HOME"}}
    steps = [home, {"tool": APPS, "arguments": dict(UNINSTALL)}]
    request_id = await held(caller, "appium_batch", steps=steps)
    assert lab.commands() == []
    assert (await waiting(lab))[0]["arguments"] == {"steps": steps}
    await decide(lab, request_id)
    await held(caller, "appium_batch", steps=steps[1:], confirmationId=request_id)
    given = {"confirmationId": request_id}
    steps[1]["arguments"] |= given if id_in_the_step else {}
    await caller.call("appium_batch", steps=steps, **({} if id_in_the_step else given))
    assert NOTES_ID not in phone.installed


def cleared(phone):
    return [each.target for each in phone.events if each.kind == "clear_app"]


async def test_a_flow_is_held_whole_also_inside_a_batch(driving):
    lab, caller = driving.lab, driving.caller
    flow = f"appId: {NOTES_ID}\n---\n- launchApp\n- clearState\n- launchApp: {{clearState: true}}"
    await held(caller, "appium_batch", steps=[{"tool": "appium_flow", "arguments": {"flow": flow}}])
    request_id = await held(caller, "appium_flow", flow=flow)
    assert lab.commands() == []
    assert [each["heldFor"] for each in await waiting(lab)] == [[f"{APPS}.clear"]] * 2
    await decide(lab, request_id)
    await caller.call("appium_flow", flow=flow, confirmationId=request_id)
    await held(caller, "appium_flow", flow=flow, confirmationId=request_id)
    assert cleared(driving.phone) == [NOTES_ID, NOTES_ID]


async def test_an_approval_covers_no_step_that_it_did_not_show(tmp_path):
    rules = RULES | {"confirm": "destructive,appium_mobile_device_info"}
    flow = f"appId: {NOTES_ID}\n---\n- clearState\n- assertLightMode"
    async with running_lab(tmp_path, auth=rules) as lab:
        caller = lab.caller()
        await caller.create(device="android-0")
        await decide(lab, first := await held(caller, "appium_flow", flow=flow))
        second = await held(caller, "appium_flow", flow=flow, confirmationId=first)
        (request,) = await waiting(lab)
        assert request["heldFor"] == [f"{APPS}.clear", "appium_mobile_device_info.dark_mode"]
        await held(caller, "appium_flow", flow=flow, confirmationId=second)
        await decide(lab, second, "deny")
        assert "denied" in (await caller.refused("appium_flow", flow=flow))["message"]
        assert cleared(lab.phones["android-0"]) == [NOTES_ID]


async def test_the_changes_that_a_flow_makes_are_foreseen(tmp_path):
    flow = f"""appId: com.example.demo\n---\n- launchApp: {{clearState: true}}\n{SIGN_IN}
- scroll\n- swipe: {{direction: UP}}\n- setDarkMode: enabled\n- setOrientation: PORTRAIT
- setLocation: {{latitude: 1, longitude: 2}}\n- openLink: demo://home
- pressKey: Home\n- stopApp"""
    async with running_lab(tmp_path) as lab:
        await lab.caller().create(device="android-0")
        await lab.caller().call("appium_flow", flow=flow)
    called = {".".join(filter(None, (each["tool"], each.get("action")))) for each in lab.audit}
    unforeseen = called - planned_calls(read_flow_text(flow, None))
    reads = {"appium_wait", "appium_get_window_size"}
    assert unforeseen - reads == {"appium_session_management.create", "appium_flow"}


@pytest.mark.parametrize(
    ("step", "call"),
    [
        ("doubleTapOn: {text: Like, delay: 300}", "appium_gesture.tap"),
        ("pressKey: Back", "appium_gesture.back"),
        ("pressKey: Lock", "appium_mobile_device_control.lock"),
        ("launchApp: {url: 'https://example.com'}", f"{APPS}.deep_link"),
    ],
)
def test_a_step_that_another_tool_carries_out_is_foreseen(step, call):
    assert call in planned_calls(read_flow_text(f"appId: com.example.demo\n---\n- {step}", None))


async def test_a_request_ends_with_its_session(driving):
    request_id = await held(driving.caller, APPS, **UNINSTALL)
    await driving.caller.delete(driving.session_id)
    assert await waiting(driving.lab) == []
    assert (await decide(driving.lab, request_id)).code == "not_found"


async def test_putting_a_caller_out_never_waits(lab):
    await lab.caller("admin").call("auth_callers", action="block", caller="key:second")
    assert (await lab.caller("second").refused("auth_whoami"))["code"] == "caller_blocked"


@pytest.mark.parametrize(
    ("listed", "command", "parameters"),
    [
        ("appium_mobile_device_control.set_dark_mode", "setUiMode", {"mode": "night"}),
        ("appium_mobile_device_control.set_dark_mode", "setAppearance", {"style": "dark"}),
        ("appium_mobile_device_control", "setConnectivity", {"airplaneMode": True}),
        ("appium_mobile_device_control.clear_keychain", "clearKeychains", {}),
        ("appium_alert.dismiss", "alert", {"action": "dismiss"}),
    ],
)
async def test_a_suites_command_is_held_as_the_tool_that_does_the_same(
    tmp_path, listed, command, parameters
):
    async with running_lab(tmp_path, auth=RULES | {"confirm": listed}) as lab:
        await (suite := Suite.of(lab)).start()
        assert "must approve" in (await suite.script(f"mobile: {command}", **parameters)).message


async def test_a_create_that_brings_an_app_is_an_install(tmp_path):
    async with running_lab(tmp_path, auth=RULES | {"confirm": f"{APPS}.install"}) as lab:
        create = {"action": "create", "platform": "android"}
        for app in ({"app": "artifact:a"}, {"capabilities": {"appium:options": {"app": "a"}}}):
            await held(lab.caller(), "appium_session_management", **create, **app)
        answer = await Suite.of(lab).try_to_start("Android", {"appium:app": "artifact:a"})
        assert "must approve" in answer.message
        await lab.caller().create()


@pytest.mark.slow
async def test_a_run_waits_at_the_step(lab):
    write("clear.yaml", f"- clearState: {NOTES_ID}")
    running = asyncio.create_task(run(lab, "clear.yaml", "--device=android-0"))
    (request,) = await until(lambda: waiting(lab))
    await decide(lab, request["confirmationId"])
    ran = await running
    assert (ran.status, f"must approve {APPS}.clear" in ran.err) == (0, True)


async def test_a_suite_sends_the_same_command_again(lab):
    suite, phone = Suite.of(lab), lab.phones["android-0"]
    await suite.start(device="android-0")
    by_route = await suite.attempt("POST", "appium/device/remove_app", {"appId": NOTES_ID})
    answer = await suite.script("mobile: removeApp", appId=NOTES_ID)
    assert (by_route.status, answer.status, "must approve" in answer.message) == (403, 403, True)
    request = (await waiting(lab))[1]
    assert (request["call"], request["arguments"]) == ("mobile: removeApp", {"appId": NOTES_ID})
    await decide(lab, request["confirmationId"])
    assert (await suite.script("mobile: removeApp", appId="com.example.demo")).status == 403
    assert (await suite.script("mobile: removeApp", appId=NOTES_ID)).status == 200
    assert (await suite.script("mobile: removeApp", appId=NOTES_ID)).status == 403
    assert [each.target for each in phone.events if each.kind == "uninstall"] == [NOTES_ID]


async def test_a_listed_create_is_held_at_both_doors(tmp_path):
    rules = RULES | {"confirm": "appium_session_management.create"}
    async with running_lab(tmp_path, auth=rules) as lab:
        await held(lab.caller(), "appium_session_management", action="create", platform="ios")
        assert (await Suite.of(lab).try_to_start()).error == "session not created"
        assert lab.commands() == []
        await decide(lab, (await waiting(lab))[1]["confirmationId"])
        await Suite.of(lab).start()


async def test_a_live_link_is_no_way_round(tmp_path):
    async with running_lab(tmp_path, auth=RULES | {"confirm": "appium_gesture"}) as lab:
        await lab.caller().create(device="android-0")
        link = await lab.caller().call("appium_devices", action="live_view", control=True)
        assert await send(lab.http, link.data["url"], **tap_at((0.5, 0.5))) == (403, "not_allowed")
        assert "tap" not in [each.kind for each in lab.phones["android-0"].events]


async def test_requests_are_limited_in_number_and_size(driving):
    steps = [{"tool": APPS, "arguments": {**UNINSTALL, "name": "x" * 40_000}}] * 6
    assert (await driving.caller.refused("appium_batch", steps=steps))["code"] == "too_large"
    for number in range(MAX_REQUESTS_PER_CALLER):
        await held(driving.caller, APPS, action="clear", id=f"app.number{number}")
    assert (await driving.caller.refused(APPS, **UNINSTALL))["code"] == "not_allowed"


@pytest.mark.parametrize(
    ("name", "said"),
    [(f"{APPS}.uninstal", f"Did you mean {APPS}.uninstall"), ("appium_approvals", "cannot wait")],
)
async def test_a_name_that_would_hold_nothing_stops_start_up(tmp_path, name, said):
    with pytest.raises(ConfigError, match=said):
        await running_lab(tmp_path, auth={"confirm": name}).__aenter__()


@pytest.mark.real
async def test_replicas_spend_an_approval_once(tmp_path, redis_server):
    async with simulated_appium() as appium:
        shared = {"appium": appium, "store": redis_server.url, "clock": Clock(), "auth": RULES}
        async with running_lab(tmp_path, **shared) as one, running_lab(tmp_path, **shared) as two:
            await one.caller().create(device="android-0")
            clear = {"action": "clear", "id": NOTES_ID}
            request_id = await held(one.caller(), APPS, **clear)
            await decide(two, request_id)
            tries = (
                lab.caller().attempt(APPS, **clear, confirmationId=request_id)
                for lab in (one, two) * 5
            )
            assert [each.code for each in await asyncio.gather(*tries)].count(None) == 1


async def test_a_renewed_token_is_the_same_credential_and_another_clients_is_not(tmp_path):
    async with (
        running_issuer() as issuer,
        running_lab(tmp_path, auth=RULES | {"oauth": issuer.entry()}) as lab,
    ):
        first, renewed, in_browser = (
            lab.caller_with(issuer.token(scope="appium:use appium:approve", azp=client, jti=jti))
            for client, jti in [("ide", "1"), ("ide", "2"), ("dashboard", "3")]
        )
        await first.create()
        approve = {"action": "approve", "confirmationId": await held(first, APPS, **UNINSTALL)}
        assert (await renewed.refused("appium_approvals", **approve))["code"] == "not_allowed"
        await in_browser.call("appium_approvals", **approve)


@pytest.mark.promise(14)
async def test_what_a_held_batch_or_flow_would_type_is_neither_shown_nor_stored(driving):
    typing = {"tool": "appium_set_value", "arguments": {"text": "hunter2"}}
    removal = {"tool": APPS, "arguments": UNINSTALL}
    await held(driving.caller, "appium_batch", steps=[typing, removal])
    flow = """
- tapOn: Zoë's 👩‍💻
- inputText: "hunter2, {x}"
- inputText: {text: hunter2}
- tapOn: {text: Next}
- inputText: ${PASSWORD}
- inputText: &app com.example.notes
- clearState: *app
"""
    await held(driving.caller, "appium_flow", flow=flow, env={"PASSWORD": "hunter2"})
    batch, played = (each["arguments"] for each in await waiting(driving.lab))
    assert batch["steps"][1] == removal
    assert played["flow"] == flow.replace('"hunter2, {x}"', "•••").replace("hunter2", "•••")
    assert "hunter2" not in str(await driving.lab.services.store.scan("approval/"))


async def test_typing_that_is_itself_held_is_shown_inside_a_batch(tmp_path):
    async with running_lab(tmp_path, auth=RULES | {"confirm": "appium_set_value"}) as lab:
        await lab.caller().create()
        steps = [{"tool": "appium_set_value", "arguments": {"text": "pay 900"}}]
        await held(lab.caller(), "appium_batch", steps=steps)
        assert (await waiting(lab))[0]["arguments"]["steps"] == steps
