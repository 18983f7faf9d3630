import asyncio
import json

import pytest

from tests.cli import shell
from tests.rules.teams.conftest import SHOP, set_team
from tests.support.lab import running_lab, until

SESSIONS = "appium_session_management"
SHOPS_PHONE = {"android-0": 'allow = ["team:Shop"]'}


async def teams_of(lab, name):
    return (await lab.caller(name).call("auth_whoami")).data.get("teams")


async def test_members_come_from_keys_and_roles(teams):
    names = ("bot", "tester", "second", "reader")
    assert [await teams_of(teams, each) for each in names] == [["shop"], ["shop"], ["bank"], None]


async def test_what_is_left_out_of_a_change_stays(teams):
    await set_team(teams, " SHOP", maxSessions=2)
    assert (await set_team(teams, "shop", ["Key: first", "key:first"])).data == {
        "name": "shop",
        "members": ["key:first"],
        "maxSessions": 2,
    }


@pytest.mark.parametrize(
    ("name", "members", "says"),
    [
        ("a b", [], "name must be"),
        ("a", ["ann"], "key:<subject>"),
        ("a", ["team:b"], "another team"),
    ],
)
async def test_a_bad_team_is_refused(lab, name, members, says):
    error = await lab.caller("admin").refused(
        "auth_teams", action="set", name=name, members=members
    )
    assert says in error["message"]


@pytest.mark.promise(39)
async def test_a_teams_phone_is_closed_to_others_and_to_a_member_who_was_just_removed(tmp_path):
    async with running_lab(tmp_path, extra=SHOPS_PHONE) as lab:
        await set_team(lab, "shop", SHOP)
        create = {"action": "create", "device": "android-0"}
        assert (await lab.caller("second").attempt(SESSIONS, **create)).code == "no_matching_device"
        held = await lab.caller("bot").create(device="android-0")
        waiting = asyncio.create_task(lab.caller().attempt(SESSIONS, **create, waitSeconds=30))
        await until(lambda: lab.services.lab.view.lines.waiters)
        await set_team(lab, "shop", ["key:bot"])
        await lab.caller("bot").delete(held)
        assert "left the team shop" in (await waiting).error["message"]
        assert (await lab.caller().attempt(SESSIONS, **create)).code == "no_matching_device"


async def test_a_team_has_one_quota(teams):
    await set_team(teams, "shop", maxSessions=1)
    held = await teams.caller("bot").create()
    error = await teams.caller("tester").refused(SESSIONS, action="create", platform="android")
    assert (error["code"], "shop has 1 of 1" in error["message"]) == (
        "session_quota_exceeded",
        True,
    )
    await teams.caller("second").create("ios")
    await teams.caller("bot").delete(held)
    await teams.caller("tester").create()


@pytest.mark.promise(42)
async def test_teammates_see_who_holds_a_phone_and_not_its_session(teams):
    await teams.caller("bot").create("ios", label="nightly")
    mates, strangers = [await teams.caller(each).device("ios-0") for each in ("tester", "second")]
    assert (mates["holder"], mates["label"], mates.get("sessionId")) == ("key:bot", "nightly", None)
    assert not strangers.keys() & {"holder", "holderName", "label", "sessionId"}


@pytest.mark.slow
async def test_a_running_server_follows_the_command_line(lab):
    home = {"APPIUM_MCP_HOME": str(lab.server.settings.home)}
    assert (await shell.run("teams", "set", "shop", "--member=key:first", **home)).status == 0
    assert await teams_of(lab, "first") == ["shop"]
    listed = json.loads((await shell.run("teams", "list", "--json", **home)).out)
    assert listed == [{"name": "shop", "members": ["key:first"], "maxSessions": 0}]
    assert (await shell.run("teams", "delete", "shop", **home)).status == 0
    assert await teams_of(lab, "first") is None
    assert "No team has that name" in (await shell.run("teams", "delete", "shop", **home)).err
