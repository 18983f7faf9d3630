"""Parts of an app's screen that its page source leaves out."""

from appium_mcp_devices.screen.sources.nodes import Node

BEHIND_A_DIALOG = "the page behind the dialog"
BEHIND_A_PROMPT = "the app behind the system's prompt"
TOO_DEEP = "views nested deeper than the setting snapshotMaxDepth"

_SMALLEST_PAGE = 40
"""Trackers and bridges live in web views of a few points, which show nothing."""


def unread_in_app(nodes: list[Node]) -> str:
    """A web view may expose nothing."""
    for node in nodes:
        is_empty = node.end == node.index + 1 and node.xml.tag.endswith("WebView")
        if is_empty and node.bounds and min(node.bounds.width, node.bounds.height) > _SMALLEST_PAGE:
            return "a web view"
    return ""


def depth_of(nodes: list[Node]) -> int:
    """Both agents stop at their snapshotMaxDepth without a word."""
    depths: list[int] = []
    for node in nodes:
        depths.append(depths[node.parent.index] + 1 if node.parent else 0)
    return max(depths)
