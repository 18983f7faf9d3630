"""What a process leaves when it is killed in the middle of its work is cleared without it."""

import asyncio
import json
from contextlib import suppress

import aiohttp
import pytest

from appium_mcp.cli.run import lab_client
from appium_mcp.cli.run.lab_client import LabClient
from tests.cli import shell
from tests.devices.lab.steps import SESSIONS
from tests.flows.conftest import signed_in, write
from tests.support import programs
from tests.support.callers import Caller
from tests.support.lab import inventory_for, running_lab, simulated_appium, token, until
from tests.support.processes import server_process

pytestmark = pytest.mark.promise(19)
MB = 2**20


async def queue_length(lab):
    return (await lab.caller().call("appium_devices", action="list")).data["queue"]["length"]


async def lapsing(caller, platform):
    asked = {"platform": platform, "async": True, "lapseSeconds": 20, "waitSeconds": 600}
    return (await caller.call(SESSIONS, action="create", **asked)).data["taskId"]


async def pass_time(lab, seconds):
    """Without waiting for background work, of which a queued create is some."""
    renewals = lab.services.acquisition.renewals
    await renewals.end_lapsed()
    lab.clock.offset += seconds
    await renewals.end_lapsed()


@pytest.mark.slow
async def test_a_killed_runs_places_and_phones_lapse_within_30_seconds(lab):
    other = await lab.caller().create("ios")
    write("a.yaml", "- extendedWaitUntil: {visible: Never, timeout: 100000}")
    process = await shell.start("run", "a.yaml", "--all-devices", **signed_in(lab))
    await until(lambda: len({e.path for e in lab.commands() if e.path.endswith("/source")}) == 2)
    await until(lambda: queue_length(lab))
    process.kill()
    await shell.finish(process)
    await pass_time(lab, 25)
    await until(lambda: not lab.services.lab.queue.waiters)
    await until(lambda: list(lab.appium.sessions) == [other])


async def test_a_living_run_renews_its_place_and_its_phone(lab, monkeypatch):
    monkeypatch.setattr(lab_client, "_RENEW_SECONDS", 0.2)
    client = LabClient(signed_in(lab), None)

    async def hold():
        async with client.phone({"platform": "ios"}, 600, lambda _: None):
            await asyncio.Event().wait()

    holders = [asyncio.create_task(hold()) for _ in range(2)]
    await until(lambda: lab.appium.sessions and lab.services.lab.queue.waiters)
    sessions = list(lab.appium.sessions)

    async def all_renewed():
        stored = (await lab.services.store.scan("renewals/")).values()
        return all(json.loads(each)["at"] >= since for each in stored)

    for _ in range(3):
        lab.clock.offset += 9
        since = lab.clock()
        await until(all_renewed)
        await pass_time(lab, 0)
    assert (list(lab.appium.sessions), await queue_length(lab)) == (sessions, 1)
    for each in holders:
        each.cancel()
    await asyncio.wait(holders)


async def test_only_its_owner_renews_a_create_and_no_rate_limit_stops_that(tmp_path):
    async with running_lab(tmp_path, auth={"rate_limit": "2/600000"}) as lab:
        caller, task = lab.caller(), await lapsing(lab.caller(), "ios")
        await until(lambda: lab.appium.sessions)
        for _ in range(4):
            await pass_time(lab, 9)
            await caller.call("appium_task", action="renew", taskId=task)
        refusal = await lab.caller("second").refused("appium_task", action="renew", taskId=task)
        assert (refusal["code"], len(lab.appium.sessions)) == ("task_not_found", 1)
        await pass_time(lab, 21)
        await until(lambda: not lab.appium.sessions)


async def test_an_outage_of_the_lab_does_not_count_against_a_caller(lab):
    task = await lapsing(lab.caller(), "ios")
    await until(lambda: lab.appium.sessions)
    await pass_time(lab, 0)
    lab.services.lab.replica.lapses += 1
    lab.clock.offset += 60
    await pass_time(lab, 0)
    await lab.caller().call("appium_task", action="renew", taskId=task)
    assert lab.appium.sessions


@pytest.mark.slow
async def test_an_upload_that_a_kill_cut_short_frees_its_space_and_its_link(tmp_path):
    folder, port = tmp_path / "home" / "artifacts", programs.free_port()

    async def half():
        yield bytes(MB)
        await asyncio.Event().wait()

    async def is_taken():
        async with http.put(link["uploadUrl"], data=bytes(2 * MB)) as response:
            return response.status == 201

    async with simulated_appium() as appium, aiohttp.ClientSession() as http:
        (inventory := tmp_path / "inventory.toml").write_text(inventory_for(appium.url))
        settings = {"port": port, "inventory": inventory, "artifact_quota_mb": 2}
        with server_process(**settings) as server:
            caller = Caller(http, server.url, token("first"))
            link = (await caller.call("appium_artifacts", action="upload", name="a.apk")).data
            sent = http.put(link["uploadUrl"], data=half(), headers={"Content-Length": str(2 * MB)})
            uploading = asyncio.ensure_future(sent)
            await until(lambda: folder.exists() and list(folder.iterdir()))
            programs.kill(server)
            with suppress(aiohttp.ClientError):
                await uploading
        with server_process(**settings):
            await until(lambda: not list(folder.iterdir()))
            await until(is_taken)
