"""Generated flows, JSON and WebDriver commands: each is read rightly or refused, and none fails."""

import json
from contextlib import suppress

import orjson
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from appium_mcp.doors.webdriver import visit
from appium_mcp.doors.webdriver.policy.commands import MOBILE_COMMANDS, ROUTES
from appium_mcp.flows.commands import COMMANDS, planned_calls
from appium_mcp.flows.reader import read_flow_text
from appium_mcp.flows.variables import unset_variables
from appium_mcp.flows.yaml_tree import FlowError
from appium_mcp_base import bounded_json
from appium_mcp_base.errors import CallError
from tests.doors.webdriver.client import Suite

pytestmark = pytest.mark.promise(24)
quick = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

OPTIONS = sorted(
    {
        each.alias or "text"
        for command in COMMANDS.values()
        for each in command.options.model_fields.values()
    }
)
PARAMETERS = """appId bundleId package component intent url path remotePath appPath app options text
    environment settings type name language timeLimit videoSize elementId element mode action
    latitude orientation payload using value""".split()  # noqa: SIM905
TEXTS = st.sampled_from(
    ["", "com.example.demo", "/sdcard/a", "demo://a", "${A}", "50%,50%", "(?=a", "1", "²", "a;b"]
) | st.text(max_size=8)


def values(names):
    return st.recursive(
        TEXTS | st.none() | st.booleans() | st.sampled_from([0, -1, 1.5, 2**63, 1e308]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
        max_leaves=6,
    )


def objects(names):
    return st.dictionaries(st.sampled_from(names), values(st.sampled_from(names)), max_size=4)


def is_read_or_refused(text):
    try:
        flow = read_flow_text(text, "com.example.demo")
    except FlowError as error:
        assert all(problem.startswith("flow:") for problem in error.problems)
    else:
        planned_calls(flow)
        list(unset_variables(flow, set()))
        assert all(step.command in COMMANDS for step in flow.every_step())


@quick
@given(
    objects(["appId", "url", "env", "tags", "onFlowStart", "<<"]) | st.just({}),
    st.lists(
        st.dictionaries(
            st.sampled_from(sorted(COMMANDS)), objects(OPTIONS) | TEXTS, min_size=1, max_size=1
        ),
        max_size=3,
    ),
)
def test_a_flow_is_read_or_refused_with_its_line(header, steps):
    is_read_or_refused(yaml.safe_dump_all([header, steps]))


AWKWARD = st.text('ab\\",[{', max_size=12)
DOCUMENTS = st.recursive(
    AWKWARD, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(AWKWARD, inner, max_size=4)
)


def counted(value):
    """One for each container, and one for each comma in it."""
    if isinstance(value, str):
        return 0
    inside = value.values() if isinstance(value, dict) else value
    return max(len(value), 1) + sum(map(counted, inside))


@quick
@given(DOCUMENTS, st.integers(1, 9))
def test_values_are_counted_as_a_parser_would_wherever_the_pieces_end(monkeypatch, value, piece):
    monkeypatch.setattr(bounded_json, "_PIECE_BYTES", piece)
    data, count = orjson.dumps(value), counted(value)
    assert not bounded_json.has_more_values(data, count)
    assert not count or bounded_json.has_more_values(data, count - 1)


@quick
@given(st.lists(AWKWARD | st.text('A/\\"', min_size=8, max_size=30) | st.just("QUJD" * 5)))
async def test_a_command_is_the_same_once_its_files_are_put_back(monkeypatch, texts):
    monkeypatch.setattr(visit, "_SHORTEST_FILE_BYTES", 8)
    sent = orjson.dumps(texts)
    with suppress(CallError):
        command, files = visit.set_files_aside([sent])
        assert len(json.loads(command)) == len(texts)
        assert await files.put_back(command) == sent


DECISIONS = {f"mobile: {name}": each for name, each in MOBILE_COMMANDS.items()} | {
    name: each for name, each in ROUTES.items() if name.startswith("POST ")
}
JUDGED = sorted(name for name, each in DECISIONS.items() if each.check or each.refused_because)


@pytest.fixture
async def suite(lab, platform):
    suite = Suite.of(lab)
    await suite.start(platform)
    return suite


async def is_decided(lab, suite, name, parameters):
    lab.appium.requests.clear()
    if name.startswith("mobile: "):
        answer = await suite.script(name, **parameters)
    else:
        path = name.removeprefix("POST ").replace("*", "1")
        answer = await suite.attempt("POST", path, parameters)
    assert lab.audit[-1].get("code") != "internal", (name, parameters)
    if DECISIONS[name].refused_because:
        assert (answer.status // 100, lab.commands()) == (4, [])


@pytest.mark.promise(31)
@quick
@given(name=st.sampled_from(JUDGED), parameters=objects(PARAMETERS))
async def test_the_policy_decides_any_parameters(lab, suite, name, parameters):
    await is_decided(lab, suite, name, parameters)
