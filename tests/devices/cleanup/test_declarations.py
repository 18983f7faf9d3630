"""No command can change a phone without declaring what it leaves."""

import re
from pathlib import Path

import pytest

import appium_mcp
import appium_mcp_devices
from appium_mcp.doors.webdriver.policy.commands import EXECUTE, MOBILE_COMMANDS, READ, ROUTES
from appium_mcp.tools import TOOLS
from appium_mcp_base.call import Access
from appium_mcp_devices.cleanup.noting_changes import ChangeWitness
from appium_mcp_devices.drivers.effects import DECLARED, declared_name
from appium_mcp_devices.drivers.sent_commands import SentCommand
from tests.tools.catalogue.calls import OPERATIONS, label, smallest_call

pytestmark = pytest.mark.promise(37)

READING = {READ} | {
    label(tool, action)
    for tool, action in OPERATIONS
    if tool.operations[action].access is Access.READ
}


def test_every_command_that_the_policy_passes_is_declared():
    routes = {name: each for name, each in ROUTES.items() if not name.startswith("GET")}
    changing = [
        declared_name(SentCommand.of(name.split()[-1], None).name)
        for name, decision in (MOBILE_COMMANDS | routes).items()
        if not decision.refused_because and decision.like not in READING
    ]
    changing += [name.split()[-1] for name in EXECUTE]
    assert sorted(set(changing) ^ DECLARED.keys()) == []


def test_every_method_that_the_product_itself_names_is_decided_by_the_policy():
    folders = [Path(each.__file__).parent for each in (appium_mcp, appium_mcp_devices)]
    source = "".join(path.read_text() for each in folders for path in each.rglob("*.py"))
    named = set(re.findall(r'\.mobile\(\s*"(\w+)"', source))
    assert len(named) > 30
    assert not named - MOBILE_COMMANDS.keys()


async def test_whatever_a_tool_sends_is_declared(driving, monkeypatch):
    sent, note = set(), ChangeWitness.before

    async def before(self, route, body):
        sent.add(declared_name(SentCommand.of(route, body).name))
        return await note(self, route, body)

    monkeypatch.setattr(ChangeWitness, "before", before)
    for tool in TOOLS:
        for action, operation in tool.operations.items():
            if operation.on_session and operation.access is Access.USE:
                arguments = smallest_call(tool, action) | ({"action": action} if action else {})
                await driving.caller.attempt(tool.name, **arguments)
    assert len(sent) > 10
    assert not sent - DECLARED.keys()
