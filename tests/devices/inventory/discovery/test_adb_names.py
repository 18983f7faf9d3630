"""One phone under several of adb's names."""

import pytest
from yarl import URL

from appium_mcp.cli.doctor.devices import check_devices
from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.sources import InventoryFile
from appium_mcp_devices.platforms import Platform
from tests.devices.inventory.discovery.scripts import write_script
from tests.devices.inventory.discovery.test_following import SERVER, Following
from tests.devices.lab.steps import create_error
from tests.support.lab import running_lab, simulated_appium

pytestmark = [pytest.mark.slow, pytest.mark.promise(28)]

USB, WIFI, MDNS = "R5CT1", "10.0.0.7:5555", "adb-R5CT1-kQ7xYz (2)._adb-tls-connect._tcp"
OTHER_WIFI = "10.0.0.8:5555"


class Host(Following):
    """An adb that is a script. A phone that is given no serial fails when it is asked."""

    def __init__(self, folder, server=SERVER):
        super().__init__({"PATH": str(folder / "bin")}, server)
        self._adb = folder / "bin" / "adb"

    async def lists(self, serials, *, states=None, android_ids=None, transport=1):
        lines = "".join(
            f"{udid} {(states or {}).get(udid, 'device')} model:SM_S911B transport_id:{transport}\n"
            for udid in serials
        )
        answers = [f"'{u}'*serialno) echo {s} ;;" for u, s in serials.items() if s]
        answers += [f"'{u}'*android_id) echo {each} ;;" for u, each in (android_ids or {}).items()]
        write_script(
            self._adb,
            f"""[ "$1" = devices ] && {{ echo 'List of devices attached\n{lines}'; exit; }}
            shift; case "$*" in {" ".join(answers)} *release) echo 14 ;; *) exit 1 ;; esac""",
        )
        return (await self.later()).devices


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


@pytest.mark.parametrize("names", [(USB, WIFI), (WIFI, MDNS), (USB, MDNS), (USB, WIFI, MDNS)])
async def test_a_phone_is_one_device_however_it_is_connected(host, names):
    (device,) = await host.lists(dict.fromkeys(reversed(names), USB))
    assert (device.udid, device.other_udids) == (names[0], set(names[1:]))
    assert (device.name, device.hardware_serial) == ("sm-s911b-5ct1", USB)
    assert (device.model, device.capabilities["platformVersion"]) == ("SM S911B", "14")


async def test_a_warning_of_the_phones_shell_is_no_part_of_its_serial(host):
    warning = "WARNING: linker: libvendor.so has text relocations. " * 3
    devices = await host.lists({udid: f"{warning}; echo {udid}" for udid in (USB, "R5CT2")})
    assert {device.hardware_serial for device in devices} == {USB, "R5CT2"}


async def test_a_phone_stays_one_device_while_its_links_come_and_go(host):
    for names, udid in (([WIFI], WIFI), ([USB, WIFI], WIFI), ([USB], USB), ([MDNS], MDNS)):
        (device,) = await host.lists(dict.fromkeys(names, USB))
        assert (device.name, device.udid, device.problem) == ("sm-s911b-5ct1", udid, None)


async def test_a_link_that_works_goes_before_one_that_does_not(host):
    states = {USB: "unauthorized", MDNS: "offline"}
    (device,) = await host.lists({USB: None, MDNS: None, WIFI: USB}, states=states)
    assert (device.udid, device.problem) == (WIFI, None)


async def test_an_address_is_not_lent_until_it_has_said_which_phone_it_is(host):
    devices = await host.lists({USB: USB, WIFI: None})
    assert {each.udid: bool(each.problem) for each in devices} == {USB: False, WIFI: True}
    assert [each.udid for each in await host.lists({USB: USB, WIFI: USB})] == [USB]


async def test_an_address_that_another_phone_has_taken_is_asked_again(host):
    await host.lists({USB: USB, WIFI: USB})
    devices = await host.lists({USB: USB, WIFI: "ZY22B"}, transport=2)
    assert {each.hardware_serial for each in devices} == {USB, "ZY22B"}


async def test_a_serial_that_many_phones_share_joins_none_of_them(host):
    emulators = ("emulator-5554", "emulator-5556", "localhost:5555")
    tablets = {"0123456789ABCDEF": "a1b2c3d4e5", WIFI: "a1b2c3d4e5", OTHER_WIFI: "f6e5d4c3b2"}
    devices = await host.lists(
        dict.fromkeys(emulators, "EMULATOR35X1X20X0") | dict.fromkeys(tablets, "0123456789ABCDEF"),
        android_ids=tablets,
    )
    assert {each.udid: each.other_udids for each in devices} == {
        "emulator-5554": {"localhost:5555"},
        "emulator-5556": set(),
        "0123456789ABCDEF": {WIFI},
        OTHER_WIFI: set(),
    }


async def test_every_name_that_a_tool_gives_means_that_one_phone_to_the_others(tmp_path):
    async with simulated_appium({MDNS: "android"}) as appium:
        host = Host(tmp_path, AppiumServer("appium", URL(appium.url)))
        await host.lists({MDNS: USB})
        await host.lists({MDNS: USB, WIFI: USB})
        async with running_lab(tmp_path, appium=appium, source=host.source) as lab:
            first, second = lab.caller("first"), lab.caller("second")
            (listed,) = (await first.call("appium_devices", action="list")).data["devices"]
            chosen = await first.call("select_device", platform="android", deviceUdid=WIFI)
            await first.create(capabilities=chosen.data["capabilities"])
            assert [listed["udid"], *listed["otherUdids"]] == [MDNS, WIFI]
            for name in (listed["name"], MDNS, WIFI, USB):
                assert (await second.device(name))["state"] == "busy"
                assert (await create_error(second, device=name))["code"] == "device_busy"
            for udid in (MDNS, WIFI, USB):
                error = await create_error(second, capabilities={"appium:udid": udid})
                assert error["code"] == "device_busy"


async def test_a_phone_that_an_inventory_lists_twice_is_lent_under_one_name(tmp_path, host):
    await host.lists({USB: USB, WIFI: USB, OTHER_WIFI: "R5CT2"})
    file = tmp_path / "inventory.toml"
    entries = (
        f'[devices.{name}]\nserver = "here"\nplatform = "android"\nudid = "{udid}"\n'
        for name, udid in (("by-air", WIFI), ("by-cable", USB), ("other", OTHER_WIFI))
    )
    file.write_text(f'[servers.here]\nurl = "{SERVER.url}"\n' + "".join(entries))
    inventory = await InventoryFile(file, {"PATH": str(tmp_path / "bin")}).current()
    assert [each.name for each in inventory.devices if each.problem] == ["by-air"]


async def test_doctor_finds_a_phone_that_an_inventory_lists_twice(host):
    attached = Inventory((SERVER,), await host.lists({USB: USB, WIFI: USB}))
    entries = tuple(
        Device(name, SERVER, Platform.ANDROID, udid) for name, udid in (("a", USB), ("b", WIFI))
    )
    first, second = check_devices(Inventory((SERVER,), entries), attached, {})
    assert (first.status, second.status) == ("ok", "failed")
    assert "same phone as 'a'" in second.message
