import asyncio
import time

import pytest

from appium_mcp.toolkit.context import Channel
from appium_mcp.toolkit.dispatcher import Dispatcher
from appium_mcp.tools.device.logs import MAX_REPLY_CHARACTERS
from appium_mcp_devices.commands.logs import Crash, crashes_in, crashes_reported, read_lines
from appium_mcp_devices.simulated.phone_state import LogLine, logcat_line
from tests.support.faults import Gate, ends_with
from tests.support.lab import until
from tests.tools.device.conftest import answers, download, hold

DEMO = "com.example.demo"


def entries(*messages):
    return [{"timestamp": 0, "level": "ALL", "message": message} for message in messages]


@pytest.mark.promise(9, 14)
async def test_a_holder_reads_each_line_once_and_none_from_before(any_lab, real, platform):
    phone = (real or any_lab).phones[f"{platform}-0"]
    phone.log.append(LogLine(time.time() - 5, "I", "Bank", "of the last holder"))
    held, said = await hold(any_lab, real, platform), []
    phone.write_log(
        "I", "appium" if platform == "android" else "WebDriverAgentRunner", "typed hunter2"
    )
    phone.write_log("D", "Demo", "chatter")
    phone.write_log("E", "Demo", "the end")

    async def has_read_to_the_end():
        said.append((await held.caller.call("appium_logs")).text)
        return "the end" in said[-1]

    await until(has_read_to_the_end)
    assert not any(word in "".join(said) for word in ("last holder", "hunter2", "chatter"))
    assert (await held.caller.call("appium_logs")).text == "0 new lines, 0 match."


@pytest.mark.promise(9)
async def test_an_attached_sessions_log_starts_when_it_is_attached(lab):
    capabilities = {"alwaysMatch": {"platformName": "iOS", "appium:udid": "ios-0"}}
    async with lab.http.post(
        f"{lab.appium.url}/session", json={"capabilities": capabilities}
    ) as reply:
        session_id = (await reply.json())["value"]["sessionId"]
    log, caller = lab.phones["ios-0"].log, lab.caller("first")
    log.append(LogLine(time.time() - 1, "I", "Demo", "before"))
    await caller.call("appium_session_management", action="attach", sessionId=session_id)
    log.append(LogLine(time.time() + 1, "I", "Demo", "after"))
    summary, line = (await caller.call("appium_logs")).text.splitlines()
    assert (summary, line.split()[-1]) == ("1 new lines, 1 match.", "after")


@pytest.mark.promise(9)
async def test_a_replay_is_dropped_where_logcat_could_not_be_cleared(lab):
    held = await hold(lab, None, "android")
    phones_clock = 1_000_000
    lines = [(-60, "old", 0), (-2, "old", 0), (0.1, "launch", 0.2), (30, "later", 30)]
    replayed = [
        {
            "timestamp": captured * 1000,
            "message": logcat_line(LogLine(phones_clock + at, "I", "A", text)),
        }
        for at, text, captured in lines
    ]
    answers(lab.appium, {"log": replayed})
    text = (await held.caller.call("appium_logs")).text
    assert [line.rpartition(" ")[2] for line in text.splitlines()[1:]] == ["launch", "later"]


@pytest.mark.promise(24)
async def test_a_long_log_is_bounded_and_loses_nothing_and_a_crash_passes_any_filter(lab):
    held = await hold(lab, None, "android", capabilities={"appium:appPackage": DEMO})
    for message in ("FATAL EXCEPTION: main", f"Process: {DEMO}, PID: 7", "java.lang.Error: boom"):
        held.phone.write_log("E", "AndroidRuntime", message)
    for number in range(900):
        held.phone.write_log("W", "Net", f"retry {number} {'x' * 5000}")
    reply = await held.caller.call("appium_logs", filter="RETRY", level="warn", maxLines=1000)
    crash, summary, *_, last = reply.text.splitlines()
    assert crash == f"CRASH of {DEMO} (your app): java.lang.Error: boom"
    assert summary.startswith("903 new lines, 900 match.")
    assert "retry 899" in last
    assert len(reply.text) < MAX_REPLY_CHARACTERS + 300
    kept = await held.caller.call(
        "appium_artifacts", action="get", artifactId=summary.split()[-1][:-1]
    )
    assert (await download(held.caller, kept.data["downloadUrl"])).count(b"\n") == 900


@pytest.mark.parametrize(
    ("messages", "crash"),
    [
        (
            ["01-02 03:04:05.678  1  2 E ActivityManager: ANR in a.b (a.b/.Main)"],
            Crash("a.b", "ANR"),
        ),
        (
            [
                "01-02 03:04:05.678  1  2 F DEBUG   : pid: 7, tid: 7, name: b  >>> a.b:gpu <<<",
                "01-02 03:04:05.678  1  2 F DEBUG   : uid: 10100",
                "01-02 03:04:05.678  1  2 F DEBUG   : signal 11 (SIGSEGV), code 1 (SEGV_MAPERR)",
            ],
            Crash("a.b", "signal 11 (SIGSEGV)"),
        ),
        (
            [
                "Jan  2 03:04:05 iPhone Shop(CoreFoundation)[7] <Notice>: "
                "*** Terminating app due to uncaught exception 'NSRangeException'"
            ],
            Crash("Shop", "uncaught exception 'NSRangeException'"),
        ),
        (
            [
                "2025-01-02 03:04:05.678 Df SpringBoard[1:a2] Process exited: <application<a.b>:7> "
                "-> <RBSProcessExitStatus| domain:signal(2) code:SIGTRAP(5)>"
            ],
            Crash("a.b", "SIGTRAP"),
        ),
    ],
)
def test_kinds_of_crash(messages, crash):
    assert crashes_in(read_lines(entries(*messages))) == [crash]


def test_an_ios_crash_report_gives_its_app_and_cause():
    report = '{"app_name":"Shop","bundleID":"a.b"}\n{"exception" : {"type":"EXC_BAD_ACCESS"}}'
    assert crashes_reported([report, "{}"]) == [Crash("a.b", "EXC_BAD_ACCESS")]


@pytest.mark.promise(14)
def test_the_further_lines_of_an_agents_message_are_dropped_with_it():
    heading = "2025-01-02 03:04:05.678 {} {}[1:a2] "
    typed = heading.format("Df", "WebDriverAgentRunner-Runner") + "Type"
    lines = read_lines(entries(typed, "hunter2", heading.format("E ", "Shop") + "failed", "twice"))
    assert [(line.level, line.text.split()[-1]) for line in lines] == [
        ("error", "failed"),
        ("error", "twice"),
    ]


async def test_a_lines_age_is_counted_from_before_the_wait_for_the_turn(driving):
    lab, caller = driving.lab, driving.caller
    gate = Gate(lab.appium, ends_with("/source"))
    earlier = asyncio.create_task(caller.call("appium_get_page_source"))
    await gate.reached.wait()
    channel = Channel("127.0.0.1", "request", wants_screens=True)
    dispatcher = Dispatcher(lab.server.catalogue, lab.services)
    reading = asyncio.create_task(dispatcher.call("appium_logs", {}, caller.token, channel))
    await asyncio.sleep(0.02)
    driving.phone.write_log("W", "Shop", "while it waited")
    gate.open()
    await earlier
    (age,) = (age for age, _, text in (await reading).facts["timed_log"] if "it waited" in text)
    assert age < 0
