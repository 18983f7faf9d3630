"""Replicas with no shared disk, over a real S3-compatible store."""

import asyncio
import json
import os

import pytest
from obstore.store import S3Store

from tests.cli.shell import run
from tests.standins.apps import unreadable_apk
from tests.support import programs
from tests.support.lab import running_lab, simulated_appium
from tests.tools.device.conftest import download, upload

pytestmark = pytest.mark.real
APP = unreadable_apk(b"com.example.shop " + os.urandom(12 * 2**20))


@pytest.fixture
async def seaweed(tmp_path):
    """Its process, with the variables that lead to it."""
    names = ("master.port", "volume.port", "filer.port", "s3.port")
    ports = {f"{name}{kind}": programs.free_port() for name in names for kind in ("", ".grpc")}
    login = {"AWS_ACCESS_KEY_ID": "lab", "AWS_SECRET_ACCESS_KEY": "only-for-this-test"}
    (folder := tmp_path / "seaweed").mkdir()
    command = [programs.program("weed"), "server", "-s3", "-ip=127.0.0.1", f"-dir={folder}"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-volume.minFreeSpace=0"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    log = tmp_path / "seaweed.log"
    with programs.running(command, port=ports["s3.port"], log=log, env=os.environ | login) as weed:
        weed.variables = login | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}"}
        yield weed


async def test_what_one_replica_takes_another_serves_and_removes(tmp_path, seaweed, redis_server):
    settings = {
        "store": redis_server.url,
        "artifact_store": "s3://lab/files/",
        "environment": seaweed.variables,
    }
    async with (
        simulated_appium() as appium,
        running_lab(tmp_path / "one", appium=appium, **settings) as one,
        running_lab(tmp_path / "two", appium=appium, **settings) as two,
    ):
        config = {name.lower(): value for name, value in seaweed.variables.items()}
        bucket = S3Store("lab", config=config, client_options={"allow_http": True})
        app = await upload(one.caller(), "shop.apk", APP)
        assert [each["size"] for each in await bucket.list("files").collect_async()] == [len(APP)]
        assert not [each for each in tmp_path.glob("*/home/artifacts/*") if each.name[0] != "."]
        link = (await two.caller().call("appium_artifacts", action="get", artifactId=app)).data
        assert await download(two.caller(), link["downloadUrl"]) == APP
        await two.caller().create(device="android-0", app=app)
        assert "com.example.shop" in appium.phones["android-0"].installed
        assert await (await one.http.get(f"{one.origin}/ready")).json() == {"status": "ready"}
        await two.caller().call("appium_artifacts", action="delete", artifactId=app)
        assert await bucket.list("files").collect_async() == []

        await asyncio.to_thread(programs.kill, seaweed)
        link = (await one.caller().call("appium_artifacts", action="upload", name="a.apk")).data
        assert (await one.http.put(link["uploadUrl"], data=b"a")).status == 503
        assert (await one.caller().call("appium_artifacts", action="list")).data["artifacts"] == []


async def test_replicas_that_share_nothing_say_so_and_blame_no_phone(tmp_path, redis_server):
    async with (
        simulated_appium() as appium,
        running_lab(tmp_path / "one", appium=appium, store=redis_server.url) as one,
        running_lab(tmp_path / "two", appium=appium, store=redis_server.url) as two,
    ):
        for lab in (one, two):
            await lab.pass_time()
        assert (
            "ARTIFACT_STORE"
            in (await (await one.http.get(f"{one.origin}/ready")).json())["warning"]
        )
        ran = await run("doctor", "--json", "--offline", APPIUM_MCP_STORE=redis_server.url)
        assert "ARTIFACT_STORE" in json.dumps(ran.json)
        create = {
            "action": "create",
            "device": "android-0",
            "app": await upload(one.caller(), "a.apk", APP),
        }
        for _ in range(4):
            refused = await two.caller().refused("appium_session_management", **create)
            assert "ARTIFACT_STORE" in refused["message"]
            assert (await two.caller().device("android-0"))["state"] == "free"


async def test_a_backup_takes_files_from_one_bucket_to_another(tmp_path, seaweed):
    settings = {"artifact_store": "s3://lab/old/", "environment": seaweed.variables}
    async with running_lab(tmp_path, **settings) as lab:
        app = await upload(lab.caller(), "shop.apk", APP)
        saved = await run(
            "backup", "lab.backup", APPIUM_MCP_ARTIFACT_STORE="s3://lab/old/", **seaweed.variables
        )
    assert saved.status == 0, saved.err
    into = {"APPIUM_MCP_HOME": tmp_path / "new/home", "APPIUM_MCP_ARTIFACT_STORE": "s3://lab/new/"}
    assert (await run("restore", "lab.backup", **into, **seaweed.variables)).status == 0
    settings["artifact_store"] = "s3://lab/new/"
    async with running_lab(
        tmp_path / "another-replica", home=tmp_path / "new/home", **settings
    ) as lab:
        link = (await lab.caller().call("appium_artifacts", action="get", artifactId=app)).data
        assert await download(lab.caller(), link["downloadUrl"]) == APP
    assert not list(tmp_path.glob("new/home/artifacts/[0-9a-f]*"))
