"""Keys that an admin makes, rotates and revokes, with the tool and in the shell."""

import asyncio

import pytest

from tests.cli.shell import run

TOOL = "auth_keys"


async def make(admin, name="nightly", **more):
    return (await admin.call(TOOL, action="create", keyId=name, subject=name, **more)).data


async def works(lab, key):
    return not (await lab.caller_with(key["token"]).attempt("auth_whoami")).error


async def test_an_old_secret_lasts_through_the_overlap_only(lab):
    admin = lab.caller("admin")
    old = await make(admin)
    new = (await admin.call(TOOL, action="rotate", keyId="nightly", overlapMinutes=60)).data
    assert (await works(lab, old), await works(lab, new)) == (True, True)
    lab.clock.offset += 3600
    assert (await works(lab, old), await works(lab, new)) == (False, True)
    listed = await admin.call(TOOL, action="list", search="NIGHT")
    assert [(each["id"], each["madeBy"]) for each in listed.data["keys"]] == [
        ("nightly", "key:admin")
    ]
    assert "hash" not in listed.text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"action": "create", "keyId": "a_b", "subject": "bot"}, "'id'"),
        ({"action": "create", "keyId": "first", "subject": "bot"}, "first"),
        ({"action": "rotate", "keyId": "first"}, "APPIUM_MCP_AUTH_API_KEYS"),
        ({"action": "revoke", "keyId": "frist"}, "No key has that id"),
    ],
)
async def test_a_refusal_changes_nothing(lab, arguments, said):
    admin = lab.caller("admin")
    assert said in (await admin.refused(TOOL, **arguments))["message"]
    assert await lab.services.store.scan("auth/keys/") == {}


async def test_an_expiring_admin_cannot_outlast_its_key(lab):
    key = await make(lab.caller("admin"), "visitor", roles=["admin"], days=2)
    visitor = lab.caller_with(key["token"])
    refused = await visitor.refused(TOOL, action="create", keyId="later", subject="later")
    assert refused["code"] == "not_allowed"
    assert await works(lab, await make(visitor, days=1))


async def test_revoking_says_what_is_still_held_and_claims_no_unknown_key(lab):
    admin = lab.caller("admin")
    for name, device in (("nightly", "android-0"), ("weekly", "android-1")):
        await lab.caller_with((await make(admin, name))["token"]).create(device=device)
    await admin.call(TOOL, action="create", keyId="spare", subject="nightly")
    revoked = (await admin.call(TOOL, action="revoke", keyId="weekly")).data
    assert (revoked["devices"], revoked["releasedDevices"]) == ([], ["android-1"])
    known, unknown, forced = await asyncio.gather(
        run("keys", "revoke", "nightly"),
        run("keys", "revoke", "nigthly"),
        run("keys", "revoke", "elsewhere", "--force"),
    )
    assert "key:nightly has another credential, and still holds android-0." in known.out
    assert (unknown.status, unknown.out) == (1, "")
    assert forced.out.startswith("No key elsewhere is known here")


@pytest.mark.promise(39)
async def test_a_key_that_is_given_no_scopes_gets_none(lab):
    key = await make(lab.caller("admin"), scopes=[])
    refused = await lab.caller_with(key["token"]).refused("appium_devices", action="list")
    assert refused["code"] == "insufficient_scope"


async def test_a_callers_history_is_found_by_a_part_of_its_name(lab):
    admin = lab.caller("admin")
    key = await admin.call("auth_keys", action="create", keyId="nightly", subject="ci-bot")
    session_id = await lab.caller_with(key.data["token"]).create()
    found = await admin.call("appium_history", caller="ci")
    assert [each["sessionId"] for each in found.data["sessions"]] == [session_id]


async def test_a_misspelt_scope_makes_no_key(lab):
    asked = {"action": "create", "keyId": "nightly", "subject": "nightly"}
    error = await lab.caller("admin").refused("auth_keys", **asked, scopes=["apium:use"])
    assert "Did you mean appium:use?" in error["message"]
    await lab.caller("admin").call("auth_keys", **asked, scopes=["appium:use", "billing:read"])
