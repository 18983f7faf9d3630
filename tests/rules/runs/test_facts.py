"""What the lab says of a failure is what its record shows."""

import pytest

from tests.rules.runs.reporter import Reporter, bundle, history, ran
from tests.rules.teams.test_builds import build

A, B, IOS = "android-0", "android-1", "ios-0"


async def facts(lab, run_id, **more):
    return (await history(lab, runId=run_id, test="pay", **more))["facts"]


def turn(found):
    named = (found.get(each, {}).get("runId") for each in ("lastPassed", "firstFailed"))
    return found.get("comparedOn"), *named


async def test_the_last_good_build_the_first_bad_one_and_what_changed_on_the_screen(teams):
    builds = [await build(teams, bytes([number])) for number in range(5)]
    good, bad = bundle("passed", "Back", "Pay"), bundle("failed", "Back", "Buy", crashes=("NPE",))
    history_of_test = [(A, "passed"), (B, "passed"), (A, "failed"), (B, "failed"), (A, "passed")]
    runs = [
        await ran(teams, {device: ending}, app, evidence=good if ending == "passed" else bad)
        for app, (device, ending) in zip(builds, history_of_test, strict=True)
    ]
    found = await facts(teams, runs[3])
    assert turn(found) == ("android", runs[1], runs[2])
    assert [found[each]["build"]["artifactId"] for each in ("lastPassed", "firstFailed")] == builds[
        1:3
    ]
    assert found["screen"] == {"gone": ['button "Pay"'], "new": ['button "Buy"'], "passedOn": B}
    assert (found["step"], found["crashes"]) == ("pay.yaml:3: tapOn Pay", ["NPE"])
    assert not found.keys() & {"onlyOnDevice", "onlyOnOs", "passedOn"}
    assert "facts" not in await history(teams, runId=runs[4], test="pay")


async def test_a_phone_that_fails_alone_is_compared_with_itself(teams):
    endings = ("passed", "failed", "failed", "failed")
    runs = [await ran(teams, {A: each, B: "passed"}) for each in endings]
    assert turn(await facts(teams, runs[3])) == (A, runs[0], runs[1])


async def test_a_failure_that_was_mended_on_another_phone_is_not_the_first(teams):
    turns = ({A: "passed"}, {A: "failed"}, {B: "passed"}, {A: "failed"})
    runs = [await ran(teams, each) for each in turns]
    assert turn(await facts(teams, runs[3])) == ("android", runs[2], runs[3])


async def test_a_pass_on_the_other_platform_is_no_last_pass(teams):
    await ran(teams, {IOS: "passed"})
    assert turn(await facts(teams, await ran(teams, {A: "failed"}))) == (None, None, None)


@pytest.mark.parametrize(
    ("endings", "version_of_b", "only"),
    [
        ({A: "failed"}, "14", (None, None)),
        ({A: "failed", B: "passed"}, "14", (A, None)),
        ({A: "failed", B: "passed"}, "13", (A, "android 14")),
        ({A: "failed", B: "failed", IOS: "passed"}, "13", (None, "android")),
        ({A: "failed", B: "passed", IOS: "failed"}, "13", (None, None)),
    ],
)
async def test_only_is_said_where_every_result_bears_it_out(teams, endings, version_of_b, only):
    teams.phones[B].os_version = version_of_b
    found = await facts(teams, await ran(teams, endings), device=A)
    assert (found.get("onlyOnDevice"), found.get("onlyOnOs")) == only


async def test_a_phone_that_has_passed_on_this_build_is_not_blamed(teams):
    app = await build(teams, b"one")
    await ran(teams, {A: "passed"}, app)
    found = await facts(teams, await ran(teams, {A: "failed", B: "passed"}, app))
    assert (found["passedOn"], found.get("onlyOnDevice")) == (
        [f"{A} (android 14)", f"{B} (android 14)"],
        None,
    )


async def test_a_file_that_is_no_bundle_costs_only_the_screen(teams):
    found = await facts(teams, await ran(teams, {A: "failed"}, evidence=b"not a zip"))
    assert found == {"failedOn": [f"{A} (android 14)"]}


async def test_the_answer_stays_short_however_much_there_is(teams):
    def words(kind):
        return [f"{kind} {number} " + "and some more words " * 40 for number in range(200)]

    origin = {"commit": "0123456789abcdef0123456789abcdef01234567", "branch": "feature/new-basket"}
    app = await build(teams, b"one")
    await ran(teams, {A: "passed"}, app, evidence=bundle("passed", *words("old")), **origin)
    run = await Reporter.start(teams, ciUrl="https://ci.example/shop/actions/runs/123", **origin)
    much = bundle("failed", *words("new"), crashes=words("crash"), nearest=words("near"))
    for _ in range(12):
        await run.on(A, "failed", app, reason=words("why")[0][:400], evidence=much)
    reply = await teams.caller().call("appium_history", runId=run.id, test="pay")
    assert (reply.data["result"]["tries"], reply.data["facts"]["screen"]["more"]) == (12, 388)
    assert len(reply.text) < 4200  # About 1,400 tokens.


async def test_a_phone_that_fails_what_its_fellows_pass_is_pointed_out(teams):
    run = await Reporter.start(teams)
    for number in range(3):
        await run.on("android-0", "failed", test=f"only there {number}")
        await run.on("android-1", "passed", test=f"only there {number}")
        for device in ("android-0", "android-1"):
            await run.on(device, "failed", test=f"broken {number}")
    await teams.settle()
    shown = [await teams.caller("bot").device(f"android-{n}") for n in (0, 1)]
    said = "It failed 3 of its last 3 tests that passed on other phones."
    assert [each.get("suspect") for each in shown] == [said, None]
