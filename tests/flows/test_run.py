"""`run`, as a process of its own against a lab of simulated phones."""

import asyncio
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest
from aiohttp import web
from lxml import etree, html

from appium_mcp.cli.run.tracing import MAX_PICTURE_BYTES
from benchmarks.references.phones import large_screenshot
from tests.cli import shell
from tests.flows.conftest import HEADER, SIGN_IN, run, signed_in, write
from tests.rules.history.reading import details, rows
from tests.standins.apps import app_file
from tests.support.faults import answer_with, ends_with
from tests.support.lab import token, until
from tests.support.processes import COMMAND

pytestmark = pytest.mark.slow
REPORTS = ("--junit=out/junit.xml", "--report=out")
QUICK = "- launchApp\n- assertVisible: Sign in"


def verdicts():
    found = etree.parse("out/junit.xml").iter("testcase")
    return sorted(
        (case.get("name"), *case.xpath("properties/property/@value")[-2:]) for case in found
    )


def calls(lab, tool, action=None):
    return [e for e in lab.audit if (e.get("tool"), e.get("action")) == (tool, action)]


async def test_check_needs_no_server_and_a_bad_flow_takes_no_phone(lab):
    write("flows/good.yaml", "- inputText: ${UNSET}")
    assert (await shell.run("run", "--check", "flows")).out == "1 of 1 flows can be run.\n"
    ran = await run(lab, "flows", "--platform=ios")
    assert (ran.status, ran.err.split(". ")[0]) == (2, "flows/good.yaml:3: UNSET has no value")
    write("flows/bad.yaml", "- back\n- nope")
    ran = await run(lab, "flows", "--platform=ios", "-e", "UNSET=a")
    assert (ran.status, ran.err.splitlines()[0]) == (2, "flows/bad.yaml:4: nope is not a command.")
    assert lab.commands() == []


async def test_every_flow_runs_on_every_phone_and_a_failure_has_its_evidence(lab):
    hostile = "<img src=x onerror=alert(1)>]]>"
    write("flows/good.yaml", SIGN_IN)
    write(
        "flows/bad.yaml", "- launchApp\n- tapOn: Username\n- inputText: ${TEXT}\n- tapOn: Sign im"
    )
    flags = ("--all-devices", "--find-seconds=1", "-e", f"TEXT={hostile}")
    ran = await run(lab, "flows", *flags, *REPORTS)
    assert ran.status == 1, ran.err
    assert "3 failed, 3 passed" in ran.out and "flows/bad.yaml:6: tapOn Sign im" in ran.out
    assert verdicts() == [
        (name, phone, verdict)
        for name, verdict in (("bad", "failed"), ("good", "passed"))
        for phone in lab.phones
    ]
    page = html.parse("out/index.html")
    assert [each[:16] for each in page.xpath("//@src")] == ["data:image/jpeg;"] * 2  # Shared.
    assert hostile in page.xpath("string(//pre)")
    assert page.xpath("string(//p[@class='nearest']/code)") == "Sign in"
    assert not lab.appium.sessions

    runs = await rows(lab.caller("bot"), label="flows")
    assert [(each["outcome"], each["failures"]) for each in runs] == [("failed", 1)] * 3
    steps = (await details(lab.caller("bot"), id=runs[0]["id"]))["steps"]
    assert [step["result"] for step in steps if "screen" in step] == ["failed"]


async def test_a_photograph_takes_little_room_in_the_report(lab):
    photograph = partial(web.Response, body=large_screenshot(), content_type="application/json")
    answer_with(lab.appium, ends_with("/screenshot"), photograph)
    write("flows/bad.yaml", "- takeScreenshot: first\n- assertVisible: Nowhere")
    await run(lab, "flows", "--platform=android", "--find-seconds=0", *REPORTS)
    sizes = [len(each) * 3 // 4 for each in html.parse("out/index.html").xpath("//@src")]
    assert len(sizes) == 2 and max(sizes) < MAX_PICTURE_BYTES + 100
    assert next(Path("out").glob("*/first.png")).stat().st_size > 10 * MAX_PICTURE_BYTES


async def test_shards_share_the_flows_and_the_app_is_uploaded_once(lab):
    Path("shop.apk").write_bytes(app_file("android", "com.example.demo")[1])
    for number in range(6):
        write(f"flows/{number}.yaml", QUICK + "\n- assertNotVisible: Error")
    ran = await run(lab, "flows", "--shards=3", "--app=shop.apk", *REPORTS)
    assert ran.status == 0, ran.out + ran.err
    assert [name for name, _, _ in verdicts()] == list("012345")
    assert {phone for _, phone, _ in verdicts()} == {"android-0", "android-1"}
    assert len(calls(lab, "appium_artifacts", "upload")) == 1
    assert not lab.appium.sessions
    assert not (await lab.caller().call("appium_devices", action="list")).data["queue"]["length"]


@pytest.mark.parametrize("by_flag", [True, False])
async def test_a_pass_at_the_second_try_is_flaky(lab, by_flag):
    async def lose_the_first_tap(request):
        if ends_with("/click")(request):
            lab.appium.intercept = None
            return web.json_response({"value": None})
        return None

    lab.appium.intercept = lose_the_first_tap
    steps = "[launchApp, {tapOn: Sign in}, {assertVisible: Enter a .*}]"
    write("a.yaml", steps if by_flag else f"- retry: {{commands: {steps}}}")
    flags = ("--device=ios-0", "--find-seconds=0.5", f"--retries={int(by_flag)}")
    assert (await run(lab, "a.yaml", *flags, *REPORTS)).status == 0
    assert verdicts() == [("a", "ios-0", "flaky")]
    assert ("flakyFailure" in Path("out/junit.xml").read_text()) == by_flag


async def test_a_phone_that_drops_out_is_replaced_and_not_held_against_the_flow(lab):
    async def lose_the_session(request):
        if request.path.endswith("/source"):
            lab.appium.intercept = None
            lab.appium.sessions.clear()

    lab.appium.intercept = lose_the_session
    write("a.yaml", QUICK)
    ran = await run(lab, "a.yaml", "--platform=android", *REPORTS)
    assert ran.status == 0 and "dropped out" in ran.out
    assert verdicts()[0][2] == "passed"


async def test_a_flow_that_gets_no_phone_is_an_error(lab):
    await lab.caller().create("ios")
    write("a.yaml", QUICK)
    assert (await run(lab, "a.yaml", "--platform=ios", "--wait-seconds=0", *REPORTS)).status == 1
    assert etree.parse("out/junit.xml").getroot().get("errors") == "1"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
async def test_an_interrupt_gives_back_every_phone_and_every_place(lab, number):
    other = await lab.caller().create("ios")
    write("a.yaml", "- extendedWaitUntil: {visible: Never, timeout: 100000}")
    process = await shell.start("run", "a.yaml", "--all-devices", *REPORTS, **signed_in(lab))
    await until(lambda: len({e.path for e in lab.commands() if e.path.endswith("/source")}) == 2)
    process.send_signal(number)
    ran = await shell.finish(process)
    assert ran.status == 130, ran.err
    assert list(lab.appium.sessions) == [other]
    assert not (await lab.caller().call("appium_devices", action="list")).data["queue"]["length"]
    assert {verdict for _, _, verdict in verdicts()} == {"not run"}


async def test_an_ordered_flow_is_not_run_after_a_failure(lab):
    write("w/b.yaml", "- assertTrue: false"), write("w/a.yaml", QUICK)
    write("w/config.yaml", "executionOrder: {flowsOrder: [b, a], continueOnFailure: false}", "")
    await run(lab, "w", "--device=ios-0", *REPORTS)
    assert [verdict for _, _, verdict in verdicts()] == ["not run", "failed"]


async def test_scripts_includes_screenshots_and_media(lab):
    write("parts/name.js", "output.name = PREFIX + maestro.platform", "")
    write("parts/type.yaml", "- tapOn: Username\n- inputText: ${TEXT}")
    write("photo.png", "pixels", "")
    flow = """\
- launchApp
- takeScreenshot: ../../empty
- assertScreenshot: {path: empty, thresholdPercentage: 100}
- takeScreenshot: {path: button, cropOn: Sign in}
- runScript: {file: parts/name.js, env: {PREFIX: on-}}
- runFlow: {file: parts/type.yaml, env: {TEXT: "${output.name}"}}
- assertVisible: on-android
- addMedia: [photo.png]
- startRecording: film
- assertScreenshot: {path: empty, thresholdPercentage: 100}
"""
    write("a.yaml", flow, HEADER)
    variables = signed_in(lab) | {"APPIUM_MCP_TOKEN": None}
    flags = ("--device=android-0", f"--token-command=echo {token('bot')}", *REPORTS)
    ran = await shell.run("run", "a.yaml", *flags, **variables)
    assert "a.yaml:12: assertScreenshot" in ran.out and "% of the pixels" in ran.out, ran
    saved = {path.name for path in Path("out/android-0").iterdir()}
    assert saved == {"empty.png", "button.png", "film.mp4"}
    assert lab.phones["android-0"].files["/sdcard/Pictures/photo.png"] == b"pixels"


async def test_a_crash_is_reported_with_the_flow_in_which_it_happened(lab):
    async def crash_at_a_tap(request):
        if ends_with("/click")(request):
            for line in ("FATAL EXCEPTION: main", "Process: com.example.demo, PID: 7", "Error"):
                lab.phones["android-0"].write_log("E", "AndroidRuntime", line)

    lab.appium.intercept = crash_at_a_tap
    write("w/a.yaml", "- launchApp\n- tapOn: {text: Sign in, optional: true}")
    write("w/b.yaml", "- assertTrue: false")
    write("w/c.yaml", "- launchApp\n- tapOn: Sign in\n- assertTrue: false")
    await run(lab, "w", "--device=android-0", *REPORTS)
    failures = etree.parse("out/junit.xml").iter("failure")
    assert ["CRASH of com.example.demo" in each.text for each in failures] == [True, False, True]


async def test_a_phone_that_stops_answering_is_lost_and_fails_no_flow(lab):
    async def unplugged(request):
        if request.path.endswith(("/source", "/screenshot")):
            return web.json_response(
                {"value": {"error": "unknown error", "message": "socket hang up"}}, status=500
            )
        return None

    lab.appium.intercept = unplugged
    write("a.yaml", QUICK)
    ran = await run(lab, "a.yaml", "--device=android-0", "--wait-seconds=5", *REPORTS)
    assert ran.status == 1 and verdicts() == [("a", "android-0", "not run")], ran


async def test_the_phones_go_back_when_ctrl_c_has_also_ended_the_reader_of_the_output(lab):
    write("w/a.yaml", QUICK)
    write("w/b.yaml", "- launchApp\n- extendedWaitUntil: {visible: Never, timeout: 100000}")
    with subprocess.Popen(
        [*COMMAND, "run", "w", "--device=ios-0", *REPORTS],
        env=shell.bare_host(**signed_in(lab)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        try:
            process.stdout.close()
            await until(lambda: len(calls(lab, "appium_app_lifecycle", "activate")) == 2)
            process.send_signal(signal.SIGINT)
            await asyncio.to_thread(process.wait, 30)
        finally:
            process.kill()
    assert not lab.appium.sessions
    assert [verdict for _, _, verdict in verdicts()] == ["passed", "not run"]
    (session,) = (await lab.caller("bot").call("appium_history")).data["sessions"]
    assert session["outcome"] == "interrupted"


async def test_a_step_that_was_not_done_is_told_without_the_page(lab):
    write("a.yaml", "- setAirplaneMode: {value: enabled, optional: true}")
    ran = await run(lab, "a.yaml", "--device=ios-0", "--junit=junit.xml")
    told = "! a.yaml:3: setAirplaneMode value: enabled. Not done"
    assert ran.status == 0 and told in ran.out and told in Path("junit.xml").read_text()


async def test_a_value_that_was_never_set_passes_no_check(lab):
    write("w/a.yaml", "- assertNotVisible: ${ERROR}", "env: {ERROR: '${UNSET}'}\n" + HEADER)
    write("w/b.yaml", "- assertNotVisible: ${output.error}")
    write("w/c.yaml", "- assertNotVisible: ${BLANK}")
    ran = await run(lab, "w", "--device=ios-0", "-e", "BLANK=")
    assert "3 failed" in ran.out and ran.out.count("has no value") == 2 and "is empty" in ran.out


async def test_fewer_shards_than_named_devices_are_refused(lab):
    flow = write("a.yaml", "- launchApp")
    ran = await run(lab, flow, "--device=android-0", "--device=ios-0", "--shards=1")
    assert (ran.status, "would leave a --device unused" in ran.err) == (2, True)


@pytest.mark.promise(14)
async def test_a_password_that_a_flow_spells_out_is_in_no_record(lab):
    typing = "- launchApp\n- tapOn: Username\n- inputText: ci-bot\n- tapOn: Password\n"
    write("flows/a.yaml", "- launchApp\n- assertNotVisible: Tr0ub4dor#")
    write("flows/b.yaml", typing + "- inputText: Tr0ub4dor#\n- assertVisible: Is Tr0ub4dor#")
    write("flows/c.yaml", typing + "- inputText: x7z")
    ran = await run(lab, "flows", "--device=android-0", "--find-seconds=1", *REPORTS)
    assert "1 failed, 2 passed" in ran.out
    await lab.settle()
    [row] = await rows(lab.caller("bot"))
    history = str(await details(lab.caller("bot"), id=row["id"]))
    reports = [Path("out", name).read_text() for name in ("junit.xml", "index.html")]
    for record in (ran.out, history, *reports):
        assert "Is ••••••••••" in record
        assert "ub4dor" not in record
    assert all("inputText ci-bot" in each and "inputText x7z" not in each for each in reports)
