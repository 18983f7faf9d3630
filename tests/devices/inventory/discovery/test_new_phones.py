"""A person who charges their phone on a host has not offered it to the lab."""

from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from appium_mcp.cli.join import linked
from appium_mcp.cli.join.link import LabAddress
from appium_mcp_devices.inventory.discovery.phones import Phone
from appium_mcp_devices.platforms import Platform
from tests.cli.join.hosts import AUTH, becomes
from tests.devices.inventory.discovery.attached import Attached
from tests.devices.lab.steps import create_error, states
from tests.support.lab import running_lab, simulated_appium, token, until

SERIALS = ("lab-0001", "lab-0002", "own-0009")


@pytest.fixture
async def appium():
    async with simulated_appium(dict.fromkeys(SERIALS, "android")) as started:
        yield started


@asynccontextmanager
async def lab_with(tmp_path, appium, *phones):
    attached = Attached(appium, *phones)
    async with running_lab(tmp_path, appium=appium, inventory=False, source=attached) as lab:

        async def with_attached(*now):
            attached.are(*now)
            await lab.pass_time()
            return await states(lab.caller())

        lab.with_attached = with_attached
        await lab.pass_time()
        yield lab


async def test_a_further_phone_is_drained_until_an_admin_accepts_it(tmp_path, appium):
    async with lab_with(tmp_path, appium, "lab-0001", "lab-0002") as lab:
        assert await lab.with_attached(*SERIALS) == {
            "pixel-0001": "free",
            "pixel-0002": "free",
            "pixel-0009": "drained",
        }
        assert "somebody's own" in (await lab.caller().device("pixel-0009"))["reason"]
        await create_error(lab.caller(), device="pixel-0009")
        assert await lab.with_attached("own-0009") == {"pixel-0009": "drained"}
        await lab.caller("admin").call("appium_devices", action="enable", device="pixel-0009")
        await lab.with_attached("lab-0001")
    async with lab_with(tmp_path, appium, *SERIALS) as lab:
        await lab.caller().create(device="pixel-0009")


async def test_one_that_was_plugged_in_while_the_server_was_down(tmp_path, appium):
    async with lab_with(tmp_path, appium, "lab-0001"):
        pass
    async with lab_with(tmp_path, appium, "lab-0001", "own-0009") as lab:
        assert await states(lab.caller()) == {"pixel-0001": "free", "pixel-0009": "drained"}


async def test_a_hosts_only_phone_and_any_emulator_need_no_set_up(tmp_path, appium):
    async with lab_with(tmp_path, appium) as lab:
        assert await lab.with_attached("lab-0001") == {"pixel-0001": "free"}
        assert await lab.with_attached("lab-0002") == {"pixel-0002": "free"}
        assert set((await lab.with_attached("lab-0002", "emulator-5554")).values()) == {"free"}
        assert (await lab.with_attached("emulator-5554", "own-0009"))["pixel-0009"] == "drained"


async def test_a_phone_is_known_by_its_serial_number_and_not_by_its_address(tmp_path, appium):
    def on_wifi(serial):
        return Phone(Platform.ANDROID, "10.0.0.7:5555", "physical", "Pixel", hardware_serial=serial)

    async with lab_with(tmp_path, appium, "lab-0001", "lab-0002") as lab:
        assert (await lab.with_attached("lab-0001", on_wifi("LAB-0002")))["pixel-0002"] == "free"
        assert (await lab.with_attached("lab-0001", on_wifi("own-0009")))["pixel-0009"] == "drained"


async def test_on_a_joined_host_nothing_but_its_acceptance_lends_it(tmp_path, appium):
    def joined(name, attached):
        return linked(LabAddress(lab.origin, token("host"), None), name, attached, Path(), {})

    async def is_held_back():
        await lab.pass_time()
        if "pixel-0009@mac" in await states(admin):
            return "somebody's own" in (await admin.device("pixel-0009@mac"))["reason"]
        return False

    async with running_lab(tmp_path, auth=AUTH) as lab:
        admin = lab.caller("admin")
        async with joined("mac", Attached(appium, "lab-0001")):
            await becomes(admin, "pixel-0001@mac", "free")
        await becomes(admin, "pixel-0001@mac", "unavailable")
        await admin.call("appium_hosts", action="drain", host="mac")
        async with joined("mac", Attached(appium, "lab-0001", "own-0009")):
            await until(is_held_back)
            await admin.call("appium_hosts", action="enable", host="mac")
            await becomes(admin, "pixel-0001@mac", "free")
            assert (await states(admin))["pixel-0009@mac"] == "drained"
        async with joined("other", Attached(appium, "lab-0001", "own-0009")):
            await becomes(admin, "pixel-0001@other", "free")
            assert (await states(admin))["pixel-0009@other"] == "drained"
