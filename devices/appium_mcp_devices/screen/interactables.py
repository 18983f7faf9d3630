"""The answer of `generate_locators`, in the shape that appium-mcp gives it."""

from typing import Any

from appium_mcp_devices.screen.locators import Locators
from appium_mcp_devices.screen.model import Place, Screen
from appium_mcp_devices.screen.sources.nodes import State
from appium_mcp_devices.screen.wording import cut

MAX_INTERACTABLES = 500
_LONGEST_TEXT = 200


def interactable_elements(screen: Screen) -> dict[str, Any]:
    locators = Locators(screen.tree)
    controls = [element for element in screen.elements if element.is_control]
    controls.sort(key=lambda element: element.place is not Place.ON_SCREEN)
    listed = [
        {
            "tagName": element.node.xml.get("class", element.node.xml.tag),
            "locators": locators.by_strategy(element.node),
            "text": cut(" | ".join(element.shown_labels) or element.caption, _LONGEST_TEXT),
            "contentDesc": cut(element.node.description, _LONGEST_TEXT),
            "resourceId": element.node.xml.get("resource-id", element.node.identifier),
            "clickable": True,
            "enabled": State.DISABLED not in element.states,
            "displayed": element.place is Place.ON_SCREEN,
        }
        for element in controls[:MAX_INTERACTABLES]
    ]
    message = f"Found {len(controls)} interactable elements."
    if len(controls) > len(listed):
        message += f" The first {len(listed)} are listed; appium_snapshot finds the rest by text."
    return {
        "interactableElements": listed,
        "message": message,
        "instruction": "Each locator matches one element on this screen; the first is the best.",
    }
