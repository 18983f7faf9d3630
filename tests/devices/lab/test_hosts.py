"""A device is its host and its hardware, and all replicas have one list of them."""

from collections import Counter

import pytest

from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab import upkeep
from tests.devices.lab.steps import SESSIONS, create_error, states
from tests.support.lab import Clock, inventory_for, running_lab, simulated_appium

EMULATOR = {"emulator-5554": "android"}


def listing(name, appium, host=None):
    """A server, and a device of the same name."""
    host_line = f'host = "{host}"' if host else ""
    return (
        f'[servers.{name}]\nurl = "{appium.url}"\n{host_line}\n[devices.{name}]\n'
        f'server = "{name}"\nplatform = "android"\nudid = "emulator-5554"\n'
    )


async def edit(lab, text):
    lab.server.settings.inventory.write_text(text)
    await lab.pass_time()


@pytest.fixture
async def two():
    async with simulated_appium(EMULATOR) as one, simulated_appium(EMULATOR) as other:
        yield one, other


@pytest.mark.promise(3, 28)
async def test_one_udid_under_two_servers_of_a_host_is_one_device(tmp_path, two):
    async with running_lab(tmp_path, inventory=listing("a", two[0]) + listing("b", two[1])) as lab:
        await lab.pass_time()
        first, second = lab.caller(), lab.caller("second")
        session_id = await first.create(device="b")
        assert (list(two[0].sessions), list(two[1].sessions)) == ([], [session_id])
        assert await states(second) == {"a": "busy"}
        for name in (None, "a", "b", "emulator-5554"):
            assert (await create_error(second, device=name))["code"] == "device_busy"
        assert (await first.device("emulator-5554"))["sessionId"] == session_id
        assert (await second.call("select_device", platform="android")).data
        await first.call("appium_get_window_size")
        await first.delete(session_id)

        await two[0].stop()
        assert await first.create() in two[1].sessions


async def test_a_dead_hosts_lease_does_not_hold_another_hosts_emulator(tmp_path, two):
    a, b = listing("a", two[0], "mac-1"), listing("b", two[1], "mac-2")
    async with running_lab(tmp_path, inventory=a + b) as lab:
        await lab.caller().create(device="a")
        await two[0].stop()
        await edit(lab, b)
        assert await states(lab.caller("second")) == {"a": "busy", "b": "free"}
        assert await lab.caller("second").create() in two[1].sessions


@pytest.mark.promise(3)
@pytest.mark.parametrize(
    "change", [("127.0.0.1", "localhost"), ("attach =", 'host = "mac-1"\nattach =')], ids=len
)
async def test_drains_and_leases_stay_when_the_host_is_spelt_otherwise(lab, change):
    admin, holder = lab.caller("admin"), lab.caller()
    await admin.call("appium_devices", action="drain", device="android-0")
    session_id = await holder.create("ios")
    await edit(lab, inventory_for(lab.appium.url).replace(*change))
    assert await states(admin) == {"android-0": "drained", "android-1": "free", "ios-0": "busy"}
    assert (await create_error(admin, "ios"))["code"] == "device_busy"
    await holder.call("appium_get_window_size", sessionId=session_id)
    await admin.call("appium_devices", action="release", device="ios-0")
    await admin.call("appium_devices", action="enable", device="android-0")
    await lab.settle()
    assert set((await states(admin)).values()) == {"free"}


async def test_the_list_has_filters_and_pages(tmp_path):
    extra = {
        "android-0": 'tags = ["tablet"]\nmodel = "Pixel Tablet"\ncapabilities.platformVersion = 14',
        "android-1": 'allow = ["role:qa"]',
    }
    async with running_lab(tmp_path, extra=extra) as lab:
        await lab.pass_time()
        tester = lab.caller("tester")
        await tester.create("ios")

        async def listed(caller=tester, **filters):
            reply = (await caller.call("appium_devices", action="list", **filters)).data
            return [each["name"] for each in reply["devices"]], reply

        shown = (await listed(device="TABLET"))[1]["devices"]
        assert [(d["host"], d["model"], d["platformVersion"]) for d in shown] == [
            ("localhost", "Pixel Tablet", "14")
        ]
        assert (await listed(platform="android", state="free"))[0] == ["android-0", "android-1"]
        assert (await listed(search="pixel t"))[0] == ["android-0"]
        assert (await listed(state="busy"))[0] == (await listed(mine=True))[0] == ["ios-0"]
        names, page = await listed(limit=2)
        assert (names, page["total"], page["nextOffset"]) == (["android-0", "android-1"], 3, 2)
        names, page = await listed(limit=2, offset=2)
        assert (names, "nextOffset" in page) == (["ios-0"], False)

        other = lab.caller("second")
        assert (await listed(other, limit=1))[1]["states"] == {"free": 1, "busy": 1}
        for filters in ({"device": "android-1"}, {"search": "key:tester"}, {"mine": True}):
            assert (await listed(other, **filters))[0] == []
        assert (await listed(lab.caller("admin"), search="key:tester"))[0] == ["ios-0"]
        for action, state in (("list", "boot"), ("power", "free")):
            error = await tester.refused("appium_devices", action=action, state=state)
            assert "'state' is one of" in error["message"]


@pytest.mark.parametrize("filters", [{}, {"state": "free"}, {"platform": "android"}])
async def test_a_page_looks_at_as_few_devices_in_a_large_lab(tmp_path, monkeypatch, filters):
    looks, admits = Counter(), Device.admits

    def counted(device, labels):
        looks[size] += 1
        return admits(device, labels)

    for size in (20, 500):
        async with simulated_appium({f"phone-{n}": "android" for n in range(size)}) as appium:
            inventory = inventory_for(appium.url, dict.fromkeys(appium.phones, "android"))
            async with running_lab(tmp_path / str(size), inventory=inventory) as lab:
                await lab.pass_time()
                with monkeypatch.context() as patch:
                    patch.setattr(Device, "admits", counted)
                    page = await lab.caller().call(
                        "appium_devices", action="list", limit=5, **filters
                    )
        assert (page.data["total"], page.data["states"]) == (size, {"free": size})
    assert 0 < looks[20] == looks[500]


async def test_a_page_counts_once_what_is_listed_twice_or_no_longer(tmp_path, two):
    twice, other = listing("a", two[0]) + listing("b", two[1]), listing("c", two[1], "mac")
    async with running_lab(tmp_path, inventory=twice + other) as lab:
        await lab.pass_time()
        await lab.caller().create(device="c")
        for inventory in (twice + other, twice):
            await edit(lab, inventory)
            page = (await lab.caller().call("appium_devices", action="list", offset=1)).data
            assert (page["total"], page["states"]) == (2, {"free": 1, "busy": 1})
            assert [each["name"] for each in page["devices"]] == ["c"]


async def test_processes_on_one_file_keep_their_own_inventories(tmp_path, two):
    shared = {"home": tmp_path / "home"}
    async with (
        running_lab(tmp_path / "a", inventory=listing("a", two[0], "mac-1"), **shared) as one,
        running_lab(tmp_path / "b", inventory=listing("b", two[1], "mac-2"), **shared) as other,
    ):
        assert [list(await states(each.caller())) for each in (one, other)] == [["a"], ["b"]]


@pytest.fixture
async def replicas(tmp_path, redis_server):
    async with simulated_appium() as appium:
        shared = {"appium": appium, "store": redis_server.url, "clock": Clock()}
        async with (
            running_lab(tmp_path / "a", **shared) as one,
            running_lab(tmp_path / "b", **shared) as other,
        ):
            yield one, other


@pytest.mark.real
async def test_an_edit_on_one_replica_is_in_force_on_both_and_writes_only_differences(replicas):
    one, other = replicas
    written = []
    await other.services.store.watch("device-list/inventory/device/", lambda *c: written.append(c))
    written.clear()
    phones = {"android-0": "android", "android-1": "android"}
    await edit(one, inventory_for(one.appium.url, phones, {"android-1": 'tags = ["new"]'}))
    await other.pass_time()
    assert len(written) == 2
    assert list(await states(other.caller())) == list(phones)
    session_id = await other.caller().create(device="new")
    assert one.appium.sessions[session_id].phone.udid == "android-1"


@pytest.mark.real
@pytest.mark.promise(14)
async def test_logins_hooks_and_capabilities_stay_out_of_the_store(replicas):
    one, other = replicas
    private = {"new": 'hooks.reset = ["true", "secret"]\ncapabilities.xcodeOrgId = "secret"'}
    text = inventory_for(one.appium.url.replace("//", "//user:secret@"), {"new": "ios"}, private)
    await edit(one, text)
    await other.pass_time()
    assert "secret" not in str(await other.services.store.scan("device-list/"))
    assert "does not have its login" in (await other.caller().device("new"))["reason"]
    await edit(other, text)
    assert await states(other.caller()) == {"new": "free"}


@pytest.mark.real
async def test_the_list_is_written_again_when_the_store_has_lost_it(replicas):
    lab = replicas[0]
    store = lab.services.store
    keys = [*await store.scan("device-list/"), *await store.scan("device-lists/")]
    await store.commit(dict.fromkeys(keys))
    await lab.pass_time()
    await lab.caller().call(SESSIONS, action="create", platform="ios")


@pytest.mark.real
async def test_each_host_and_each_lease_is_kept_up_by_one_replica(replicas):
    one, other = replicas
    url = one.appium.url
    hosts = "".join(f'[servers.s{n}]\nurl = "{url}/{n}"\nhost = "mac-{n}"\n' for n in range(20))
    for each in replicas:
        await edit(each, inventory_for(url) + hosts)
    for platform in ("ios", "android", "android"):
        await one.caller().create(platform)
    one.appium.requests.clear()
    one.clock.offset += upkeep.PROBE_SESSIONS_SECONDS + 1
    for each in (one, other):
        await each.pass_time()
    asked = Counter(each.path for each in one.appium.requests)
    assert (len(asked), set(asked.values())) == (21 + 3, {1})
