"""`up` installs the real Appium from npm and runs it, over the stand-in adb."""

import json
import os
from contextlib import suppress
from pathlib import Path

import aiohttp
import psutil
import pytest
from yarl import URL

from appium_mcp.cli.quickstart.installation import VERSIONS, Installation, runs_appium
from appium_mcp.cli.quickstart.phones import WithDrivers
from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.sources import FixedInventory
from appium_mcp_devices.platforms import Platform
from tests.cli.shell import run, running_up
from tests.devices.inventory.discovery.scripts import write_script
from tests.support.callers import Caller
from tests.support.lab import until
from tests.support.programs import NODE_PARTS, free_port, node, program


def test_it_installs_the_versions_that_the_tests_run():
    tested = json.loads((NODE_PARTS / "package.json").read_text())["devDependencies"]
    assert VERSIONS.items() <= tested.items()


def test_node_versions():
    versions = [
        "v18.20.0",
        "v20.18.3",
        "v20.19.0",
        "v22.11.0",
        "v22.12.0",
        "v23.1.0",
        "v25.0.0",
        "",
    ]
    assert list(filter(runs_appium, versions)) == ["v20.19.0", "v22.12.0", "v25.0.0"]


async def test_a_phone_without_its_driver_says_so():
    server = AppiumServer("appium", URL("http://127.0.0.1:1"))
    phones = tuple(Device(each, server, each, each) for each in (Platform.ANDROID, Platform.IOS))
    source = WithDrivers(FixedInventory(Inventory((server,), phones)), [Platform.ANDROID])
    android, ios = (inventory := await source.current()).devices
    assert (android.problem, "Restart `appium-mcp-auth up`" in ios.problem) == (None, True)
    assert await source.current() is inventory


def appium_of(up):
    for child in psutil.Process(up.process.pid).children():
        with suppress(psutil.Error):
            if any(word.endswith("launcher.cjs") for word in child.cmdline()):
                return child
    return None


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.real
@pytest.mark.xdist_group("appium")  # Its sessions use the same driver ports.
@pytest.mark.timeout(400)
async def test_appium_is_installed_run_restarted_and_stopped(stand_in_adb, tmp_path):
    node(), program("npm")
    port, folder = free_port(), tmp_path / "home" / "appium"
    # Signing needs Java and a real package.
    stand_ins = {"android": {"appium:noSign": True, "appium:skipServerInstallation": True}}
    Path("capabilities.json").write_text(json.dumps(stand_ins))
    Path(".appiumrc.json").write_text('{"server": {"relaxed-security": true}}')
    variables = {
        **os.environ,  # For npm's registry and cache.
        **stand_in_adb.environment,
        "APPIUM_MCP_APPIUM_URL": f"http://127.0.0.1:{port}",
        "CAPABILITIES_CONFIG": "capabilities.json",
        "APPIUM_MCP_TOKEN": "a-secret",
        "CLOUD_KEY": "a-secret",
    }
    async with aiohttp.ClientSession() as http:
        async with running_up(seconds=300, **variables) as up:
            assert "Installing appium" in up.output
            assert "downloads" in up.output
            drivers = [each.name for each in (folder / "node_modules").glob("appium-*-driver")]
            assert "appium-uiautomator2-driver" in drivers
            assert "appium-xcuitest-driver" not in drivers

            first = appium_of(up)
            assert "a-secret" not in first.environ().values()
            listening = [c.laddr for c in first.net_connections() if c.status == "LISTEN"]
            assert listening == [("127.0.0.1", port)]
            async with http.get(f"http://127.0.0.1:{port}/appium/sessions") as insecure:
                assert "session_discovery" in await insecure.text()

            client = up.client
            caller = Caller(http, client["APPIUM_MCP_URL"], client["APPIUM_MCP_TOKEN"])
            session_id = await caller.create("android", device="android-0")
            typing = ("strategy=accessibility id", "selector=password", "text=typed-secret")
            await run("call", "appium_set_value", *typing, **client)
            assert stand_in_adb.phones["android-0"].app.password == "typed-secret"
            assert "typed-secret" not in (folder / "appium.log").read_text()
            await caller.delete(session_id)

            first.kill()
            second = await until(lambda: (now := appium_of(up)) != first and now)
            await until(lambda: any(c.status == "LISTEN" for c in second.net_connections()), 60)
            await caller.create("android", device="android-1", waitSeconds=30)

            up.process.kill()

        async with running_up(seconds=90, **variables) as up:
            assert "Installing" not in up.output
            third = appium_of(up)
            await until(lambda: has_ended(second))
            caller = Caller(http, up.client["APPIUM_MCP_URL"], client["APPIUM_MCP_TOKEN"])
            await caller.create("android", device="android-0")
            stand_in_adb.phones["android-0"].clipboard = "the holder's"
            assert await up.stop() == 0
            assert not stand_in_adb.phones["android-0"].clipboard, "reset before Appium stopped"
            assert has_ended(third)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "compiles"), [("darwin-x64", True), ("darwin-arm64", False), ("linux-x64", False)]
)
async def test_the_simulator_addon_is_compiled_once_where_none_comes_built(
    tmp_path, target, compiles
):
    addon = "node_modules/appium-xcuitest-driver/node_modules/@appium/coresim"
    write_script(tmp_path / "bin" / "node", f"echo {target}")
    write_script(
        tmp_path / "bin" / "npm",
        f"""echo "$1 $2" >> calls
        case $1 in
        install) mkdir -p node_modules/appium {addon}/prebuilds/darwin-arm64 ;;
        rebuild) mkdir -p {addon}/build/Release && touch {addon}/build/Release/coresim.node ;;
        esac""",
    )
    for _ in range(2):
        await Installation(tmp_path, {"PATH": f"{tmp_path}/bin:/bin"}).ensure([Platform.IOS])
    expected = ["install --ignore-scripts", *["rebuild @appium/coresim"] * compiles]
    assert (tmp_path / "calls").read_text().splitlines() == expected
