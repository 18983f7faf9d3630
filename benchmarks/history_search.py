"""What a search of the history costs with a million sessions, against a thousand.

Two servers, each with its own store, take turns. They are called below their HTTP door, and timed
by the clock, so that Redis's own work counts. Both histories end with the same thousand sessions,
and so a search gives both the same rows to write.
"""

import gc
import statistics
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import psutil
import uvloop

from appium_mcp.rules.history import Entry
from appium_mcp.rules.record.trace import StepCounts
from appium_mcp.server.process import configure_logging
from appium_mcp.toolkit.context import Channel
from appium_mcp.toolkit.dispatcher import Dispatcher
from appium_mcp_base.times import iso_time
from appium_mcp_devices.lab.sessions.ownership import DELETED
from appium_mcp_devices.session_record import SessionRecord
from benchmarks.rig import Rig, ratios, row
from tests.support.lab import RunningLab, running_lab, token

FEW, MANY = 1_000, 1_000_000
SECONDS_APART = 7  # A million then fit into the 90 days that are kept.
WRITTEN_AT_ONCE = 500
ROUNDS, TURNS = 7, 20


def entry(age: int, now: float) -> Entry:
    """The session that `age` others have followed."""
    started = now - (age + 1) * SECONDS_APART
    session = SessionRecord.model_validate(
        {
            "id": f"{age:032x}",
            "lease_id": f"lease-{age}",
            "driver_id": f"{age:032x}",
            "owner": f"key:caller-{age % 20}",
            "owner_name": f"caller-{age % 20}",
            "device": f"phone-{age % 23}",
            "device_key": f"phone-{age % 23}",
            "platform": "android",
            "automation": "UiAutomator2",
            "created_at": started,
            "label": f"build {age // 10}",
        }
    )
    counts = StepCounts(12, 1, last_failure_at=started) if age % 10 == 0 else StepCounts(12)
    return Entry(session=session, host="rack", ended_at=started + 5, ended=DELETED, counts=counts)


async def fill(lab: RunningLab, count: int, now: float) -> None:
    """With the keys that real sessions leave, less their steps, which no search reads."""
    for oldest in range(count, 0, -WRITTEN_AT_ONCE):
        changes: dict[str, str] = {}
        for age in reversed(range(max(0, oldest - WRITTEN_AT_ONCE), oldest)):
            each = entry(age, now)
            changes |= each.stored() | each.index_keys() | each.name_keys()
        await lab.services.store.commit(changes)


def searches(now: float) -> dict[str, dict[str, Any]]:
    hour_ago = iso_time(now - 3600)
    return {
        "the newest": {},
        "by device": {"device": "phone-7"},
        "by caller and time": {"caller": "caller-3", "until": hour_ago},
        "by label": {"label": "build 77"},
        "by all three": {"caller": "caller-3", "device": "phone-3", "label": "build 0"},
        "failed ones": {"failed": True},
        "for a label that none has": {"label": "absent"},
    }


async def timed(lab: RunningLab, arguments: dict[str, Any]) -> tuple[float, Any]:
    dispatcher, channel = Dispatcher(lab.server.catalogue, lab.services), Channel("127.0.0.1", "")
    began = time.perf_counter()
    result = await dispatcher.call("appium_history", arguments, token("admin"), channel)
    return time.perf_counter() - began, result.data


async def compare(
    name: str, arguments: dict[str, Any], small: RunningLab, large: RunningLab
) -> None:
    few, many = [], []
    for _ in range(ROUNDS):
        pairs = [
            (await timed(small, arguments), await timed(large, arguments)) for _ in range(TURNS)
        ]
        assert all(one[1] == other[1] for one, other in pairs), "the answers differ"
        few.append(statistics.median(one[0] for one, _ in pairs))
        many.append(statistics.median(other[0] for _, other in pairs))
    rows = len(pairs[0][0][1]["sessions"])
    row(name, ratios(many, few), note=f"{statistics.median(many) * 1000:.2f} ms, {rows} rows")


def room_taken(folder: Path, redis: Any) -> int:
    if redis:
        return int(psutil.Process(redis.process.pid).memory_info().rss)
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


async def measure(on_redis: bool) -> None:
    where, now = "Redis" if on_redis else "SQLite", time.time()
    async with AsyncExitStack() as stack:
        rig, labs = stack.enter_context(Rig()), []
        for count in (FEW, MANY):
            redis = rig.redis() if on_redis else None
            (folder := rig.folder / str(count)).mkdir()
            lab = await stack.enter_async_context(running_lab(folder, store=redis and redis.url))
            await fill(lab, count, now)
            labs.append(lab)
        gc.freeze()  # As in the server's own process.
        for name, arguments in searches(now).items():
            await compare(f"{name}, {where}", arguments, *labs)
        size = room_taken(folder, redis)
        row(f"room for a session, without its steps, {where}", [size / MANY], " B")


def main() -> None:
    configure_logging("warning")
    print(f"A search of {MANY:,} sessions, against {FEW:,} (target: 2x)")
    for on_redis in (False, True):
        uvloop.run(measure(on_redis))


if __name__ == "__main__":
    main()
