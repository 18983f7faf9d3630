"""The pages speak to people."""

import ast
import re

import pytest

from appium_mcp.toolkit.schema import input_schema
from appium_mcp.tools import TOOLS
from tests.support.lab import running_lab, token
from tests.support.programs import ROOT

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

# Where the errors come from that a click on a page can meet.
SOURCES = (
    "appium_mcp/doors/web",
    "devices/appium_mcp_devices/lab",
    "devices/appium_mcp_devices/webdriver",
    "appium_mcp/artifacts/ledger.py",
    "appium_mcp/rules/admission.py",
    "appium_mcp/rules/use.py",
    "devices/appium_mcp_devices/interaction/values/typing.py",
    "devices/appium_mcp_devices/interaction/waiting.py",
)
# No page leaves out a session's id, or gives capabilities. A new phone's note is no error.
NEVER_MET = (
    "Answer it with appium_alert",  # People are told in other words.
    "You have none",
    "It is new to this lab",
    "This call needs a sessionId",
    "With `app` and autoLaunch off",
)


def is_for_agents(node):
    return isinstance(node, ast.keyword) and node.arg == "for_agents"


def sentences_in(path):
    """Each text that ends as a sentence does, docstrings aside, and whether a page may say it."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    parts = {node.value for node in nodes if isinstance(node, ast.Expr)}
    parts |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    withheld = {part for node in nodes if is_for_agents(node) for part in ast.walk(node)}
    for node in nodes:
        if isinstance(node, ast.Constant | ast.JoinedStr) and node not in parts:
            pieces = getattr(node, "values", [node])
            text = "".join(str(p.value) if isinstance(p, ast.Constant) else "2" for p in pieces)
            if text.endswith(".") and " " in text and not text.startswith(NEVER_MET):
                yield text, node not in withheld


def test_only_advice_for_agents_names_a_tool_or_an_argument():
    paths = [ROOT / each for each in SOURCES]
    files = [file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])]
    messages = [each for file in files for each in sentences_in(file)]
    schemas = [input_schema(tool, list(tool.operations)) for tool in TOOLS]
    arguments = {name for each in schemas for name in each["properties"] if not name.islower()}
    for_agents = re.compile("|".join([*(tool.name for tool in TOOLS), *arguments, "=true"]))
    assert sum(bool(for_agents.search(text)) for text, _ in messages) > 10
    assert [text for text, is_shown in messages if is_shown and for_agents.search(text)] == []


async def test_an_admins_words_reach_the_holder_as_they_were_written(browser, lab):
    reason = "Do not call again. Ask in `appium_team` without a call"
    await lab.caller("first").create(device="android-0")
    await browser.sign_in(f"{lab.origin}/#/sessions", token("first"))
    await browser.sees("android-0")
    await lab.caller("admin").call(
        "appium_devices", action="release", device="android-0", reason=reason
    )
    await browser.reload()
    await browser.sees("Your session on android-0 has ended", reason)


async def test_a_refusal_a_size_and_the_filter_use_the_pages_own_words(browser, tmp_path):
    async with running_lab(tmp_path, auth={"max_sessions": 1}) as lab:
        await lab.caller().create("ios")
        await lab.services.artifacts.save("key:first", "one.log", b"x")
        await browser.sign_in(lab.origin, token("first"))
        await browser.click("Take android-0")
        await browser.sees("You did not get android-0. You have 1 of 1", "Give one back first.")
        await browser.click("Artifacts")
        await browser.sees("1 byte of")
        for words in ("In use", "yours"):
            found = await lab.caller().call("appium_devices", action="list", search=words)
            assert [each["name"] for each in found.data["devices"]] == ["ios-0"]


async def test_the_timeline_says_a_step_in_words(browser, lab):
    agent = lab.caller()
    session_id = await agent.create()
    await agent.refused(
        "appium_gesture", action="tap", strategy="text", selector="Pay", timeoutMs=0
    )
    await agent.call("appium_mobile_press_key", key="VOLUME_UP", isLongPress=True)
    await browser.sign_in(f"{lab.origin}/#/sessions/{session_id}", token("first"))
    await browser.sees("Volume up · long press", "Nothing matched text 'Pay'")
    assert "appium_" not in await browser.text()
