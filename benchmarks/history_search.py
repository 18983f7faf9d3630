"""What a search of the history costs with a million sessions, against a thousand."""

from typing import Any

from appium_mcp.rules.history.entry import Entry
from appium_mcp.rules.record.trace import StepCounts
from appium_mcp_base.times import iso_time
from appium_mcp_devices.lab.sessions.ownership import DELETED
from appium_mcp_devices.session_record import SessionRecord
from benchmarks.searches import FEW, MANY, compare_stores
from tests.support.lab import RunningLab

SECONDS_APART = 7  # A million then fit into the 90 days that are kept.
WRITTEN_AT_ONCE = 500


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


def main() -> None:
    print(f"A search of {MANY:,} sessions, against {FEW:,} (target: 2x)")
    compare_stores(fill, searches, "a session, without its steps")


if __name__ == "__main__":
    main()
