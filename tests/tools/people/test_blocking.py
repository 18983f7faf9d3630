"""Putting a caller out."""

import asyncio

import pytest

from appium_mcp.client.errors import CallFailed
from appium_mcp_auth.keys.issuing import AdminKeys
from appium_mcp_auth.keys.store import KeyChangeRefused
from appium_mcp_base.waiting import within
from tests.cli.join.hosts import AUTH, joined_host
from tests.cli.shell import run
from tests.doors.webdriver.client import Suite
from tests.support.lab import running_lab, token, until

pytestmark = pytest.mark.promise(36)

CALLERS = "auth_callers"


async def block(lab, caller="key:first"):
    return (await lab.caller("admin").call(CALLERS, action="block", caller=caller)).data


async def unblock(lab, caller="key:first"):
    await lab.caller("admin").call(CALLERS, action="unblock", caller=caller)


async def status_of(lab, method, url, **options):
    async with lab.http.request(method, url, **options) as response:
        return response.status


async def test_every_credential_is_refused_at_every_door(tmp_path, issuer):
    async with running_lab(tmp_path, auth={"oauth": issuer.entry()}) as lab:
        login = await lab.caller_with(None).call("auth_login", apiKey=token("first"))
        credentials = (token("first"), login.data["sessionToken"], issuer.token())
        await block(lab)
        await lab.caller_with(issuer.token()).call("auth_whoami")  # A namesake is someone else.
        await block(lab, f"oauth:{issuer.url}#first")
        for credential in credentials:
            caller, bearer = lab.caller_with(credential), {"Authorization": f"Bearer {credential}"}
            assert (await caller.refused("appium_devices", action="list"))[
                "code"
            ] == "caller_blocked"
            assert "is blocked" in (await caller.request("tools/list"))["error"]["message"]
            create = {"capabilities": {"alwaysMatch": {"platformName": "Android"}}}
            url = f"{lab.origin}/wd/hub/session"
            assert await status_of(lab, "POST", url, json=create, headers=bearer) == 403
        again = await lab.caller_with(None).refused("auth_login", apiKey=token("first"))
        assert again["code"] == "caller_blocked"
        assert lab.commands() == []
        assert (lab.audit[-1]["decision"], lab.audit[-1]["caller"]) == ("deny", "key:first")
        await unblock(lab)
        await lab.caller("first").create()


async def test_devices_and_places_go_to_others(lab):
    first, second = lab.caller("first"), lab.caller("second")
    await first.create(device="android-0")
    await Suite.of(lab).start("iOS")
    asking = {"action": "create", "device": "android-0", "waitSeconds": 30}
    own_wait = asyncio.create_task(first.refused("appium_session_management", **asking))
    await until(lambda: lab.services.lab.queue.waiters)
    next_holder = asyncio.create_task(second.create(device="android-0", waitSeconds=30))
    await until(lambda: len(lab.services.lab.queue.waiters) == 2)
    done = await block(lab)
    assert (done["releasedDevices"], done["droppedWaiters"]) == (["android-0", "ios-0"], 1)
    assert "blocked" in (await own_wait)["message"]
    session_id = await next_holder
    await lab.settle()
    assert list(lab.appium.sessions) == [session_id]


async def test_links_end_and_stay_ended(lab):
    first = lab.caller("first")
    await first.create()

    async def link(tool, action, field="url", **arguments):
        return (await first.call(tool, action=action, **arguments)).data[field]

    async def links():
        upload = (await first.call("appium_artifacts", action="upload", name="a.txt")).data
        assert await status_of(lab, "PUT", upload["uploadUrl"], data=b"mine") == 201
        return [
            (
                "GET",
                await link(
                    "appium_artifacts", "get", "downloadUrl", artifactId=upload["artifactId"]
                ),
            ),
            ("PUT", await link("appium_artifacts", "upload", "uploadUrl", name="b.txt")),
            ("GET", await link("appium_devices", "webdriver_link") + "/status"),
        ]

    async def working(links):
        return [await status_of(lab, *each, data=b"more") < 400 for each in links]

    live = await link("appium_devices", "live_view")
    old = [*await links(), ("GET", live)]
    assert await working(old[:1] + old[2:]) == [True] * 3
    await block(lab)
    assert await working(old) == [False] * 4
    await unblock(lab)
    assert await working(old) == [False] * 4
    assert await working(await links()) == [True] * 3


async def test_no_device_or_key_slips_through_before_the_upkeep_comes(lab):
    first, second = lab.caller("first"), lab.caller("second")
    authenticator = lab.services.auth.authenticator
    session_id = await second.create(device="android-0")
    asking = {"action": "create", "device": "android-0", "waitSeconds": 30}
    waiting = asyncio.create_task(first.refused("appium_session_management", **asking))
    await until(lambda: lab.services.lab.queue.waiters)
    admitted = await authenticator.authenticate(token("first"), "127.0.0.1")
    await authenticator.callers.block("key:first", None, None)
    await second.delete(session_id)
    assert "blocked" in (await waiting)["message"]
    with pytest.raises(KeyChangeRefused, match="blocked"):
        await AdminKeys(authenticator.keys).create(admitted, id="spare", subject="spare", scopes=[])


async def test_a_live_link_ends_even_if_an_unblock_saves_its_session(lab):
    await lab.caller().create()
    url = (await lab.caller().call("appium_devices", action="live_view")).data["url"]
    await lab.services.auth.authenticator.callers.block("key:first", None, None)
    await unblock(lab)
    assert await status_of(lab, "GET", url) == 404


@pytest.mark.real
async def test_another_replica_follows(tmp_path, redis_server):
    async with (
        running_lab(tmp_path / "one", store=redis_server.url) as one,
        running_lab(tmp_path / "other", store=redis_server.url, appium=one.appium) as other,
    ):
        await other.caller().create()
        await block(one)
        assert (await other.caller().refused("appium_snapshot"))["code"] == "caller_blocked"
        await until(lambda: not one.appium.sessions)


async def test_an_app_installs_again_after_an_unblock(lab):
    artifacts = lab.services.artifacts
    app = await artifacts.save("key:first", "shop.apk", b"an app")
    before = await artifacts.app_link(app, None)
    await block(lab)
    await unblock(lab)
    after = await artifacts.app_link(app, None)
    assert [await status_of(lab, "GET", url) for url in (before, after)] == [404, 200]


async def test_keys_whose_secret_it_has_seen_end_with_it(tmp_path, issuer):
    async with running_lab(tmp_path, auth={"oauth": issuer.entry(), "personal_key_days": 9}) as lab:
        boss, admin = lab.caller_with(issuer.token(roles=["admin"])), lab.caller("admin")

        async def make(maker, name, **more):
            made = await maker.call("auth_keys", action="create", keyId=name, subject=name, **more)
            return made.data

        own = (await boss.call("auth_personal_keys", action="create", name="Laptop")).data
        spare = await make(boss, "spare", roles=["admin"])
        derived = await make(lab.caller_with(spare["token"]), "derived")
        others, _ = await make(admin, "others"), await make(admin, "rotated")
        rotated = (await boss.call("auth_keys", action="rotate", keyId="rotated")).data
        done = await block(lab, f"oauth:{issuer.url}#first")
        await unblock(lab, done["caller"])
        assert set(done["revokedKeys"]) == {own["id"], "spare", "derived", "rotated"}
        for key in (own, spare, derived, rotated):
            assert (
                "revoked" in (await lab.caller_with(key["token"]).refused("auth_whoami"))["message"]
            )
        await lab.caller_with(others["token"]).call("auth_whoami")


async def test_a_joined_host_is_put_out(tmp_path):
    async with running_lab(tmp_path, auth=AUTH) as lab, joined_host(lab) as host:
        await block(lab, "key:host")
        with pytest.raises(CallFailed, match="caller_blocked"):
            await within(host.ended, 20)


async def test_the_shell_blocks_through_the_store_alone(lab):
    await lab.caller("first").create(device="android-0")
    blocked = await run("callers", "block", "key:first", "--reason", "Left the team")
    assert "takes back android-0" in blocked.out
    await lab.pass_time()
    assert not lab.appium.sessions
    refused = await lab.caller("first").refused("auth_whoami")
    assert (refused["code"], "Left" in refused["message"]) == ("caller_blocked", False)
    listed, mistyped, not_blocked = await asyncio.gather(
        run("callers", "list", "--json"),
        run("callers", "block", "ak_first_secret"),
        run("callers", "unblock", "key:frist"),
    )
    assert (listed.json[0]["caller"], listed.json[0]["reason"]) == ("key:first", "Left the team")
    assert (mistyped.status, "secret" in mistyped.err, not_blocked.status) == (2, False, 1)
    assert (await run("callers", "unblock", "key:first")).status == 0
    await lab.caller("first").call("auth_whoami")


async def test_only_an_admin_blocks_and_a_slip_is_told(lab):
    asking = {"action": "block", "caller": "key:admin"}
    assert (await lab.caller().refused(CALLERS, **asking))["code"] == "insufficient_scope"
    assert "yourself" in (await lab.caller("admin").refused(CALLERS, **asking))["message"]
    assert "No key or sign-in" in (await block(lab, "key:frist"))["warning"]
    assert "warning" not in await block(lab)
