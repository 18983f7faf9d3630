"""An exported test runs as it was given, and leaves the phone as the session did."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from appium_mcp.tools.device.apps import may_be_a_credential
from appium_mcp_devices.simulated.demo import APP_ID
from tests.flows.conftest import run
from tests.standins.controls import CONTROLS_ID
from tests.support.lab import running_lab, token
from tests.tools.device.conftest import upload_app
from tests.tools.screen.flows import by_text, sign_in_steps
from tests.tools.screen.test_real_drivers import run_exported

APPS, EXPORT = "appium_app_lifecycle", "appium_generate_tests"
LINK = "demo://shop/#!/item;size=(9)?a=1&b=${c}"
SIGNING_IN = "demo://open?token=4Xq9"
FELT = ("deep_link", "alert", "launch_arguments")


def felt(phone):
    return [(each.kind, each.target, each.detail) for each in phone.events if each.kind in FELT]


async def explore(caller, platform):
    await caller.call("appium_screen_recording", action="start")
    await caller.call(APPS, action="activate", id=APP_ID, arguments={"stage": "it's on", "n": 2})
    await caller.call("appium_batch", steps=sign_in_steps())
    for answer in ("accept", "dismiss"):
        await caller.call("appium_gesture", action="tap", **by_text("Show alert"))
        await caller.call("appium_alert", action=answer)
    await caller.call("appium_screenshot")
    await caller.call("appium_driver_settings", action="update", settings={"snapshotMaxDepth": 70})
    await caller.call(APPS, action="deep_link", url=LINK, id=APP_ID)
    await caller.call(APPS, action="deep_link", url=SIGNING_IN, id=APP_ID)
    if platform == "android":
        await caller.call("appium_mobile_device_control", action="set_dark_mode", on=True)
        camera = ["android.permission.CAMERA"]
        await caller.call("appium_mobile_permissions", action="update", permissions=camera)
    await caller.call("appium_screen_recording", action="stop")


@pytest.mark.real
@pytest.mark.xdist_group("appium")
@pytest.mark.timeout(300)
async def test_each_format_does_to_the_phone_what_the_session_did(
    real_appium, platform, tmp_path, tmp_path_factory, monkeypatch
):
    phone, kinds = real_appium.phones[f"{platform}-0"], ("pytest", "webdriverio", "maestro")
    android = {"appPackage": APP_ID, "appActivity": ".MainActivity"}
    app = android if platform == "android" else {"bundleId": APP_ID}
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        caller = lab.caller()
        session_id = await caller.create(platform, device=phone.udid, capabilities=app)
        await explore(caller, platform)
        recorded = felt(phone)
        codes = {kind: (await caller.call(EXPORT, format=kind)).text for kind in kinds}
        assert "4Xq9" not in str(codes) + (await caller.call(EXPORT, format="trace")).text
        await caller.delete(session_id)
        await lab.settle()
        assert [kind for kind, *_ in recorded].count("alert") == 2

        phone.wipe()
        Path("flow.yaml").write_text(flow := codes.pop("maestro"))
        assert (await run(lab, "flow.yaml", "--check")).status == 0
        session_id = await caller.create(platform, device=phone.udid, capabilities=app)
        variables = {"APP_PASSWORD": "pw", "APP_LINK": SIGNING_IN}
        await caller.call("appium_flow", flow=flow, env=variables)
        taps = [each.target for each in phone.events if each.kind == "tap"]
        assert taps[-3:] == ["button1", "show-alert", "button2"]
        assert felt(phone) == [each for each in recorded if each[0] != "alert"]
        await caller.delete(session_id)
        await lab.settle()

    monkeypatch.setenv("APP_LINK", SIGNING_IN)
    for kind, code in codes.items():
        phone.wipe()
        await run_exported(kind, code, tmp_path_factory, real_appium, phone, "pw")
        assert felt(phone) == recorded
        if platform == "android":
            assert phone.dark_mode
            assert phone.permissions[APP_ID, "android.permission.CAMERA"] == "yes"


@pytest.mark.parametrize("kind", ["pytest", pytest.param("webdriverio", marks=pytest.mark.real)])
async def test_the_build_the_clipboard_and_a_link_come_again_through_the_lab(
    lab, platform, tmp_path_factory, monkeypatch, kind
):
    caller, phone = lab.caller(), lab.phones[f"{platform}-0"]
    builds = [await upload_app(caller, platform, f"com.example.{name}") for name in "ab"]
    session_id = await caller.create(platform, device=phone.udid, app=builds[0])
    await caller.call(APPS, action="install", path=builds[1])
    await caller.call("appium_mobile_clipboard", action="set", content="private")
    await caller.call(APPS, action="deep_link", url=LINK, id=APP_ID)
    code = (await caller.call(EXPORT, format=kind)).text
    await caller.delete(session_id)
    await lab.settle()

    phone.wipe()
    monkeypatch.setenv("APPIUM_MCP_TOKEN", token("first"))
    monkeypatch.setenv("CLIPBOARD_TEXT", "pasted")
    door = SimpleNamespace(url=f"{lab.origin}/wd/hub", capabilities=lambda udid: {})
    await run_exported(kind, code, tmp_path_factory, door, phone, "")
    installed = [each.target for each in phone.events if each.kind == "install"]
    assert installed == ["com.example.a", "com.example.b"]
    assert "cGFzdGVk" in str([each.body for each in lab.commands()]) and "private" not in code
    assert felt(phone) == [("deep_link", None, LINK)]


async def test_a_link_that_repeats_a_password_becomes_a_variable(driving):
    await driving.caller.call("appium_set_value", **by_text("Password"), text="hunter2two")
    await driving.caller.call(APPS, action="deep_link", url="demo://open?p=hunter2two")
    code = (await driving.caller.call(EXPORT)).text
    assert "os.environ['APP_LINK']" in code and "hunter2" not in code


async def test_a_session_that_named_no_app_exports_the_one_that_it_used(driving):
    caller, phone = driving.caller, driving.phone
    phone.activate(CONTROLS_ID)
    await caller.call("appium_gesture", action="tap", **by_text("Choices"))
    flow = (await caller.call(EXPORT, format="maestro")).text
    phone.terminate(CONTROLS_ID)
    await caller.call("appium_flow", flow=flow)
    assert phone.controls.page == "Choices"


async def test_an_app_that_was_opened_by_its_icon_is_opened_so_again(driving):
    caller, phone = driving.caller, driving.phone
    phone.go_home()
    await caller.call("appium_gesture", action="tap", **by_text("Demo"))
    await caller.call("appium_set_value", **by_text("Username"), text="ann")
    await caller.call("appium_flow", flow=(await caller.call(EXPORT, format="maestro")).text)
    assert phone.app.username == "ann"
    assert [each.kind for each in phone.events].count("type") == 2


@pytest.mark.parametrize(("answer", "camera"), [("accept", "allowed"), ("dismiss", "denied")])
async def test_a_flow_meets_the_prompt_that_the_session_answered(driving, answer, camera):
    caller, phone = driving.caller, driving.phone
    await caller.call(APPS, action="activate", id=CONTROLS_ID)
    for label in ("Messages", "Use camera"):
        await caller.call("appium_gesture", action="tap", **by_text(label))
    await caller.call("appium_alert", action=answer)
    flow = (await caller.call(EXPORT, format="maestro")).text
    phone.clear_data(CONTROLS_ID)
    await caller.call("appium_flow", flow=flow)
    assert phone.controls.camera == camera
    assert not phone.permissions


@pytest.mark.parametrize(
    ("link", "withheld"),
    [
        ("https://shop.example/item/123e4567-e89b-12d3-a456-426614174000?colour=red", False),
        ("demo://login?next=/basket&author=ann", False),
        ("demo://cb#access_token=a", True),
        ("demo://cb?code=81", True),
        ("https://ann:pw@shop.example/", True),
        ("https://shop.example/basket;jsessionid=1", True),
        ("https://shop.example/reset-password/123e4567-e89b", True),
        ("https://shop.example/m/aGVsbG8gd29ybGQ9MTIzNDU2", True),
        ("demo://go?to=https%3A%2F%2Fa.example%2F%3FapiKey%3D1", True),
    ],
)
def test_a_link_that_may_sign_someone_in_is_not_kept(link, withheld):
    assert may_be_a_credential(link) is withheld
