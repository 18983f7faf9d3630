"""Two replicas, three phones and a random bad day: no second holder, and nothing left behind."""

import asyncio
import itertools
import random
from collections import Counter
from contextlib import suppress

import pytest

from appium_mcp_base.errors import CallError
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import StoreUnavailable, open_store
from tests.support.faults import is_create, w3c_error
from tests.support.lab import Clock, simulated_appium, until
from tests.whole.faults.leftovers import leftovers
from tests.whole.faults.replicas import QUOTA, TIMEOUTS, BareReplica, owner

STEPS = 200
OWNERS = [owner(name) for name in ("first", "second", "third")]


class Day:
    """Each step starts something and does not wait for it, so that steps overlap."""

    def __init__(self, seed, folder, store_url, appium, store):
        self.random = random.Random(seed)
        self.appium, self.store, self.clock = appium, store, Clock()
        self._where = folder, store_url
        self._lags = random.Random(seed)
        self.replicas, self.tasks, self.calls, self.intrusions = [], [], {}, []
        self.refusals = 0
        appium.intercept = self._at_appium

    async def start_replica(self):
        replica = await BareReplica.start(*self._where, self.appium, self.clock)
        replica.store.lag = lambda: self._lags.choice((0, 0, 0, 0.001, 0.003))
        return replica

    async def step(self):
        weights = {
            self.create: 5,
            self.rush: 3,
            self.use: 4,
            self.delete: 7,
            self.cancel: 3,
            self.walk_away: 1,
            self.keep_house: 9,
            self.pass_time: 2,
            self.fail_a_commit: 4,
            self.take_for_dead: 1,
            self.upset_appium: 1,
            self.crash: 1,
        }
        (action,) = self.random.choices(list(weights), list(weights.values()))
        replica = self.random.choice(self.replicas)
        with suppress(StoreUnavailable):
            await action(replica)
        await asyncio.sleep(self.random.choice((0, 0, 0.001, 0.004)))

    async def create(self, replica):
        platform, wait = self.random.choice(("android", "ios")), self.random.choice((0, 3600))
        self.tasks.append(await replica.create(self.random.choice(OWNERS), platform, wait))

    async def rush(self, _):
        """One caller's creates, on both replicas at the same moment."""
        holder, platform = self.random.choice(OWNERS), self.random.choice(("android", "ios"))
        creates = (replica.create(holder, platform) for replica in self.replicas * 2)
        outcomes = await asyncio.gather(*creates, return_exceptions=True)
        self.tasks += [each for each in outcomes if not isinstance(each, StoreUnavailable)]

    async def use(self, replica):
        async def command(holder, record):
            async with replica.lab.use(holder, record) as session:
                await session.phone.info()
                await session.notes.put("seen", True)

        await self._on_a_session(replica, command)

    async def delete(self, replica):
        await self._on_a_session(
            replica, lambda *which: replica.lab.give_back(*which, detach=False)
        )

    async def cancel(self, replica):
        if self.tasks:
            await replica.tasks.cancel(self.random.choice(self.tasks[-3:]))

    async def walk_away(self, replica):
        if self.tasks:
            await replica.unclaimed.leave(self.tasks[-1])

    async def keep_house(self, replica):
        await replica.keep_house()

    async def pass_time(self, _):
        self.clock.offset += self.random.choice((6, 61, TIMEOUTS.idle + 1))

    async def fail_a_commit(self, replica):
        """If the store stays away, the replica is as good as killed at that very commit."""
        if replica.store.away:
            return replica.store.mend()
        commits, chosen = itertools.count(), self.random.randrange(6)
        applied, stay_away = self.random.random() < 0.6, self.random.random() < 0.3
        return replica.store.fail(
            lambda _: next(commits) == chosen, applied=applied, stay_away=stay_away
        )

    async def take_for_dead(self, replica):
        await self.store.commit({f"replica/{replica.lab.replica.id}": None})

    async def upset_appium(self, _):
        if self.random.random() < 0.5:
            self.appium.sessions.clear()
        else:
            self.refusals += 2

    async def crash(self, replica):
        replica = next((each for each in self.replicas if each.store.away), replica)
        self.replicas.remove(replica)
        await self.kill(replica)
        self.replicas.append(await self.start_replica())

    async def kill(self, replica):
        replica.store.away = True
        calls = self.calls.pop(replica, [])
        for call in calls:
            call.cancel()
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        await replica.kill()
        expected = (CallError, StoreUnavailable)
        assert not [e for e in outcomes if isinstance(e, Exception) and not isinstance(e, expected)]

    async def sessions(self):
        stored = await self.store.scan("session/")
        return [SessionRecord.model_validate_json(each) for each in stored.values()]

    async def check(self):
        sessions = await self.sessions()
        assert len({each.device for each in sessions}) == len(sessions), "two holders"
        assert max(Counter(each.owner for each in sessions).values(), default=0) <= QUOTA
        assert not self.intrusions, "a session was opened on a phone that somebody held"

    async def recover(self, seconds):
        self.clock.offset += seconds
        for replica in self.replicas:
            await replica.keep_house()
        await self.check()

    async def ending_of(self, task):
        return await self.replicas[0].tasks.get(task.owner, task.id)

    async def _on_a_session(self, replica, act):
        if sessions := await self.sessions():
            record = self.random.choice(sorted(sessions, key=lambda each: each.device))
            holder = next(each for each in OWNERS if each.id == record.owner)
            self.calls.setdefault(replica, []).append(asyncio.create_task(act(holder, record)))

    async def _at_appium(self, received):
        if is_create(received):
            udid = received.body["capabilities"]["alwaysMatch"]["appium:udid"]
            self.intrusions += [each for each in await self.sessions() if each.device == udid]
        if self.refusals and received.path != "/status":
            self.refusals -= 1
            return w3c_error()
        return None


@pytest.fixture
async def day(seed, tmp_path, store_url):
    async with simulated_appium() as appium:
        day = Day(seed, tmp_path, store_url, appium, await open_store(tmp_path, store_url))
        day.replicas = [await day.start_replica() for _ in range(2)]
        yield day
        for replica in day.replicas:
            await day.kill(replica)
        await day.store.close()


@pytest.mark.promise(3, 18, 19)
@pytest.mark.parametrize("seed", range(5))
async def test_no_device_has_two_holders_and_none_leaks(day):
    for _ in range(STEPS):
        await day.step()
        await day.check()
    day.refusals = 0
    for replica in day.replicas:
        replica.store.mend()
    by_id = {task.id: task for task in day.tasks}

    async def only_successes_hold_devices():
        await day.recover(0)
        held = [by_id.get(each.lease_id) for each in await day.sessions()]
        return all([task and not (await day.ending_of(task)).error for task in held])

    async def all_is_given_back():
        await day.recover(TIMEOUTS.idle + 1)
        return not await leftovers(day.store) and not day.appium.sessions

    # With no time passing, so that the idle limit cannot hide a leak.
    await until(only_successes_hold_devices)
    with suppress(TimeoutError):
        await until(all_is_given_back)
    assert (await leftovers(day.store), day.appium.sessions) == ([], {})
    endings = [await day.ending_of(task) for task in day.tasks]
    assert all(each.terminal for each in endings)
    assert "internal" not in {each.error["code"] for each in endings if each.error}
    assert any(each.status == "success" for each in endings)
