"""Every command of a flow. Each is one record, beside its options and its action."""

from appium_mcp.flows.commands import apps, control, device, files, screen, text, vision
from appium_mcp.flows.commands.command import Command
from appium_mcp.flows.flow import Flow

COMMANDS: dict[str, Command] = {
    name: command
    for module in (screen, text, apps, device, files, vision, control)
    for name, command in module.COMMANDS.items()
}


def planned_calls(flow: Flow) -> set[str]:
    """The changes that it may make, whatever conditions stand before them."""
    calls: set[str] = set()
    for step in flow.every_step():
        command = COMMANDS[step.command]
        calls.update(command.calls, command.may_also_call(step.options))
    return calls
