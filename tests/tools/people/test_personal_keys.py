"""Keys that people make for themselves."""

import asyncio
import json

import pytest

from appium_mcp_auth.keys.issuing import DAY_SECONDS, MAX_KEYS_PER_PERSON
from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.cli.shell import run
from tests.support.lab import running_lab

TOOL = "auth_personal_keys"


def lab_for(folder, issuer, *, extra=None, **auth):
    entry = issuer.entry(signIn={"clientId": "dashboard", "shellClientId": "shell"})
    return running_lab(folder, extra=extra, auth={"oauth": entry, "personal_key_days": 60, **auth})


@pytest.fixture
async def lab(tmp_path, issuer):
    async with lab_for(tmp_path, issuer) as lab:
        yield lab


async def make(person, **arguments):
    return (await person.call(TOOL, action="create", name="Laptop", **arguments)).data


async def refusal(person, **arguments):
    return await person.refused(TOOL, action="create", name="Laptop", **arguments)


async def test_a_key_is_its_maker_until_it_expires(lab, issuer):
    person = lab.caller_with(issuer.token(name="First Tester"))
    key = await make(person, days=2)
    cursor = json.loads(key["clients"][0]["text"])["mcpServers"]["appium"]
    assert cursor == {"url": lab.url, "headers": {"Authorization": f"Bearer {key['token']}"}}
    ide = lab.caller_with(key["token"])
    who = (await ide.call("auth_whoami")).data
    assert (who["id"], who["name"]) == (f"oauth:{issuer.url}#first", "First Tester")
    session_id = await ide.create()
    namesake = await lab.caller("first").refused("appium_snapshot", sessionId=session_id)
    assert namesake["code"] == "not_session_owner"
    await person.delete(session_id)
    assert key["token"] not in f"{lab.audit} {await lab.services.store.scan('')}"
    lab.clock.offset += 2 * DAY_SECONDS
    assert "expired" in (await ide.refused("auth_whoami"))["message"]


@pytest.mark.parametrize(
    ("claims", "asked"),
    [
        ({}, {"days": 61}),
        ({}, {"scopes": []}),
        ({}, {"scopes": ["appium:host"]}),
        ({"scope": "appium:read"}, {"scopes": ["appium:use"]}),
        ({"scope": "appium:use appium:admin"}, {"scopes": ["appium:admin"]}),
        ({"roles": ["admin"]}, {"scopes": ["appium:admin"]}),
        ({"azp": "dashboard"}, {"scopes": ["appium:approve"]}),
        ({"scope": "appium:use appium:approve", "azp": "shell"}, {"scopes": ["appium:approve"]}),
        ({"client_id": "first"}, {}),
    ],
)
async def test_nobody_gets_more_than_they_have(lab, issuer, claims, asked):
    assert (await refusal(lab.caller_with(issuer.token(**claims)), **asked))[
        "code"
    ] == "not_allowed"
    assert (await lab.caller("admin").call("auth_keys", action="list", search="p-")).data[
        "total"
    ] == 0


async def test_an_admins_key_is_no_admin_and_approves_only_if_asked_to(lab, issuer):
    boss = lab.caller_with(issuer.token(roles=["admin"], azp="dashboard"))
    key = await make(boss)
    assert key["scopes"] == ["appium:use"]
    login = await lab.caller_with(None).call("auth_login", apiKey=key["token"])
    for credential in (key["token"], login.data["sessionToken"]):
        ide = lab.caller_with(credential)
        assert not (await ide.call("auth_whoami")).data["admin"]
        assert (await ide.refused("auth_keys", action="list"))["code"] == "insufficient_scope"
        assert (await refusal(ide))["code"] == "not_allowed"
    assert (await make(boss, scopes=["appium:approve"]))["scopes"] == ["appium:approve"]
    rotating = await lab.caller("admin").refused("auth_keys", action="rotate", keyId=key["id"])
    assert rotating["code"] == "not_allowed"


async def test_rules_that_name_the_maker_or_a_role_hold_for_the_key(tmp_path, issuer):
    rules = {"android-0": "role:qa", "android-1": "key:first", "ios-0": f"oauth:{issuer.url}#first"}
    extra = {device: f'allow = ["{who}"]' for device, who in rules.items()}
    async with lab_for(tmp_path, issuer, extra=extra, max_sessions=1) as lab:
        person = lab.caller_with(issuer.token(roles=["qa"]))
        ide = lab.caller_with((await make(person))["token"])
        listed = (await ide.call("appium_devices", action="list")).data["devices"]
        assert {each["name"] for each in listed} == {"android-0", "ios-0"}
        await person.create()
        second = await ide.refused("appium_session_management", action="create", platform="ios")
        assert second["code"] == "session_quota_exceeded"


async def test_the_makers_fence_secrets_and_approvals_hold_for_the_key(tmp_path, issuer):
    rules = {"apps": {"role:agent": ["com.example.demo"]}, "confirm": "appium_app_lifecycle.clear"}
    async with lab_for(tmp_path, issuer, **rules) as lab:
        await asyncio.gather(
            run("secrets", "set", "OURS", "--allow", "role:agent", stdin=b"a password"),
            run("secrets", "set", "THEIRS", "--allow", "key:first", stdin=b"a password"),
        )
        claims = {"roles": ["agent"], "scope": "appium:use appium:approve", "azp": "dashboard"}
        ide = lab.caller_with((await make(lab.caller_with(issuer.token(**claims))))["token"])
        assert (await ide.call("auth_whoami")).data["secrets"] == ["OURS"]
        await ide.create()
        outside = await ide.refused("appium_app_lifecycle", action="activate", id=NOTES_ID)
        assert "only in com.example.demo" in outside["message"]
        held = await ide.refused("appium_app_lifecycle", action="clear", id="com.example.demo")
        approving = {"action": "approve", "confirmationId": held["confirmationId"]}
        assert (await ide.refused("appium_approvals", **approving))["code"] == "insufficient_scope"


async def test_people_see_and_revoke_only_their_own(lab, issuer):
    first, second = (lab.caller_with(issuer.token(sub=name)) for name in ("first", "second"))
    key = await make(first)
    assert (await second.call(TOOL, action="list")).data["keys"] == []
    for key_id in (key["id"], "admin"):
        assert (await second.refused(TOOL, action="revoke", keyId=key_id))["code"] == "not_found"
    await lab.caller_with(key["token"]).call("auth_whoami")
    await first.call(TOOL, action="revoke", keyId=key["id"])
    assert "revoked" in (await lab.caller_with(key["token"]).refused("auth_whoami"))["message"]


async def test_a_persons_keys_are_bounded_and_an_ended_one_makes_room(lab, issuer):
    person = lab.caller_with(issuer.token())
    keys = [await make(person) for _ in range(MAX_KEYS_PER_PERSON)]
    assert (await refusal(person))["code"] == "too_large"
    await person.call(TOOL, action="revoke", keyId=keys[3]["id"])
    await make(person)
    assert len((await person.call(TOOL, action="list")).data["keys"]) == MAX_KEYS_PER_PERSON
    await lab.caller_with(keys[3]["token"]).refused("auth_whoami")


async def test_switching_them_off_ends_those_that_were_made(tmp_path, issuer):
    async with lab_for(tmp_path, issuer) as lab:
        key = await make(lab.caller_with(issuer.token()))
    async with lab_for(tmp_path, issuer, personal_key_days=0) as lab:
        person = lab.caller_with(issuer.token())
        assert "PERSONAL_KEY_DAYS" in (await refusal(person))["message"]
        assert TOOL not in str(await person.tools())
        assert (
            "no longer" in (await lab.caller_with(key["token"]).refused("auth_whoami"))["message"]
        )


async def test_a_person_who_also_approves_is_listed_at_most_40_tools(lab, issuer):
    tools = await lab.caller_with(issuer.token(scope="appium:use appium:approve")).tools()
    assert TOOL in str(tools)
    assert len(tools) <= 40


def signed_in(lab, issuer, **claims):
    now = int(lab.clock())
    return lab.caller_with(issuer.token(**{"iat": now, "exp": now + 600, **claims}))


@pytest.mark.promise(39)
async def test_a_key_has_the_roles_of_its_makers_latest_sign_in(tmp_path, issuer):
    async with lab_for(tmp_path, issuer, extra={"ios-0": 'allow = ["role:qa"]'}) as lab:
        before = signed_in(lab, issuer, roles=["qa", "admin"])
        key = await make(before, scopes=["appium:use", "appium:host"])
        login = await lab.caller_with(None).call("auth_login", apiKey=key["token"])
        await lab.caller_with(key["token"]).device("ios-0")
        lab.clock.offset += 60
        await signed_in(lab, issuer, roles=["support"]).call("auth_whoami")
        await before.call("auth_whoami")  # The older token still works, and brings nothing back.
        for credential in (key["token"], login.data["sessionToken"]):
            ide = lab.caller_with(credential)
            who = (await ide.call("auth_whoami")).data
            assert (who["roles"], who["scopes"]) == (["support"], ["appium:use"])
            await ide.refused("appium_session_management", action="create", platform="ios")


@pytest.mark.promise(39)
async def test_a_key_pauses_14_days_after_its_makers_latest_sign_in(lab, issuer):
    ide = lab.caller_with((await make(signed_in(lab, issuer), days=60))["token"])
    lab.clock.offset += 10 * DAY_SECONDS
    await signed_in(lab, issuer).call("auth_whoami")
    lab.clock.offset += 14 * DAY_SECONDS - 600
    login = await lab.caller_with(None).call("auth_login", apiKey=ide.token)
    lab.clock.offset += 600
    assert "has not signed in for 14 days" in (await ide.refused("auth_whoami"))["message"]
    await lab.caller_with(login.data["sessionToken"]).refused("auth_whoami")
    listed = await lab.caller("admin").call("auth_keys", action="list", search="Laptop")
    assert [each["state"] for each in listed.data["keys"]] == ["paused"]
    await signed_in(lab, issuer).call("auth_whoami")
    await ide.call("auth_whoami")


@pytest.mark.parametrize("has_signed_in_since", [True, False])
async def test_a_revoked_key_takes_its_sessions_unless_its_maker_is_there(
    lab, issuer, has_signed_in_since
):
    key = await make(signed_in(lab, issuer))
    lab.clock.offset += DAY_SECONDS
    session_id = await lab.caller_with(key["token"]).create()
    if has_signed_in_since:
        await signed_in(lab, issuer).call("auth_whoami")
    await lab.caller("admin").call("auth_keys", action="revoke", keyId=key["id"])
    await lab.pass_time()
    assert (session_id in lab.appium.sessions) == has_signed_in_since
