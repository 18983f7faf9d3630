import logging
import shutil
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from aiohttp import web

from appium_mcp.receivers import Receivers, inert
from appium_mcp.rules.alerts import CALM_SECONDS
from appium_mcp.server.sockets import listen, serving
from appium_mcp.settings import read_settings
from appium_mcp_base.times import iso_time
from appium_mcp_base.waiting import within
from appium_mcp_devices.health import Health
from tests.cli.join.hosts import AUTH, becomes, joined_host
from tests.flows.conftest import run, write
from tests.support.lab import KEYS, running_lab, until
from tests.support.receivers import receiver


@pytest.fixture
async def inbox(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**40))
    async with receiver() as inbox:
        yield inbox


@pytest.fixture
async def lab(tmp_path, inbox):
    async with running_lab(tmp_path, auth=AUTH, notify=inbox.url) as lab:
        yield lab


async def wait_out(lab, seconds):
    await lab.pass_time()
    await lab.pass_time(seconds + 1)


async def set_battery(lab, percent):
    (device,) = lab.services.lab.devices.named("android-0")
    await lab.services.lab.readings.note({device.key: Health(battery=percent, connection="usb")})


async def test_a_flapping_phone_is_one_message_and_its_return_another(lab, inbox):
    for percent in (2, 50) * 5:
        await set_battery(lab, percent)
        await wait_out(lab, 20)
    await wait_out(lab, CALM_SECONDS)
    await until(lambda: len(inbox.messages) >= 2)
    assert inbox.messages == [
        "android-0 is unavailable. Its battery is at 2%. It returns at 15%.",
        "android-0 needs no more attention.",
    ]


async def test_a_host_that_goes_is_one_message_for_all_its_phones(lab, inbox):
    async with joined_host(lab):
        await lab.pass_time()
    await becomes(lab.caller(), "pixel@mac", "unavailable")
    await wait_out(lab, 30)
    await until(lambda: inbox.messages)
    assert inbox.messages == ["The host mac has gone, with its phones."]


async def test_approvals_keys_and_the_disk_are_told_once(tmp_path, inbox, monkeypatch):
    expiring = KEYS[0] | {"id": "old", "expiresAt": iso_time(time.time() + 3 * 86_400)}
    expiring["secret"] = "another-secret-of-ample-length"
    auth = {"api_keys": [*KEYS, expiring], "confirm": ["appium_app_lifecycle.clear"]}
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**29))
    async with running_lab(tmp_path, auth=auth, notify=inbox.url) as lab:
        await lab.caller().create()
        held = await lab.caller().refused(
            "appium_app_lifecycle", action="clear", id="com.example.demo"
        )
        await wait_out(lab, 5)
        await until(lambda: len(inbox.lines()) >= 3)
    counts = [len(inbox.lines(each)) for each in ("key old expires", "512 MB", "an approval", "")]
    assert counts == [1, 1, 1, 3]
    assert held["confirmationId"] not in str(inbox.messages)


@pytest.mark.slow
async def test_a_teams_failed_run_goes_to_its_own_receiver_alone(lab, inbox):
    write("a.yaml", "- extendedWaitUntil:\n    visible: Nowhere\n    timeout: 1")
    async with receiver() as theirs:
        team = {"action": "set", "name": "shop", "members": ["key:bot"], "notify": theirs.url}
        assert (await lab.caller("bot").refused("auth_teams", **team))[
            "code"
        ] == "insufficient_scope"
        assert "127.0.0.1" not in (await lab.caller("admin").call("auth_teams", **team)).text
        assert (await run(lab, "a.yaml", "--platform=android", "--hold-on-failure=60")).status == 1
        await wait_out(lab, 1)
        await until(lambda: len(theirs.messages) >= 2)
    assert (len(theirs.lines("failed 1 of 1 tests")), len(theirs.lines("holds android"))) == (1, 1)
    assert (inbox.messages, "127.0.0.1" in str([each.get("notify") for each in lab.audit])) == (
        [],
        False,
    )


async def test_a_receiver_that_never_answers_holds_up_no_other(tmp_path, inbox):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        dead = f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=600"
        async with running_lab(tmp_path, notify=f"{dead} {inbox.url}") as lab:
            await set_battery(lab, 2)
            await within(wait_out(lab, 30), 20)
            await until(lambda: inbox.messages)


@pytest.mark.slow
def test_a_receiver_that_never_answers_holds_up_no_exit():
    program = """
import socket
from appium_mcp.receivers import Receivers
silent = socket.create_server(("127.0.0.1", 0))
Receivers().send(f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=600", "unheard")
connection = silent.accept()
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=100, check=False).returncode == 0


def test_an_unknown_receiver_is_refused_without_being_quoted():
    _, (problem,) = read_settings({"APPIUM_MCP_NOTIFY": "slak://t0ken"})
    assert ("APPIUM_MCP_NOTIFY" in problem, "t0ken" in problem) == (True, False)
    assert not logging.getLogger("apprise").propagate


async def test_a_redirect_is_not_followed(inbox):
    asked = []

    async def redirect(request):
        asked.append(request)
        raise web.HTTPTemporaryRedirect(inbox.url.replace("json", "http"))

    (app := web.Application()).router.add_post("/", redirect)
    with listen("127.0.0.1", 0) as listener:
        async with serving(app, listener):
            receivers = Receivers()
            for text in ("first", "second"):
                receivers.send(f"json://127.0.0.1:{listener.getsockname()[1]}/?retry=0", text)
            await until(lambda: len(asked) == 2)
    assert inbox.messages == []


async def test_a_receiver_that_was_down_gets_each_alert_once_and_in_order():
    async with receiver() as inbox:
        inbox.refusals, receivers = 2, Receivers()
        for text in ("first", "second"):
            receivers.send(f"{inbox.url}?wait=0.01", text)
        await until(lambda: "second" in inbox.messages)
    assert inbox.messages == ["first", "second"]


def test_somebodys_words_make_no_mention_link_or_line():
    said = inert("pixel@mac <!channel> x@everyone @ann\n[win](https://example.com) `x`")
    assert said == "pixel@mac channel x everyone ann win (https: example.com) x"
