"""What each command does to the phone. Those that hold other commands are the engine's."""

from appium_mcp.flows.actions import apps, device, files, screen, text, vision
from appium_mcp.flows.actions.context import Action

ACTIONS: dict[str, Action] = {
    **screen.ACTIONS,
    **text.ACTIONS,
    **apps.ACTIONS,
    **device.ACTIONS,
    **files.ACTIONS,
    **vision.ACTIONS,
}
