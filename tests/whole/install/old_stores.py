"""Stores as earlier releases wrote them, by format, with what their callers had been told."""

import json
import sqlite3
import time
from contextlib import asynccontextmanager, closing

import redis

from appium_mcp_devices.simulated.session import SimulatedSession
from tests.support.lab import Clock, running_lab, simulated_appium
from tests.support.programs import ROOT

HERE = ROOT / "tests" / "whole" / "install"


def _load_sqlite(home, address, store_format):
    sql = (HERE / f"format_{store_format}.sql").read_text().replace("127.0.0.1:4723", address)
    with closing(sqlite3.connect(home / "store.sqlite3")) as database:
        database.executescript(sql)
    return json.loads((HERE / f"format_{store_format}.json").read_text())


def _load_redis(url, address, store_format):
    text = (HERE / f"format_{store_format}_redis.json").read_text()
    saved = json.loads(text.replace(json.loads(text)["appium"], address))
    ms_since = 1000 * int(time.time() - saved["told"]["writtenAt"])
    with redis.from_url(url) as client:
        for key, value in saved["keys"].items():
            if isinstance(value, list):
                client.set(key, value[0], px=value[1] if value[1] > 0 else None)
            else:
                client.zadd(key, {name: at and at + ms_since for name, at in value.items()})
        for key, fields in saved.get("hashes", {}).items():
            client.hset(key, mapping=fields)
    return saved["told"]


@asynccontextmanager
async def old_store(store_format, home, store_url):
    """The Appium, which has the open session, and what the store's callers had been told."""
    (home / "artifacts").mkdir(parents=True)
    async with simulated_appium() as appium:
        load, place = (_load_redis, store_url) if store_url else (_load_sqlite, home)
        told = load(place, appium.url.removeprefix("http://"), store_format)
        uploaded = {told["artifactId"].removeprefix("artifact:"): "kept"}
        for name, text in told.get("artifactFiles", uploaded).items():
            (home / "artifacts" / name).write_text(text)
        if "secretsKey" in told:
            (home / "secrets.key").write_text(told["secretsKey"] + "\n")
        appium.sessions[told["sessionId"]] = SimulatedSession(appium.phones["android-0"], {})
        yield appium, told


def clock_soon_after(told):
    clock = Clock()
    clock.offset = told["writtenAt"] + 60 - time.time()
    return clock


@asynccontextmanager
async def upgraded_lab(folder, store_url, old, **options):
    appium, told = old
    options |= {"appium": appium, "clock": clock_soon_after(told), "store": store_url}
    async with running_lab(folder, **options) as lab:
        await lab.pass_time()
        lab.told = told
        yield lab
