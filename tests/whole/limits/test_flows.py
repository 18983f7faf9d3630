"""A short flow that would take long to read is refused after a bounded amount of work."""

import pytest
import re2

from appium_mcp.flows import checking
from appium_mcp.flows.reader import MAX_PROBLEMS, read_flow_text
from tests.flows.conftest import HEADER

pytestmark = pytest.mark.promise(24)


def multiplied(innermost, around, levels, times):
    """A header whose anchor `last` stands for `innermost`, times to the power of levels."""
    lines = [f"a0: &a0 {innermost}"]
    for level in range(1, levels + 1):
        lines.append(f"a{level}: &a{level} " + around % ", ".join([f"*a{level - 1}"] * times))
    return "\n".join([*lines[:-1], lines[-1].replace(f"&a{levels}", "&last"), HEADER])


def calls_of(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or function(*given))
    return calls


REPEATED = "{repeat: {times: 1, commands: [%s]}}"
HOLDING = "{containsDescendants: [%s]}"
TAP = "- tapOn: %s\n"


@pytest.mark.parametrize(
    ("flow", "said"),
    [
        (multiplied("tapOnn", REPEATED, 5, 9) + "- *last", "too large"),
        (multiplied("tapOnn", REPEATED, 3, 12) + "- *last", "Did you mean tapOn?"),
        (multiplied("back", REPEATED, 3, 12) + "- *last", "over 1,000 steps"),
        (multiplied("{txet: a}", HOLDING, 3, 12) + TAP % "*last", "Did you mean text?"),
        (HEADER + "".join(TAP % rf"\w{{900}}{n}" for n in range(2000)), "too large together"),
        (HEADER + TAP % (HOLDING % ",".join(rf"\pL{n}" for n in range(2000))), "together"),
        (HEADER + TAP % ("(?=a{900})" * 300), "10 lookaheads"),
        (HEADER + TAP % (r"\pL" * 1000), "50 classes"),
        (HEADER + TAP % ("(?=" + "[" * 40_000), "4,000 characters"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
async def test_a_costly_flow_is_refused_early(driving, monkeypatch, flow, said):
    suggested = calls_of(monkeypatch, checking, "suggestion")
    compiled = calls_of(monkeypatch, re2, "compile")
    error = await driving.caller.refused("appium_flow", flow=flow)
    assert (error["code"], driving.lab.commands()) == ("invalid_arguments", [])
    assert said in error["message"]
    assert len(suggested) <= MAX_PROBLEMS
    assert len(compiled) < 200


def test_a_long_flow_of_ordinary_patterns_is_read():
    flow = read_flow_text(HEADER + "".join(TAP % rf".*Item \d+ of {n}.*" for n in range(1000)))
    assert flow.size == 1000
