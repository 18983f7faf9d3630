"""Discovery over the stand-in adb."""

import pytest
from yarl import URL

from appium_mcp_devices.inventory.discovery.programs import (
    MAX_OUTPUT_BYTES,
    ProgramFailed,
    output_of,
)
from appium_mcp_devices.inventory.entries import AppiumServer, Inventory
from appium_mcp_devices.inventory.sources import DiscoveredInventory
from tests.devices.inventory.discovery.scripts import write_script
from tests.support.lab import Clock

pytestmark = pytest.mark.slow

SERVER = AppiumServer("appium", URL("http://127.0.0.1:1"))


class Following:
    def __init__(self, environment, server=SERVER):
        self.clock = Clock()
        self.source = DiscoveredInventory(server, environment, clock=self.clock)

    async def later(self):
        self.clock.offset += 60
        return await self.source.current()

    async def problems(self):
        return {device.name: device.problem for device in (await self.later()).devices}


@pytest.fixture
def following(stand_in_adb):
    return Following({"ANDROID_HOME": str(stand_in_adb.android_home)})


@pytest.mark.parametrize("variable", ["ANDROID_HOME", "ANDROID_SDK_ROOT", "PATH"])
async def test_adb_is_found_by(variable, stand_in_adb):
    sdk = stand_in_adb.android_home
    place = sdk / "platform-tools" if variable == "PATH" else sdk
    inventory = await Following({variable: str(place)}).later()
    assert [(each.name, each.udid) for each in inventory.devices] == [
        ("stand-in-oid0", "android-0"),
        ("stand-in-oid1", "android-1"),
    ]
    assert inventory.devices[0].tags == {"physical", "stand-in"}
    assert inventory.devices[0].capabilities["platformVersion"]
    assert inventory.open_server is None


async def test_asking_often_runs_nothing_and_gives_the_same_object(following, stand_in_adb):
    first = await following.later()
    stand_in_adb.calls.clear()
    assert all([await following.source.current() is first for _ in range(20)])
    assert not stand_in_adb.calls
    assert await following.later() is first
    assert [call.line for call in stand_in_adb.calls] == ["devices -l"]


async def test_unplugging_and_plugging_in_are_followed(following, stand_in_adb):
    both = await following.later()
    stand_in_adb.states.clear()
    assert await following.later() is both, "one empty list may be a daemon that restarted"
    assert await following.later() == Inventory((SERVER,), open_server=SERVER)
    stand_in_adb.states["android-1"] = "device"
    assert await following.problems() == {"stand-in-oid1": None}


async def test_a_phone_keeps_its_name_while_it_is_unusable(following, stand_in_adb):
    await following.later()
    stand_in_adb.states.update({"android-0": "offline", "android-1": "unauthorized"})
    problems = await following.problems()
    assert "adb reconnect" in problems["stand-in-oid0"]
    assert "Allow USB debugging" in problems["stand-in-oid1"]


async def test_a_failing_program_never_empties_the_lab(following, stand_in_adb):
    before = await following.later()
    stand_in_adb.devices_output = "error: protocol fault"
    assert await following.later() is before
    assert await following.later() is before
    assert ["doctor" in each for each in (await following.problems()).values()] == [True, True]
    stand_in_adb.devices_output = None
    assert list((await following.problems()).values()) == [None, None]
    assert following.source.failures == []


async def test_this_hosts_phones_are_not_given_to_another_hosts_appium(stand_in_adb):
    remote = AppiumServer("appium", URL("http://lab.invalid:4723"))
    inventory = await Following(stand_in_adb.environment, remote).later()
    assert inventory == Inventory((remote,), open_server=remote)
    assert not stand_in_adb.calls


async def test_with_no_programs_callers_name_their_phones():
    assert await Following({}).later() == Inventory((SERVER,), open_server=SERVER)


async def test_programs_see_no_secret(tmp_path):
    script = write_script(tmp_path / "show", "export -p")
    given = {"APPIUM_MCP_TOKEN": "hidden", "CLOUD_KEY": "hidden", "ANDROID_HOME": "shown"}
    output = await output_of(script, environment=given)
    assert "shown" in output
    assert "hidden" not in output


async def test_programs_are_bounded_in_time_and_output(tmp_path):
    hanging = write_script(tmp_path / "hanging", "exec /bin/sleep 30")
    with pytest.raises(ProgramFailed, match=r"no answer in 0\.1 s"):
        await output_of(hanging, environment={}, timeout=0.1)
    talking = write_script(tmp_path / "talking", 'exec /usr/bin/head -c "$1" /dev/zero')
    assert len(await output_of(talking, str(MAX_OUTPUT_BYTES), environment={})) == MAX_OUTPUT_BYTES
    with pytest.raises(ProgramFailed, match="more than 8 MB"):
        await output_of(talking, str(4 * MAX_OUTPUT_BYTES), environment={})
