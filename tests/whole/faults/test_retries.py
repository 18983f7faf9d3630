"""A create with an idempotency key is asked for again, at awkward moments."""

import asyncio

from tests.devices.lab.steps import queued
from tests.support.lab import until


async def test_a_key_whose_session_has_ended_gives_a_new_one(lab):
    bot = lab.caller("bot")
    await bot.delete(await bot.create(idempotencyKey="job"))
    assert [await bot.create(idempotencyKey="job")] == list(lab.appium.sessions)


async def test_a_retry_keeps_its_session_though_the_first_call_is_seen_to_leave_later(lab):
    held, bot, retrying = await lab.caller().create("ios"), lab.caller("bot"), lab.caller("bot")
    first = await queued(lab, bot, idempotencyKey="job")
    retry = asyncio.create_task(retrying.create("ios", waitSeconds=60, idempotencyKey="job"))
    await until(lambda: retrying.progress)
    first.cancel()
    await until(lambda: lab.services.store.scan("unclaimed/"))
    await lab.caller().delete(held)
    session_id = await retry
    await lab.pass_time(120)
    assert list(lab.appium.sessions) == [session_id]
