"""A working week of people, runs, pairs, reservations and failing phones, on an injected clock.

Everything goes through the tools of two replicas, of which one loses the store for good midweek.
With `is_plain` it asks for nothing that a lab may lack, so that an earlier release can be compared:
pairs take one phone and then the other, runs never give way, and nobody reserves.
"""

import asyncio
import random
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial

from appium_mcp.server.lifecycle import chores
from appium_mcp_store import StoreUnavailable
from tests.support.lab import KEYS, Clock, inventory_for, running_lab, simulated_appium, until

SESSIONS, DEVICES = "appium_session_management", "appium_devices"
PHONES = {f"{kind}-{n}": kind for kind, count in (("android", 4), ("ios", 2)) for n in range(count)}
PEOPLE = [f"person-{number}" for number in range(12)]
CALLERS = [
    {"id": name, "secret": f"{name}-secret-of-ample-length", "subject": name}
    | {"kind": "service", "scopes": ["appium:use"]}
    for name in (*PEOPLE, "runs", "chat-a", "chat-b", "release")
]
TICK, HOUR, DAY = 2, 60, 24 * 60
"""In minutes, as all its times are."""
OPENS, CLOSES = 9 * HOUR, 17 * HOUR


@dataclass
class Outcome:
    waits: dict = field(default_factory=lambda: defaultdict(list))
    """By the kind of caller, how long each create waited."""
    gave_up: list = field(default_factory=list)
    busy_minutes: int = 0
    open_minutes: int = 0
    flows_left: int = 0
    faults: int = 0
    lent_while_flat: int = 0


class Week:
    """Each caller is a coroutine that awaits `tick`, and they take their turns in a fixed order."""

    def __init__(self, replicas, seed, is_plain):
        self.replicas, self.random, self.is_plain = replicas, random.Random(seed), is_plain
        self._balancer = random.Random(seed)
        self.now, self.outcome, self.holders = 0, Outcome(), {}
        self._actors, self._paused = {}, asyncio.Event()

    def spawn(self, work):
        async def run():
            try:
                await turn.wait()
                await work
            finally:
                self._paused.set()

        turn = asyncio.Event()
        self._actors[asyncio.create_task(run())] = turn

    async def tick(self, minutes=TICK):
        end, turn = self.now + minutes, self._actors[asyncio.current_task()]
        while self.now < end:
            turn.clear()
            self._paused.set()
            await turn.wait()

    async def advance(self):
        for task, turn in list(self._actors.items()):
            self._paused.clear()
            turn.set()
            await self._paused.wait()
            if task.done():
                del self._actors[task]
                task.result()
        self.now += TICK
        self.replicas[0].clock.offset += TICK * 60
        for replica in self.replicas:
            for _, chore in chores(replica.services):
                await chore()
        await self.rest()

    async def rest(self):
        """Until no phone is between two holders, and no replica is about to lend one."""
        labs, calm = [each.services.lab for each in self.replicas], 0
        async with asyncio.timeout(60):
            while calm < 3:
                await asyncio.sleep(0.002)
                states = {lease.state for lab in labs for lease in lab.devices.leases}
                calm = calm + 1 if states <= {"active"} and not any(map(self._lends, labs)) else 0

    def _lends(self, lab):
        """One offer to a pair is only a half of what it needs."""
        lines = lab.devices._view.lines
        offers = lines.offers() if self.is_plain else lab.view.offers()
        owners = [lines.waiters[ticket].owner for ticket in offers]
        return any(self.is_plain or "chat" not in who or owners.count(who) > 1 for who in owners)

    @property
    def is_quiet(self):
        return not self._actors

    async def call(self, who, tool, **arguments):
        return await self._balancer.choice(self.replicas).caller(who).attempt(tool, **arguments)

    async def take(self, who, kind, is_wanted=lambda: True, **wanted):
        """The sessions, or none after an hour. A create that its replica lost is sent again."""
        asked_at, task = self.now, None
        while is_wanted() and (left := HOUR - (self.now - asked_at)) > 0:
            if task is None:
                create = {"action": "create", "async": True, "waitSeconds": left * 60}
                task = (await self.call(who, SESSIONS, **create, **wanted)).data
            await self.rest()
            task = (await self.call(who, "appium_task", action="get", taskId=task["taskId"])).data
            if task["terminal"] and "error" not in task["result"]:
                self.outcome.waits[kind].append(self.now - asked_at)
                made = task["result"].get("sessions", [task["result"]])
                return [await self._hold(who, each) for each in made]
            task = None if task["terminal"] else task
            await self.tick()
        if task:
            ended = (
                await self.call(who, "appium_task", action="cancel", taskId=task["taskId"])
            ).data
            for each in ended["result"].get("sessions", [ended["result"]]):
                await self.give_back(who, each) if "sessionId" in each else None
        self.outcome.gave_up += [kind] * (is_wanted() and kind != "run")
        return []

    async def _hold(self, who, made):
        if earlier := self.holders.get(made["device"]):
            asked = await self.call(earlier[0], "appium_get_window_size", sessionId=earlier[1])
            assert "was reserved" in asked.text, f"{made['device']} has two holders: {asked.text}"
        self.holders[made["device"]] = who, made["sessionId"]
        self.outcome.lent_while_flat += self.battery_of(made["device"]) < 10
        return made

    def battery_of(self, name):
        return getattr(self.replicas[0].phones[name], "battery_percent", 80)

    async def give_back(self, who, made):
        if self.holders.get(made["device"]) == (who, made["sessionId"]):
            del self.holders[made["device"]]
        reply = await self.call(who, SESSIONS, action="delete", sessionId=made["sessionId"])
        assert not reply.error or "was reserved" in reply.text, reply.text

    async def use(self, who, held, minutes):
        await self.tick(minutes)
        for each in held:
            await self.give_back(who, each)

    async def person(self, who):
        platform = self.random.choice(("android", "android", "ios"))
        minutes = self.random.randrange(6, 30)
        await self.use(who, await self.take(who, "person", platform=platform), minutes)

    async def pair(self, who):
        if self.is_plain:
            held = await self.take(who, "half", platform="ios")
            held += await self.take(who, "pair", platform="ios") if held else []
        else:
            held = await self.take(who, "pair", together=["ios", "ios"])
        await self.use(who, held, 8)

    async def shard(self, flows):
        """It gives way as `run` does."""
        while flows:
            for made in await self.take("runs", "run", lambda: bool(flows), platform="android"):
                while flows:
                    await self.tick(flows.pop())
                    self.outcome.flows_left -= 1
                    shown = (
                        await self.call("runs", DEVICES, action="get", device=made["device"])
                    ).data
                    has_several = sum(who == "runs" for who, _ in self.holders.values()) > 1
                    if "warning" in shown or (shown.get("awaited") and has_several):
                        break
                await self.give_back("runs", made)

    def start_a_run(self):
        flows = [self.random.choice((2, 4, 6)) for _ in range(48)]
        self.outcome.flows_left += len(flows)
        for _ in range(4):
            self.spawn(self.shard(flows))

    async def release_test(self):
        """Two phones at 15:00, which it books in the morning."""
        if not self.is_plain:
            wish = {"platform": "android", "count": 2, "from": "6h", "until": "7h"}
            assert not (await self.call("release", DEVICES, action="reserve", **wish)).error
        await self.tick(6 * HOUR)
        held = [
            each
            for _ in range(2)
            for each in await self.take("release", "reserved", platform="android")
        ]
        await self.use("release", held, 50)

    async def flat_battery(self, name):
        """The lab learns of it in a session, and somebody plugs the phone in an hour after that."""
        phone, found_out = self.replicas[0].phones[name], self.now + 3 * HOUR
        phone.battery_percent = 2
        while self.now < found_out:
            await self.tick()
            if (await self.call("admin", DEVICES, action="get", device=name)).data[
                "state"
            ] == "unavailable":
                self.outcome.faults += 1
                found_out = self.now
        await self.tick(HOUR)
        phone.battery_percent = 80

    def arrivals(self):
        minute, chance = self.now % DAY, self.random.random
        if minute == OPENS:
            self.spawn(self.release_test())
            self.spawn(self.flat_battery(self.random.choice(list(PHONES)[:4])))
        if minute in (10 * HOUR, 12 * HOUR, 14 * HOUR + 30):
            self.start_a_run()
        if minute in (11 * HOUR, 16 * HOUR):
            self.spawn(self.pair("chat-a")), self.spawn(self.pair("chat-b"))
        if chance() < TICK / 12:
            self.spawn(self.person(self.random.choice(PEOPLE)))


def kill(replica):
    """From now on nothing that it does reaches the store, so its heartbeat runs out."""

    async def away(*_, **__):
        raise StoreUnavailable("It was killed.")

    for name in ("commit", "get", "scan"):
        setattr(replica.services.store, name, away)


async def simulate(folder, store_url, *, seed, days=5, is_plain=False, **settings):
    async with AsyncExitStack() as stack:
        appium = await stack.enter_async_context(simulated_appium(PHONES))
        settings |= {"appium": appium, "inventory": inventory_for(appium.url, PHONES)}
        settings |= {"auth": {"api_keys": [*KEYS, *CALLERS]}, "store": store_url, "clock": Clock()}
        settings |= {"idle_timeout_ms": 10**8, "log_level": "error"}
        replicas = [
            await stack.enter_async_context(running_lab(folder / name, **settings)) for name in "ab"
        ]
        week = Week(replicas, seed, is_plain)
        for day in range(days):
            replicas[0].clock.offset += (day * DAY + OPENS - week.now) * 60
            week.now = day * DAY + OPENS
            while week.now < day * DAY + CLOSES or not week.is_quiet:
                assert week.now < (day + 1) * DAY, "Something is stuck."
                if week.now < day * DAY + CLOSES:
                    week.arrivals()
                    week.outcome.open_minutes += TICK * len(PHONES)
                    week.outcome.busy_minutes += TICK * len(week.holders)
                if week.now == days // 2 * DAY + 10 * HOUR + 20:
                    kill(replicas.pop())
                    await until(partial(_is_alone, replicas[0]))
                await week.advance()
        return week.outcome


async def _is_alone(replica):
    await asyncio.sleep(0.2)
    return len((await replica.services.lab.replica.peers()).alive) == 1
