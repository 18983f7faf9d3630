"""kill -9 of each process, while it has a create, a command and a delete in flight."""

import asyncio

import aiohttp
import pytest

from appium_mcp_store import open_store
from tests.support import programs
from tests.support.faults import Gate, is_create
from tests.support.lab import inventory_for, running_lab, simulated_appium, until
from tests.support.processes import server_process
from tests.whole.faults.killable import real_process, simulated_process
from tests.whole.faults.leftovers import leftovers
from tests.whole.faults.shift import CREATING, DELETED, GONE, PHONES, Shift, failure, is_command

pytestmark = [pytest.mark.slow, pytest.mark.promise(19, 20, 22)]

NONE = "No active sessions found."


@pytest.fixture
async def appium():
    async with simulated_appium(PHONES) as appium:
        yield appium


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as http:
        yield http


async def assert_only_the_command_is_left(shift, appium):
    """It ran once, its session lives on, and the deleted one is gone."""
    assert sum(map(is_command, appium.requests)) == 1
    await shift.driver.call("appium_get_window_size", sessionId=shift.kept)
    error = await shift.deleter.refused("appium_get_window_size", sessionId=shift.deleted)
    assert "you deleted it" in error["message"]
    assert list(appium.sessions) == [shift.kept]


async def assert_nothing_is_left(store):
    async def clean():
        return not await leftovers(store)

    await until(clean)


async def test_the_server(tmp_path, store_url, appium, http):
    inventory = tmp_path / "inventory.toml"
    inventory.write_text(inventory_for(appium.url, PHONES))
    options = {"port": programs.free_port(), "inventory": inventory, "store": store_url}
    with server_process(**options, auth_max_sessions=1) as server:
        shift = Shift(http, server.url)
        await shift.begin()
        gate = await shift.call_into(appium)
        server.kill()
        assert await shift.answers() == [GONE] * 3
    gate.open()
    with server_process(**options, auth_max_sessions=1):
        await shift.until_free(CREATING, DELETED)
        await assert_only_the_command_is_left(shift, appium)
        assert await shift.listed(shift.creator) == NONE
        await shift.creator.delete(await shift.creator.create())
        await shift.driver.delete(shift.kept)
        store = await open_store(tmp_path / "home", store_url)
        await assert_nothing_is_left(store)
        await store.close()


async def test_the_gateway(tmp_path, appium):
    async with running_lab(tmp_path, appium=appium) as lab:
        arguments, port = ("gateway", "--upstream", lab.origin), programs.free_port()
        with server_process(*arguments, port=port) as gateway:
            shift = Shift(lab.http, gateway.url, by_header=True)
            await shift.begin()
            gate = await shift.call_into(appium)
            gateway.kill()
            assert await shift.answers() == [GONE] * 3
        await until(lambda: lab.services.store.scan("unclaimed/"))
        gate.open()
        await lab.settle()
        with server_process(*arguments, port=port):
            again = await shift.creator.call(
                "appium_session_management", action="create", device=CREATING
            )
            assert sum(map(is_create, gate.held)) == 1, "the retry takes over the first attempt"
            await shift.creator.delete(again.text.splitlines()[0].split()[-1])
            await assert_only_the_command_is_left(shift, appium)
            await shift.driver.delete(shift.kept)
        await assert_nothing_is_left(lab.services.store)


async def test_the_server_behind_a_gateway_that_lives(tmp_path, appium, http):
    inventory = tmp_path / "inventory.toml"
    inventory.write_text(inventory_for(appium.url, PHONES))
    with (
        server_process(inventory=inventory) as server,
        server_process("gateway", "--upstream", f"http://127.0.0.1:{server.port}") as gateway,
    ):
        caller = Shift(http, gateway.url, by_header=True).driver
        await caller.create()
        gate = Gate(appium, is_command)
        call = {"name": "appium_gesture", "arguments": {"action": "back"}}
        cut = asyncio.create_task(caller.request("tools/call", call))
        await gate.reached.wait()
        programs.kill(server)
        error = (await cut)["error"]
        assert "may or may not" in error["message"]
        assert not error["data"]["retryable"]
        error = (await caller.request("tools/call", call))["error"]
        assert "nothing was done" in error["message"]
        assert error["data"]["retryable"]


@pytest.mark.real
@pytest.mark.promise(25)
async def test_redis(tmp_path, appium, redis_server):
    options = {"appium": appium, "store": redis_server.url, "auth": {"max_sessions": 1}}
    async with running_lab(tmp_path, **options) as lab:
        shift = Shift(lab.http, lab.url)
        await shift.begin()
        gate = await shift.call_into(appium)
        redis_server.kill()
        gate.open()
        create, command, delete = await shift.answers()
        assert failure(create) == ("unavailable", True)
        assert not command.error
        assert "deleted successfully. Its device is not confirmed clean" in delete.text
        redis_server.start()
        await shift.until_free(CREATING, DELETED)
        await assert_only_the_command_is_left(shift, appium)
        await shift.creator.delete(await shift.creator.create())
        await shift.driver.delete(shift.kept)
        await assert_nothing_is_left(lab.services.store)


@pytest.mark.timeout(240)
@pytest.mark.promise(9)
@pytest.mark.parametrize(
    "process", [simulated_process, pytest.param(real_process, marks=pytest.mark.real)]
)
async def test_appium(tmp_path, process):
    with process(tmp_path) as appium:
        async with running_lab(tmp_path, inventory=appium.inventory) as lab:
            shift = Shift(lab.http, lab.url)
            with appium.run():
                await lab.pass_time(6)
                await shift.begin()
                appium.hang()
                shift.call()
                await until(lambda: appium.received() >= 3)
            appium.resume()
            create, command, delete = await shift.answers()
            assert failure(create) == ("appium_unreachable", True)
            assert "You hold nothing" in create.text
            assert failure(command) == ("appium_unreachable", False)
            assert "may have run" in command.text
            assert "deleted successfully. Its device is not confirmed clean" in delete.text
            with appium.run():
                error = await shift.driver.refused("appium_get_window_size")
                assert error["code"] == "session_ended"
                await lab.settle()
                await lab.pass_time(6)
                await lab.pass_time(11)
                devices = (await shift.creator.call("appium_devices", action="list")).data
                assert [each.get("reason") for each in devices["devices"]] == [None] * 3
                await shift.until_free(*PHONES)
            await assert_nothing_is_left(lab.services.store)
