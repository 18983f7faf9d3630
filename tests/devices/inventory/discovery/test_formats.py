"""Samples written after the programs' formats. None was captured from a phone."""

import json
import shlex

import pytest
from yarl import URL

from appium_mcp_devices.inventory.discovery.android import parse_adb_devices
from appium_mcp_devices.inventory.discovery.apple import parse_devicectl, parse_simctl
from appium_mcp_devices.inventory.discovery.phones import as_devices
from appium_mcp_devices.inventory.discovery.programs import ProgramFailed
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.inventory.sources import DiscoveredInventory
from tests.devices.inventory.discovery.scripts import write_script

SERVER = AppiumServer("appium", URL("http://localhost:1"))
ADB = """\
* daemon not running; starting now at tcp:5037
List of devices attached
adb server version (40) doesn't match this client (41); killing...
* daemon started successfully
38111FDJH004F2         device usb:1-4 product:shiba model:Pixel_8 device:shiba transport_id:1
emulator-5554          device product:sdk_gphone64 model:sdk_gphone64 device:emu64 transport_id:2
adb-R5CW1-kQ7x (2)._adb-tls-connect._tcp device product:dm1q model:SM_S911B transport_id:3
10.0.0.7:5555          offline transport_id:4
ZY22AAAA               unauthorized 2-1 transport_id:5
????????????           no permissions (missing udev rules? user is in the plugdev group); see [x]
ZY22CCCC               no permissions; see [http://example.com/device.html] usb:1-3
ZY22DDDD               hibernating usb:1-7 transport_id:9
ZY22BBBB               recovery usb:1-2 transport_id:6
0123456789ABCDEF       device usb:1-5 model:Tab transport_id:7
0123456789ABCDEF       device usb:1-6 model:Tab transport_id:8

"""
SIMULATOR = "7A1C2B3D-0000-4000-8000-00000000C0DE"
SIMCTL = {
    "devices": {
        "com.apple.CoreSimulator.SimRuntime.iOS-18-2": [
            {"udid": SIMULATOR, "name": "iPhone 16", "state": "Booted", "isAvailable": True},
            {"udid": "off", "name": "iPad (A16)", "state": "Shutdown", "isAvailable": True},
        ],
        "com.apple.CoreSimulator.SimRuntime.watchOS-11-2": [
            {"udid": "watch", "name": "Watch", "state": "Booted", "isAvailable": True}
        ],
    }
}


def apple(udid, *, platform="iOS", reality="physical", mode="enabled", **link):
    wired = {"pairingState": "paired", "transportType": "wired", "tunnelState": "disconnected"}
    hardware = {"platform": platform, "reality": reality, "marketingName": "iPhone 15 Pro"}
    return {
        "identifier": "5E1F0000-0000-4000-8000-00000000AAAA",
        "connectionProperties": {name: value for name, value in (wired | link).items() if value},
        "deviceProperties": {"osVersionNumber": "17.5.1", "developerModeStatus": mode},
        "hardwareProperties": hardware | ({"udid": udid} if udid else {}),
    }


def devicectl(*entries):
    return json.dumps({"info": {"outcome": "success"}, "result": {"devices": entries}})


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_adb(line_end):
    devices = as_devices(parse_adb_devices(ADB.replace("\n", line_end)), SERVER)
    assert {each.name: each.udid for each in devices if not each.problem} == {
        "pixel-8-04f2": "38111FDJH004F2",
        "emulator-5554": "emulator-5554",
        "sm-s911b-q7x2": "adb-R5CW1-kQ7x (2)._adb-tls-connect._tcp",
    }
    remedies = {
        "10.0.0.7:5555": "adb reconnect",
        "ZY22AAAA": "Allow USB debugging",
        "????????????": "udev rule",
        "ZY22BBBB": "Restart it",
        "ZY22CCCC": "udev rule",
        "ZY22DDDD": "'hibernating'",
        "0123456789ABCDEF": "no serial number of its own",
    }
    problems = {each.udid: each.problem for each in devices if each.problem}
    assert problems.keys() == remedies.keys()
    assert all(remedy in problems[udid] for udid, remedy in remedies.items())


def test_phones_whose_serials_end_alike_get_different_names():
    output = "List of devices attached\nAA1234 device model:One\nBB1234 device model:One\n"
    devices = as_devices(parse_adb_devices(output), SERVER)
    assert [each.name for each in devices] == ["one-aa1234", "one-bb1234"]


def in_newer_form(entry):
    """As Xcode 27 gives it with --omit-deprecated-fields-in-json."""
    link, software = dict(entry["connectionProperties"]), entry["deviceProperties"]
    link["state"] = link.pop("tunnelState")
    properties = {
        "connection": link,
        "hardware": entry["hardwareProperties"],
        "software": {"osVersionNumber": {"stringValue": software["osVersionNumber"]}},
        "state": {"developerModeStatus": {software["developerModeStatus"]: {}}},
    }
    return {"identifier": entry["identifier"], "properties": properties}


@pytest.mark.parametrize("form", [dict, in_newer_form])
def test_devicectl(form):
    entries = (
        apple("ready"),
        apple(None, pairingState="unpaired"),
        apple("locked-down", mode="disabled"),
        apple("in-a-drawer", transportType=None, tunnelState="unavailable"),
        apple("in-a-pocket", transportType="localNetwork"),
        apple("watch", platform="watchOS"),
        apple("simulator", reality="simulated"),
    )
    ready, unpaired, locked_down = parse_devicectl(devicectl(*map(form, entries)).encode())
    assert (ready.udid, ready.version, ready.problem) == ("ready", "17.5.1", None)
    assert "tap Trust" in unpaired.problem
    assert "Developer Mode" in locked_down.problem


@pytest.mark.parametrize(
    "output",
    ["", "[]", '{"devices": 1, "result": {"devices": [1]}}', '{"result": {"devices": [{}]}}'],
)
@pytest.mark.parametrize("parse", [parse_adb_devices, parse_simctl, parse_devicectl])
def test_an_unknown_form_is_a_failure_and_not_an_empty_lab(parse, output):
    with pytest.raises(ProgramFailed):
        parse(output)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("developer_folder", "expected"),
    [
        (
            "/Applications/Xcode.app/Contents/Developer",
            [("iphone-15-pro-801c", "17.5.1", True), ("iphone-16-c0de", "18.2", False)],
        ),
        ("/Library/Developer/CommandLineTools", []),
    ],
)
async def test_a_mac(developer_folder, expected, tmp_path):
    write_script(tmp_path / "xcode-select", f"echo {developer_folder}")
    write_script(
        tmp_path / "xcrun",
        f"""case $1 in
        simctl) echo {shlex.quote(json.dumps(SIMCTL))} ;;
        devicectl) echo {shlex.quote(devicectl(apple("00008130-000A1B2C3D4E801C")))} > "$6" ;;
        esac""",
    )
    inventory = await DiscoveredInventory(SERVER, {"PATH": str(tmp_path)}).current()
    found = [(d.name, d.capabilities["platformVersion"], d.may_install) for d in inventory.devices]
    assert found == expected
