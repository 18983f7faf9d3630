"""`certify`'s table of times, and its comparison of an iPhone's two kinds of read."""

import asyncio

import pytest
from aiohttp import web

from appium_mcp.cli.certify import Certification, cheap_reads, timing
from appium_mcp.cli.certify.phone import Verdict
from appium_mcp.client.connection import McpClient
from tests.cli.certify.runs import certify, with_verdict
from tests.support.faults import answer_with, ends_with, w3c_error
from tests.support.lab import running_lab, token

CHEAP = "cheap reads"
COMMANDS = {"none", "source", "find", "attribute", "window size", "screenshot", "drag", "click"}
COMMANDS |= {"tap", "typing a value", "typing keys", "stop an app", "start an app"}


async def certified(lab, device, steps, **options):
    connection = McpClient({"APPIUM_MCP_TOKEN": token("first")}, lab.url)
    certification = await asyncio.to_thread(Certification, connection, **options)
    await asyncio.to_thread(certification.run, device, None, steps)
    return certification


@pytest.mark.parametrize(("device", "more"), [("android-0", set()), ("ios-0", {"cheap source"})])
async def test_each_kind_of_command_is_timed(lab, device, more):
    done = await certified(lab, device, timing.STEPS)
    assert with_verdict({each.name: each for each in done.findings}) == {}
    times = {command: len(ms) for (command, _), ms in done.phone.timings.items()}
    assert times == dict.fromkeys(COMMANDS | more, timing.TIMES) | {"new session": 1}
    assert sum(each.path.endswith("/screenshot") for each in lab.commands()) == timing.TIMES


async def test_a_command_that_fails_has_no_time(lab):
    answer_with(lab.appium, ends_with("/screenshot"), lambda: w3c_error("unknown error", "secure"))
    done = await certified(lab, "android-0", [timing.reads])
    assert "screenshot" not in [command for command, _ in done.phone.timings]
    assert "secure" in with_verdict({each.name: each for each in done.findings})["timing reads"]


@pytest.mark.parametrize("cold", [False, True])
async def test_a_cold_start_passes_over_the_warm_session(tmp_path, cold):
    async with running_lab(tmp_path, extra={"android-0": "warm = true"}) as lab:
        await lab.pass_time()
        await lab.pass_time()
        (warm,) = lab.appium.sessions
        await certified(lab, "android-0", [timing.reads], cold=cold)
        assert (f"/session/{warm}/screenshot" in [each.path for each in lab.commands()]) != cold


def altering_cheap_reads(lab, alter):
    async def intercept(received):
        if (received.body or {}).get("script") == "mobile: source":
            return web.json_response({"value": alter(lab.phones["ios-0"].screen.source)})
        return None

    lab.appium.intercept = intercept


async def test_a_sound_iphones_reads_agree(lab):
    assert (await certify(lab, "ios-0", only={CHEAP}))[CHEAP].verdict is Verdict.WORKS


async def test_a_driver_that_leaves_nothing_out_is_not_said_to_read_cheaply(lab):
    altering_cheap_reads(lab, lambda source: source)
    assert (await certify(lab, "ios-0", only={CHEAP}))[CHEAP].verdict is Verdict.UNCHECKED


async def test_a_cheap_read_with_other_nodes_fails(lab):
    def relabelled(source):
        return source.replace(" visible=", " x-visible=").replace('label="', 'label="Not ', 1)

    altering_cheap_reads(lab, relabelled)
    assert "The first page has" in with_verdict(await certify(lab, "ios-0", only={CHEAP}))[CHEAP]


async def test_a_cheap_read_that_would_miss_a_label_fails(lab, monkeypatch):
    monkeypatch.setattr(cheap_reads, "views_to_confirm", lambda *_: [])
    match = cheap_reads.match_flow_selector
    monkeypatch.setattr(
        cheap_reads,
        "match_flow_selector",
        lambda screen, selector: (
            match(screen, selector) if screen.tree.nodes[1].xml.get("visible") else None
        ),
    )
    assert "disagree about" in with_verdict(await certify(lab, "ios-0", only={CHEAP}))[CHEAP]
