"""What a search of runs and tests costs with a million results, against a thousand."""

from typing import Any

from appium_mcp.rules.history.keys import time_part
from appium_mcp.rules.runs.rows import Attempt, Case, Origin, Run, Test, Verdict, recounted
from appium_mcp_devices.session_record import StartedBuild
from benchmarks.searches import FEW, MANY, compare_stores
from tests.support.lab import RunningLab

TESTS = 20
SECONDS_APART = 150  # A million results then fit into the 90 days that are kept.
RUNS_AT_ONCE = 20
SHELF = "key:admin"


def run_id(age: int, now: float) -> str:
    return time_part(now - (age + 1) * SECONDS_APART) + "0" * 7


def rows_of(age: int, now: float) -> tuple[Run, list[Case]]:
    """The run that `age` others have followed. In every second one, a test fails or is flaky."""
    build = StartedBuild(artifact_id=f"artifact:{age:032x}", sha256=f"{age:064x}", app_id="shop")
    cases, counts, started = [], dict[Verdict, int](), now - (age + 1) * SECONDS_APART
    for number in range(TESTS):
        troubles: dict[int, Verdict] = {0: "failed", 1: "flaky"} if age % 2 == 0 else {}
        verdict = troubles.get(number, "passed")
        attempt = Attempt(
            id="1",
            session_id=f"{age:032x}",
            device=f"phone-{(age + number) % 3}",
            platform="android",
            os_version="14",
            build=build,
            ending="failed" if verdict == "failed" else "passed",
            seconds=12,
        )
        named = {"run_id": run_id(age, now), "test": f"test {number}", "lane": "android"}
        cases.append(Case(**named, number=number, verdict=verdict, attempts=(attempt,), tries=1))
        counts = recounted(counts, None, verdict)
    run = Run(
        id=run_id(age, now),
        shelf=SHELF,
        maker=SHELF,
        maker_name="admin",
        origin=Origin(label=f"PR {age // 5}", commit=f"{age:040x}"),
        joined_by="",
        started_at=started,
        updated_at=started + 60,
        state="ended",
        counts=counts,
        builds=(build,),
    )
    return run, cases


async def fill(lab: RunningLab, results: int, now: float) -> None:
    tests: dict[str, Test] = {}
    changes: dict[str, str] = {}
    for age in reversed(range(results // TESTS)):
        run, cases = rows_of(age, now)
        changes |= run.stored()
        for case in cases:
            changes |= case.stored(SHELF)
            if age < FEW // TESTS:  # A test's row remembers no more.
                test = tests.get(case.test) or Test(shelf=SHELF, name=case.test)
                tests[case.test] = test.after(run, "pending", case)
        if age % RUNS_AT_ONCE == 0:
            await lab.services.store.commit(changes)
            changes = {}
    await lab.services.store.commit({k: v for t in tests.values() for k, v in t.stored().items()})


def searches(now: float) -> dict[str, dict[str, Any]]:
    return {
        "the newest runs": {"view": "runs"},
        "failed runs": {"view": "runs", "failed": True},
        "runs by label": {"view": "runs", "label": "PR 3"},
        "an outcome that none has": {"view": "runs", "outcome": "interrupted"},
        "one run": {"runId": run_id(2, now)},
        "flaky tests": {"view": "tests", "flaky": True},
        "a test's history": {"test": "test 0"},
        "a failure's facts": {"runId": run_id(2, now), "test": "test 0"},
    }


def main() -> None:
    print(f"A search of {MANY:,} test results, against {FEW:,} (target: 1.5x)")
    compare_stores(fill, searches, "a result")


if __name__ == "__main__":
    main()
