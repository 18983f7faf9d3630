"""`run` makes a run in the lab, for its team to read, try again and take over."""

import re
from pathlib import Path

import pytest

from appium_mcp.evidence import Bundle
from tests.cli import shell
from tests.cli.run.verdicts import ENDLESS, QUICK, REPORTS, agreed, in_the_lab
from tests.client.test_ci import GITHUB, ON_MAIN
from tests.flows.conftest import run, signed_in, write
from tests.rules.runs.reporter import history
from tests.rules.teams.conftest import set_team, teams  # noqa: F401
from tests.rules.teams.test_builds import put
from tests.standins.apps import apk_with_manifest
from tests.support.lab import running_lab, until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("teams")]
DEMO = "com.example.demo"
FAILS = "- launchApp\n- tapOn: Username\n- inputText: ann\n- assertTrue: false"


def url_in(ran):
    return re.search(r"The run is at (\S+)", ran.out)[1]


async def test_a_teammate_follows_the_link_to_the_step_the_phone_and_the_last_good_build(lab):
    write("pay.yaml", "- launchApp\n- tapOn: ${BUTTON}\n- assertVisible: Enter a .*")
    flags = ("pay.yaml", f"--app=build:{DEMO}@main", "--find-seconds=0.3", "--hold-on-failure=60")
    builds = []
    for code, button in (b"good", "Sign in"), (b"bad", "Demo"):
        lab.clock.offset += 1
        builds.append(
            (await put(lab, "bot", *apk_with_manifest(DEMO, code), tags=["main"]))[1]["id"]
        )
        ran = await shell.run("run", *flags, "-e", f"BUTTON={button}", **signed_in(lab), **GITHUB)
    assert ran.status == 1 and "is held as pay left it" in ran.out, ran
    found = await history(lab, runId=url_in(ran), test="pay", evidence=True)
    facts, first = found["facts"], lab.caller()
    assert {name: found["run"][name] for name in ON_MAIN} == ON_MAIN
    assert [facts[each]["build"]["artifactId"] for each in ("lastPassed", "firstFailed")] == builds
    assert (
        facts["step"].startswith("pay.yaml:5") and "Enter a username" in facts["screen"]["gone"][0]
    )
    async with lab.http.get(found["attempts"][0]["evidenceUrl"]) as response:
        assert Bundle.unpack(await response.read()).trace.failed_step.picture
    await lab.pass_time(30)  # Nobody renews it any more.
    held = found["result"]["held"]
    await first.call("appium_session_management", action="take_over", sessionId=held["sessionId"])
    await first.call("appium_app_lifecycle", action="install", path=builds[0])
    assert b"good" in lab.phones[held["device"]].builds[DEMO].content
    assert "held" not in (await history(lab, runId=url_in(ran)))["run"]


async def test_the_rest_goes_on_beside_a_held_phone_which_is_freed_in_time(lab):
    write("w/a.yaml", FAILS), write("w/b.yaml", QUICK)
    ran = await run(lab, "w", "--platform=android", "--hold-on-failure=60", "--retries=1", *REPORTS)
    (failed_on, _), (passed_on, _) = ((phone, v) for (_, phone), v in agreed(ran).items())
    assert failed_on != passed_on and await in_the_lab(lab, ran) == agreed(ran)
    (held,) = (await history(lab, outcome="held"))["sessions"]
    assert (held["device"], held["test"], lab.phones[failed_on].app.username) == (
        failed_on,
        "a",
        "ann",
    )
    await lab.pass_time(61)
    assert not lab.appium.sessions


@pytest.mark.promise(40)
async def test_a_flow_that_passes_when_it_is_tried_again_is_flaky_everywhere(lab):
    write(
        "a.yaml",
        "- runFlow: {when: {notVisible: Enter .*}, commands: [tapOn: Sign in, assertTrue: false]}",
    )
    ran = await run(lab, "a.yaml", "--device=ios-0", "--retries=1")
    assert ran.status == 0 and await in_the_lab(lab, ran) == {("a", "ios-0"): "flaky"}, ran
    assert (await history(lab, view="runs"))["runs"][0]["outcome"] == "flaky"
    assert [each["test"] for each in (await history(lab, flaky=True))["tests"]] == ["a"]


@pytest.mark.promise(40, 41)
async def test_what_a_killed_run_had_printed_is_in_the_lab_and_the_rest_was_not_run(lab):
    write("w/a.yaml", QUICK), write("w/b.yaml", ENDLESS), write("w/c.yaml", QUICK)
    process = await shell.start("run", "w", "--device=ios-0", **signed_in(lab))
    url = (await process.stdout.readline()).decode().split()[-1]
    assert b"passed  a" in await process.stdout.readline()
    process.kill()
    await process.wait()
    await lab.pass_time(60)
    found = await history(lab, runId=url)
    assert (found["run"]["outcome"], found["run"]["counts"]) == (
        "interrupted",
        {"not run": 2, "passed": 1},
    )


async def test_a_teammate_can_watch_the_video_of_a_phone_that_has_gone_back(lab):
    write("a.yaml", FAILS)
    ran = await run(lab, "a.yaml", "--device=android-0", "--video=on-failure")
    (attempt,) = (await history(lab, runId=url_in(ran), test="a", evidence=True))["attempts"]
    async with lab.http.get(attempt["videoUrl"]) as response:
        assert await response.read() == next(Path("flow-output").rglob("*.mp4")).read_bytes()


async def test_only_what_did_not_pass_is_run_again_and_where_it_failed(lab):
    write("w/a.yaml", QUICK)
    write("w/b.yaml", "- runFlow: {when: {platform: iOS}, commands: [assertTrue: false]}\n" + QUICK)
    phones = ("--device=ios-0", "--device=android-0")
    earlier = f"--rerun-failed={url_in(await run(lab, 'w', *phones))}"
    lacking = await run(lab, "w/a.yaml", *phones, earlier)
    assert lacking.status == 2 and "such as b, are not among" in lacking.err
    write("w/b.yaml", QUICK)
    again = await run(lab, "w", *phones, f"{earlier}?test=b&device=ios-0", *REPORTS)
    assert (again.status, agreed(again)) == (0, {("b", "ios-0"): "passed"})
    nothing = await run(lab, "w", *phones, f"--rerun-failed={url_in(again)}")
    assert (nothing.status, "nothing to run again" in nothing.out) == (0, True)
    outsider = await run(lab, "w", *phones, earlier, who="second")
    assert (outsider.status, "no run with that id" in outsider.err) == (1, True)


async def test_a_caller_in_two_teams_names_one_for_the_run_and_its_build(lab):
    await set_team(lab, "bank", ["key:bot", "key:second"])
    write("a.yaml", QUICK)
    ran = await run(lab, "a.yaml", "--device=android-0")
    assert ran.status == 2 and "Yours are: bank, shop. See --team" in ran.err, ran
    await until(lambda: not lab.appium.sessions)
    Path("shop.apk").write_bytes(apk_with_manifest(DEMO)[1])
    ran = await run(lab, "a.yaml", "--app=shop.apk", "--team=bank")
    (build,) = (await history(lab, "second", runId=url_in(ran)))["run"]["builds"]
    await lab.caller("second").call(
        "appium_artifacts", action="get", artifactId=build["artifactId"]
    )


async def test_a_lab_that_keeps_no_runs_still_plays_them(tmp_path):
    async with running_lab(
        tmp_path / "other", auth={"tool_scopes": {"appium_runs": ["reports"]}}
    ) as lab:
        write("a.yaml", "- launchApp")
        ran = await run(lab, "a.yaml", "--device=ios-0")
    assert (ran.status, "keeps no record" in ran.err, "passed  a" in ran.out) == (0, True, True), (
        ran
    )
