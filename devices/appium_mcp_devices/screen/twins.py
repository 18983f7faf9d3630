"""What tells apart controls that would otherwise have the same line in a snapshot."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator

from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.sources.nodes import INPUTS, Node, Role
from appium_mcp_devices.screen.wording import cut, quoted

_NEIGHBOURS = 3
_LONGEST_TEXT = 40


def distinctions(screen: Screen) -> dict[Element, str]:
    """For each twin, the first thing that it alone has: its card, id, neighbour or place."""
    alike: defaultdict[object, list[Element]] = defaultdict(list)
    for each in screen.elements:
        if each.is_control and (name := each.shown_labels or each.name):
            value = "" if each.role in INPUTS else each.value
            holder, is_covered = each.parent and each.parent.node, each.place is Place.COVERED
            alike[holder, is_covered, each.role, name, value].append(each)
    groups = [twins for twins in alike.values() if len(twins) > 1]
    texts = _Texts(screen)
    told: dict[Element, str] = {}
    for twins in groups:
        for marks in _ways_to_tell(twins, texts):
            counts = Counter(marks)
            for twin, mark in zip(twins, marks, strict=True):
                if mark and counts[mark] == 1:
                    told.setdefault(twin, mark)
            if all(twin in told for twin in twins):
                break
    return told


class _Texts:
    def __init__(self, screen: Screen) -> None:
        texts = (each for each in screen.elements if each.role is Role.TEXT and each.labels)
        self._texts = sorted(texts, key=lambda text: text.node.index)
        self._positions = [text.node.index for text in self._texts]

    def title_of(self, card: Node) -> str:
        first = bisect_left(self._positions, card.index)
        found = first < len(self._texts) and card.holds(self._texts[first].node)
        return f"with {_quoted(self._texts[first].name)}" if found else ""

    def nearest_to(self, twin: Element) -> str:
        """Compose reports no node for a plain row, so only the places tell what goes together."""
        box, middle = twin.bounds, bisect_left(self._positions, twin.node.index)
        near = [
            (_gaps(box, text.bounds), text.name)
            for text in self._texts[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS]
            if box and text.bounds and text.place is twin.place
        ]
        return f"near {_quoted(min(near)[1])}" if near else ""


def _ways_to_tell(twins: list[Element], texts: _Texts) -> Iterator[list[str]]:
    yield [texts.title_of(_card_of(twins, turn)) for turn in range(len(twins))]
    yield [each.node.identifier and f"id {_quoted(each.node.identifier)}" for each in twins]
    yield [texts.nearest_to(each) for each in twins]
    yield ["at {},{}".format(*each.bounds.centre) if each.bounds else "" for each in twins]
    yield [f"{turn} of {len(twins)}" for turn in range(1, len(twins) + 1)]


def _card_of(twins: list[Element], turn: int) -> Node:
    """The largest view that holds this twin and no other."""
    card = twins[turn].node
    others = [each.node for each in twins[max(0, turn - 1) : turn + 2] if each.node is not card]
    while card.parent and not any(map(card.parent.holds, others)):
        card = card.parent
    return card


def _gaps(one: Rect, other: Rect) -> tuple[int, int]:
    """Down and then across, so that what is on the same line is the nearest."""
    down = max(0, one.top - other.bottom + 1, other.top - one.bottom + 1)
    return down, max(0, one.left - other.right, other.left - one.right)


def _quoted(text: str) -> str:
    return quoted(cut(text, _LONGEST_TEXT))
