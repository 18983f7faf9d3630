import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appium_mcp_base.errors import CallError
from appium_mcp_devices.capabilities.allowed import ALLOWED, CHOOSING, DROPPED
from appium_mcp_devices.capabilities.requested import Requested
from tests.devices.lab.steps import SESSIONS, create_error, states
from tests.support.lab import running_lab

pytestmark = pytest.mark.promise(7)

HOST_ACCESS = """
    otherApps keystorePath chromedriverChromeMappingFile chromedriverExecutable
    chromedriverExecutableDir chromedriverUseSystemExecutable chromedriverArgs chromeOptions
    buildToolsVersion avd avdArgs avdEnv isHeadless networkSpeed injectedImageProperties adbPort
    remoteAdbHost adbListenAllNetwork webviewDevtoolsPort chromedriverPorts webSocketUrl useKeystore
    suppressKillServer clearSystemFiles allowOfflineDevices localizableStringsDir iosSyslogFile
    resultBundlePath derivedDataPath simulatorDevicesSetPath agentPath bootstrapPath prebuiltWDAPath
    xcodeConfigFile useNewWDA updatedWDABundleId webDriverAgentUrl wdaBaseUrl wdaRemotePort
    wdaBindingIP remoteDebugProxy keychainPath customSSLCert shutdownOtherSimulators tmpDir
    enforceFreshSimulatorCreation fullReset uninstallOtherPackages clearDeviceLogsOnStart
""".split()  # noqa: SIM905


async def sent(lab, platform="android", caller="first", **arguments):
    await lab.caller(caller).create(platform, **arguments)
    request = [each for each in lab.commands() if each.path == "/session"][-1]
    return request.body["capabilities"]["alwaysMatch"]


async def test_what_reaches_a_host_is_refused_by_name_in_every_spelling(lab):
    for name in HOST_ACCESS:
        for capabilities in (
            {name: True},
            {f"appium:{name}": True},
            {"appium:options": {name: True}},
            {"options": {"appium:options": {f"appium:{name}": True}}},
        ):
            error = await create_error(lab.caller(), capabilities=capabilities)
            assert (error["code"], f"'{name}'" in error["message"]) == ("not_allowed", True)
    assert lab.commands() == []


@pytest.mark.parametrize(
    "capabilities",
    [
        {"goog:chromeOptions": {"binary": "/bin/sh"}},
        {"appium:appium:udid": "android-1"},
        {"appium:settings[serverPort]": 1},
        {"appium:settings": {"mjpegServerPort": 1}},
        {"appium:options": {"settings[mjpegServerPort]": 1}},
        {"appium:options": "text"},
        {"appium:app": "/etc/passwd"},
        {"appium:app": "http://127.0.0.1:1/a.apk"},
        {"appium:automationName": "Espresso"},
        {"platformName": "iOS"},
    ],
    ids=json.dumps,
)
async def test_other_ways_round_are_refused(lab, capabilities):
    assert (await create_error(lab.caller(), capabilities=capabilities))["code"] == "not_allowed"
    assert lab.commands() == []
    assert "busy" not in (await states(lab.caller())).values()


@pytest.mark.promise(8)
@pytest.mark.parametrize("tail", [";id", "&&id", "|id", "`id`", "$(id)", "\nid", "'", ">f"])
def test_no_allowed_capability_carries_shell_syntax(tail):
    for name in ALLOWED.keys() - {"optionalIntentArguments"}:  # That one is quoted instead.
        for head in ("com.example", "en", "0x1", "--es a b", "Chrome", "Hans"):
            with pytest.raises(CallError):
                Requested.from_caller({name: head + tail})


@pytest.mark.promise(3)
async def test_the_server_sets_the_udid_and_ports(lab):
    ports = {"appium:systemPort": 22, "appium:wdaLocalPort": 22, "appium:mjpegServerPort": 22}
    asked = ports | {"appium:newCommandTimeout": 1}
    sessions = [await sent(lab, each, capabilities=asked) for each in ("android", "android", "ios")]
    assert [each["appium:udid"] for each in sessions] == ["android-0", "android-1", "ios-0"]
    used = [each[name] for each in sessions for name in ports if name in each]
    assert len(set(used)) == 6
    assert 22 not in used


@pytest.mark.promise(20)
async def test_appium_outwaits_the_idle_limit(lab):
    capabilities = await sent(lab, capabilities={"appium:newCommandTimeout": 1})
    assert capabilities["appium:newCommandTimeout"] > lab.server.settings.idle_timeout_ms / 1000


@pytest.mark.promise(3)
async def test_a_udid_chooses_a_device_and_cannot_take_a_held_one(lab):
    hidden = {"appium:udid": "android-0", "appium:options": {"udid": "ANDROID-1"}}
    assert (await sent(lab, capabilities=hidden))["appium:udid"] == "android-1"
    assert (await create_error(lab.caller("second"), capabilities=hidden))["code"] == "device_busy"


async def test_flags_and_numbers_may_be_strings_as_in_appium(lab):
    asked = {"noReset": "true", "autoLaunch": "false", "adbExecTimeout": "40000"}
    got = await sent(lab, capabilities=asked | {"fullReset": "false", "app": "", "udid": ""})
    assert [got[f"appium:{name}"] for name in asked] == [True, False, 40_000]
    for wrong in ({"noReset": "yes"}, {"adbExecTimeout": "1e99"}, {"fullReset": "true"}):
        await create_error(lab.caller(), capabilities=wrong)


async def test_what_is_obsolete_or_the_servers_to_set_is_dropped_with_a_note(lab):
    asked = {f"appium:{name}": "http://127.0.0.1:1" for name in DROPPED}
    reply = await lab.caller().call(SESSIONS, action="create", platform="ios", capabilities=asked)
    assert all(name in reply.text.splitlines()[-1] for name in DROPPED)
    assert "127.0.0.1:1" not in json.dumps(lab.commands()[0].body)


async def test_an_iphone_shows_system_prompts_and_has_time_to_build_its_agent(lab):
    got = await sent(lab, "ios")
    assert got["appium:settings[respectSystemAlerts]"] is True
    assert got["appium:wdaLaunchTimeout"] == lab.server.settings.start_timeout_ms


async def test_capabilities_come_as_an_object_or_a_string(lab):
    wanted = {"appium:noReset": True, "appium:settings[waitForIdleTimeout]": 50}
    assert wanted.items() <= (await sent(lab, capabilities=wanted)).items()
    assert wanted.items() <= (await sent(lab, capabilities=json.dumps(wanted))).items()
    assert (await sent(lab, "ios", capabilities="{}"))["platformName"] == "iOS"
    error = await create_error(lab.caller(), capabilities="{broken")
    assert (error["code"], "broken JSON" in error["message"]) == ("invalid_arguments", True)


async def test_defaults_yield_to_the_caller_and_the_caller_to_the_operator(tmp_path):
    defaults = tmp_path / "capabilities.json"
    section = {"appium:language": "de", "appium:locale": "DE", "appium:avd": "x", "udid": "other"}
    defaults.write_text(json.dumps({"Android": section}), encoding="utf-8-sig")
    extra = {"android-0": 'capabilities = { "appium:noReset" = true, adbPort = 5038 }'}
    async with running_lab(tmp_path, extra=extra, capabilities_config=defaults) as lab:
        capabilities = await sent(lab, capabilities={"language": "fr", "noReset": False})
    names = ("language", "locale", "avd", "noReset", "adbPort", "udid")
    got = [capabilities[f"appium:{name}"] for name in names]
    assert got == ["fr", "DE", "x", True, 5038, "android-0"]


async def test_remote_server_url_only_chooses_among_the_inventorys(lab):
    error = await create_error(lab.caller(), remoteServerUrl="http://127.0.0.1:1")
    assert error["code"] == "not_allowed"
    await lab.caller().create(
        remoteServerUrl=lab.appium.url.replace("127.0.0.1", "localhost") + "/"
    )


names = st.sampled_from([*ALLOWED, *CHOOSING, "options", "settings", "settings[x]", "avd"])
keys = st.builds("{}{}".format, st.sampled_from(["", "appium:"]), names) | st.text(max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(keys, values, max_size=4))
def test_whatever_passes_is_on_the_list(capabilities):
    try:
        requested = Requested.from_caller(capabilities)
    except CallError as error:
        assert error.code in ("not_allowed", "invalid_arguments")
    else:
        assert all(name in ALLOWED or name.startswith("settings[") for name in requested.passed_on)


@pytest.mark.parametrize(
    "capabilities",
    [{"appium:appPackage": "io.appium.settings"}, {"bundleId": "com.example.Runner.xctrunner"}],
)
async def test_a_session_cannot_start_on_appiums_own_apps(lab, capabilities):
    error = await create_error(lab.caller(), capabilities=capabilities)
    assert "part of Appium" in error["message"]
    assert not lab.commands()
