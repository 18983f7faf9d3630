"""Many jobs on few phones: how busy the phones stay, and what a hand-over costs."""

import asyncio
import json
import random
import time
from collections import deque

import aiohttp
import uvloop

from benchmarks.load import Caller, ToolFailed, open_http
from benchmarks.rig import Rig, Service, key, phone_names, ratios, row

JOBS, PHONES, JOB_SECONDS = 200, 10, (2, 4)
HAND_OVERS, ROUNDS, WAITERS, PHONES_A_HOST = 300, 5, 1000, 100
SESSIONS = "appium_session_management"


class Job:
    """Takes a phone, uses it, gives it back. It retries a lost connection and retryable errors."""

    def __init__(self, http, number: int, urls: list[str]) -> None:
        self.number, self.retries = number, 0
        self._urls = deque(urls)
        self._urls.rotate(number)
        self._caller = Caller(http, self._urls[0], {"authToken": key(number % 20)})

    async def run(self) -> None:
        asked = {"waitSeconds": 600, "idempotencyKey": f"job-{self.number}"}
        await self._persist(lambda: self._caller.open_session(**asked))
        self.began = time.monotonic()
        end = self.began + random.Random(self.number).uniform(*JOB_SECONDS)
        while time.monotonic() < end:
            await self._persist(self._caller.get_text)
            await asyncio.sleep(0.1)
        self.ended = time.monotonic()
        try:
            await self._persist(self._caller.close_session)
        except ToolFailed as failed:  # The first delete worked, and its answer was lost.
            assert "you deleted it" in str(failed)

    async def _persist(self, step) -> None:
        for _ in range(100):
            try:
                return await step()
            except aiohttp.ClientError:
                self._urls.rotate()
                self._caller.url = self._urls[0]
            except ToolFailed as failed:
                if not failed.retryable:
                    raise
                await asyncio.sleep(0.1)
            self.retries += 1
        raise TimeoutError


async def utilisation() -> None:
    with Rig() as rig:
        appium, shared = rig.phones(PHONES), {"home": "shared", "APPIUM_MCP_STORE": rig.redis().url}
        replicas = [rig.server(appium, phone_names(PHONES), **shared) for _ in range(2)]
        async with open_http() as http:
            jobs = [Job(http, number, [each.url for each in replicas]) for number in range(JOBS)]
            start = time.monotonic()
            midway = JOBS / PHONES * sum(JOB_SECONDS) / 4
            asyncio.get_running_loop().call_later(midway, replicas[0].process.kill)
            await asyncio.gather(*(job.run() for job in jobs))
    waiting_until = max(job.began for job in jobs)
    in_use = sum(min(job.ended, waiting_until) - job.began for job in jobs)
    print(f"{JOBS} jobs on {PHONES} phones and two replicas, one killed midway (target: 95%)")
    note = f"all {len(jobs)} finished, after {sum(job.retries for job in jobs)} retries"
    row(
        "phones in use while jobs wait",
        [100 * in_use / PHONES / (waiting_until - start)],
        "%",
        note,
    )


class Crowd:
    """Every device is held, and callers wait for more."""

    def __init__(self, http, server: Service) -> None:
        self._server = server
        self._callers = [Caller(http, server.url, {"authToken": key(n)}) for n in range(32)]
        self._tasks: deque[tuple[Caller, str]] = deque()
        self._joined = 0

    async def join(self) -> None:
        caller = self._callers[self._joined % len(self._callers)]
        self._joined += 1
        asked = {"action": "create", "platform": "android", "waitSeconds": 3600, "async": True}
        self._tasks.append((caller, json.loads(await caller.call(SESSIONS, **asked))["taskId"]))

    async def cost_of_hand_over(self) -> float:
        before = self._server.cpu_seconds()
        for _ in range(HAND_OVERS):
            caller, task_id = self._tasks.popleft()
            task = {}
            while not task.get("terminal"):
                task = json.loads(await caller.call("appium_task", action="get", taskId=task_id))
            await caller.call(SESSIONS, action="delete", sessionId=task["result"]["sessionId"])
            await self.join()
        return (self._server.cpu_seconds() - before) / HAND_OVERS


def inventory(appium: Service, phones: list[str]) -> str:
    """Over hosts of 100 phones, since one host has ports for only 3,000 sessions."""
    servers = (
        f'[servers.s{n}]\nurl = "{appium.origin}"\nhost = "host-{n}"\nattach = true\n'
        for n in range(len(phones) // PHONES_A_HOST)
    )
    devices = (
        f'[devices.{udid}]\nserver = "s{n // PHONES_A_HOST}"\n'
        f'platform = "android"\nudid = "{udid}"\n'
        for n, udid in enumerate(phones)
    )
    return "".join((*servers, *devices))


async def hand_over() -> None:
    with Rig() as rig:
        appium = rig.phones(10_100)
        async with open_http() as http:
            crowds = {}
            for size, first in ((100, 0), (10_000, 100)):
                crowds[size] = Crowd(
                    http, rig.server_for(inventory(appium, phone_names(size, first)))
                )
                for _ in range(size + min(size, WAITERS)):
                    await crowds[size].join()
            costs = {size: [] for size in crowds}
            for _ in range(ROUNDS):
                for size, crowd in crowds.items():
                    costs[size].append(await crowd.cost_of_hand_over())
    print("Server CPU of a hand-over: a delete, and the next waiter's create (target: 3x)")
    note = f"{sorted(costs[10_000])[ROUNDS // 2] * 1000:.1f} ms"
    name = "10,000 held devices and 1,000 waiters / 100 of each"
    row(name, ratios(costs[10_000], costs[100]), note=note)


def main() -> None:
    uvloop.run(utilisation())
    uvloop.run(hand_over())


if __name__ == "__main__":
    main()
