"""Android's dialogs and sheets that have no floating window to tell them by.

Flutter and Compose put a barrier, whose tap closes the dialog, beside it or around it.
"""

from collections.abc import Iterator
from itertools import islice

from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.sources.nodes import Node, Role

_PLAIN_VIEW = "android.view.View"
_SHEET_IDS = frozenset({"design_bottom_sheet", "m3_side_sheet"})
# In English. In other languages a barrier is known by its shape alone.
_BARRIER_NAMES = frozenset({"Dismiss", "Scrim", "Close sheet"})
_DIALOG_NAMES = frozenset({"Alert", "Dialog"})


def mark_drawn_dialogs(nodes: list[Node]) -> bool:
    """True if there is one, in which case the source lacks the page behind it."""
    found: Node | None = None
    for node in nodes:
        if found is None or not found.holds(node):
            found = _marked(node, nodes) or found
    return found is not None


def _marked(node: Node, nodes: list[Node]) -> Node | None:
    is_plain = node.xml.get("class") == _PLAIN_VIEW
    is_named = node.identifier in _SHEET_IDS or (is_plain and node.description in _DIALOG_NAMES)
    if is_named and node.role in (Role.GROUP, Role.DIALOG) and len(node.xml):
        node.role = Role.DIALOG
        return node
    if not (is_plain and node.clickable and node.description and node.bounds):
        return None
    if (dialog := _over_barrier(node, node.bounds, nodes)) is None:
        return None
    # Flutter's node for a dialog is as large as the screen, and the barrier must stay in reach.
    inner = list(_children(dialog, nodes))
    while len(inner) == 1 and inner[0].role is Role.GROUP and _encloses(dialog, node.bounds):
        dialog, inner = inner[0], list(_children(inner[0], nodes))
    if not inner:
        return None
    if _encloses(dialog, node.bounds):
        dialog.bounds = Rect.around(each.bounds for each in inner if each.bounds)
    dialog.role, node.layer = Role.DIALOG, -1
    return dialog


def _over_barrier(barrier: Node, box: Rect, nodes: list[Node]) -> Node | None:
    """What lies over this view, if it is a barrier: all that is beside it, or all that it holds."""
    parent = barrier.parent
    window = next((up.bounds for up in barrier.ancestors() if _is_window(up)), None)
    if parent is None or window is None or box.width < window.width or box.top > window.top:
        return None
    around = barrier if len(barrier.xml) else parent
    others = [each for each in islice(_children(around, nodes), 3) if each is not barrier]
    if len(others) != 1 or others[0].role not in (Role.GROUP, Role.DIALOG):
        return None
    return others[0] if barrier.description in _BARRIER_NAMES or _encloses(others[0], box) else None


def _is_window(node: Node) -> bool:
    return node.parent is not None and node.parent.parent is None


def _encloses(node: Node, box: Rect) -> bool:
    return node.bounds is not None and node.bounds.encloses(box)


def _children(node: Node, nodes: list[Node]) -> Iterator[Node]:
    index = node.index + 1
    while index < node.end:
        yield nodes[index]
        index = nodes[index].end
