"""What works on a listed phone works on a joined one."""

import itertools
import sys
from pathlib import Path

import pytest

from tests.cli.join.hosts import AUTH, Wire, becomes, joined_host, states
from tests.doors.web.phones import live_link
from tests.doors.web.watching import jpeg, mjpeg_server, watching
from tests.doors.webdriver.client import Suite
from tests.gateway.front import running_front
from tests.support.lab import running_lab
from tests.tools.device.conftest import upload_app


async def test_both_doors_and_the_live_view_work_through_the_gateway(tmp_path):
    async with (
        running_front(tmp_path, **AUTH) as front,
        joined_host(front.lab, front.origin) as host,
    ):
        lab, suite = front.lab, Suite.of(front.lab)
        await suite.start("iOS", device="iphone@mac")
        await suite.sign_in()
        assert host.appium.phones["iphone"].app.signed_in
        assert "first" in (await lab.caller().call("appium_snapshot")).text
        async with watching(lab.http, await live_link(lab.caller())) as watcher:
            assert (await watcher.frame())["source"] == "screenshots"
        await suite.command("DELETE")
        assert host.appium.sessions == {}


async def test_video_comes_from_the_sessions_own_port(lab):
    picture = jpeg("red")
    async with (
        joined_host(lab) as host,
        mjpeg_server() as video,
    ):
        host.appium.mjpeg_port = video.port
        await lab.caller().create(device="pixel@mac")
        [session] = host.appium.sessions.values()
        session.capabilities["mjpegServerPort"] = video.port
        async with watching(lab.http, await live_link(lab.caller())) as watcher:
            frame = await watcher.frame()
        assert (frame["source"], frame["picture"]) == ("mjpeg", picture)


async def test_an_app_is_fetched_once_for_a_host(lab):
    async with joined_host(lab) as host:
        fetched = set()
        for name in ("first", "second"):
            caller, before = lab.caller(name), set(host.appium.phones["pixel"].installed)
            app = await upload_app(caller, "android")
            session_id = await caller.create(device="pixel@mac", app=app, waitSeconds=10)
            assert set(host.appium.phones["pixel"].installed) > before
            fetched |= {each.stat().st_ino for each in (host.inventory.parent / "apps").iterdir()}
            await caller.delete(session_id)
        assert len(fetched) == 1


async def test_a_fetch_that_a_kill_cut_short_is_cleared_at_the_next_start(lab, tmp_path):
    apps, whole = tmp_path / "mac-host" / "apps", "0" * 64
    (apps / "tmpk3j2h1").mkdir(parents=True)
    (apps / "tmpk3j2h1" / "app").write_bytes(b"half")
    (apps / whole).write_bytes(b"whole")
    async with joined_host(lab):
        assert [each.name for each in apps.iterdir()] == [whole]


async def test_hooks_and_private_capabilities_are_the_hosts_own(lab):
    script = "import sys; open('proxy', 'w').write(sys.argv[1])"
    extra = f"""capabilities = {{ xcodeOrgId = "TEAM-SECRET" }}
        hooks.set_proxy = ["{sys.executable}", "-c", "{script}", "{{proxy}} {{udid}}"]
        hooks.clear_proxy = ["{sys.executable}", "-c", "{script}", "none"]"""
    async with joined_host(lab, extra={"pixel": extra}) as host:
        caller = lab.caller()
        session_id = await caller.create(device="pixel@mac")
        [session] = host.appium.sessions.values()
        assert session.capabilities["xcodeOrgId"] == "TEAM-SECRET"
        await caller.call("appium_devices", action="set_proxy", proxy="proxy.example.com:8888")
        assert Path("proxy").read_text() == "proxy.example.com:8888 pixel"
        assert "open(" not in str(await lab.services.store.scan("hosts/"))
        assert "TEAM-SECRET" not in str(await lab.services.store.scan("hosts/"))
        await caller.delete(session_id)
        assert Path("proxy").read_text() == "none"


async def test_phones_come_and_go_and_a_host_that_has_left_is_the_reason(lab):
    admin = lab.caller("admin")
    async with joined_host(lab) as host:
        host.inventory.write_text(host.inventory.read_text().partition("[devices.iphone]")[0])
        await becomes(admin, "iphone@mac", None)
    await becomes(admin, "pixel@mac", "unavailable")
    await lab.pass_time(6)
    assert "no link since" in (await admin.device("pixel@mac"))["reason"]
    [listed] = (await admin.call("appium_hosts", action="list")).data["hosts"]
    assert (listed["connected"], listed["devices"]) == (False, ["pixel@mac"])
    await admin.call("appium_hosts", action="forget", host="mac")
    await becomes(admin, "pixel@mac", None)


async def test_a_drained_host_lends_no_phone_not_even_a_new_one(lab):
    admin = lab.caller("admin")
    async with joined_host(lab) as host:
        await admin.call("appium_hosts", action="drain", host="Mac", reason="Moving desks")
        host.inventory.write_text(
            host.inventory.read_text().replace('"iphone"', '"other"').replace(".iphone", ".other")
        )
        await becomes(admin, "other@mac", "drained")
        assert await states(admin) == {"pixel@mac": "drained", "other@mac": "drained"}
        await admin.call("appium_hosts", action="enable", host="mac")
        await becomes(admin, "other@mac", "free")


async def test_the_operator_says_who_may_use_a_joined_device(tmp_path):
    rules = """
        joined.others = { allow = [] }
        joined.tablets = { tags = ["Tablet"], allow = ["key:first"] }
        joined.office = { hosts = ["office"], allow = ["role:qa"] }
        joined.one = { devices = ["iphone@office"], allow = ["key:second"] }
    """
    claims = {"pixel": 'tags = ["tablet"]\nallow = ["key:bot", "key:first", "role:qa"]'}
    async with (
        running_lab(tmp_path, inventory=rules, auth=AUTH) as lab,
        joined_host(lab, extra=claims),
        joined_host(lab, name="office", extra=claims),
    ):
        seen = {
            name: list(await states(lab.caller(name)))
            for name in ("first", "second", "tester", "bot")
        }
        assert seen == {
            "first": ["pixel@mac"],
            "second": ["iphone@office"],
            "tester": ["pixel@office"],
            "bot": [],
        }


@pytest.mark.real
async def test_any_replica_serves_a_device_whose_link_another_holds(tmp_path, redis_server):
    settings = {
        "auth": AUTH,
        "store": redis_server.url,
        "inventory": "joined.all = {allow = ['key:first']}",
    }
    async with (
        running_lab(tmp_path / "one", **settings) as one,
        running_lab(tmp_path / "two", **settings) as two,
        running_lab(tmp_path / "three", **settings) as three,
        Wire(None) as balancer,
    ):
        ports = itertools.cycle(each.server.settings.port for each in (one, two, three))

        async def in_turn(_):
            return next(ports)

        balancer.port_for = in_turn
        async with joined_host(two, balancer.origin) as host:
            await two.caller().create(device="pixel@mac")
            for lab, letter in zip((one, two, three), "abc", strict=True):
                await becomes(lab.caller(), "pixel@mac", "busy")
                await lab.caller().call(
                    "appium_set_value", strategy="text", selector="Username", text=letter
                )
            assert host.appium.phones["pixel"].app.username == "abc"
