import pytest

from appium_mcp.artifacts.builds import Builds
from appium_mcp_base.errors import CallError
from appium_mcp_devices.owner import Owner
from tests.devices.lab.steps import create_error
from tests.support.faults import answer_with, w3c_error
from tests.support.lab import inventory_for, running_lab, simulated_appium

BUILDS = "https://builds.example.com/mobile"


async def test_an_apps_link_is_stable_for_its_owner_and_content(site):
    async def link(owner, data, origin=None):
        artifact = await site.artifacts.save(owner, "Build.APK", data)
        return await site.artifacts.app_link(artifact, origin)

    url = await link("first", b"one")
    assert url.endswith(".apk")
    async with site.http.get(url) as response:
        assert await response.read() == b"one"
        cached = {"If-None-Match": response.headers["ETag"]}
    assert await link("first", b"one") == url
    async with site.http.get(url, headers=cached) as response:
        assert response.status == 304
    assert url not in (await link("first", b"two"), await link("second", b"one"))
    assert (await link("first", b"one", "http://lab:1/")).startswith("http://lab:1/links/app/")
    for artifact in await site.artifacts.ledger.owned_by("first"):
        await site.artifacts.delete("first", artifact.id)
    async with site.http.get(url, headers=cached) as response:
        assert response.status == 404


async def test_a_file_that_is_no_app_is_refused_by_its_name(site):
    artifact = await site.artifacts.save("first", "app.aab", b"bundle")
    with pytest.raises(CallError, match=r"app\.aab.*\.apk"):
        await Builds(site.artifacts).check(Owner("first", frozenset()), artifact.id, None)


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (f"{BUILDS}/1/app.apk?sig=a%2Fb%3D", None),
        (f"{BUILDS}/group%2Fproject/app..apk", None),
        (f" {BUILDS}/My App.ipa#top\n", f"{BUILDS}/My%20App.ipa"),
        ("https://BUILDS.example.com:443/mobile/app.apk", None),
    ],
)
async def test_a_url_under_an_allowed_prefix_is_passed_on(site, given, sent):
    assert site.artifacts.allowed_app(given, on_slot=False) == (sent or given)


@pytest.mark.promise(7)
@pytest.mark.parametrize(
    "app",
    [
        "/srv/app.apk",
        "app.apk",
        "file:///srv/app.apk",
        "http://builds.example.com/mobile/app.apk",
        "https://builds.example.com:8443/mobile/app.apk",
        "https://builds.example.com:0/mobile/app.apk",
        "https://builds.example.com:99999/mobile/app.apk",
        "https://builds.example.com.other.example/mobile/app.apk",
        "https://builds.example.com@other.example/mobile/app.apk",
        "https://other.example\\@builds.example.com/mobile/app.apk",
        f"{BUILDS}-private/app.apk",
        *(
            f"{BUILDS}/{up}private/app.apk"
            for up in ("../", "%2e%2E/", "..%2f", "..\\", "%252e%252e/", "..;/", ".\t./")
        ),
        f"{BUILDS}/{'a' * 100_000}",
    ],
    ids=lambda app: app[:70],
)
async def test_any_other_app_is_refused(site, app):
    with pytest.raises(CallError) as refusal:
        site.artifacts.allowed_app(app, on_slot=False)
    assert refusal.value.code == "not_allowed"


@pytest.mark.promise(7)
async def test_an_app_in_a_clouds_storage_is_allowed_by_prefix_and_only_on_slots(tmp_path):
    async with simulated_appium() as appium:
        cloud = f'[servers.cloud]\nurl = "{appium.url}/wd/hub"\nslots = 1\n'
        inventory, prefixes = inventory_for(appium.url) + cloud, "bs://,storage:filename=shop-"
        async with running_lab(tmp_path, inventory=inventory, app_urls=prefixes) as lab:
            caller, sent = lab.caller(), []

            def is_sent(received):
                if received.method == "POST" and received.path.endswith("/session"):
                    sent.append(received.body["capabilities"]["alwaysMatch"])
                return bool(sent)

            await caller.create(device="android-0")
            answer_with(appium, is_sent, w3c_error)
            install = {"action": "install", "path": "bs://f00d"}
            assert (await caller.refused("appium_app_lifecycle", **install))[
                "code"
            ] == "not_allowed"
            for refused in (
                {"app": "lt://APP1"},
                {"app": "storage:filename=bank.apk"},
                {"app": "bs://../../etc/passwd"},
                {"app": "bs://f00d", "device": "android-1"},
            ):
                assert (await create_error(caller, **refused))["code"] == "not_allowed"
            for app in ("bs://f00d", "storage:filename=shop-1.apk"):
                assert "'cloud#1'" in (await create_error(caller, app=app))["message"]
                assert sent.pop()["appium:app"] == app


async def test_an_app_is_sent_in_pieces_that_hold_up_no_other_caller(lab):
    artifacts = lab.services.artifacts
    pieces = await artifacts.files.open(await artifacts.save("first", "big.apk", bytes(2**20)))
    assert [len(piece) async for piece in pieces] == [2**18] * 4
