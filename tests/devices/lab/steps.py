"""Short forms of the calls that these tests make most."""

import asyncio

from tests.support.lab import until

SESSIONS = "appium_session_management"


async def create_error(caller, platform="android", **arguments):
    return await caller.refused(SESSIONS, action="create", platform=platform, **arguments)


async def states(caller):
    devices = (await caller.call("appium_devices", action="list")).data["devices"]
    return {each["name"]: each["state"] for each in devices}


async def queued(lab, caller, platform="ios", **arguments):
    """A create that has joined the queue."""
    before = len(lab.services.lab.queue.waiters)
    creating = asyncio.create_task(caller.create(platform, waitSeconds=60, **arguments))
    await until(lambda: len(lab.services.lab.queue.waiters) > before)
    return creating


async def task_ending(caller, task_id):
    async def ending():
        task = (await caller.call("appium_task", action="get", taskId=task_id)).data
        return task if task["terminal"] else None

    return await until(ending)
