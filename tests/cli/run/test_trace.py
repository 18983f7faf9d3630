"""What `run` keeps of each step."""

import asyncio
import base64
import io
import zipfile
from pathlib import Path

import pytest
from lxml import etree, html

from appium_mcp.evidence import MAX_TRACE_BYTES, Bundle
from tests.cli.run.verdicts import QUICK, REPORTS
from tests.doors.web.phones import live_link
from tests.flows.conftest import SIGN_IN, run, write
from tests.rules.history.reading import rows
from tests.rules.secrets.test_typing import store
from tests.standins.simulated import VIDEO
from tests.support.faults import answer_with, ends_with, w3c_error
from tests.support.lab import until

PASSWORD = "Tr0ub4dor-3"


def traces():
    packed = html.parse("out/index.html").xpath("//@data-bundle")
    found = (Bundle.unpack(base64.b64decode(each)).trace for each in packed)
    return {trace.test: trace for trace in found}


def log_at_each_tap(lab, text):
    async def intercept(request):
        if ends_with("/click")(request):
            lab.phones["android-0"].write_log("W", "Shop", text)

    lab.appium.intercept = intercept


@pytest.mark.slow
@pytest.mark.parametrize("device", ["android-0", "ios-0"])
async def test_a_passing_step_has_the_screen_and_the_target_that_it_read(lab, device):
    write("a.yaml", SIGN_IN + "- runFlow: {commands: [tapOn: Sign out, assertNotVisible: Item 1]}")
    assert (await run(lab, "a.yaml", f"--device={device}", *REPORTS)).status == 0
    trace = traces()["a"]
    steps = {step.title: step for step in trace.steps}
    for title, target in {
        "tapOn Sign in": 'button "Sign in"',
        "assertVisible Welcome, ci-bot": 'text "Welcome, ci-bot"',
        "tapOn Sign out": 'button "Sign out"',
    }.items():
        parts = trace.screen_of(steps[title]).parts
        assert [str(part) for part in parts if part.box == steps[title].target] == [target]
    gone = steps["assertNotVisible Item 1"]
    assert (gone.depth, gone.target) == (1, None)
    assert "Sign in" in [part.label for part in trace.screen_of(gone).parts]
    assert [step.at for step in trace.steps] == sorted(step.at for step in trace.steps)
    assert not [each for each in lab.commands() if each.path.endswith("/screenshot")]


@pytest.mark.slow
async def test_a_log_line_falls_in_the_step_that_caused_it_whether_the_flow_passes_or_not(lab):
    log_at_each_tap(lab, "tapped")
    flow = "- launchApp\n- tapOn: Sign in\n- assertVisible: "
    write("w/good.yaml", flow + "Demo")
    write("w/bad.yaml", flow + "Dome")
    await run(lab, "w", "--device=android-0", "--find-seconds=1", *REPORTS)
    for trace in traces().values():
        [line] = [each for each in trace.log if "tapped" in each.text]
        assert line.level == "warn" and trace.steps[0].at < line.at < trace.steps[2].at + 0.1
    bad = traces()["bad"]
    assert (bad.failed_step.title, bool(bad.failed_step.picture)) == ("assertVisible Dome", True)
    assert (await lab.caller("bot").call("appium_artifacts", action="list")).data["total"] <= 1


@pytest.mark.slow
@pytest.mark.promise(14)
@pytest.mark.parametrize("typed", [PASSWORD, "${secrets.SHOP_PASSWORD}"])
async def test_a_password_that_the_app_shows_or_logs_is_in_no_trace(lab, typed):
    await store(text=PASSWORD, APPIUM_MCP_HOME=str(lab.server.settings.home))
    phone = lab.phones["android-0"]

    async def echo(request):
        if phone.app.password:
            phone.app.error = f"Not {phone.app.password}"
            phone.write_log("E", "Shop", phone.app.error)

    lab.appium.intercept = echo
    checks = "- assertVisible: Not .*\n- takeScreenshot: shown\n- assertVisible: Welcome"
    write("a.yaml", f"- launchApp\n- tapOn: Password\n- inputText: {typed}\n{checks}")
    await run(lab, "a.yaml", "--device=android-0", "--find-seconds=1", *REPORTS)
    trace = traces()["a"]
    assert trace.failed_step.title == "assertVisible Welcome"
    assert "ub4dor" not in trace.model_dump_json() + Path("out/index.html").read_text()
    assert "Not •••" in trace.failure.snapshot and "Not •••" in trace.log[-1].text
    assert trace.failure.picture_is_withheld and not any(step.picture for step in trace.steps)


@pytest.mark.slow
@pytest.mark.promise(14)
async def test_a_code_that_a_person_types_in_the_live_view_is_in_no_trace(lab):
    phone = lab.phones["android-0"]

    async def type_the_code():
        await until(lambda: phone.focus == "username")
        [session] = await rows(lab.caller("bot"))
        link = await live_link(lab.caller("bot"), control=True, sessionId=session["sessionId"])
        await lab.http.post(f"{link}/input", json={"kind": "text", "text": "482913"})
        phone.write_log("I", "Shop", f"Got {phone.app.username}")

    waiting = "- extendedWaitUntil: {visible: '[0-9]{6}', timeout: 20000}"
    write("a.yaml", f"- tapOn: Username\n{waiting}\n- assertVisible: '482'")
    flags = ("--device=android-0", "--find-seconds=1", *REPORTS)
    ran, _ = await asyncio.gather(run(lab, "a.yaml", *flags), type_the_code())
    trace = traces()["a"]
    assert [step.status for step in trace.steps] == ["passed", "passed", "failed"]
    assert "482913" not in trace.model_dump_json() + ran.out + Path("out/junit.xml").read_text()
    assert trace.failure.picture_is_withheld and "Got ••••••" in trace.log[-1].text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("choice", "kept"), [("never", []), ("on-failure", ["bad"]), ("always", ["bad", "good"])]
)
async def test_videos_are_kept_as_asked_and_junit_links_the_evidence(lab, choice, kept):
    write("w/good.yaml", QUICK)
    write("w/bad.yaml", "- assertTrue: false")
    await run(lab, "w", "--device=ios-0", f"--video={choice}", *REPORTS)
    assert {path.stem: path.read_bytes() for path in Path("out").rglob("*.mp4")} == dict.fromkeys(
        kept, VIDEO
    )
    assert sorted(name for name, each in traces().items() if each.video_at is not None) == kept
    assert not lab.phones["ios-0"].recording
    own = (await lab.caller("bot").call("appium_artifacts", action="list")).data["artifacts"]
    assert not [each for each in own if each["name"].startswith("recording")]
    bad = etree.parse("out/junit.xml").find(".//testcase[@name='bad']")
    assert ("[[ATTACHMENT|out/ios-0/bad.mp4]]" in bad.findtext("system-out")) == bool(kept)
    page, _, anchor = bad.xpath("string(.//property[@name='report']/@value)").partition("#")
    assert "assertTrue" in html.parse(page).getroot().get_element_by_id(anchor).text_content()


@pytest.mark.slow
async def test_a_recorder_that_fails_costs_the_flow_only_its_video(lab):
    answer_with(lab.appium, ends_with("/start_recording_screen"), w3c_error)
    write("a.yaml", QUICK)
    ran = await run(lab, "a.yaml", "--device=ios-0", "--video=always")
    assert (ran.status, "ios-0 records no video" in ran.err) == (0, True)


@pytest.mark.slow
async def test_fifty_failures_on_one_screen_share_its_picture(lab):
    for number in range(50):
        write(f"w/{number}.yaml", "- assertTrue: false")
    await run(lab, "w", "--device=android-0", *REPORTS)
    assert len(html.parse("out/index.html").xpath("//img")) == 1
    assert len({trace.failed_step.picture for trace in traces().values()} - {None}) == 1
    assert Path("out/index.html").stat().st_size < 250_000


@pytest.mark.parametrize(
    "files",
    [{}, {"trace.json": "{}"}, {"trace.json": " " * (2 * MAX_TRACE_BYTES)}],
    ids=["empty", "no trace", "too large"],
)
def test_a_zip_that_is_no_evidence_is_refused(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    with pytest.raises(ValueError, match=r"evidence|Trace"):
        Bundle.unpack(packed.getvalue())
