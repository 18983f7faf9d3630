import asyncio

import pytest

from appium_mcp.rules.secrets import Secret
from appium_mcp_devices.simulated.demo import APP_ID
from tests.rules.teams.conftest import SHOP, set_team
from tests.support.lab import running_lab, simulated_appium

pytestmark = pytest.mark.promise(43)
SESSIONS = "appium_session_management"


async def offered(lab, to="team:shop", **more):
    """A session of the bot's on android-0, with a name typed in."""
    bot = lab.caller("bot")
    session_id = await bot.create(device="android-0")
    await bot.call("appium_app_lifecycle", action="activate", id=APP_ID, sessionId=session_id)
    typed = {"strategy": "text", "selector": "Username", "text": "ann"}
    await bot.call("appium_set_value", **typed, sessionId=session_id)
    await bot.call(SESSIONS, action="hand_over", to=to, sessionId=session_id, **more)
    return session_id


async def take(lab, name, session_id):
    return await lab.caller(name).attempt(SESSIONS, action="take_over", sessionId=session_id)


async def test_a_teammate_takes_it_as_it_stands_and_the_holder_and_its_links_lose_it(teams):
    session_id, bot = await offered(teams), teams.caller("bot")
    link = (await bot.call("appium_devices", action="live_view", sessionId=session_id)).data["url"]
    listed = (await teams.caller().call(SESSIONS, action="list")).text
    assert f"sessionId={session_id}, deviceName=android-0, from=key:bot" in listed
    assert (await teams.caller().device("android-0"))["sessionId"] == session_id
    assert not (await take(teams, "first", session_id)).error
    assert "ann" in (await teams.caller().call("appium_snapshot")).text
    assert (
        "handed it over" in (await bot.refused("appium_snapshot", sessionId=session_id))["message"]
    )
    async with teams.http.get(link) as page:
        assert page.status in (403, 404, 410)
    assert (await take(teams, "tester", session_id)).code == "not_session_owner"


async def test_each_holder_has_its_own_history_and_the_leftovers_are_the_takers(teams):
    session_id = await offered(teams)
    await teams.caller("bot").call(
        "appium_mobile_device_control", action="set_dark_mode", on=True, sessionId=session_id
    )
    await take(teams, "first", session_id)
    await teams.caller().delete(session_id)
    await teams.settle()
    assert not teams.phones["android-0"].dark_mode
    assert (await teams.caller("admin").device("android-0"))["leftBy"] == "key:first"
    rows = [
        (await teams.caller(n).call("appium_history")).data["sessions"] for n in ("bot", "first")
    ]
    assert [row["ended"] for (row,) in rows] == [
        "its holder handed it over",
        "its holder gave it back",
    ]
    assert not await teams.services.store.scan("note/")


async def test_others_and_a_member_who_was_just_removed_cannot_tell_that_it_exists(teams):
    session_id = await offered(teams)
    await set_team(teams, "shop", ["key:bot"])
    unknown = (await take(teams, "second", "no-such-session")).error
    for name in ("second", "first"):
        assert (await take(teams, name, session_id)).error == unknown
        assert session_id not in (await teams.caller(name).call(SESSIONS, action="list")).text
        assert "holder" not in await teams.caller(name).device("android-0")


async def test_an_offer_lapses_and_can_be_taken_back(teams):
    session_id, bot = await offered(teams), teams.caller("bot")
    await bot.call(SESSIONS, action="hand_over", sessionId=session_id)
    assert (await take(teams, "first", session_id)).error
    await bot.call(SESSIONS, action="hand_over", sessionId=session_id, to="key:first")
    teams.clock.offset += 16 * 60
    assert (await take(teams, "first", session_id)).error


async def test_a_hold_outlasts_the_idle_limit_and_its_renewals_and_then_ends(teams):
    bot = teams.caller("bot")
    create = {"action": "create", "device": "android-0", "async": True, "lapseSeconds": 10}
    await bot.call(SESSIONS, **create)
    await teams.settle()
    (session_id,) = teams.appium.sessions
    await bot.call(
        SESSIONS, action="hand_over", sessionId=session_id, to="team:shop", holdSeconds=1800
    )
    for _ in range(2):
        await teams.pass_time(800)
    assert (await teams.caller().device("android-0"))["onOfferToYou"]
    await teams.pass_time(300)
    assert (await teams.caller().device("android-0"))["state"] == "free"


async def test_the_givers_lapsed_renewal_does_not_end_the_takers_session(teams):
    bot = teams.caller("bot")
    await bot.call(SESSIONS, action="create", device="ios-0", lapseSeconds=10, **{"async": True})
    await teams.settle()
    (session_id,) = teams.appium.sessions
    await bot.call(SESSIONS, action="hand_over", sessionId=session_id, to="key:first")
    await take(teams, "first", session_id)
    for _ in range(2):
        await teams.pass_time(30)
    await teams.caller().call("appium_snapshot")


async def test_the_taker_must_pass_its_scope_its_fence_and_the_phones_allow(tmp_path):
    extra = {"android-0": 'allow = ["key:bot", "key:first", "key:reader", "key:second"]'}
    auth = {"apps": {"key:second": ["com.bank.*"]}}
    async with running_lab(tmp_path, extra=extra, auth=auth) as lab:
        await set_team(lab, "shop", [*SHOP, "key:reader", "key:second"])
        session_id = await offered(lab)
        codes = [
            (await take(lab, n, session_id)).code for n in ("reader", "second", "tester", "first")
        ]
        assert codes == ["insufficient_scope", "not_allowed", "not_session_owner", None]


async def test_quotas_move_with_the_session(tmp_path):
    async with running_lab(tmp_path, auth={"max_sessions": 1}) as lab:
        await set_team(lab, "shop", SHOP, maxSessions=2)
        session_id, own = await offered(lab), await lab.caller().create("ios")
        assert (await take(lab, "first", session_id)).code == "session_quota_exceeded"
        assert not (await take(lab, "tester", session_id)).error
        await lab.caller().delete(own)
        await lab.caller("bot").delete(await lab.caller("bot").create("ios"))
        await lab.caller("tester").delete(session_id)
        assert not await lab.services.store.scan("quota/")


async def test_the_taker_must_be_allowed_every_secret_and_masks_carry_over(teams):
    secret = Secret(name="PIN", value="s3cret-text", allow=["key:bot", "key:first"], any_field=True)
    await teams.services.secrets.stored.save(secret)
    session_id, bot = await offered(teams), teams.caller("bot")
    field = {"strategy": "accessibility id", "sessionId": session_id}
    await bot.call("appium_set_value", **field, selector="username", secret="PIN", clear=True)
    await bot.call("appium_set_value", **field, selector="password", text="hunter2-hunter2")
    assert "secret" in (await take(teams, "tester", session_id)).error["message"]
    await take(teams, "first", session_id)
    assert "s3cret-text" not in (await teams.caller().call("appium_get_page_source")).text
    await teams.caller().attempt(
        "appium_wait", strategy="text", selector="hunter2-hunter2", timeoutMs=0
    )
    steps = await teams.caller().call("appium_history", sessionId=session_id)
    assert "appium_wait" in steps.text
    assert "hunter2" not in steps.text


async def test_of_two_takers_on_two_replicas_one_gets_it(tmp_path, store_url):
    async with (
        simulated_appium() as appium,
        running_lab(tmp_path, appium=appium, store=store_url) as one,
        running_lab(tmp_path, appium=appium, store=store_url) as other,
    ):
        await set_team(one, "shop", SHOP)
        session_id = await offered(one)
        takers = ((one, "first"), (other, "tester"))
        replies = await asyncio.gather(*(take(*each, session_id) for each in takers))
        (winner,) = (
            name for (_, name), reply in zip(takers, replies, strict=True) if not reply.error
        )
        for lab in (one, other):
            assert "ann" in (await lab.caller(winner).call("appium_snapshot")).text
            assert (await lab.caller("bot").attempt("appium_snapshot", sessionId=session_id)).error
