"""Real adb at both ends of a tunnel. `test_with_real_adb` runs these where only loopback is."""

import asyncio
import contextlib
import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.cli.adb.desk import AUTH, Adb, adb_server, pixel_at, tunnel_to
from tests.cli.join.hosts import Wire, joined_host
from tests.cli.shell import finish
from tests.gateway.front import running_front
from tests.standins.adbd import StandInAdbd
from tests.standins.apps import app_file
from tests.standins.simulated import StandInPhone
from tests.support.lab import RunningLab, running_lab, simulated_appium
from tests.support.programs import free_port

pytestmark = pytest.mark.real
SHOP, SESSIONS = "com.example.shop", "appium_session_management"


@dataclass
class Desk:
    lab: RunningLab
    url: str
    device: str
    adbd: StandInAdbd
    host: Adb
    adb: Adb
    """The developer's."""

    @property
    def passed_on(self):
        """The services that were opened, other than for the lab's own look at its health."""
        return [each for each in self.adbd.asked if not each.startswith("exec:dumpsys battery")]

    @contextlib.asynccontextmanager
    async def connected(self, *arguments):
        async with tunnel_to(self.url, *(arguments or [self.device])) as tunnel:
            await self.adb.connect(tunnel.serial)
            yield tunnel


@pytest.fixture
async def attached():
    """The host's adb has a neighbouring phone too, which no tunnel may reach."""
    adbd, neighbour = (StandInAdbd(StandInPhone("android", name)) for name in ("ours", "other"))
    async with adbd.serving() as serial, neighbour.serving() as other:
        with adb_server("host") as host, adb_server("laptop") as adb:
            await host.connect(other)
            await host.connect(serial)
            yield adbd, serial, host, adb
    assert neighbour.asked == []


@pytest.fixture
async def desk(tmp_path, attached):
    adbd, serial, host, adb = attached
    async with simulated_appium({serial: "android"}) as appium:
        adbd.phone = appium.phones[serial]
        inventory = pixel_at(serial, host)(appium.url)
        async with running_lab(tmp_path, appium=appium, inventory=inventory, auth=AUTH) as lab:
            yield Desk(lab, lab.url, "pixel", adbd, host, adb)


async def exercise(desk):
    """Every command that a developer needs, and then a phone with nothing of theirs on it."""
    adb, phone, content = desk.adb, desk.adbd.phone, os.urandom(3_000_000)
    Path("data.bin").write_bytes(content)
    Path("shop.apk").write_bytes(app_file("android", SHOP)[1])
    phone.files["/sdcard/operators.txt"] = b"stays"
    files_before = dict(phone.files)
    async with desk.connected() as tunnel:
        assert await adb("shell", "getprop", "ro.build.version.sdk") == "34"
        for path in ("/sdcard/data.bin", "/sdcard/my data.bin"):
            await adb("push", "data.bin", path)
            assert phone.files[path] == content
        await adb("pull", "/sdcard/data.bin", "back.bin")
        assert Path("back.bin").read_bytes() == content
        assert "Success" in await adb("install", "shop.apk")
        assert SHOP in phone.installed
        await follow_the_log(desk)
        await forward_a_port(desk)
        await reverse_a_port(desk)
        assert (await tunnel.stop()).status == 0
    await desk.lab.caller("second").create(device=desk.device, waitSeconds=30)
    assert (SHOP in phone.installed, desk.adbd.reverses) == (False, {})
    assert phone.files.keys() == files_before.keys()


async def follow_the_log(desk):
    logcat = await desk.adb.start("logcat")
    assert b"beginning of main" in await logcat.stdout.readline()
    desk.adbd.phone.write_log("I", "Shop", "the basket is full")
    async with asyncio.timeout(20):
        while b"the basket is full" not in await logcat.stdout.readline():
            pass
    logcat.kill()
    await logcat.wait()


async def forward_a_port(desk):
    async def shout(stream):
        await stream.write((await stream.reader.readline()).upper())

    desk.adbd.listening["tcp:9000"] = shout
    await desk.adb("forward", f"tcp:{(port := free_port())}", "tcp:9000")
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"debugger\n")
    assert await reader.read() == b"DEBUGGER\n"
    writer.close()


async def reverse_a_port(desk):
    async def dev_server(reader, writer):
        writer.write(b"bundle for " + await reader.readline())
        writer.close()

    async with await asyncio.start_server(dev_server, "127.0.0.1", port := free_port()):
        await desk.adb("reverse", "tcp:8081", f"tcp:{port}")
        # Both ends share this network, so only this shows that the host's own port is not used.
        assert desk.adbd.reverses["tcp:8081"] != f"tcp:{port}"
        assert f"tcp:8081 tcp:{port}" in await desk.adb("reverse", "--list")
        app = desk.adbd.dial("tcp:8081")
        await app.write(b"index.js\n")
        assert await app.reader.read() == b"bundle for index.js\n"


async def test_a_phone_beside_the_server(desk):
    await exercise(desk)
    streams = [line for line in desk.lab.audit if line.get("tool") == "adb"]
    assert {"shell", "sync", "reverse"} <= {line.get("action") for line in streams}
    assert "getprop" not in str(desk.lab.audit)


@contextlib.asynccontextmanager
async def on_a_joined_host(lab, origin, url, attached):
    adbd, serial, host, adb = attached
    async with joined_host(
        lab, origin, phones={serial: "android"}, inventory=pixel_at(serial, host)
    ) as joined:
        adbd.phone = joined.appium.phones[serial]
        yield Desk(lab, url, "pixel@mac", adbd, host, adb)


async def test_a_joined_hosts_phone_through_the_gateway(tmp_path, attached):
    async with (
        running_front(tmp_path, **AUTH) as front,
        on_a_joined_host(front.lab, front.origin, front.url, attached) as desk,
    ):
        await exercise(desk)


async def test_a_joined_hosts_phone_across_replicas(tmp_path, attached, redis_server):
    settings = {
        "auth": AUTH,
        "store": redis_server.url,
        "inventory": "joined.all.allow = ['key:developer', 'key:second']",
    }
    async with (
        running_lab(tmp_path / "one", **settings) as one,
        running_lab(tmp_path / "two", **settings) as two,
        Wire(None) as balancer,
    ):
        ports = itertools.cycle(each.server.settings.port for each in (one, two))

        async def in_turn(_):
            return next(ports)

        balancer.port_for = in_turn
        async with on_a_joined_host(one, one.origin, f"{balancer.origin}/mcp", attached) as desk:
            await exercise(desk)


async def test_a_phones_health_is_read_until_adb_loses_it(desk):
    async def shown_a_minute_later():
        await desk.lab.pass_time(61)
        return await desk.lab.caller("developer").device("pixel")

    await shown_a_minute_later()
    desk.adbd.phone.battery_percent = 64
    shown = await shown_a_minute_later()
    assert (shown["battery"], shown["freeStorageMb"], shown["state"]) == (64, 40_039, "free")
    await desk.host("disconnect", desk.adbd.phone.udid)
    shown = await shown_a_minute_later()
    assert (shown["connection"], shown["state"]) == ("lost", "unavailable")


@pytest.mark.parametrize("command", ["root", "remount", "tcpip 5555", "usb", "reboot"])
async def test_what_would_restart_the_phones_adb_is_not_passed_on(desk, command):
    async with desk.connected() as tunnel:
        await desk.adb.attempt(*command.split())
        assert await desk.adb("shell", "echo", "still here") == "still here"
        said = (await tunnel.stop()).err
    assert f"The lab does not pass on '{command.split()[0]}'" in said
    assert [each for each in desk.passed_on if not each.startswith("shell")] == []


async def test_the_operators_own_reverse_is_neither_replaced_nor_removed(desk):
    desk.adbd.reverses["tcp:8888"] = "tcp:8888"
    async with desk.connected() as tunnel:
        assert "cannot rebind" in (await desk.adb.attempt("reverse", "tcp:8888", "tcp:1")).err
        assert "not found" in (await desk.adb.attempt("reverse", "--remove", "tcp:8888")).err
        await desk.adb("reverse", "--remove-all")
        await tunnel.stop()
    await desk.lab.caller("second").create(waitSeconds=30)
    assert desk.adbd.reverses == {"tcp:8888": "tcp:8888"}


async def test_it_ends_with_the_session_and_use_keeps_that_open(desk):
    developer = desk.lab.caller("developer")
    session_id = await developer.create()
    async with desk.connected("--session", session_id) as tunnel:
        for _ in range(3):
            await desk.lab.pass_time(desk.lab.server.settings.idle_timeout_ms / 1000 * 0.6)
            await desk.adb("shell", "echo", "working")
            await asyncio.sleep(1.5)
        await developer.delete(session_id)
        assert (await desk.adb.attempt("shell", "echo", "too late")).status == 1
        ended = await finish(tunnel.process)
    assert (ended.status, "session" in ended.err.splitlines()[-1]) == (1, True)
    assert not any("too late" in each for each in desk.adbd.asked)


async def test_a_hand_over_ends_the_givers_tunnel(desk):
    giver, taker = desk.lab.caller("developer"), desk.lab.caller("colleague")
    session = {"sessionId": await giver.create()}
    async with desk.connected("--session", session["sessionId"]) as tunnel:
        await giver.call(SESSIONS, action="hand_over", to="key:colleague", **session)
        await taker.call(SESSIONS, action="take_over", **session)
        assert (await desk.adb.attempt("shell", "echo", "too late")).status == 1
        assert (await finish(tunnel.process)).status == 1
    assert desk.passed_on == []


async def test_a_malformed_packet_ends_that_connection_alone(desk):
    async with desk.connected() as tunnel:
        reader, writer = await asyncio.open_connection(*tunnel.serial.split(":"))
        writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert await reader.read() == b""
        writer.close()
        assert await desk.adb("shell", "echo", "unhurt") == "unhurt"
        assert "no packet of adb's" in (await tunnel.stop()).err
