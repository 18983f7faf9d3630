"""The pytest plugin's run."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rules.runs.reporter import history
from tests.support import processes
from tests.support.lab import token

pytestmark = pytest.mark.slow
TESTS = """
import pytest

@pytest.mark.skip
def test_skipped(phone): ...
def test_without_a_phone(): ...
def test_passes(phone): ...
def test_fails(phone):
    phone.fill("Username", "ann")
    assert "hunter2" == ""
def test_after(phone): ...
"""


async def pytest_on(lab, *flags, tests=TESTS, **variables):
    Path("test_shop.py").write_text(tests)
    ran = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-m", "pytest", *flags],
        env=processes.environment(url=lab.url, token=token("bot")) | variables,
        capture_output=True,
        text=True,
    )
    return ran.stdout + ran.stderr


async def run_in(lab, said):
    (url,) = re.findall(r"The run is at (\S+)", said)
    found = await history(lab, runId=url)
    return found["run"], {t["test"].partition("::test_")[2]: t["verdict"] for t in found["tests"]}


@pytest.mark.promise(40)
async def test_a_failure_is_held_for_the_team_and_what_never_ran_says_so(teams):
    gitlab = {"GITLAB_CI": "true", "CI_COMMIT_SHA": "abc1234", "GITHUB_ACTIONS": ""}
    said = await pytest_on(teams, "-x", "--lab-hold-on-failure=60", **gitlab)
    run, verdicts = await run_in(teams, said)
    assert verdicts == {
        "fails": "failed",
        "after": "not run",
        "skipped": "skipped",
        "passes": "passed",
    }
    assert (run["outcome"], run["commit"]) == ("failed", "abc1234")
    (held,) = run["held"]
    found = await history(teams, runId=run["runId"], test=held["test"], evidence=True)
    assert "evidenceUrl" in found["attempts"][0] and "hunter2" not in str(found)
    taking = {"action": "take_over", "sessionId": held["sessionId"]}
    await teams.caller().call("appium_session_management", **taking)
    assert "ann" in (await teams.caller().call("appium_snapshot")).text


async def test_whatever_did_not_pass_says_why(teams):
    tests = """
import pytest

@pytest.fixture
def backend(): raise ConnectionError("hunter2")
@pytest.mark.xfail(strict=True)
def test_mended(phone): ...
def test_absent(phone): phone.launch("com.example.absent")
def test_early(backend, phone): ...
"""
    run, _ = await run_in(teams, await pytest_on(teams, tests=tests))
    found = (await history(teams, runId=run["runId"]))["tests"]
    assert {each["reason"]: each["verdict"] for each in found} == {
        "test_mended: it passed, and was expected to fail": "failed",
        "test_absent: CallFailed (device_error)": "failed",
        "test_early: ConnectionError": "not run",
    }


async def test_workers_share_one_run(teams):
    run, verdicts = await run_in(teams, await pytest_on(teams, "-n2", "-k", "not fails"))
    assert verdicts == {"skipped": "skipped", "passes": "passed", "after": "passed"}
    assert (run["outcome"], teams.appium.sessions) == ("passed", {})


async def test_a_team_that_is_not_the_callers_passes_no_test_that_needs_a_phone(teams):
    said = await pytest_on(teams, "--lab-team=bank")
    assert "1 passed, 1 skipped, 3 errors" in said and "Yours are: shop" in said


ON_TWO = """
def test_chat(phones):
    phones("android", "ios")
    assert 0
"""


async def test_a_test_on_two_phones_fails_on_both_and_holds_both(teams):
    said = await pytest_on(teams, "--lab-hold-on-failure=60", tests=ON_TWO)
    run, _ = await run_in(teams, said)
    assert [each["test"] for each in run["held"]] == ["test_shop.py::test_chat"] * 2
    found = await history(teams, runId=run["runId"], test="test_shop.py::test_chat")
    failed_on = str(found["facts"]["failedOn"])
    assert "android-" in failed_on and "ios-0" in failed_on


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--lab-device=android-1"], "names its own phones"),
        (["--lab-app=a.apk", "--lab-app=a.ipa"], "--lab-app takes one app"),
    ],
)
async def test_an_option_that_cannot_apply_is_not_ignored(teams, flags, said):
    assert said in await pytest_on(teams, *flags, tests=ON_TWO)


@pytest.mark.promise(40)
async def test_a_failure_without_a_phone_fails_the_run_too(teams):
    tests = "def test_before(): assert 0\ndef test_passes(phone): ...\ndef test_after(): assert 0"
    run, verdicts = await run_in(teams, await pytest_on(teams, tests=tests))
    assert verdicts == {"before": "failed", "passes": "passed", "after": "failed"}
    assert run["outcome"] == "failed"
    found = await history(teams, runId=run["runId"], test="test_shop.py::test_after")
    assert found["result"]["reason"] == "test_after: AssertionError"
