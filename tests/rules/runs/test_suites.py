"""A WebDriver suite's run."""

import pytest

from appium_mcp.evidence import Bundle
from appium_mcp.rules.secrets import Secret
from tests.doors.webdriver.client import Suite
from tests.rules.runs.reporter import history
from tests.rules.teams.test_builds import build


async def joined(lab, platform="Android", capabilities=(), **options):
    suite = Suite.of(lab, "bot")
    answered = await suite.start(platform, capabilities, run="PR 41", **options)
    return suite, answered["lab:runUrl"]


async def mark(suite, name, status, **more):
    answer = await suite.script("lab: result", status=status, name=name, **more)
    assert answer.status == 200, answer.message


@pytest.mark.promise(40)
async def test_sessions_that_name_one_run_share_it_until_they_have_ended(teams):
    (android, url), (ios, same) = await joined(teams), await joined(teams, "iOS")
    assert same == url != (await joined(teams, commit="abc"))[1]
    for suite, name, status in [
        *((android, "pay", each) for each in ("running", "failed", "running", "passed")),
        (ios, "pay", "passed"),
        (ios, "<b>refund</b>", "running"),
    ]:
        await mark(suite, name, status)
    await android.attempt("DELETE")
    await teams.pass_time(20)
    assert (await history(teams, runId=url))["run"]["outcome"] == "running"
    await ios.attempt("DELETE")
    await teams.pass_time(20)
    found = await history(teams, runId=url)
    assert (found["run"]["outcome"], found["run"]["label"]) == ("interrupted", "PR 41")
    assert [(each["test"], each["lane"], each["verdict"]) for each in found["tests"]] == [
        ("<b>refund</b>", "ios", "not run"),
        ("pay", "android", "flaky"),
        ("pay", "ios", "passed"),
    ]
    await teams.pass_time(900)
    assert (await joined(teams))[1] != url


async def test_a_pass_on_a_new_build_is_not_flaky(teams):
    for code, status in (b"bad", "failed"), (b"mended", "passed"):
        suite, url = await joined(teams, capabilities={"appium:app": await build(teams, code)})
        await mark(suite, "pay", status)
        await suite.attempt("DELETE")
    await teams.pass_time(20)
    run = (await history(teams, runId=url))["run"]
    assert (run["outcome"], len(run["builds"])) == ("passed", 2)


@pytest.mark.promise(42)
async def test_a_teammate_gets_the_failures_screen_and_no_secret_or_password(teams):
    await teams.services.secrets.stored.save(Secret(name="PIN", value="s3cret-pin", any_field=True))
    suite, url = await joined(teams)
    await mark(suite, "plain", "failed")
    field = {"strategy": "accessibility id", "sessionId": suite.session_id}
    await teams.caller("bot").call("appium_set_value", **field, selector="username", secret="PIN")
    await teams.caller("bot").call(
        "appium_set_value", **field, selector="password", text="hunter2x"
    )
    await mark(suite, "typed", "failed", reason="Refused s3cret-pin and hunter2x")
    pictures = []
    for test in ("plain", "typed"):
        found = await history(teams, runId=url, test=test, evidence=True)
        async with teams.http.get(found["attempts"][0]["evidenceUrl"]) as response:
            kept = Bundle.unpack(await response.read())
        assert "Sign in" in kept.trace.failure.snapshot
        assert "s3cret" not in f"{found}{kept}" and "hunter2" not in f"{found}{kept}"
        pictures.append(len(kept.pictures))
    assert pictures == [1, 0]


@pytest.mark.parametrize(
    ("options", "says"),
    [({"run": "a", "team": "bank"}, "no team of that name"), ({"team": "shop"}, "Add 'run'")],
)
async def test_a_run_that_cannot_be_kept_takes_no_phone(teams, options, says):
    assert says in (await Suite.of(teams, "bot").try_to_start(**options)).message
    assert not teams.appium.sessions
