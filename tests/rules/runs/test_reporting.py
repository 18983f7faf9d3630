"""Runs as they are written, listed and removed."""

import asyncio
from pathlib import Path

import pytest

from appium_mcp.cli.backups import restore_lab, save_lab
from appium_mcp.settings import Settings
from tests.rules.runs.reporter import Reporter, bundle, history, ran
from tests.rules.teams.conftest import SHOP, set_team
from tests.support.lab import running_lab, simulated_appium

DAY = 24 * 3600


async def verdicts(lab, run_id, **more):
    listed = (await history(lab, runId=run_id, **more))["tests"]
    return [(each["test"], each["verdict"]) for each in listed]


async def ids(lab, **filters):
    return [each["runId"] for each in (await history(lab, view="runs", **filters))["runs"]]


async def test_a_run_lists_its_worst_first_and_a_pass_after_a_failure_is_flaky(teams):
    run = await Reporter.start(teams, commit="abc1234", ciUrl="https://ci.example/1")
    await run.report(*({"test": name, "lane": "android"} for name in "abcde"))
    session_id = await teams.caller("bot").create()
    for test, ending in ("a", "passed"), ("b", "failed"), ("b", "passed"), ("c", "failed"):
        await run.tried(session_id, ending, test, reason="No basket" * (ending == "failed"))
    await run.report({"test": "c", "lane": "android", "verdict": "skipped"})
    listed = [("c", "failed"), ("d", "pending"), ("e", "pending"), ("b", "flaky"), ("a", "passed")]
    assert await verdicts(teams, run.id) == listed
    page = await history(teams, runId=run.id, limit=2)
    assert await verdicts(teams, run.id, cursor=page["nextCursor"]) == listed[2:]
    assert [page["run"][each] for each in ("outcome", "team", "commit", "url")] == [
        *("running", "shop", "abc1234", f"{teams.origin}/#/runs/{run.id}")
    ]
    await run.report(ended=True)
    ended = await history(teams, runId=page["run"]["url"], flaky=True)
    assert ended["run"]["counts"] == {"failed": 1, "not run": 2, "flaky": 1, "passed": 1}
    assert (ended["run"]["outcome"], ended["tests"][0]["reason"]) == ("failed", "No basket")
    assert await verdicts(teams, run.id, outcome="not run") == [("d", "not run"), ("e", "not run")]


async def test_what_is_sent_twice_counts_once(teams):
    run = await Reporter.start(teams, key="job")
    assert (await Reporter.start(teams, key="job")).id == run.id
    assert (await Reporter.start(teams, "first", key="job")).id != run.id
    attempt = {"id": "1", "sessionId": await teams.caller("bot").create(), "ending": "passed"}
    for _ in range(2):
        await run.report({"test": "a", "lane": "android", "verdict": "passed", "attempt": attempt})
    (result,) = (await history(teams, test="a"))["results"]
    assert (result["tries"], result["os"]) == (1, "android 14")


@pytest.mark.promise(40)
async def test_a_run_that_falls_silent_is_interrupted_until_it_is_heard_again(teams):
    run = await Reporter.start(teams)
    await run.on("android-0", "passed")
    await teams.pass_time(30)
    await run.report()
    await teams.pass_time(30)
    assert await ids(teams, outcome="running") == [run.id]
    await teams.pass_time(30)
    assert [await ids(teams, outcome=each) for each in ("interrupted", "running")] == [[run.id], []]
    await run.report(ended=True)
    assert [await ids(teams, outcome=each) for each in ("interrupted", "passed")] == [[], [run.id]]


async def test_runs_are_searched_across_a_callers_teams(teams):
    await set_team(teams, "bank", ["key:second", "key:first"])
    old = await ran(teams, {"android-0": "failed"}, label="PR  41")
    await teams.pass_time(7200)
    banks = await ran(teams, {"android-0": "passed"}, who="second", label="pr 41")
    new = await ran(teams, {"android-0": "passed"})
    page = await history(teams, view="runs", limit=2)
    assert await ids(teams, cursor=page["nextCursor"]) == [old]
    assert await ids(teams, label="PR 41") == [banks, old]
    assert await ids(teams, label="PR 41", failed=True) == await ids(teams, until="1h") == [old]
    assert await ids(teams, team="shop", since="1h") == [new]
    refused = await teams.caller().refused("appium_runs", action="start", key="k")
    assert "Yours are: bank, shop" in refused["message"]


@pytest.mark.parametrize(
    ("commits", "devices", "is_flaky"),
    [
        (("abc", "abc"), ("android-0", "android-0"), True),
        (("abc", "def"), ("android-0", "android-0"), False),
        (("abc", "abc"), ("android-0", "android-1"), False),
        ((None, None), ("android-0", "android-0"), False),
    ],
)
async def test_a_test_is_flaky_across_runs_only_if_nothing_had_changed(
    teams, commits, devices, is_flaky
):
    for commit, device, ending in zip(commits, devices, ("failed", "passed"), strict=True):
        await ran(teams, {device: ending}, commit=commit)
    (test,) = (await history(teams, view="tests"))["tests"]
    assert (test["recent"], test["flakyRuns"]) == (["passed", "failed"], is_flaky)
    assert (await history(teams, view="tests", flaky=True))["tests"] == [test] * is_flaky


@pytest.mark.parametrize(
    ("tool", "arguments", "says"),
    [
        ("appium_runs", {"action": "start", "key": "k", "ciUrl": "javascript:alert(1)"}, "ciUrl"),
        ("appium_runs", {"action": "report", "runId": "1", "results": [{}] * 201}, "results"),
        ("appium_history", {"view": "runs", "outcome": "good"}, "must be one of"),
        ("appium_history", {"outcome": "flaky"}, "must be one of"),
        ("appium_history", {"view": "runs", "device": "a"}, "'device' does not go with"),
        ("appium_history", {"view": "runs", "cursor": "../"}, "nextCursor"),
        ("appium_history", {"evidence": True}, "needs 'runId'"),
    ],
)
async def test_bad_input_is_refused_by_name(lab, tool, arguments, says):
    assert says in (await lab.caller().refused(tool, **arguments))["message"]


async def test_evidence_expires_and_then_an_old_run_leaves_no_key(teams):
    async def keys():
        found = await teams.services.store.archive_keys("archive/", "archive0", 10_000)
        return [key for key in found if not key.startswith("archive/named")]

    failed = await ran(teams, {"android-0": "failed"}, evidence=bundle("failed"), label="a")
    passed = await ran(teams, {"android-0": "passed"}, evidence=bundle("passed"))
    kept = []
    for days in (6, 2, 7):
        await teams.pass_time(days * DAY)
        asked = [await history(teams, runId=r, test="pay", evidence=True) for r in (failed, passed)]
        kept.append(["evidenceUrl" in each["attempts"][0] for each in asked])
    assert kept == [[True, True], [True, False], [False, False]]
    await teams.pass_time(80 * DAY)
    assert (await ids(teams), await keys()) == ([], [])


async def test_a_full_space_loses_its_passes_first_and_no_build(tmp_path):
    async with running_lab(tmp_path, artifact_quota_mb=1) as lab:
        upload = await lab.services.artifacts.save("key:first", "own.bin", bytes(900_000))
        runs = [
            await ran(lab, {"android-0": ending}, who="first", evidence=bytes(400_000))
            for ending in ("failed", "passed", "failed")
        ]
        asked = [await history(lab, runId=each, test="pay", evidence=True) for each in runs]
        assert ["evidenceUrl" in each["attempts"][0] for each in asked] == [True, False, True]
        listed = (await lab.caller().call("appium_artifacts", action="list")).data["artifacts"]
        assert [each["artifactId"] for each in listed] == [upload.id]


async def test_a_backup_has_runs_and_their_evidence(teams, tmp_path):
    run_id = await ran(teams, {"android-0": "failed"}, evidence=bundle("failed"))
    await save_lab(teams.server.settings, Path("lab.backup"), with_artifacts=True)
    await restore_lab(Settings(home=tmp_path / "new/home"), Path("lab.backup"), phones_unused=True)
    async with running_lab(tmp_path / "new") as lab:
        (attempt,) = (await history(lab, runId=run_id, test="pay", evidence=True))["attempts"]
        async with lab.http.get(attempt["evidenceUrl"]) as response:
            assert b"trace.json" in await response.read()


@pytest.mark.real
async def test_workers_on_two_replicas_make_one_run_and_lose_no_result(tmp_path, redis_server):
    async with simulated_appium() as appium:
        shared = {"appium": appium, "store": redis_server.url}
        async with running_lab(tmp_path, **shared) as one, running_lab(tmp_path, **shared) as two:
            await set_team(one, "shop", SHOP)
            workers = await asyncio.gather(*(Reporter.start(r, key="job") for r in (one, two) * 5))
            session_id = await one.caller("bot").create()
            await asyncio.gather(
                *(each.tried(session_id, "passed", lane=str(n)) for n, each in enumerate(workers))
            )
            (run,) = (await history(two, view="runs"))["runs"]
            assert run["counts"] == {"passed": 10}
            assert len((await history(one, test="pay"))["results"]) == 10
            await set_team(one, "shop", ["key:bot"])
            assert (await history(one, view="runs"))["runs"] == []
