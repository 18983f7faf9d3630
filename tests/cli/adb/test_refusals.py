"""Who gets no tunnel, and what they are told. None of these reaches an adb."""

import pytest

from tests.cli.adb.desk import AUTH, tunnel_to
from tests.cli.shell import run
from tests.rules.secrets.test_typing import into, store
from tests.support.lab import running_lab, simulated_appium, token

pytestmark = [pytest.mark.slow, pytest.mark.promise(44)]


async def refusal(lab, *arguments, key="developer"):
    ran = await run("adb", *arguments, APPIUM_MCP_URL=lab.url, APPIUM_MCP_TOKEN=token(key))
    assert (ran.status, ran.out) == (1, ""), ran
    return ran.err


@pytest.fixture
async def lab(tmp_path):
    phones = {"pixel": "android", "emulator-5554": "android", "iphone": "ios"}
    async with (
        simulated_appium(phones) as appium,
        running_lab(tmp_path, appium=appium, auth=AUTH) as lab,
    ):
        yield lab


@pytest.mark.parametrize(
    ("key", "auth", "why"),
    [
        ("first", {}, "appium:adb"),
        ("developer", {"apps": {"key:developer": ["com.example.shop"]}}, "certain apps"),
        ("developer", {"confirm": ["destructive"]}, "approval"),
    ],
)
async def test_a_restricted_caller_is_refused_before_it_takes_a_phone(tmp_path, key, auth, why):
    async with running_lab(tmp_path, auth=AUTH | auth) as lab:
        assert why in await refusal(lab, key=key)
        assert lab.commands() == []


@pytest.mark.parametrize(
    ("device", "why"), [("iphone", "iOS has no such thing"), ("emulator-5554", "allow_adb = true")]
)
async def test_a_phone_without_adb_says_why_and_is_given_back(lab, device, why):
    assert why in await refusal(lab, device)
    await lab.settle()
    assert (await lab.caller().device(device))["state"] == "free"


async def test_somebody_elses_session_is_refused_as_an_unknown_one_is(lab):
    theirs, unknown = await lab.caller("colleague").create(device="pixel"), "no-such-session"
    said = await refusal(lab, "--session", theirs)
    assert said.replace(theirs, unknown) == await refusal(lab, "--session", unknown)


async def test_a_session_has_a_shell_or_a_named_secret_and_never_both(lab):
    await store()
    developer = lab.caller("developer")
    session_id = await developer.create(device="pixel")
    await developer.call("appium_set_value", **into("password"))
    assert "named secret" in await refusal(lab, "--session", session_id)
    await developer.delete(session_id)
    session_id = await developer.create(device="pixel", waitSeconds=10)
    await developer.call("appium_app_lifecycle", action="activate", id="com.example.demo")
    async with tunnel_to(lab.url, "--session", session_id) as tunnel:
        assert (await tunnel.stop()).status == 0
    assert (
        "named secret"
        in (await developer.refused("appium_set_value", **into("password")))["message"]
    )
