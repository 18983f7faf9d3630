import io
import json
import zipfile
from pathlib import Path

import pytest

from appium_mcp_devices.simulated.demo import APP_ID
from tests.cli import shell
from tests.doors.webdriver.client import Suite
from tests.flows.conftest import signed_in
from tests.rules.teams.conftest import SHOP, set_team
from tests.standins.apps import apk_with_manifest, app_file
from tests.support.lab import running_lab

ARTIFACTS, SESSIONS = "appium_artifacts", "appium_session_management"
APP, DAY = "com.example.shop", 24 * 3600


async def put(lab, who, name, content, **more):
    """The status and the JSON that the upload link answers."""
    link = (await lab.caller(who).call(ARTIFACTS, action="upload", name=name, **more)).data
    async with lab.http.put(link["uploadUrl"], data=io.BytesIO(content)) as response:
        return response.status, await response.json()


async def build(lab, code, *tags, who="bot", **more):
    lab.clock.offset += 1
    _, stored = await put(lab, who, *apk_with_manifest(APP, code), tags=list(tags), **more)
    return stored["id"]


async def listed(lab, who="first", **filters):
    rows = (await lab.caller(who).call(ARTIFACTS, action="builds", **filters)).data["builds"]
    return [row["artifactId"] for row in rows]


async def test_a_tag_names_the_teams_newest_build_for_the_platform_wherever_an_app_is_named(teams):
    older, newer = await build(teams, b"one", "main", "v1"), await build(teams, b"two", "main")
    await put(teams, "bot", *app_file("ios", APP), tags=["main"])
    assert await listed(teams, tag="v1") == [older]
    assert (await listed(teams, appId=APP))[1:] == [newer, older]
    first, phone = teams.caller(), teams.phones["android-0"]
    session_id = await first.create(device="android-0", app=f"build:{APP}@main")
    assert b"two" in phone.builds[APP].content
    await first.call("appium_app_lifecycle", action="install", path=f"build:{APP}@v1")
    assert b"one" in phone.builds[APP].content
    await first.delete(session_id)
    await Suite.of(teams, "tester").start("ios", {"appium:app": f"build:{APP}@main"})
    assert b"Info.plist" in teams.phones["ios-0"].builds[APP].content


@pytest.mark.promise(42)
async def test_others_and_a_member_who_was_just_removed_find_nothing(teams):
    artifact_id = await build(teams, b"one", "main")
    get = {"action": "get", "artifactId": artifact_id}
    link = (await teams.caller().call(ARTIFACTS, **get)).data["downloadUrl"]
    upload = (await teams.caller().call(ARTIFACTS, action="upload", name="a.apk")).data["uploadUrl"]
    assert (await teams.http.get(link)).status == 200
    await set_team(teams, "shop", ["key:bot"])
    assert [
        (await teams.http.get(link)).status,
        (await teams.http.put(upload, data=b"x")).status,
    ] == [404, 404]
    for name in ("first", "second", "admin"):
        caller = teams.caller(name)
        unknown = await caller.refused(ARTIFACTS, action="get", artifactId="artifact:" + "0" * 32)
        assert (await caller.refused(ARTIFACTS, **get), await listed(teams, name)) == (unknown, [])
        create = {"action": "create", "platform": "android", "app": f"build:{APP}@main"}
        assert "tags" not in (await caller.refused(SESSIONS, **create))["message"]
        assert (await caller.attempt(ARTIFACTS, action="builds", team="shop")).error


async def test_a_file_that_is_no_build_stays_its_uploaders(teams):
    _, stored = await put(teams, "bot", "customers.zip", b"private")
    assert (await teams.caller().attempt(ARTIFACTS, action="get", artifactId=stored["id"])).error


async def test_a_caller_in_two_teams_must_say_which(teams):
    await set_team(teams, "bank", ["key:bot"])
    error = await teams.caller("bot").refused(ARTIFACTS, action="upload", name="a.apk")
    assert "bank, shop" in error["message"]
    for team in ("shop", "Bank"):
        await build(teams, team.encode(), "main", team=team)
    error = await teams.caller("bot").refused(
        ARTIFACTS, action="get", artifactId=f"build:{APP}@main"
    )
    assert "bank and shop" in error["message"]


async def test_only_its_uploader_deletes_a_teams_build(teams):
    delete = {"action": "delete", "artifactId": await build(teams, b"one")}
    assert (await teams.caller().attempt(ARTIFACTS, **delete)).code == "not_allowed"
    await teams.caller("bot").call(ARTIFACTS, **delete)
    assert await listed(teams) == []


async def test_the_newest_of_a_tag_stays_for_30_days_from_its_last_use(teams):
    await build(teams, b"one", "main")
    newest, unused = await build(teams, b"two", "main"), await build(teams, b"three", "old")
    await teams.pass_time(20 * DAY)
    assert await listed(teams) == [unused, newest]
    await teams.caller().create(app=f"build:{APP}@main")
    await teams.pass_time(20 * DAY)
    assert await listed(teams) == [newest]
    await teams.pass_time(11 * DAY)
    assert await listed(teams) == []


async def test_at_the_quota_the_oldest_builds_give_way_and_none_for_a_file_that_cannot_fit(
    tmp_path,
):
    async with running_lab(tmp_path, artifact_quota_mb=1) as lab:
        await set_team(lab, "shop", SHOP)
        release = await build(lab, b"1" * 300_000, "release")
        await build(lab, b"2" * 300_000, "main")
        kept = [await build(lab, digit * 300_000, "main") for digit in (b"3", b"4")]
        assert await listed(lab) == [*reversed(kept), release]
        status, _ = await put(lab, "bot", *apk_with_manifest(APP, bytes(2**20)))
        assert (status, len(await listed(lab))) == (413, 3)


@pytest.mark.parametrize(
    ("file", "says"),
    [
        (("shop.apk", b"<html>404</html>"), "is no app"),
        (("shop.apk", apk_with_manifest()[1][:-30]), "is no app"),
        (app_file("ios"), "an app for ios"),
    ],
    ids=["an error page", "cut short", "another platform's"],
)
async def test_what_cannot_be_installed_is_refused_before_a_phone_is_taken(lab, file, says):
    _, stored = await put(lab, "first", *file)
    create = {"action": "create", "platform": "android", "app": stored["id"]}
    assert says in (await lab.caller().refused(SESSIONS, **create))["message"]
    assert lab.commands() == []


async def test_a_tag_is_not_given_to_a_file_that_is_no_app(lab):
    status, answer = await put(lab, "first", "shop.apk", b"<html>", tags=["main"])
    assert (status, "which app it is" in answer["error"]["message"]) == (400, True)
    assert (
        await lab.caller().attempt(ARTIFACTS, action="upload", name="a.apk", tags=["a b"])
    ).error


@pytest.mark.slow
async def test_the_command_tags_a_build(teams):
    Path("shop.apk").write_bytes(apk_with_manifest()[1])
    ran = await shell.run(
        "upload", "shop.apk", "--tag=feature/pay", "--tag=pr-41", **signed_in(teams)
    )
    assert await listed(teams, tag="feature/pay") == [ran.out.strip()]


@pytest.mark.parametrize("has_ended", [False, True])
async def test_a_bundle_has_the_steps_screens_files_build_and_phone_and_no_password(
    teams, has_ended
):
    first = teams.caller()
    _, stored = await put(teams, "bot", *apk_with_manifest(APP_ID))
    session_id = await first.create(app=stored["id"])
    await first.call(
        "appium_set_value", strategy="text", selector="Password", text="hunter2-hunter2"
    )
    await first.refused(
        "appium_gesture", action="tap", strategy="text", selector="Pay", timeoutMs=0
    )
    await first.call("appium_screen_recording", action="start")
    await first.call("appium_screen_recording", action="stop")
    if has_ended:
        await first.delete(session_id)
    await teams.settle()
    made = (await first.call(ARTIFACTS, action="bundle", sessionId=session_id)).data
    archive = zipfile.ZipFile(io.BytesIO(await (await teams.http.get(made["downloadUrl"])).read()))
    about, names = json.loads(archive.read("about.json")), " ".join(archive.namelist())
    assert (about["build"]["sha256"], about["phone"]["platform"]) == (stored["sha256"], "android")
    assert about["leftOut"] == {}
    assert all(each in names for each in ("steps.json", "failures/", ".mp4"))
    assert ("log.txt" in names and "screen.txt" in names) is not has_ended
    assert not any(b"hunter2" in archive.read(name) for name in archive.namelist())
    theirs = await teams.caller("bot").attempt(ARTIFACTS, action="bundle", sessionId=session_id)
    assert theirs.code == "not_session_owner"
