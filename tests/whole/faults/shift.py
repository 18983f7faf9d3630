"""Three callers, whom one kill catches in a create, a command and a delete."""

import asyncio
from contextlib import suppress

import aiohttp

from tests.devices.lab.steps import SESSIONS, states
from tests.support.callers import Caller, Reply
from tests.support.faults import Gate, ends_with, is_create, is_delete
from tests.support.lab import token, until
from tests.whole.faults.appium_process import UDIDS

PHONES = dict.fromkeys(UDIDS, "android")
CREATING, COMMANDED, DELETED = UDIDS
GONE = "the connection broke"
is_command = ends_with("/back")


class Shift:
    def __init__(self, http, url, **options):
        self.creator, self.driver, self.deleter = (
            Caller(http, url, token(name), **options) for name in ("first", "second", "tester")
        )

    async def begin(self):
        self.kept = await self.driver.create(device=COMMANDED)
        self.deleted = await self.deleter.create(device=DELETED)

    def call(self):
        self._calls = [
            asyncio.create_task(_answer(each))
            for each in (
                self.creator.attempt(SESSIONS, action="create", device=CREATING),
                self.driver.attempt("appium_gesture", action="back"),
                self.deleter.attempt(SESSIONS, action="delete"),
            )
        ]

    async def call_into(self, appium):
        """Returns the gate at which the simulated Appium holds all three."""
        gate = Gate(appium, lambda each: is_create(each) or is_command(each) or is_delete(each))
        self.call()
        await until(lambda: len(gate.held) == len(self._calls))
        return gate

    async def answers(self):
        return await asyncio.gather(*self._calls)

    async def until_free(self, *names):
        async def free():
            with suppress(AssertionError):  # The store may not be back yet.
                now = await states(self.creator)
                if {name for name in now if now[name] == "free"} == set(names):
                    return True
            return await asyncio.sleep(0.1)

        await until(free, 60)

    async def listed(self, caller):
        return (await caller.call(SESSIONS, action="list")).text


async def _answer(call):
    try:
        return await call
    except (aiohttp.ClientError, ConnectionError):
        return GONE


def failure(answer):
    """The code, and whether the caller is invited to repeat the call."""
    assert isinstance(answer, Reply) and answer.error, answer
    return answer.code, answer.error["retryable"]
