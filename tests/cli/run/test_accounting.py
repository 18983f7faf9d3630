"""Each chosen flow on each named phone has one verdict, in every record of a run."""

import hashlib
import signal
from pathlib import Path

import pytest
from lxml import etree, html

from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.cli import shell
from tests.cli.run.verdicts import ENDLESS, QUICK, REPORTS, agreed, history, in_the_lab
from tests.flows.conftest import SIGN_IN, run, signed_in, write
from tests.standins.apps import app_file, unreadable_apk
from tests.support.lab import running_lab, until

pytestmark = [pytest.mark.slow, pytest.mark.promise(40)]
DEMO = "com.example.demo"


async def drain(lab, *names):
    for name in names:
        await lab.caller("admin").call("appium_devices", action="drain", device=name)


async def leave_text_on(lab, name, device):
    caller = lab.caller(name)
    session = {"sessionId": await caller.create(device=device)}
    await caller.call("appium_app_lifecycle", action="activate", id=DEMO, **session)
    field = {"strategy": "text", "selector": "Username"}
    await caller.call("appium_set_value", **field, text="ann", **session)
    await caller.delete(session["sessionId"])
    assert (await caller.device(device))["state"] == "kept"


async def in_the_second_flow(lab, *flags):
    write("w/a.yaml", QUICK), write("w/b.yaml", ENDLESS), write("w/c.yaml", QUICK)
    process = await shell.start("run", "w", "--device=ios-0", *flags, *REPORTS, **signed_in(lab))
    await until(lambda: sum(each.get("action") == "activate" for each in lab.audit) == 2)
    return process


@pytest.mark.parametrize(
    ("flags", "status", "verdict"),
    [((), 1, "not run"), (["--allow-missing-devices"], 0, "skipped")],
)
async def test_phones_that_are_out_of_service_are_in_every_report(lab, flags, status, verdict):
    await drain(lab, "ios-0")
    await leave_text_on(lab, "first", "android-0")
    await leave_text_on(lab, "bot", "android-1")
    write("a.yaml", QUICK)
    ran = await run(lab, "a.yaml", "--all-devices", *flags, *REPORTS)
    assert (ran.status, agreed(ran)) == (
        status,
        {("a", "android-0"): verdict, ("a", "android-1"): "passed", ("a", "ios-0"): verdict},
    )
    assert await in_the_lab(lab, ran) == agreed(ran)
    assert "ios-0 is drained" in ran.out and "android-0 is kept for another caller" in ran.out


@pytest.mark.parametrize("flag", ["--all-devices", "--device=ios-0", "--shards=2"])
async def test_a_run_that_tested_nothing_is_never_green(lab, flag):
    await drain(lab, "ios-0")
    write("a.yaml", QUICK)
    ran = await run(lab, "a.yaml", "--platform=ios", flag, "--allow-missing-devices", *REPORTS)
    assert (ran.status, len(agreed(ran))) == (1, 1)


@pytest.mark.parametrize(
    ("flags", "status", "verdict"),
    [
        (["--all-devices"], 1, "not run"),
        (["--device=android-0", "--device=android-1"], 1, "not run"),
        (["--all-devices", "--allow-missing-devices"], 0, "skipped"),
    ],
)
async def test_a_phone_that_missed_its_share_is_in_every_report(lab, flags, status, verdict):
    await drain(lab, "android-0")
    write("a.yaml", QUICK)
    ran = await run(lab, "a.yaml", "--platform=android", "--shards=2", *flags, *REPORTS)
    verdicts = {("a", "android-1"): "passed", ("share", "android-0"): verdict}
    assert (ran.status, agreed(ran)) == (status, verdicts)
    assert await in_the_lab(lab, ran) == verdicts
    grid = html.parse("out/index.html").xpath("//tbody/tr")
    assert [[len(cell) for cell in row[1:]] for row in grid] == [[1, 0], [0, 1]]


async def test_a_run_does_not_wait_for_a_phone_that_only_an_admin_can_free(lab):
    await leave_text_on(lab, "first", "android-0")
    write("a.yaml", QUICK)
    ran = await run(lab, "a.yaml", "--device=android-0", *REPORTS)
    assert (ran.status, agreed(ran)) == (1, {("a", "android-0"): "not run"})
    assert "Ask an admin" in ran.out


async def test_flows_of_one_name_are_told_apart_and_one_that_tested_nothing_says_so(lab):
    header = f"name: Login\nappId: {DEMO}\n---\n"
    write("w/a.yaml", "- assertTrue: false", header)
    write("w/b.yaml", "- runFlow: {when: {platform: Android}, commands: [back]}", header)
    ran = await run(lab, "w", "--device=ios-0", *REPORTS)
    verdicts = {"Login (w/a.yaml)": "failed", "Login (w/b.yaml)": "passed"}
    assert await history(lab.caller("bot")) == [("ios-0", "failed", verdicts)]
    assert etree.parse("out/junit.xml").xpath("//testcase/@name") == list(verdicts)
    assert "! Every step was skipped" in ran.out


async def test_ctrl_c_gives_one_outcome(lab):
    process = await in_the_second_flow(lab)
    process.send_signal(signal.SIGINT)
    ran = await shell.finish(process)
    assert (ran.status, list(agreed(ran).values())) == (130, ["passed", "not run", "not run"])
    assert await in_the_lab(lab, ran) == agreed(ran)
    flows = {"a": "passed", "b": "not run", "c": "not run"}
    assert await history(lab.caller("bot")) == [("ios-0", "interrupted", flows)]


async def test_a_flow_that_came_after_a_failure_is_in_the_history(lab):
    write("w/a.yaml", "- assertTrue: false"), write("w/b.yaml", QUICK), write("w/c.yaml", QUICK)
    write("w/config.yaml", "executionOrder: {flowsOrder: [a, b], continueOnFailure: false}", "")
    ran = await run(lab, "w", "--device=ios-0", *REPORTS)
    flows = {"a": "failed", "b": "not run", "c": "passed"}
    assert {flow: verdict for (flow, _), verdict in agreed(ran).items()} == flows
    assert await history(lab.caller("bot")) == [("ios-0", "failed", flows)]


@pytest.mark.parametrize("mishap", ["the host stops", "the caller is blocked"])
async def test_a_run_that_is_cut_short_has_one_outcome(lab, mishap):
    admin, process = lab.caller("admin"), await in_the_second_flow(lab, "--wait-seconds=1")
    if mishap == "the host stops":
        await lab.appium.stop()
    else:
        await admin.call("auth_callers", action="block", caller="key:bot")
    ran = await shell.finish(process)
    assert (ran.status, list(agreed(ran).values())) == (1, ["passed", "not run", "not run"])
    await admin.attempt("auth_callers", action="unblock", caller="key:bot")
    flows = {"a": "passed", "b": "running"}
    assert await history(lab.caller("bot")) == [("ios-0", "interrupted", flows)]


async def test_the_given_build_replaces_one_of_its_version_and_every_report_names_it(lab):
    content = app_file("ios", DEMO)[1]
    Path("new.ipa").write_bytes(content)
    write("a.yaml", QUICK)
    ran = await run(lab, "a.yaml", "--app=new.ipa", *REPORTS)
    assert (ran.status, agreed(ran)) == (0, {("a", "ios-0"): "passed"})
    assert lab.phones["ios-0"].build_of(DEMO).content == content
    digest = hashlib.sha256(content).hexdigest()
    line = f"Build new.ipa: {DEMO}, version 1, SHA-256 {digest}"
    assert line in ran.out and line in Path("out/index.html").read_text()
    facts = {
        each.get("name"): each.get("value")
        for each in etree.parse("out/junit.xml").iter("property")
    }
    assert [facts[f"build.{name}"] for name in ("id", "version", "sha256")] == [DEMO, "1", digest]


async def test_a_flow_for_another_app_does_not_pass_on_the_given_build(lab):
    Path("new.apk").write_bytes(unreadable_apk(f"{DEMO} of today".encode()))
    write("w/good.yaml", QUICK, "appId: ${APP}\n---\n")
    write("w/other.yaml", "- launchApp", f"appId: {NOTES_ID}\n---\n")
    write("w/scripted.yaml", "- launchApp", f"appId: ${{'{NOTES_ID}'}}\n---\n")
    flags = ("--app=new.apk", "--device=android-0", "-e", f"APP={DEMO}")
    ran = await run(lab, "w", *flags, *REPORTS)
    verdicts = {"good": "passed", "other": "failed", "scripted": "failed"}
    assert (ran.status, {flow: each for (flow, _), each in agreed(ran).items()}) == (1, verdicts)
    assert f"The flow is for {NOTES_ID}, and new.apk is {DEMO}." in ran.out
    assert await history(lab.caller("bot")) == [("android-0", "failed", verdicts)]
    assert b"of today" in lab.phones["android-0"].build_of(DEMO).content


async def test_an_app_that_cannot_be_uploaded_leaves_every_flow_not_run(tmp_path):
    async with running_lab(tmp_path, artifact_max_mb=1) as lab:
        Path("big.apk").write_bytes(bytes(2**20 + 1))
        write("a.yaml", QUICK)
        ran = await run(lab, "a.yaml", "--app=big.apk", "--device=android-0", *REPORTS)
        assert (ran.status, agreed(ran)) == (1, {("a", "android-0"): "not run"})


@pytest.mark.promise(37)
async def test_a_run_that_types_leaves_a_listed_phone_free_and_clean_for_others(lab):
    write("w/a.yaml", SIGN_IN)
    write("w/b.yaml", "- launchApp", f"appId: {NOTES_ID}\n---\n")
    assert (await run(lab, "w", "--device=android-0")).status == 0
    assert "clearApp" not in str(lab.commands()) and "appPackage" not in str(lab.commands()[0])

    async def is_free():  # A run does not wait for the reset.
        return (await lab.caller().device("android-0"))["state"] == "free"

    await until(is_free)
    await lab.caller().create(device="android-0")
    await lab.caller().call("appium_app_lifecycle", action="activate", id=DEMO)
    assert "ci-bot" not in (await lab.caller().call("appium_snapshot")).text
    assert "clearApp" in str(lab.commands())


@pytest.mark.promise(38)
async def test_naming_an_app_gives_no_right_to_erase_it_on_an_unlisted_phone(tmp_path):
    async with running_lab(tmp_path, inventory=False) as lab:
        caller = lab.caller()
        session_id = await caller.create(device="android-0", appIds=[DEMO])
        await caller.call("appium_app_lifecycle", action="activate", id=DEMO)
        await caller.call("appium_set_value", strategy="text", selector="Username", text="ann")
        await caller.delete(session_id)
        with pytest.raises(AssertionError, match="is kept"):
            await lab.caller("second").create(device="android-0")


async def test_the_longest_flows_start_first_once_their_times_are_known(lab):
    long = QUICK + "\n- extendedWaitUntil: {visible: Nothing, timeout: 1500, optional: true}\n"
    write("w/a.yaml", QUICK), write("w/b.yaml", QUICK), write("w/c.yaml", long)

    async def has_c_begun_last():
        assert (await run(lab, "w", "--platform=android", "--shards=2")).status == 0
        await lab.settle()
        rows = (await lab.caller("bot").call("appium_history", limit=2)).data["sessions"]
        replies = [await lab.caller("bot").call("appium_history", id=row["id"]) for row in rows]
        steps = ([s["test"] for s in each.data["steps"] if s.get("test")] for each in replies)
        return "c" not in [tests[0] for tests in steps if tests]

    assert [await has_c_begun_last(), await has_c_begun_last()] == [True, False]
    listed = (await lab.caller("bot").call("appium_history", view="tests")).data["tests"]
    assert max(listed, key=lambda each: each["seconds"])["test"] == "c"
    assert (await lab.caller("first").call("appium_history", view="tests")).data["tests"] == []


async def test_a_build_is_uploaded_once_for_each_caller(lab):
    name, content = app_file("ios", DEMO)
    Path(name).write_bytes(content)
    write("a.yaml", QUICK)
    for who in ("bot", "bot", "first"):
        ran = await run(lab, "a.yaml", "--device=ios-0", f"--app={name}", who=who)
        assert ran.status == 0, ran.out
        kept = (await lab.caller(who).call("appium_artifacts", action="list")).data["artifacts"]
        assert [each["name"] for each in kept].count(name) == 1
