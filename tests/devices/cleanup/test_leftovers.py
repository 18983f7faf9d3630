"""What a different caller finds on a phone, judged by the phone's own state."""

import base64
from functools import partial

import pytest

from appium_mcp.cli.doctor.lab_state import check_kept_phones
from appium_mcp_base.waiting import within
from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.phone import PERMISSIONS
from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.cli.join.hosts import AUTH, joined_host
from tests.devices.cleanup.steps import (
    APPS,
    DEVICES,
    FILES,
    clean,
    fill,
    go_home,
    keeping,
    phones_of,
    sign_in_by_the_icon,
    tap,
)
from tests.devices.lab.steps import create_error, queued, states
from tests.doors.webdriver.client import Suite
from tests.standins.apps import unreadable_apk
from tests.standins.controls import CONTROLS_ID
from tests.standins.simulated import StandInPhone
from tests.support.faults import answer_with, is_create, w3c_error
from tests.support.lab import inventory_for, running_lab, simulated_appium
from tests.tools.device.conftest import answers, hold, upload, upload_app

pytestmark = pytest.mark.promise(37)

PATHS = {"android": "/sdcard/Download/statement.txt", "ios": "/Downloads/statement.txt"}


async def push(caller, path, content=b"balance"):
    payload = base64.b64encode(content).decode()
    return await caller.attempt(FILES, action="push", remotePath=path, payloadBase64=payload)


@pytest.fixture
async def personal(tmp_path, real):
    """A lab whose phones no inventory lists. Its `phones` have their owner's note."""
    async with simulated_appium() as simulated:
        appium = real or simulated
        for phone in appium.phones.values():
            phone.store_in(NOTES_ID, "the owner's note")
        async with running_lab(tmp_path, appium=simulated, source=phones_of(appium)) as lab:
            yield lab, appium.phones


async def test_a_sign_in_keeps_the_phone_until_an_admin_erases_it(held):
    lab, name, second = held.lab, held.phone.udid, held.lab.caller("second")
    await sign_in_by_the_icon(held.caller)
    await held.caller.delete(held.session_id)

    refusal = await create_error(second, held.phone.platform, device=name, waitSeconds=60)
    assert f"action=clean device={name}" in refusal["message"]
    assert not refusal["retryable"]
    assert APP_ID not in str(await second.device(name))
    assert await keeping(lab, name) == [APP_ID]
    (finding,) = await check_kept_phones(lab.services.store)
    assert APP_ID in finding.message
    assert held.phone.app_data[APP_ID]

    assert (await clean(lab, name))["state"] == "free"
    await second.create(held.phone.platform, device=name)
    assert APP_ID not in held.phone.app_data
    assert not held.phone.app.signed_in


async def test_its_last_holder_gets_a_kept_phone_as_it_was_and_others_get_another(lab):
    first = await hold(lab, None, "android")
    await sign_in_by_the_icon(first.caller)
    await first.caller.delete(first.session_id)
    assert (await first.caller.device("android-0"))["capabilities"]["create"]

    for _ in range(2):
        for name, expected in (("second", "android-1"), ("first", "android-0")):
            session_id = await lab.caller(name).create()
            assert lab.appium.sessions[session_id].phone.udid == expected
            await lab.caller(name).delete(session_id)
    assert first.phone.app_data[APP_ID] == {"last user: ann"}


async def test_a_waiter_is_told_when_the_phone_that_it_waits_for_is_kept(lab):
    first = await hold(lab, None, "ios")
    waiting = await queued(lab, lab.caller("second"))
    await fill(first.caller, "Username", "ann")
    await first.caller.delete(first.session_id)
    await lab.pass_time()
    with pytest.raises(AssertionError, match="is kept"):
        await within(waiting, 20)


async def test_callers_alternate_on_a_listed_phone_whose_app_they_name(lab, platform):
    phone, named = lab.phones[f"{platform}-0"], {"android": "appPackage", "ios": "bundleId"}
    for name in ("first", "second", "first"):
        caller, asked = lab.caller(name), {named[platform]: APP_ID, "noReset": True}
        session_id = await caller.create(platform, device=phone.udid, capabilities=asked)
        assert APP_ID not in phone.app_data
        await sign_in_by_the_icon(caller, name)
        await caller.delete(session_id)
        assert phone.app_data[APP_ID] == {f"last user: {name}"}


async def test_typing_on_the_drawn_keyboard_is_typing(lab):
    suite, phone = Suite.of(lab), lab.phones["ios-0"]
    await suite.start("iOS")
    await suite.command("POST", f"{await suite.find('username')}/click")
    x, y = phone.screen.view("key-a").rect.centre
    await suite.script("mobile: tap", x=x, y=y)
    assert phone.app.username == "a"
    await suite.command("DELETE")
    assert await keeping(lab, "ios-0") == [APP_ID]


async def test_a_link_is_text_for_the_app_that_takes_it(held):
    await held.caller.call(APPS, action="deep_link", url="demo://sign-in/ann-token")
    await held.caller.delete(held.session_id)
    assert await keeping(held.lab, held.phone.udid) == [APP_ID]


async def test_taps_and_text_in_settings_keep_no_phone(driving):
    await tap(driving.caller, "Sign in")
    await go_home(driving.caller)
    await tap(driving.caller, "Settings")
    if driving.phone.platform == "android":
        await tap(driving.caller, "Search settings")
    await fill(driving.caller, "Search", "my wifi")
    await go_home(driving.caller)
    await driving.caller.delete(driving.session_id)
    assert (await states(driving.caller))[driving.phone.udid] == "free"
    assert driving.phone.settings.search == ""


async def test_a_pushed_file_stays_for_its_pusher_and_is_gone_for_the_next(held):
    lab, phone, path = held.lab, held.phone, PATHS[held.phone.platform]
    assert not (await push(held.caller, path)).error
    await held.caller.delete(held.session_id)
    await held.caller.delete(await held.caller.create(phone.platform, device=phone.udid))
    assert phone.files[path] == b"balance"

    await lab.caller("second").create(phone.platform, device=phone.udid)
    assert path not in phone.files


@pytest.mark.promise(38)
@pytest.mark.parametrize("path", ["/DCIM/me.jpg", "/DCIM"])
async def test_a_push_that_failed_deletes_nothing_that_was_there(lab, path):
    first = await hold(lab, None, "ios")
    first.phone.files["/DCIM/me.jpg"] = b"a photo"
    answers(lab.appium, {"pushFile": Exception("Permission denied")})
    assert (await push(first.caller, path)).error
    await first.caller.delete(first.session_id)
    await lab.caller("second").create("ios")
    assert first.phone.files["/DCIM/me.jpg"] == b"a photo"


async def test_a_phone_that_will_not_give_a_file_up_is_kept_and_the_create_goes_on(lab):
    first = await hold(lab, None, "android")
    await push(first.caller, PATHS["android"])
    await first.caller.delete(first.session_id)
    await lab.caller("tester").delete(await lab.caller("tester").create(device="android-1"))
    answers(lab.appium, {"deleteFile": Exception("Read-only file system")})

    session_id = await lab.caller("second").create()
    assert lab.appium.sessions[session_id].phone.udid == "android-1"
    assert "still kept" in (await clean(lab, "android-0"))["note"]
    assert (await clean(lab, "android-0", share=True))["state"] == "free"


async def test_what_a_suite_sets_is_put_back_at_the_end_of_its_session(any_lab, real):
    suite, phone = Suite.of(any_lab), (real or any_lab).phones["android-0"]
    await suite.start(device="android-0")
    for script, arguments in {
        "setConnectivity": {"wifi": False, "data": False, "airplaneMode": True},
        "setUiMode": {"mode": "night", "value": "yes"},
        "changePermissions": {"permissions": list(PERMISSIONS), "appPackage": APP_ID},
    }.items():
        assert not (await suite.script(f"mobile: {script}", **arguments)).error
    assert phone.airplane_mode and phone.dark_mode and not phone.radios["wifi"]
    await suite.command("DELETE")
    assert not (phone.airplane_mode or phone.dark_mode)
    assert all(phone.radios.values())
    assert "yes" not in phone.permissions.values()
    assert (await states(any_lab.caller()))["android-0"] == "free"


async def test_a_language_and_a_time_zone_end_with_the_session_that_asked_for_them(lab):
    asked = {"language": "fr", "locale": "FR", "timeZone": "Europe/Paris"}
    first = await hold(lab, None, "android", capabilities=asked)
    assert (first.phone.locale, first.phone.time_zone) == ("fr_FR", "Europe/Paris")
    await first.caller.delete(first.session_id)
    assert (first.phone.locale, first.phone.time_zone) == ("en_US", "UTC")


@pytest.mark.parametrize("way", ["appium:reduceMotion", "appium:settings[reduceMotion]", "later"])
async def test_reduced_motion_ends_with_the_session_that_asked_for_it(tmp_path, way):
    udid = "0A1B2C3D-0000-4000-8000-0123456789AB"
    async with simulated_appium({udid: "ios"}) as appium:
        listed = inventory_for(appium.url, {udid: "ios"})
        async with running_lab(tmp_path, inventory=listed, appium=appium) as lab:
            asked = {} if way == "later" else {way: True}
            first = await hold(lab, None, "ios", udid, capabilities=asked)
            if not asked:
                changed = {"reduceMotion": True}
                await first.caller.call("appium_driver_settings", action="update", settings=changed)
            assert first.phone.reduce_motion
            await first.caller.delete(first.session_id)
            assert not first.phone.reduce_motion


async def test_what_cannot_be_undone_keeps_the_phone_unless_the_driver_refused_it(lab):
    for refused in (True, False):
        answers(lab.appium, {"sendSms": Exception("Only for emulators")} if refused else {})
        await (suite := Suite.of(lab)).start(device="android-0")
        await suite.script("mobile: sendSms", phoneNumber="555", message="Your code is 608142")
        await suite.command("DELETE")
        assert await keeping(lab, "android-0") == ([] if refused else ["a text message"])


async def test_an_app_is_known_by_its_file_though_a_prompt_hides_it(any_lab, real):
    caller, phone = any_lab.caller(), (real or any_lab).phones["ios-0"]
    app = await upload_app(caller, "ios", APP_ID)
    phone.app.prompt = True
    session_id = await caller.create("ios", device="ios-0", capabilities={"app": app})
    phone.store_in(APP_ID, "signed in")
    await caller.delete(session_id)
    await any_lab.caller("second").create("ios", device="ios-0")
    assert APP_ID not in phone.installed
    assert APP_ID not in phone.app_data


@pytest.mark.promise(38)
@pytest.mark.parametrize("at_create", [True, False])
async def test_a_build_over_a_persons_app_keeps_the_phone_and_their_data(
    personal, platform, at_create
):
    lab, phones = personal
    caller, phone = lab.caller(), phones[f"{platform}-0"]
    app = await upload_app(caller, platform, NOTES_ID)
    asked = {"app": app} if at_create else {}
    session_id = await caller.create(platform, device=phone.udid, capabilities=asked)
    if not at_create:
        await caller.call(APPS, action="install", path=app, id=NOTES_ID)
    assert NOTES_ID in phone.builds
    await caller.delete(session_id)
    assert await keeping(lab, phone.udid) == [NOTES_ID]
    await create_error(lab.caller("second"), platform, device=phone.udid)
    assert phone.app_data[NOTES_ID] == {"the owner's note"}


@pytest.mark.promise(38, 40)
async def test_an_older_build_replaces_a_newer_one_only_where_the_lab_may_erase(tmp_path, real):
    async with simulated_appium() as simulated:
        appium = real or simulated
        source = phones_of(appium, android_0={"dedicated": True})
        async with running_lab(tmp_path, appium=simulated, source=source) as lab:
            caller, content = lab.caller(), f"{NOTES_ID} versionCode=0".encode()
            asked = {
                "app": await upload(caller, "notes.apk", unreadable_apk(content)),
                "appPackage": NOTES_ID,
            }
            appium.phones["android-1"].store_in(NOTES_ID, "the owner's note")
            refusal = await create_error(caller, device="android-1", capabilities=asked)
            await caller.create(device="android-0", capabilities=asked)
            assert (await states(caller))["android-1"] == "free"
            assert content in appium.phones["android-0"].builds[NOTES_ID].content
    assert "uninstalled with its data" in refusal["message"]
    assert appium.phones["android-1"].app_data[NOTES_ID]


@pytest.mark.promise(40)
@pytest.mark.parametrize("no_reset", [True, False])
async def test_a_build_with_the_version_of_the_installed_one_is_installed(any_lab, real, no_reset):
    caller, content = any_lab.caller(), f"{NOTES_ID} built today".encode()
    asked = {"app": await upload(caller, "notes.apk", unreadable_apk(content)), "noReset": no_reset}
    await caller.create(device="android-0", capabilities=asked)
    assert content in (real or any_lab).phones["android-0"].builds[NOTES_ID].content


async def test_an_app_from_a_create_that_failed_is_removed(lab):
    caller, phone = lab.caller(), lab.phones["android-0"]
    app = await upload_app(caller, "android")
    phone.activate = lambda app_id: (_ for _ in ()).throw(KeyError("It does not launch"))
    await create_error(caller, device="android-0", capabilities={"app": app})
    assert "install" in [event.kind for event in phone.events]
    assert "com.example.shop" not in phone.installed
    assert (await states(caller))["android-0"] == "free"


@pytest.mark.parametrize("share", [False, True])
@pytest.mark.parametrize(
    ("scope", "next_phone"), [("always", "android-0"), ("everywhere", "ios-0")]
)
async def test_an_admin_chooses_once(lab, share, scope, next_phone):
    async def sign_in_and_leave(name, device):
        session_id = await lab.caller(name).create(lab.phones[device].platform, device=device)
        await sign_in_by_the_icon(lab.caller(name), name)
        await lab.caller(name).delete(session_id)

    await sign_in_and_leave("first", "android-0")
    await clean(lab, "android-0", share=share, **{scope: True})
    await sign_in_and_leave("second", next_phone)
    await sign_in_and_leave("tester", next_phone)
    assert ("last user: second" in lab.phones[next_phone].app_data[APP_ID]) == share

    admin = lab.caller("admin")
    assert (await admin.device(next_phone))["choices"] == {APP_ID: "share" if share else "erase"}
    await admin.call(DEVICES, action="forget_choices", device=next_phone, everywhere=True)
    assert await keeping(lab, next_phone) == [APP_ID]


async def test_an_inventory_erases_or_shares_apps_by_pattern(tmp_path):
    extra = {"android-0": f'clear_data = ["com.example.d*"]\nkeep_data = ["{CONTROLS_ID}"]'}
    async with running_lab(tmp_path, extra=extra) as lab:
        first = await hold(lab, None, "android")
        first.phone.store_in(NOTES_ID, "the operator's")
        await sign_in_by_the_icon(first.caller)
        await tap(first.caller, "Controls")
        await tap(first.caller, "Fields")
        await fill(first.caller, "Email", "team@example.com")
        await first.caller.delete(first.session_id)
        await lab.caller("second").create(device="android-0")
    assert first.phone.app_data == {NOTES_ID: {"the operator's"}}
    assert first.phone.controls.email.endswith("team@example.com")


async def test_only_an_admin_cleans_and_never_under_a_holder(driving):
    name, lab = driving.phone.udid, driving.lab
    denied = await driving.caller.refused(DEVICES, action="clean", device=name)
    busy = await lab.caller("admin").refused(DEVICES, action="clean", device=name)
    assert (denied["code"], busy["code"]) == ("insufficient_scope", "device_busy")
    assert not any(map(is_create, lab.commands()))


async def test_leftovers_follow_a_phone_to_another_host(tmp_path):
    async with simulated_appium() as appium:
        async with running_lab(tmp_path, appium=appium) as lab:
            first = await hold(lab, None, "android")
            await push(first.caller, PATHS["android"])
            await first.caller.delete(first.session_id)
        moved = inventory_for(appium.url).replace("attach = true", 'host = "mac-2"')
        async with running_lab(tmp_path, appium=appium, inventory=moved) as lab:
            await lab.caller("second").create(device="android-0")
    assert PATHS["android"] not in first.phone.files


async def test_without_an_inventory_a_kept_phone_is_not_reached_by_its_platform(tmp_path):
    async with running_lab(tmp_path, inventory=False) as lab:
        first, second = lab.caller(), lab.caller("second")
        session_id = await first.create(capabilities={"udid": "android-0"})
        await fill(first, "Username", "ann")
        await first.delete(session_id)
        assert "is kept" in (await create_error(second))["message"]
        await first.delete(await first.create(capabilities={"udid": "android-0"}))
        await clean(lab, "android-0")
        await second.create()


async def test_a_joined_hosts_phone_is_handed_over_clean(tmp_path):
    extra = {"iphone": 'keep_data = ["com.example.*"]'}
    async with running_lab(tmp_path, auth=AUTH) as lab, joined_host(lab, extra=extra) as host:
        for platform, name in (("android", "pixel"), ("ios", "iphone")):
            session_id = await lab.caller().create(platform, device=f"{name}@mac")
            await sign_in_by_the_icon(lab.caller())
            await push(lab.caller(), PATHS[platform])
            await lab.caller().delete(session_id)
        assert await keeping(lab, "iphone@mac") == []
        assert await keeping(lab, "pixel@mac") == [APP_ID]
        await clean(lab, "pixel@mac")
        pixel = host.appium.phones["pixel"]
        assert not pixel.app_data
        assert PATHS["android"] not in pixel.files


async def test_an_inventory_may_let_the_lab_uninstall_an_app_from_an_iphone(tmp_path):
    async with running_lab(tmp_path, extra={"ios-0": f'clear_data = ["{APP_ID}"]'}) as lab:
        first = await hold(lab, None, "ios")
        await sign_in_by_the_icon(first.caller)
        only_on_simulators = partial(w3c_error, "unknown method", status=405)
        answer_with(lab.appium, lambda sent: "clearApp" in str(sent.body), only_on_simulators)
        await first.caller.delete(first.session_id)
        await lab.caller("second").create("ios")
        assert APP_ID not in first.phone.installed


@pytest.mark.promise(38)
@pytest.mark.parametrize("reinstalled", [False, True])
async def test_data_that_an_uninstall_spared_is_neither_handed_on_nor_erased(personal, reinstalled):
    (lab, phones), name = personal, "android-0"
    caller = lab.caller()
    session_id = await caller.create(device=name)
    await caller.call(APPS, action="uninstall", id=NOTES_ID, keepData=True)
    if reinstalled:
        await caller.call(
            APPS, action="install", path=await upload_app(caller, "android", NOTES_ID)
        )
    await caller.delete(session_id)
    (item,) = await keeping(lab, name)
    assert item.endswith(NOTES_ID)
    assert (NOTES_ID in phones[name].installed) == reinstalled
    assert phones[name].app_data[NOTES_ID] == {"the owner's note"}
    await create_error(lab.caller("second"), device=name)


async def test_a_picture_in_a_simulators_photos_keeps_it(tmp_path):
    udid = "0a1b2c3d-0000-4000-8000-0123456789ab"
    async with simulated_appium() as appium:
        appium.phones = {udid: StandInPhone(udid=udid, platform="ios")}
        source = phones_of(appium, **{udid.replace("-", "_"): {"allow_install": True}})
        async with running_lab(tmp_path, appium=appium, source=source) as lab:
            session_id = await lab.caller().create("ios")
            assert not (await push(lab.caller(), "/passport.png")).error
            await lab.caller().delete(session_id)
            assert await keeping(lab, udid) == ["a picture or a video in Photos"]


async def test_a_suite_cannot_cut_off_a_phone_that_adb_reaches_over_the_network(tmp_path):
    phone = StandInPhone(udid="192.0.2.7:5555", platform="android")
    async with simulated_appium() as appium:
        appium.phones = {phone.udid: phone}
        async with running_lab(tmp_path, appium=appium, source=phones_of(appium)) as lab:
            suite = Suite.of(lab)
            await suite.start("Android")
            answered = [
                await suite.script("mobile: setConnectivity", wifi=False),
                await suite.script("mobile: setConnectivity", airplaneMode=True),
                await suite.attempt("POST", "network_connection", {"parameters": {"type": 4}}),
                await suite.attempt("POST", "appium/device/toggle_wifi", {}),
            ]
            assert all("would cut it off" in str(each.value) for each in answered)
            assert (await suite.script("mobile: setConnectivity", data=False)).status == 200
            assert (phone.radios["wifi"], phone.airplane_mode) == (True, False)


async def test_an_answer_without_airplane_mode_is_not_taken_for_off(lab):
    await lab.caller().create()
    answers(lab.appium, {"getConnectivity": {}})
    error = await lab.caller().refused("appium_mobile_device_info", action="airplane_mode")
    assert error["code"] == "device_error"
