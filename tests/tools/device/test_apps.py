import json

import pytest

from tests.standins.apps import app_file
from tests.standins.simulated import VIDEO, StandInPhone
from tests.support.lab import running_lab, simulated_appium
from tests.tools.device.conftest import answers, download, hold, upload, upload_app

APPS = "appium_app_lifecycle"
DEMO, NOTES, SHOP = "com.example.demo", "com.example.notes", "com.example.shop"
SIMULATOR = "0A1B2C3D-0000-4000-8000-0123456789AB"


def as_new(phone):
    return StandInPhone(phone.platform, phone.udid)


async def test_an_apps_life(held):
    async def says(action, **arguments):
        return (await held.caller.call(APPS, action=action, **arguments)).text

    phone = held.phone
    listed = json.loads((await says("list")).removeprefix("Installed apps: "))
    assert NOTES in [app["packageName"] for app in listed]
    assert await says("query_state", id=NOTES) == f'App "{NOTES}" state: 1 (not running)'
    assert await says("activate", name="note") == (
        f"App {NOTES} activated correctly. The effect was seen."
    )
    assert phone.foreground == NOTES
    assert (await says("background", seconds=-1)).startswith("Background completed (-1s).")
    assert await says("query_state", id=NOTES) == f'App "{NOTES}" state: 3 (running in background)'
    assert "terminated" in await says("terminate", id=NOTES)
    assert NOTES not in phone.running
    assert "was not running" in await says("terminate", id=NOTES)
    assert await says("is_installed", id=NOTES) == f'App "{NOTES}" is installed.'
    assert "uninstalled" in await says("uninstall", name="Notes", keepData=True)
    assert NOTES not in phone.installed
    assert await says("is_installed", id=NOTES) == f'App "{NOTES}" is not installed.'
    assert "was not installed" in await says("uninstall", id=NOTES)


async def test_clearing_an_apps_data(held, real):
    reply = await held.caller.attempt(APPS, action="clear", id=DEMO)
    if real and held.phone.platform == "ios":
        assert reply.code == "not_supported"
    else:
        assert (held.phone.events[-1].kind, held.phone.events[-1].target) == ("clear_app", DEMO)


@pytest.mark.promise(8)
async def test_a_deep_link_reaches_the_device_as_one_link(held, real):
    url = "demo://open/日本?a=1&b=x y;echo $(id)`id`'\"|>#top"
    await held.caller.call(APPS, action="deep_link", url=url, id=DEMO)
    if held.phone.platform == "android":
        url = url.replace(" ", "%20").replace('"', "%22")
    assert [event.detail for event in held.phone.events if event.kind == "deep_link"] == [url]


@pytest.mark.promise(7, 9)
async def test_a_bot_uploads_installs_records_and_downloads(any_lab, real, platform, tmp_path):
    bot, said = any_lab.caller("bot"), []
    app = await upload_app(bot, platform)
    session_id = await bot.create(platform, device=f"{platform}-0")
    phone = (real or any_lab).phones[f"{platform}-0"]
    for tool, arguments in (
        (APPS, {"action": "install", "path": app}),
        ("appium_screen_recording", {"action": "start", "timeLimit": 60}),
        (APPS, {"action": "activate", "id": SHOP}),
        ("appium_screen_recording", {"action": "stop"}),
    ):
        said.append((await bot.call(tool, sessionId=session_id, **arguments)).text)
    assert said[0] == f"App {SHOP} installed successfully. The effect was seen."
    assert phone.foreground == SHOP
    link = said[-1].splitlines()[0].removeprefix("Screen recording saved to: ")
    assert await download(bot, link) == VIDEO
    assert "/" not in "".join(said).replace(link, "")
    assert str(tmp_path) not in link

    await bot.delete(session_id)
    await any_lab.settle()
    assert phone.installed == as_new(phone).installed
    assert (await bot.device(phone.udid))["state"] == "free"


@pytest.mark.promise(9)
async def test_the_app_given_at_create_is_gone_afterwards(any_lab, real, platform):
    app = await upload_app(any_lab.caller("first"), platform)
    held = await hold(any_lab, real, platform, app=app)
    assert held.phone.foreground == SHOP
    await held.caller.delete(held.session_id)
    await any_lab.settle()
    assert held.phone.installed == as_new(held.phone).installed


@pytest.mark.promise(9)
async def test_an_install_that_seemed_to_fail_is_undone_too(driving):
    app = await upload_app(driving.caller, driving.phone.platform)
    answers(driving.lab.appium, {"installApp": Exception("timed out")})
    await driving.caller.refused(APPS, action="install", path=app)
    driving.phone.install(SHOP)
    await driving.caller.delete(driving.session_id)
    await driving.lab.settle()
    assert driving.phone.installed == as_new(driving.phone).installed


async def test_an_install_is_never_claimed_without_being_seen(driving):
    app = await upload_app(driving.caller, driving.phone.platform)
    answers(driving.lab.appium, {"installApp": None})
    reply = await driving.caller.attempt(APPS, action="install", path=app)
    if driving.phone.platform == "ios":  # Only that file says which app it is.
        assert reply.code == "effect_absent"
    else:
        assert reply.text.endswith("could not be checked.")
    error = await driving.caller.refused(APPS, action="install", path=app, id=SHOP)
    assert error["code"] == "effect_absent"


async def test_an_uninstall_that_did_nothing_is_a_failure(driving):
    answers(driving.lab.appium, {"removeApp": False})
    error = await driving.caller.refused(APPS, action="uninstall", id=NOTES)
    assert "still installed" in error["message"]


async def test_activation_is_read_back(lab):
    caller = (await hold(lab, None, "android")).caller
    behind = {"activateApp": None, "queryAppState": 3}
    answers(lab.appium, {**behind, "getCurrentPackage": "com.android.permissioncontroller"})
    assert "was seen" in (await caller.call(APPS, action="activate", id=NOTES)).text
    answers(lab.appium, behind)
    assert (await caller.refused(APPS, action="activate", id=NOTES))["code"] == "effect_absent"
    answers(lab.appium, {"queryAppState": Exception("broken")})
    assert "could not be checked" in (await caller.call(APPS, action="activate", id=NOTES)).text


async def test_a_name_must_single_out_an_app_and_removal_takes_no_guess(driving):
    for action, name in (("activate", "example"), ("uninstall", "note"), ("clear", " ")):
        error = await driving.caller.refused(APPS, action=action, name=name)
        assert NOTES in error["message"]
    assert not driving.phone.events


@pytest.mark.promise(7)
@pytest.mark.parametrize("opted_in", [False, True])
async def test_a_simulators_files_and_installs_are_the_operators_opt_in(tmp_path, opted_in):
    extra = {SIMULATOR: "allow_install = true"} if opted_in else None
    async with (
        simulated_appium({SIMULATOR: "ios"}) as appium,
        running_lab(tmp_path, appium=appium, extra=extra) as lab,
    ):
        answers(
            appium, {"listApps": Exception("Listing apps can only be performed on a real device")}
        )
        held = await hold(lab, None, "ios", SIMULATOR)
        caller, app = held.caller, await upload_app(held.caller, "ios")
        file = {"remotePath": f"@{DEMO}/a.txt"}
        replies = [
            await caller.attempt(APPS, action="install", path=app),
            await caller.attempt(APPS, action="install", path=app, id=SHOP),
            await caller.attempt("appium_mobile_file", action="push", payloadBase64="", **file),
            await caller.attempt("appium_mobile_file", action="pull", **file),
        ]
        codes = [None if opted_in else "not_allowed"] * 4
        assert [reply.code for reply in replies] == codes
        assert (SHOP in held.phone.installed) is opted_in
        nameless = await upload(caller, "other.ipa", app_file("ios", "com.example.other?")[1])
        refusal = await caller.refused(APPS, action="install", path=nameless)
        assert ("Give the app's 'id'" in refusal["message"]) is opted_in
        await caller.delete(held.session_id)
        await lab.settle()
        assert SHOP not in held.phone.installed


async def test_a_grant_that_android_ignores_is_no_success(lab):
    held = await hold(lab, None, "android")
    unrequested = {"id": DEMO, "permissions": ["android.permission.READ_SMS"]}
    error = await held.caller.refused("appium_mobile_permissions", action="update", **unrequested)
    assert error["code"] == "effect_absent"


async def test_permissions(held, real):
    async def attempt(action, **arguments):
        return await held.caller.attempt("appium_mobile_permissions", action=action, **arguments)

    camera, audio = "android.permission.CAMERA", "android.permission.RECORD_AUDIO"
    if held.phone.platform == "android":
        await attempt("update", id=DEMO, permissions="all")
        revoking = {"permissions": [audio], "permissionChangeAction": "revoke"}
        assert "was seen" in (await attempt("update", id=DEMO, **revoking)).text
        assert held.phone.permissions == {(DEMO, camera): "yes", (DEMO, audio): "no"}
        assert (await attempt("get", id=DEMO, permissionFilter="denied")).text == f'["{audio}"]'
        assert (await attempt("reset", service="camera")).code == "not_supported"
        return
    await attempt("reset", service=6)
    assert held.phone.events[-1].detail == 6
    changed = await attempt("update", id=DEMO, access={"camera": "yes"})
    state = await attempt("get", id=DEMO, service="camera")
    if real:
        assert changed.code == state.code == "not_supported"
    else:
        assert state.text == "yes"
