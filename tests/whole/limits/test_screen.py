"""What is read from a screen, and how much one call may do to it."""

import itertools

import pytest
from aiohttp import web

from appium_mcp.rules.record.recorder import MAX_TRACE_FILE_BYTES
from appium_mcp.tools.export.generate_tests import MAX_DESCRIBED_STEPS
from appium_mcp.tools.screen.actions import MAX_ACTIONS, MAX_ACTIONS_MS, MAX_SOURCES
from appium_mcp.tools.screen.batch import MAX_STEP_CHARACTERS
from appium_mcp.tools.screen.elements import MAX_TEXT_CHARACTERS
from appium_mcp.tools.screen.snapshots import MAX_PAGE_SOURCE_CHARACTERS
from appium_mcp_devices.interaction.resolver import MAX_SCROLLS
from appium_mcp_devices.interaction.targets import MAX_CANDIDATES
from appium_mcp_devices.screen.outline import SHORT_LABEL
from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.refs import Refs, RefTable
from appium_mcp_devices.screen.rendering import LONG_LABEL, MAX_COMPARED_LINES, NO_CHANGE, changes
from appium_mcp_devices.screen.sources.parsing import MAX_SOURCE_CHARACTERS
from tests.devices.screen.sources import (
    PHONE,
    android,
    button,
    ios,
    ios_button,
    label,
    lines,
    view,
    xcui,
)
from tests.support.faults import answer_with, ends_with
from tests.tools.screen.flows import answering, by_text, sent, step

pytestmark = pytest.mark.promise(24)


def source_of_length(length):
    """Nearly all of it is the text of labels, so that it takes few nodes."""
    labels = [label("word " * 20_000, 0)] * (length // 101_000)
    return android(*labels, button("End", 100)).ljust(length)


@pytest.mark.parametrize(
    ("tool", "most"),
    [
        ("appium_snapshot", MAX_SOURCE_CHARACTERS),
        ("appium_get_page_source", MAX_PAGE_SOURCE_CHARACTERS),
    ],
)
async def test_the_length_of_a_page_source(driving, tool, most):
    answering(driving.lab, "/source", source_of_length(most))
    assert "End" in (await driving.caller.call(tool)).text
    answering(driving.lab, "/source", source_of_length(2 * most))
    assert (await driving.caller.refused(tool))["code"] == "too_large"


def in_an_alert(text):
    title = xcui("StaticText", (60, 310, 280, 20), label="Title")
    message = xcui("StaticText", (60, 340, 280, 90), label=text)
    alert = xcui("Alert", (50, 300, 300, 200), title, message)
    return ios(windows=[xcui("Window", PHONE, alert)])


@pytest.mark.parametrize(
    ("source_with", "view", "most"),
    [
        (lambda text: android(label(text, 0)), {}, SHORT_LABEL),
        (lambda text: android(label(text, 0)), {"text": "z"}, LONG_LABEL),
        (in_an_alert, {}, 300),
    ],
    ids=["plain", "narrowed", "alert"],
)
def test_a_label_in_a_snapshot(source_with, view, most):
    longest = "z" * most
    assert lines(source_with(longest), **view)[-1].endswith(f" {longest}")
    assert lines(source_with(longest * 500), **view)[-1].endswith(f" {longest}…")


def test_lines_compared_for_changes():
    table, texts = RefTable(), [f"Line {number}" for number in range(2 * MAX_COMPARED_LINES)]

    def told():
        screen = read_screen(android(*(label(text, 0) for text in texts)))
        return changes(screen, Refs(table, screen))

    told()
    texts[MAX_COMPARED_LINES] = "Too far down"
    assert told() == NO_CHANGE
    texts[MAX_COMPARED_LINES - 1] = "The last that counts"
    assert "The last that counts" in told()


@pytest.mark.parametrize("count", [MAX_CANDIDATES, 100 * MAX_CANDIDATES])
async def test_candidates_of_an_ambiguous_target(driving, count):
    corners = [(n % 25 * 40, n // 25 * 50) for n in range(count)]
    twins = [
        view("Button", (x, y, x + 40, y + 50), text="Twin", clickable=True) for x, y in corners
    ]
    answering(driving.lab, "/source", android(*twins))
    error = await driving.caller.refused("appium_gesture", action="tap", **by_text("Twin"))
    assert error["message"].startswith(f"{count} elements match")
    assert len(error["candidates"]) == MAX_CANDIDATES


@pytest.mark.parametrize("platform", ["ios"])
@pytest.mark.parametrize(
    ("arguments", "most", "code"),
    [
        ({"action": "tap", **by_text("Away")}, MAX_SCROLLS, "element_obscured"),
        (
            {"action": "scroll_to_element", **by_text("Absent"), "maxScrollAttempts": 80},
            80,
            "element_not_found",
        ),
    ],
    ids=["tap", "scroll_to_element"],
)
async def test_scrolls_in_a_list_without_end(driving, arguments, most, code):
    rows = itertools.count()

    def growing():
        # With fewer labels the screen would pass for a drawn one, and be read by OCR each time.
        here = [ios_button(f"Row {next(rows)}", top) for top in (100, 200, 300)]
        away = ios_button("Away", 5000, visible=False)
        return web.json_response({"value": ios(xcui("Table", PHONE, *here, away))})

    answer_with(driving.lab.appium, ends_with("/source"), growing)
    error = await driving.caller.refused("appium_gesture", **arguments)
    assert (error["code"], len(sent(driving.lab, "/actions"))) == (code, most)


@pytest.mark.parametrize(
    ("tool", "arguments", "ending"),
    [
        ("appium_get_text", {}, "/text"),
        ("appium_get_element_attribute", {"attribute": "hint"}, "/hint"),
    ],
)
async def test_an_elements_text_or_attribute(driving, tool, arguments, ending):
    element = await driving.caller.find("sign-in")
    for extra in (0, 100 * MAX_TEXT_CHARACTERS):
        answering(driving.lab, ending, "z" * (MAX_TEXT_CHARACTERS + extra))
        text = (await driving.caller.call(tool, elementUUID=element, **arguments)).text
        assert text.count("z") == MAX_TEXT_CHARACTERS
        assert (f"({extra} more characters)" in text) == bool(extra)


def pauses(sources, each, ms):
    actions = [{"type": "pause", "duration": ms}] * each
    return {"actions": [{"type": "none", "id": str(n), "actions": actions} for n in range(sources)]}


async def test_sources_actions_and_their_duration(driving):
    answering(driving.lab, "/actions")
    ms = MAX_ACTIONS_MS // MAX_ACTIONS
    for too_much in ((100 * MAX_SOURCES, 1, 0), (1, 10 * MAX_ACTIONS, 0), (1, MAX_ACTIONS, 9 * ms)):
        error = await driving.caller.refused("appium_perform_actions", **pauses(*too_much))
        assert error["code"] == "invalid_arguments"
    await driving.caller.call("appium_perform_actions", **pauses(MAX_SOURCES, MAX_ACTIONS, ms))
    (performed,) = sent(driving.lab, "/actions")
    assert [len(each["actions"]) for each in performed["actions"]] == [MAX_ACTIONS] * MAX_SOURCES


async def test_a_steps_result_in_a_batch(driving):
    for length, is_cut in ((MAX_STEP_CHARACTERS - 100, False), (100 * MAX_STEP_CHARACTERS, True)):
        answering(driving.lab, "/source", android(label("z" * (length - 500), 0)))
        text = (await driving.caller.call("appium_batch", steps=[step("get_page_source")])).text
        assert ("(cut short" in text) == is_cut
        assert 0.9 * MAX_STEP_CHARACTERS < len(text) < MAX_STEP_CHARACTERS + 100


async def test_a_batch_returns_one_image(driving):
    reply = await driving.caller.call("appium_batch", steps=[step("screenshot")] * 3)
    assert [each["type"] for each in reply.result["content"]].count("image") == 1
    assert reply.text.count("an earlier image is left out") == 2


async def test_described_steps_of_a_generated_test(lab):
    longest, caller = "z" * 2000, lab.caller()
    plan = await caller.call("appium_generate_tests", steps=[longest] * MAX_DESCRIBED_STEPS)
    assert plan.text.count(longest) == MAX_DESCRIBED_STEPS
    for steps in ([longest * 1000], ["z"] * 100 * MAX_DESCRIBED_STEPS):
        error = await caller.refused("appium_generate_tests", steps=steps)
        assert error["code"] == "invalid_arguments"


async def test_an_uploaded_trace(driving):
    caller = driving.caller
    trace = (await caller.call("appium_generate_tests", format="trace")).text.encode()
    for size, code in (
        (MAX_TRACE_FILE_BYTES, None),
        (4 * MAX_TRACE_FILE_BYTES, "invalid_arguments"),
    ):
        saved = await driving.lab.services.artifacts.save("key:first", "a.json", trace.ljust(size))
        reply = await caller.attempt("appium_generate_tests", format="trace", artifactId=saved.id)
        assert reply.code == code
