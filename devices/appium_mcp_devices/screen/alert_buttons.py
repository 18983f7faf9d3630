"""Which button the on-device agents press to accept or dismiss an alert."""

import re

from appium_mcp_devices.screen.sources.nodes import Node, Tree

_DIALOG_BUTTON = re.compile(r"button\d+")
_PERMISSION_BUTTON = re.compile(r"permission_\w+_button")
_IOS_ALERTS = ("XCUIElementTypeAlert", "XCUIElementTypeSheet")


def usual_button(tree: Tree, *, accept: bool) -> Node | None:
    return _on_ios(tree, accept) or _on_android(tree, accept)


def _on_ios(tree: Tree, accept: bool) -> Node | None:
    """As FBAlert.m: an alert is accepted with its last button, and a sheet with its first."""
    for kind in _IOS_ALERTS:
        if alert := next((node for node in tree.nodes if node.xml.tag == kind), None):
            within = tree.nodes[alert.index : alert.end]
            buttons = [node for node in within if node.xml.tag == "XCUIElementTypeButton"]
            is_last = accept == (kind == _IOS_ALERTS[0])
            return buttons[-1 if is_last else 0] if buttons else None
    return None


def _on_android(tree: Tree, accept: bool) -> Node | None:
    """As AlertHelpers.java, which goes by the buttons' resource ids."""
    if buttons := [node for node in tree.nodes if _DIALOG_BUTTON.fullmatch(node.identifier)]:
        buttons.sort(key=lambda node: node.identifier)
        return buttons[0] if accept else buttons[:2][-1]
    buttons = [node for node in tree.nodes if _PERMISSION_BUTTON.fullmatch(node.identifier)]
    word = "_allow_" if accept else "_deny_"
    return next((node for node in buttons if word in node.identifier), None)
