"""The session that waits on a free phone. Appium's own record of requests is the judge."""

import asyncio

import aiohttp
import pytest
from structlog.testing import capture_logs

from appium_mcp_devices.lab.sessions.warming import RENEW_SECONDS
from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.phone import PERMISSIONS
from tests.devices.cleanup.steps import DEVICES
from tests.doors.webdriver.client import Suite
from tests.standins.apps import apk_with_manifest, app_file
from tests.standins.controls import CONTROLS_ID
from tests.support.lab import inventory_for, running_lab, simulated_appium, until
from tests.tools.device.conftest import upload

NAMES_APP = {"android": "appPackage", "ios": "bundleId"}


def listed(appium, more=""):
    phones = {udid: phone.platform for udid, phone in appium.phones.items()}
    return inventory_for(appium.url, phones).replace("attach = true\n", "") + more


def starts(lab):
    return sum(each.path == "/session" for each in lab.appium.requests)


async def warm_up(lab):
    """The first round learns that Appium is up."""
    for _ in range(2):
        await lab.pass_time()


@pytest.fixture
async def warm(tmp_path, platform):
    async with (
        simulated_appium({"phone": platform}) as appium,
        running_lab(tmp_path, appium=appium, inventory=listed(appium)) as lab,
    ):
        await warm_up(lab)
        assert len(appium.sessions) == 1
        appium.requests.clear()
        lab.phone = appium.phones["phone"]
        yield lab


async def test_a_create_starts_no_driver_and_no_session_serves_two_holders(warm, platform):
    given = []
    for name in ("first", "second", "first"):
        assert (await warm.caller("admin").device("phone"))["state"] == "free"
        waiting, before = set(warm.appium.sessions), starts(warm)
        given.append(await warm.caller(name).create(platform))
        assert ({given[-1]}, starts(warm)) == (waiting, before)
        assert warm.appium.sessions[given[-1]].settings["waitForIdleTimeout"] == 0
        await warm.caller(name).delete(given[-1])
        await warm.pass_time()
    assert len(set(given)) == 3


async def test_its_log_begins_with_the_lease(warm, platform):
    warm.phone.write_log("I", "Demo", "before the lease")
    await warm.caller().create(platform)
    warm.phone.write_log("I", "Demo", "during the lease")
    log = (await warm.caller().call("appium_logs")).text
    assert "during the lease" in log
    assert "before the lease" not in log


def app_facts(phone, app_id):
    granted = {name for name in PERMISSIONS if phone.permissions.get((app_id, name)) == "yes"}
    return phone.foreground, phone.app_data.get(app_id), phone.builds.get(app_id), bool(granted)


@pytest.mark.parametrize("more", [{}, {"noReset": True}, {"autoLaunch": False}])
@pytest.mark.parametrize("app", ["named", "new build", "build over another"])
async def test_an_app_starts_as_the_driver_would_start_it(tmp_path, platform, app, more):
    """The same create, on a warm phone and on a cold one."""
    app_id, outcomes = "com.example.shop" if app == "new build" else CONTROLS_ID, []
    for is_warm in ("true", "false"):
        async with simulated_appium({"phone": platform}) as appium:
            inventory, phone = listed(appium, f"warm = {is_warm}"), appium.phones["phone"]
            phone.store_in(CONTROLS_ID, "a draft")
            async with running_lab(tmp_path / is_warm, appium=appium, inventory=inventory) as lab:
                await warm_up(lab)
                asked = {"capabilities": {NAMES_APP[platform]: app_id, **more}}
                if app != "named":
                    is_android = platform == "android"
                    file = apk_with_manifest(app_id) if is_android else app_file(platform, app_id)
                    asked = {"app": await upload(lab.caller(), *file), "capabilities": more}
                before = starts(lab)
                await lab.caller().create(platform, **asked)
                assert (starts(lab) == before) is (is_warm == "true")
                outcomes.append(app_facts(phone, app_id)[:3])
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("platform", ["android"])
async def test_a_bare_id_is_found_in_the_named_app_whose_permissions_are_granted(warm):
    await warm.caller().create("android", capabilities={"appPackage": APP_ID})
    await warm.caller().call("appium_find_element", strategy="id", selector="username")
    assert warm.commands()[-1].body["value"] == f"{APP_ID}:id/username"
    assert app_facts(warm.phone, APP_ID)[-1]


@pytest.mark.parametrize("platform", ["android"])
async def test_a_builds_manifest_names_the_activity_that_takes_arguments(warm):
    await warm.caller().create("android", app=await upload(warm.caller(), *apk_with_manifest()))
    launch = {"action": "activate", "id": "com.example.shop", "arguments": {"demo": True}}
    await warm.caller().call("appium_app_lifecycle", **launch)
    assert "com.example.shop/.Splash" in str([each.body for each in warm.commands()])
    assert starts(warm) == 0


async def test_other_capabilities_and_a_suites_app_start_cold(warm, platform):
    (waiting,) = warm.appium.sessions
    session_id = await warm.caller().create(platform, capabilities={"autoWebview": False})
    assert list(warm.appium.sessions) == [session_id] != [waiting]
    await warm.caller().delete(session_id)
    await warm.pass_time()
    (waiting,) = warm.appium.sessions
    suite = Suite.of(warm, "first")
    await suite.start(platform, {f"appium:{NAMES_APP[platform]}": APP_ID})
    assert waiting not in warm.appium.sessions


@pytest.mark.parametrize("capabilities", [{}, {"autoWebview": False}])
async def test_the_servers_log_says_whether_a_start_was_warm(warm, platform, capabilities):
    with capture_logs() as logs:
        await warm.caller().create(platform, capabilities=capabilities)
    (started,) = (each for each in logs if each["event"] == "session started")
    assert started["warm"] is (starts(warm) == 0) is (not capabilities)


async def test_a_create_waits_for_a_session_that_is_being_opened(warm, platform):
    await warm.caller().delete(await warm.caller().create(platform))
    is_opening, may_open = asyncio.Event(), asyncio.Event()

    async def hold_the_start(received):
        if received.path == "/session":
            is_opening.set()
            await may_open.wait()

    warm.appium.intercept = hold_the_start
    await is_opening.wait()
    creating = asyncio.create_task(warm.caller("second").create(platform))
    await until(lambda: warm.services.lab.view.leases.by_key)
    may_open.set()
    assert [await creating] == list(warm.appium.sessions)
    assert starts(warm) == 1


async def test_a_phone_that_someone_waits_for_is_not_warmed(warm, platform):
    first = await warm.caller().create(platform)
    waiting = asyncio.create_task(warm.caller("second").create(platform, waitSeconds=30))
    await until(lambda: warm.services.lab.view.lines.waiters)
    await warm.caller().delete(first)
    await warm.pass_time()
    assert [await waiting] == list(warm.appium.sessions)
    (start,) = (each for each in warm.appium.requests if each.path == "/session")
    assert "waitForIdleTimeout" in str(start.body)


async def test_it_is_renewed_and_not_replaced(warm):
    (waiting,) = warm.appium.sessions
    await warm.pass_time(RENEW_SECONDS + 1)
    assert any(waiting in each.path for each in warm.commands())
    assert (list(warm.appium.sessions), starts(warm)) == ([waiting], 0)


async def test_an_outsiders_session_is_left_alone_until_the_next_lease(warm, platform):
    asked = {"alwaysMatch": {"platformName": platform, "appium:udid": "phone"}}
    async with aiohttp.ClientSession() as http:
        await http.post(f"{warm.appium.url}/session", json={"capabilities": asked})
    outsiders = list(warm.appium.sessions)
    for _ in range(3):
        await warm.pass_time(RENEW_SECONDS + 1)
    assert list(warm.appium.sessions) == outsiders
    await warm.caller().delete(await warm.caller().create(platform))
    await warm.pass_time()
    assert len(warm.appium.sessions) == 1


async def test_one_that_appium_has_lost_is_not_handed_out(warm, platform):
    warm.appium.sessions.clear()
    session_id = await warm.caller().create(platform)
    assert list(warm.appium.sessions) == [session_id]


async def test_a_drained_phone_is_left_alone(warm):
    await warm.caller("admin").call(DEVICES, action="drain", device="phone")
    await warm.pass_time()
    await warm.pass_time(RENEW_SECONDS + 1)
    assert not warm.appium.sessions


async def test_a_restarted_server_uses_the_session_that_waits(tmp_path, platform):
    async with simulated_appium({"phone": platform}) as appium:
        async with running_lab(tmp_path, appium=appium, inventory=listed(appium)) as lab:
            await warm_up(lab)
        waiting = list(appium.sessions)
        async with running_lab(tmp_path, appium=appium, inventory=listed(appium)) as lab:
            assert [await lab.caller().create(platform)] == waiting


async def test_a_phone_that_takes_no_session_is_tried_less_and_less_and_stays_free(warm, platform):
    await warm.caller().delete(await warm.caller().create(platform))
    await warm.pass_time()
    await warm.caller("admin").call(DEVICES, action="drain", device="phone")
    await warm.pass_time()
    warm.appium.phones.clear()
    await warm.caller("admin").call(DEVICES, action="enable", device="phone")
    before = starts(warm)
    for _ in range(20):
        await warm.pass_time(10)
    assert 3 <= starts(warm) - before <= 5
    assert (await warm.caller("admin").device("phone"))["state"] == "free"


async def test_phones_whose_ports_would_collide_keep_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr("appium_mcp_devices.lab.pool.leases.zlib.crc32", lambda *_: 7)
    async with simulated_appium({"one": "android", "two": "android"}) as appium:
        inventory = listed(appium, "warm = false")
        async with running_lab(tmp_path, appium=appium, inventory=inventory) as lab:
            await warm_up(lab)
            await lab.caller().create(device="two")
            assert len({each.capabilities["systemPort"] for each in appium.sessions.values()}) == 2


async def test_a_server_that_runners_attach_to_is_not_warmed(lab):
    await warm_up(lab)
    assert not lab.appium.sessions
