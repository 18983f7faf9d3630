import asyncio

import pytest

from tests.support.lab import KEYS, running_lab, until

DEVICES, SESSIONS, MINUTE = "appium_devices", "appium_session_management", 60
IN_AN_HOUR = {"from": "1h", "until": "2h"}


@pytest.fixture
async def lab(tmp_path):
    extra = {"android-1": 'allow = ["key:first", "key:bot", "key:tester"]'}
    async with running_lab(tmp_path, extra=extra, idle_timeout_ms=10**8) as lab:
        yield lab


async def reserve(caller, **wish):
    return (await caller.call(DEVICES, action="reserve", **IN_AN_HOUR | wish)).data


async def listed(caller):
    return (await caller.call(DEVICES, action="reservations")).data["reservations"]


async def test_a_holder_is_warned_and_then_makes_way(lab):
    holder, maker = lab.caller("second"), lab.caller("first")
    session_id = await holder.create("ios")
    await reserve(maker, device="ios-0")
    await lab.pass_time(49 * MINUTE)
    assert "reserved" not in (await holder.call("appium_get_window_size")).text
    await lab.pass_time(2 * MINUTE)
    assert "reserved, so this session ends at" in (await holder.call("appium_get_window_size")).text
    waiting = asyncio.create_task(lab.caller("bot").create("ios", waitSeconds=3600))
    await until(lambda: lab.services.lab.queue.waiters)
    await lab.tick(9 * MINUTE)
    ended = await holder.refused("appium_get_window_size", sessionId=session_id)
    assert (ended["code"], "was reserved" in ended["message"]) == ("session_ended", True)
    await maker.create("ios", waitSeconds=10)
    assert not waiting.done()
    waiting.cancel()


async def test_it_takes_a_free_phone_of_the_kind_before_it_ends_a_session(lab):
    (booked,) = (await reserve(lab.caller(), platform="android"))["devices"]
    session_id = await lab.caller("bot").create(device=booked)
    for minutes in (51, 10):
        await lab.pass_time(minutes * MINUTE)
    await lab.caller().create("android")
    assert session_id in lab.appium.sessions


async def test_a_phone_that_goes_out_of_service_is_replaced(lab):
    (booked,) = (await reserve(lab.caller(), platform="android"))["devices"]
    await lab.pass_time(55 * MINUTE)
    await lab.caller("admin").call(DEVICES, action="drain", device=booked)
    await lab.pass_time()
    refused = await lab.caller("bot").refused(SESSIONS, action="create", platform="android")
    assert refused["code"] == "device_busy"
    await lab.caller().create("android")


async def test_it_lapses_unless_it_is_used_and_then_ends_on_time(lab):
    for device in ("ios-0", "android-0"):
        await reserve(lab.caller(), device=device)
    await lab.pass_time(60 * MINUTE)
    await lab.caller().create("ios")
    await lab.pass_time(16 * MINUTE)
    assert [each["devices"] for each in await listed(lab.caller())] == [["ios-0"]]
    await lab.caller("second").create(device="android-0")
    await lab.pass_time(45 * MINUTE)
    assert await listed(lab.caller()) == []


async def test_a_teams_is_for_every_member(lab):
    team = {"name": "shop", "members": ["key:first", "key:tester"]}
    await lab.caller("admin").call("auth_teams", action="set", **team)
    made = await reserve(lab.caller(), platform="android", count=2, team="shop", **{"from": "now"})
    refused = await lab.caller("bot").refused(SESSIONS, action="create", platform="android")
    assert "reserved, until" in refused["message"]
    await lab.caller("tester").create("android")
    cancel = {"action": "cancel_reservation", "reservationId": made["reservationId"]}
    assert (await lab.caller("bot").refused(DEVICES, **cancel))["code"] == "not_found"
    await lab.caller("tester").call(DEVICES, **cancel)
    await lab.caller("bot").create("android")


async def test_others_see_the_time_and_neither_who_nor_a_hidden_phone(lab):
    await reserve(lab.caller(), device="android-1")
    await reserve(lab.caller(), device="ios-0", reason="Release 4")
    (seen,) = await listed(lab.caller("second"))
    assert (seen.keys(), seen["devices"]) == ({"devices", "from", "until"}, ["ios-0"])


@pytest.mark.parametrize(
    ("wish", "said"),
    [
        ({"device": "ios-0", "from": "90m", "until": "3h"}, "The others are reserved"),
        ({"platform": "android", "count": 3}, "asked for 3, and the lab has 2 that suit"),
        ({"device": "android-0", "from": "5m"}, "so that holders can be warned"),
        ({"device": "nokia"}, "No device matches"),
        ({"platform": "android", "until": "14h"}, "at most 12 hours"),
        ({"platform": "android", "from": "31d", "until": "745h"}, "within 30 days"),
        ({"platform": "android", "until": "30m"}, "must be after"),
        ({"platform": "android", "until": "3pm"}, "2026-03-01T14:30:00Z"),
        ({}, "needs `platform` or `device`"),
    ],
)
async def test_what_cannot_be_met_is_refused(lab, wish, said):
    await lab.caller("bot").create(device="android-0")
    await reserve(lab.caller("second"), device="ios-0")
    refused = await lab.caller().refused(DEVICES, action="reserve", **IN_AN_HOUR | wish)
    assert said in refused["message"]


async def test_a_caller_has_only_so_many(lab):
    for hour in range(1, 11):
        await reserve(lab.caller(), device="ios-0", **{"from": f"{hour}h", "until": f"{hour + 1}h"})
    refused = await lab.caller().refused(
        DEVICES, action="reserve", device="android-0", **IN_AN_HOUR
    )
    assert refused["code"] == "too_large"


async def test_several_reservations_do_not_get_round_a_quota(tmp_path):
    async with running_lab(tmp_path, auth={"api_keys": KEYS, "max_sessions": 2}) as lab:
        await reserve(lab.caller(), device="ios-0")
        await reserve(lab.caller(), device="ios-0", **{"from": "2h", "until": "3h"})
        throughout = {"from": "1h", "until": "3h"}
        await reserve(lab.caller(), device="android-0", **throughout)
        third = await lab.caller().refused(
            DEVICES, action="reserve", device="android-1", **throughout
        )
        assert "at most 2 phones at once, and have 2" in third["message"]


async def test_a_blocked_callers_reservation_ends_nobodys_session(lab):
    session_id = await lab.caller("second").create("ios")
    await reserve(lab.caller("bot"), device="ios-0")
    await reserve(lab.caller(), device="android-0")
    await lab.caller("admin").call("auth_callers", action="block", caller="key:bot")
    for minutes in (1, 50, 10):
        await lab.pass_time(minutes * MINUTE)
    assert [each["devices"] for each in await listed(lab.caller("admin"))] == [["android-0"]]
    assert session_id in lab.appium.sessions


async def test_a_revoked_caller_leaves_only_what_was_for_a_team(lab):
    admin = lab.caller("admin")
    await admin.call("auth_teams", action="set", name="shop", members=["key:bot", "key:first"])
    await reserve(lab.caller("bot"), device="ios-0")
    await reserve(lab.caller("bot"), device="android-0", team="shop")
    await admin.call("auth_keys", action="revoke", keyId="bot")
    await lab.pass_time()
    assert [each["for"] for each in await listed(admin)] == ["team:shop"]


async def test_a_reader_cannot_reserve(lab):
    wish = {"action": "reserve", "device": "ios-0", **IN_AN_HOUR}
    assert (await lab.caller("reader").refused(DEVICES, **wish))["code"] == "insufficient_scope"


async def test_a_teams_quota_bounds_what_a_member_reserves(lab):
    team = {"name": "shop", "members": ["key:first"], "maxSessions": 1}
    await lab.caller("admin").call("auth_teams", action="set", **team)
    wish = {"action": "reserve", "platform": "android", "count": 2, **IN_AN_HOUR}
    assert "at most 1 " in (await lab.caller().refused(DEVICES, **wish))["message"]
    await lab.caller("admin").call("auth_teams", action="set", **team | {"name": "bank"})
    assert len((await lab.caller().call(DEVICES, **wish)).data["devices"]) == 2


async def test_a_teams_quota_bounds_what_its_members_reserve_together(lab):
    team = {"name": "shop", "members": ["key:first", "key:second"], "maxSessions": 2}
    await lab.caller("admin").call("auth_teams", action="set", **team)
    await reserve(lab.caller(), platform="android", count=2)
    wish = {"action": "reserve", "platform": "ios"}
    refused = await lab.caller("second").refused(DEVICES, **wish, **IN_AN_HOUR)
    assert "teammates may reserve at most 2 phones at once, and have 2" in refused["message"]
    await lab.caller("second").call(DEVICES, **wish, **{"from": "5h", "until": "6h"})


async def test_a_team_gets_no_phone_that_only_its_booker_may_use(lab):
    team = {"name": "shop", "members": ["key:first", "key:second"]}
    await lab.caller("admin").call("auth_teams", action="set", **team)
    wish = {"action": "reserve", "device": "android-1", "team": "shop", **IN_AN_HOUR}
    assert "have team:shop added" in (await lab.caller().refused(DEVICES, **wish))["message"]
    made = await reserve(lab.caller(), platform="android", team="shop")
    assert made["devices"] == ["android-0"]


async def test_a_deleted_teams_phones_are_lent_again(lab):
    await lab.caller("admin").call("auth_teams", action="set", name="shop", members=["key:first"])
    await reserve(lab.caller(), device="ios-0", team="shop", **{"from": "0m"})
    await lab.pass_time()
    assert len(await listed(lab.caller())) == 1
    await lab.caller("admin").call("auth_teams", action="delete", name="shop")
    await lab.pass_time()
    await lab.caller("second").create("ios")


async def test_a_phone_that_is_out_of_service_is_named_as_that(lab):
    await lab.caller("admin").call(DEVICES, action="drain", device="ios-0")
    refused = await lab.caller().refused(DEVICES, action="reserve", device="ios-0", until="1h")
    assert "The others are out of service" in refused["message"]
    assert (await reserve(lab.caller(), device="ios-0"))["outOfServiceNow"] == ["ios-0"]
    await lab.caller("admin").call(DEVICES, action="enable", device="ios-0")
    assert "outOfServiceNow" not in (await listed(lab.caller()))[0]
