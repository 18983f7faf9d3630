"""What the tests of the history do again and again."""

MISSING = {"action": "tap", "strategy": "accessibility id", "selector": "nowhere", "timeoutMs": 0}


async def rows(caller, /, **filters):
    return (await caller.call("appium_history", **filters)).data["sessions"]


async def labels(caller, /, **filters):
    return [row.get("label") for row in await rows(caller, **filters)]


async def details(caller, /, **which):
    return (await caller.call("appium_history", **which)).data


async def past_session(caller, label=None, device="android-0", *, fails=False):
    platform, labelled = device.partition("-")[0], {"label": label} if label else {}
    session_id = await caller.create(platform, device=device, **labelled)
    if fails:
        await caller.refused("appium_gesture", **MISSING, sessionId=session_id)
    await caller.delete(session_id)
    return session_id


async def archived(lab):
    return await lab.services.store.archive_keys("archive/", "archive0", 10_000)
