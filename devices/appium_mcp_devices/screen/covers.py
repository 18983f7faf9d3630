"""The one judgement of what is in view and what is covered, for snapshots, waits and taps.

A page source says where views are, and not which are opaque. What counts as a cover is an alert,
the keyboard, a control or a sheet that is drawn later, and what iOS itself reports as hidden.
On a live web page the browser's own hit test decides instead.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from appium_mcp_devices.screen.geometry import NOWHERE, Rect
from appium_mcp_devices.screen.sources.nodes import CONTROLS, Node, Role, State, Tree

ALERT = "an alert"
KEYBOARD = "the keyboard"
UNKNOWN_VIEW = "another view"

# A strip thinner than this share of the window's short side is too small to hit.
_THINNEST_TARGET = 1 / 100
# Controls are looked up by horizontal band, and only so many of the topmost are compared, so that
# a screen costs time in proportion to its size however its views are piled up.
_BANDS = 32
_MOST_COMPARED = 48
_MOST_FLOATING = 2  # Buttons, or a message and its action.
_MOST_BARS = 8


class Layout:
    """Which part of each node is in the window: not scrolled away, and not under a bar."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        nodes = tree.nodes
        self.scrollers: list[Node | None] = []
        self._clips: list[Rect | None] = []
        for node in nodes:
            scroller, clip = None, tree.window
            if parent := node.parent:
                scroller, clip = self.scrollers[parent.index], self._clips[parent.index]
                if parent.role is Role.LIST or State.SCROLLABLE in parent.states:
                    scroller = parent if parent.role is Role.LIST else scroller
                    clip = clip and parent.bounds and clip.overlap(parent.bounds)
            self.scrollers.append(scroller)
            self._clips.append(clip)
        # iOS calls a wrapper invisible while showing what is in it.
        self.visible = [node.visible for node in nodes]
        for node in reversed(nodes):
            if self.visible[node.index] and node.parent:
                self.visible[node.parent.index] = True
        shown = [n for n in nodes if n.role in (Role.ALERT, Role.BAR) and self._in_sight(n)]
        shown = [] if tree.is_live_page else shown
        self.alert = next((node for node in reversed(shown) if node.role is Role.ALERT), None)
        self.bars = [node for node in shown if node.role is Role.BAR][:_MOST_BARS]
        # The bar of buttons above the keys is part of the keyboard's panel.
        panel = tree.keyboard
        while panel and panel.bounds != tree.keyboard_area and panel.parent and panel.parent.parent:
            panel = panel.parent
        self._keyboard_panel = panel

    def area(self, node: Node) -> Rect | None:
        """None for what has no position: a toast, or anything in plain HTML."""
        if node.in_view is not None:
            return node.in_view
        clip, window = self._clips[node.index], self.tree.window
        if node.bounds is None or clip is None or window is None:
            return None
        area = node.bounds.overlap(clip)
        if node.role is Role.LIST or self.scrollers[node.index] is not None:
            for bar in self.bars:
                if bar.bounds and not bar.holds(node):
                    area = area.without(bar.bounds)
            # iOS calls a view invisible once its centre has scrolled out.
            if self.visible[node.index] is False and not area.holds(node.bounds.centre):
                return area._replace(right=area.left)
        if area.empty and self.visible[node.index]:
            return node.bounds.overlap(window)  # The driver knows of views that overflow.
        return area

    def is_off_screen(self, node: Node) -> bool:
        area = self.area(node)
        return area is not None and area.empty

    def keys_over(self, node: Node) -> Rect | None:
        return None if self.is_on_keyboard(node) else self.tree.keyboard_area

    def is_on_keyboard(self, node: Node) -> bool:
        return self._keyboard_panel is not None and self._keyboard_panel.holds(node)

    def _in_sight(self, node: Node) -> bool:
        area = self.tree.window and node.bounds and node.bounds.overlap(self.tree.window)
        return self.visible[node.index] is not False and not (area and area.empty)


class Shown(NamedTuple):
    """Something that a snapshot lists."""

    node: Node
    role: Role
    labels: Sequence[str]


@dataclass(frozen=True, slots=True)
class Covered:
    by: str


class Covers:
    def __init__(self, layout: Layout, listed: Sequence[Shown]) -> None:
        self._layout = layout
        self._window = layout.tree.window or NOWHERE
        self._thinnest = min(self._window.width, self._window.height) * _THINNEST_TARGET
        self._depths = _drawing_order(layout.tree.nodes)
        self._bands: defaultdict[int, list[tuple[Shown, Rect]]] = defaultdict(list)
        listed = () if layout.tree.is_live_page else listed
        in_view = [(each, area) for each in listed if (area := self._area_in_view(each.node))]
        for each, area in sorted(in_view, key=lambda pair: -self._depths[pair[0].node.index]):
            if each.role in CONTROLS:
                for band in self._bands_of(area):
                    self._bands[band].append((each, area))
        self._in_view = sorted(in_view, key=lambda pair: pair[0].node.index)
        self._filled: dict[Node, bool] = {}
        sheets = [each.node for each, _ in in_view if each.role is Role.DIALOG]
        sheets += (sheet for pair in in_view if (sheet := self._sheet_over(*pair)))
        self._sheets = list(dict.fromkeys(sheets))[:_MOST_COMPARED]
        self._drawn = [node for node in layout.tree.nodes if node.visible and node.bounds]

    def free_area(self, shown: Shown, area: Rect) -> Rect | Covered:
        """The largest part of the area where a finger would touch this and nothing else."""
        node, layout = shown.node, self._layout
        if layout.tree.is_live_page:
            return Covered(node.cover) if node.cover else area
        if layout.is_on_keyboard(node):
            return area
        if self.is_behind_alert(node):
            return Covered(ALERT)
        whole = area
        if (keys := layout.keys_over(node)) and self.too_small(area := area.without(keys), whole):
            return Covered(KEYBOARD)
        for other, theirs in self._controls_over(shown, area):
            if not self.too_small(rest := area.without(theirs), whole):
                area = rest
            elif self._hides(other, theirs, shown):
                name = f'the {other.role} "{other.labels[0]}"' if other.labels else UNKNOWN_VIEW
                return Covered(name)
        for sheet in self._sheets:
            # Flutter's barrier is a control that holds its dialog.
            apart = not sheet.holds(node) if shown.role in CONTROLS else not _related(sheet, node)
            over = sheet.bounds and apart and self._is_later(sheet, node)
            if over and self.too_small(area := area.without(sheet.bounds or area), whole):
                return Covered("a sheet")
        if layout.visible[node.index] is False and not self.is_in_plain_view(shown, area):
            return Covered(UNKNOWN_VIEW)
        return area

    def is_behind_alert(self, node: Node) -> bool:
        alert = self._layout.alert
        return alert is not None and node.role is not Role.TOAST and not _related(alert, node)

    def is_in_plain_view(self, shown: Shown, area: Rect) -> bool:
        """iOS calls some controls invisible that are not: nothing lies over them or around them."""
        node = shown.node
        among_visible = node.parent is not None and self._layout.visible[node.parent.index]
        if shown.role not in CONTROLS or shown.role is Role.ITEM or not among_visible:
            return False
        topmost = islice(reversed(self._drawn), _MOST_COMPARED * _BANDS)
        return area == node.bounds and not any(
            other.bounds.holds(area.centre)
            for other in topmost
            if other.bounds
            and not _related(other, node)
            and (other.role is not Role.GROUP or self._is_later(other, node))
        )

    def too_small(self, part: Rect, whole: Rect | None) -> bool:
        return part.empty or (part != whole and min(part.width, part.height) < self._thinnest)

    def _area_in_view(self, node: Node) -> Rect | None:
        area = self._layout.area(node)
        hidden = self._layout.visible[node.index] is False or self.is_behind_alert(node)
        return None if hidden or area is None or area.empty else area

    def _bands_of(self, area: Rect) -> range:
        height = max(1, self._window.height // _BANDS)
        return range(area.top // height, (area.bottom - 1) // height + 1)

    def _is_later(self, one: Node, other: Node) -> bool:
        return self._depths[one.index] > self._depths[other.index]

    def _controls_over(self, shown: Shown, area: Rect) -> Iterator[tuple[Shown, Rect]]:
        """The controls that would take a tap on some part of the area."""
        node, seen = shown.node, set()
        nearby = (self._bands[band][:_MOST_COMPARED] for band in self._bands_of(area))
        for other, theirs in chain.from_iterable(nearby):
            if not self._is_later(other.node, node) or other.node in seen:
                continue
            if not area.overlap(theirs).empty and not _is_same_control(other, shown):
                seen.add(other.node)
                yield other, theirs

    def _hides(self, other: Shown, theirs: Rect, shown: Shown) -> bool:
        """Text under a small control that has no label is that control's face."""
        if shown.node.holds(other.node) or other.role is Role.ITEM or shown.role is Role.LIST:
            return False
        is_large = theirs.area * 2 > self._window.area
        has_own_face = bool(other.node.text) and other.node.text not in shown.labels
        return shown.role in CONTROLS or is_large or has_own_face

    def _sheet_over(self, shown: Shown, area: Rect) -> Node | None:
        """Two controls do not share a place, so what holds the upper one is a layer of its own."""
        if shown.role not in CONTROLS or not shown.labels:
            return None
        for other, theirs in self._controls_over(shown, area):
            shared = area.overlap(theirs)
            if other.labels and shared.area * 4 > area.area and self._hides(other, theirs, shown):
                sheet, upper = None, other.node.parent
                while upper and not upper.holds(shown.node) and upper.bounds:
                    if not upper.bounds.encloses(self._window) and self._is_filled(upper):
                        sheet = upper
                    upper = upper.parent
                return sheet
        return None

    def _is_filled(self, layer: Node) -> bool:
        """A floating button often sits in a clear frame that is far larger, and hides nothing."""
        if layer not in self._filled and (frame := layer.bounds):
            start, end = (
                bisect_left(self._in_view, index, key=lambda pair: pair[0].node.index)
                for index in (layer.index, layer.end)
            )
            used = Rect.around(area for _, area in self._in_view[start:end])
            # A panel starts with its content. What floats is at the foot of its frame.
            above, below = used.top - frame.top, frame.bottom - used.bottom
            # Its texts may be short, so width tells only of a frame that holds a single thing.
            is_narrow = end - start == 1 and used.width * 2 < frame.width
            is_sparse = above * 4 > self._window.height and end - start <= _MOST_FLOATING
            self._filled[layer] = above < below or not (is_narrow or is_sparse)
        return self._filled.get(layer, False)


def _related(one: Node, other: Node) -> bool:
    return one.holds(other) or other.holds(one)


def _is_same_control(upper: Shown, lower: Shown) -> bool:
    """Apps make something tappable by laying a control of just its size over it."""
    if upper.node.bounds != lower.node.bounds:
        return False
    says_more = set(upper.labels).isdisjoint(lower.labels) and upper.labels
    return lower.node.holds(upper.node) or not says_more or lower.role not in CONTROLS


def _drawing_order(nodes: list[Node]) -> list[int]:
    """For each node, its turn to be drawn: after its parent, and among siblings by layer."""
    if not any(node.layer for node in nodes):
        return list(range(len(nodes)))
    children: defaultdict[Node | None, list[Node]] = defaultdict(list)
    for node in nodes:
        children[node.parent].append(node)
    turns, pending = [0] * len(nodes), children[None]
    for turn in range(len(nodes)):
        node = pending.pop()
        turns[node.index] = turn
        pending += sorted(children[node], key=lambda child: (-child.layer, -child.index))
    return turns
