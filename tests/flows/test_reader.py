"""Flows as people write and save them, and what is said of those that cannot run."""

from pathlib import Path

import pytest

from appium_mcp.flows.reader import read_flow_file, read_flow_text
from appium_mcp.flows.workspace import read_workspace
from appium_mcp.flows.yaml_tree import FlowError
from tests.flows.conftest import HEADER, write


def problems(path):
    with pytest.raises(FlowError) as raised:
        read_flow_file(path)
    return raised.value.problems


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_stays_text_however_the_file_was_saved(encoding, line_end):
    texts = ["yes", "007", "1.10", "12:30", "null", "a\tb", "2024-01-02", "Grüße 🔑"]
    flow = HEADER + "".join(f"- inputText: {text}\n" for text in texts)
    Path("a.yaml").write_bytes(flow.replace("\n", line_end).encode(encoding))
    steps = read_flow_file(Path("a.yaml")).steps
    assert [step.options["text"] for step in steps] == texts
    assert [step.line for step in steps] == list(range(3, 11))


@pytest.mark.parametrize(
    ("commands", "said"),
    [
        ("- back\n- tapon: Go", "a.yaml:4: tapon is not a command. Did you mean tapOn?"),
        ("- inputText: ${faker.pokemon().name()}", "a.yaml:3: inputText: faker has no pokemon"),
        ("- launchApp: {permissions: {camra: deny}}", "the permissions are bluetooth"),
        ("- doubleTapOn: {text: a, repeat: 3}", "it has no option repeat"),
        ("- swipe: {from: a, start: '1,1', end: '2,2'}", "from goes with direction"),
        ("- runFlow: {when: {}, commands: [back]}", "give platform, visible"),
        ("- assertNotVisible: !important text", "YAML drops !important"),
        ("[]", "It has no commands"),
        ("- tapOn:\n    id: a\n    txt: b", "a.yaml:5: tapOn: it has no option txt. Did you mean"),
        ("- tapOn: Go\n  optional: true", "a.yaml:3: optional stands beside tapOn"),
        ("- tapOn: Go\n  tapOn: Stop", "a.yaml:3: tapOn stands beside tapOn"),
        ("- tapOn", "it names no element"),
        ("- assertVisible: {point: '1,1'}", "it has no option point"),
        ("- inputText: #1", "it needs text"),
        ("- pressKey: Any", "the keys are enter"),
        ("- swipe: {start: '1,1'}", "give direction, or both start and end"),
        ("- tapOn: {point: '150%,1%'}", "at most 100"),
        ("- tapOn: '(a)\\1'", "backreferences"),
        ("- tapOn: '((a{900}){900}){900}'", "too large"),
        ("- assertNotVisible: '[a-z&&[^b]]'", "has && inside brackets, which is not supported"),
        ("- retry:\n    commands: [back]\n    commands: []", "a.yaml:5: retry: commands is given"),
        ("- tapOn: {below: {id: a, id: b}}", "id is given twice"),
        ("- runFlow: gone.yaml", "a.yaml:3: There is no file gone.yaml"),
        ("- runFlow:\n    commands:\n      - nope", "a.yaml:5: nope is not a command"),
        ("- inputText: x${secrets.PIN}", "only be the whole text"),
        ("- evalScript: ${output.a = secrets.PIN}", "only be the whole text"),
        ("- tapOn: a\n\t- back", "a.yaml:4: This is not YAML"),
        ("- tapOn:\n    id:\xa0a\n    index: 1", "no-break space"),
        ("- back\n```", "Delete the ```"),
        ("- &a [*a]", "names no anchor"),
        ("- assertNotVisible: Order #12", "a.yaml:3: YAML drops the #"),
        ("- scroll\n    optional: true", "Put a colon after scroll"),
        ("- swipe LEFT", "Put a colon and a space after swipe"),
        ("- tapOn:Login", "Put a colon and a space after tapOn"),
        ("- wait: 500", "with extendedWaitUntil"),
        ("- " + "[" * 100 + "]" * 100, "nested over"),
    ],
    ids=lambda value: value[:30],
)
def test_a_problem_is_named_with_its_line(commands, said):
    assert said in problems(write("a.yaml", commands))[0]


def test_every_problem_is_told_at_once_and_in_the_file_that_has_it():
    write("parts/b.yaml", "- nope")
    found = problems(write("a.yaml", "- wrong\n- runFlow: parts/b.yaml"))
    assert [each.split(": ")[0] for each in found] == ["a.yaml:3", "parts/b.yaml:3"]


def test_a_fault_of_the_header_is_told_once_and_with_its_remedy():
    [found] = problems(write("a.yaml", "- launchApp", "appId: a.b\nenv:\n  NAME:\n---\n"))
    assert "env.NAME has no value" in found
    assert "Put a line `---`" in problems(write("a.yaml", "- launchApp", "appId: a.b\n"))[0]


def test_a_comment_after_a_label_is_still_a_comment():
    flow = read_flow_file(write("a.yaml", "- tapOn: Pay # 2 of them\n- tapOn: 'Order #12' #3"))
    assert [step.options["text"] for step in flow.steps] == ["Pay", "Order #12"]


def test_older_spellings_and_values_that_come_later_are_read():
    commands = "- action: back\n- hide keyboard\n- openBrowser: https://a.example\n"
    commands += "- extendedWaitUntil: {visible: a, timeout: '${T}'}"
    flow = read_flow_file(write("a.yaml", commands))
    assert [step.command for step in flow.steps][:2] == ["back", "hideKeyboard"]


def test_includes_that_loop_are_refused():
    write("b.yaml", "- retry: {file: a.yaml}")
    assert "a.yaml → b.yaml → a.yaml" in problems(write("a.yaml", "- runFlow: b.yaml"))[0]


def test_what_expands_without_bound_is_refused():
    aliases = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))
    assert "too large" in problems(write("a.yaml", "- back", f"a0: &a0 x\n{aliases}---\n"))[0]
    write("30.yaml", "- back")
    for number in range(30):
        write(f"{number}.yaml", f"- runFlow: {number + 1}.yaml\n" * 3)
    assert "expands to over" in problems(Path("0.yaml"))[0]


@pytest.mark.parametrize(
    "command", ["runFlow: a.yaml", "runScript: a.js", "addMedia: a.yaml", "inputText: ${1 + 1}"]
)
def test_a_flow_sent_as_text_reaches_no_file_and_no_javascript(command):
    write("a.yaml", "- back"), write("a.js", "1", "")
    with pytest.raises(FlowError, match="appium-mcp-auth run"):
        read_flow_text(f"- {command}")


def test_a_workspace_chooses_and_orders_its_flows():
    for name in ("a", "b", "more/c", "more/skip", "parts/d"):
        write(f"w/{name}.yaml", "- back")
    write("w/ai.yaml", "- nope", "appId: a\ntags: [cloud]\n---\n")
    assert len(read_workspace([Path("w")]).unreadable) == 1
    config = "flows: ['*', 'more/**', '!**/skip.*']\nexcludeTags: cloud\n"
    write("w/config.yaml", "executionOrder: {flowsOrder: [c, a]}", config)
    workspace = read_workspace([Path("w")])
    assert not workspace.unreadable
    assert [[flow.name for flow in each.flows] for each in workspace.sequences] == [
        ["c", "a"],
        ["b"],
    ]


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("Tags: [danger]", "a.yaml:1: Tags is not a key of a header. Did you mean tags?"),
        ("name: a\ntag: danger", "a.yaml:2: tag is not a key of a header"),
        ("app_id: b", "Did you mean appId?"),
        ("excludeTags: [a]", "put it in config.yaml"),
        ("beforeEach: [back]", "Did you mean onFlowStart or onFlowComplete?"),
        ("jsEngine: rhino", "graaljs"),
        ("androidWebViewHierarchy: true", "devtools"),
        ("onFlowcomplete: [back]", "Did you mean onFlowComplete?"),
        ("onFlowStart: [back]\nonFlowStart: [scroll]", "onFlowStart is given twice"),
    ],
)
def test_a_key_of_a_header_that_would_do_nothing_is_named(header, said):
    assert said in problems(write("a.yaml", "- back", f"{header}\n{HEADER}"))[0]
