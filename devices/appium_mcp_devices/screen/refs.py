"""Short names for elements (`e12`) that last as long as the element and never pass to another.

A ref is tied to a page and to a fingerprint of what the element is and says. Where it is on the
screen, its value and its state play no part, so scrolling and typing keep it.
"""

import re
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b

from pydantic import BaseModel

from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.sources.nodes import Role

REF = re.compile(r"e[1-9]\d{0,8}")
MAX_PAGES = 8
MAX_REFS = 10_000
_LANDMARKS = 64
_FEWEST_FIXED_LANDMARKS = 3
_PASSING = (Role.KEYBOARD, Role.TOAST)
# A clock or a percentage changes by itself, and says nothing about which page this is.
_TICKING = re.compile(r"[-\d:.,/\s]*\d:\d\d[-\d:.,/\s]*([ap]m)?|\d+\s?%", re.IGNORECASE)


class Page(BaseModel):
    """What is remembered of one page of the app, to know it again."""

    title: str
    fixed: list[str]  # Fingerprints of what does not scroll.
    content: list[str]
    texts: list[str] = []  # The part of the content that is plain text, and no row of a list.
    refs: dict[str, int] = {}

    def likeness(self, now: "Page", present: set[str]) -> float:
        """Above 0 if `now` is this page still: one thing may be replaced, or many may scroll."""
        if self.title != now.title or self._is_about_something_else(now, present):
            return 0
        has_frame = len(self.fixed) >= _FEWEST_FIXED_LANDMARKS
        landmarks = self.fixed if has_frame else self.fixed + self.content
        kept = sum(landmark in present for landmark in landmarks)
        gone = len(landmarks) - kept
        added = len(set(now.fixed).difference(self.fixed, self.content))
        same = (kept and gone <= 1) or (kept > gone and added <= 1 if has_frame else kept >= 2)
        return (kept + 1) / (len(landmarks) + 1) if same or not landmarks else 0

    def _is_about_something_else(self, now: "Page", present: set[str]) -> bool:
        """The same frame around another order or contact: its texts were replaced, not scrolled."""
        gone, new = set(self.texts) - present, set(now.texts).difference(self.content)
        if len(gone) < 2 or len(new) < 2:
            return False
        kept = set(self.content).intersection(now.content)
        return {_end(self.content, gone, kept), _end(now.content, new, kept)} != {"top", "bottom"}

    def lasting_refs(self, present: set[str]) -> dict[str, int]:
        """If one thing alone is left of what scrolls, it is a look-alike under another tab."""
        left = [landmark for landmark in self.content if landmark in present]
        look_alike = left[0] if len(left) == 1 and len(self.content) > 2 else None
        return {known: number for known, number in self.refs.items() if known != look_alike}


class RefTable(BaseModel):
    """A session's refs, and the lines that its caller last saw. It is kept as JSON."""

    issued: int = 0
    pages: list[Page] = []  # The latest first.
    seen: list[str] | None = None


class Refs:
    """The table as it applies to one screen. Making one notes that screen in the table."""

    def __init__(self, table: RefTable, screen: Screen) -> None:
        self.table = table
        self._fingerprints = _fingerprints(screen)
        now, present = _page_of(screen)
        likeness = [page.likeness(now, present) for page in table.pages]
        known = likeness.index(max(likeness)) if any(likeness) else None
        if known is not None:
            now.refs = table.pages.pop(known).lasting_refs(present)
        elif table.pages:
            # A tab does the same whatever is shown above it.
            tabs = {self._fingerprints[e][0] for e in self._fingerprints if e.role is Role.TAB}
            now.refs = {known: n for known, n in table.pages[0].refs.items() if known in tabs}
        self._page = now
        table.pages = [now, *table.pages[: MAX_PAGES - 1]]

    def of(self, element: Element) -> str | None:
        """The element's ref, issued now if it has none. Text takes no ref."""
        fingerprints, refs = self._fingerprints.get(element), self._page.refs
        if not fingerprints:
            return None
        number = next((refs[known] for known in fingerprints if known in refs), None)
        if number is None:
            self._make_room()
            self.table.issued += 1
            number = refs[fingerprints[0]] = self.table.issued
        return f"e{number}"

    def find(self, ref: str) -> Element | None:
        """The element that a ref names, if that same element is on this screen."""
        number = int(ref[1:])
        wanted = next((known for known, n in self._page.refs.items() if n == number), None)
        return next((e for e, prints in self._fingerprints.items() if wanted in prints), None)

    def _make_room(self) -> None:
        pages = self.table.pages
        if sum(len(page.refs) for page in pages) < MAX_REFS:
            return
        if len(pages) > 1:
            pages.pop()
        else:
            self._page.refs = dict(list(self._page.refs.items())[MAX_REFS // 2 :])


def _end(content: list[str], these: set[str], kept: set[str]) -> str | None:
    """Where all of `these` lie. Scrolling takes away at one end, and adds at the other."""
    order = [landmark in these for landmark in content if landmark in these or landmark in kept]
    if all(order):
        return None
    return "bottom" if order == sorted(order) else "top" if order == sorted(order)[::-1] else None


def _digest(*facts: object) -> str:
    return blake2b(repr(facts).encode(), digest_size=6).hexdigest()


def _identity(element: Element) -> str:
    # A row gains and loses texts at the edge of the screen, and a button then becomes a row.
    role = Role.BUTTON if element.role is Role.ROW else element.role
    has_own_name = element.labels or not element.node.identifier
    name = element.name if has_own_name else ""
    return _digest(role.value, element.node.identifier, name, element.context)


def _fingerprints(screen: Screen) -> dict[Element, list[str]]:
    """For each element, the descriptions that fit it alone, the most lasting first."""
    described: dict[Element, list[str]] = {}
    before = last = ""
    for element in screen.elements:
        if element.name != last:
            before, last = last, element.name
        if element.takes_ref:
            identity = _identity(element)
            owner = element.parent.labels if element.parent else ()
            # Twins are told apart by the rest of their text, then by what precedes them.
            described[element] = [
                identity,
                _digest(identity, element.labels, owner),
                _digest(identity, element.labels, owner, before),
            ]
    counts = Counter(one for prints in described.values() for one in prints)
    turns: Counter[str] = Counter()
    for element, prints in described.items():
        closest = prints[-1]
        prints[:] = [one for one in prints if counts[one] == 1]
        if not prints:
            turns[closest] += 1
            prints.append(_digest(closest, element.bounds, turns[closest], counts[closest]))
    return described


def _page_of(screen: Screen) -> tuple[Page, set[str]]:
    fixed, content, texts = [], [], []
    scrolling: set[Element] = set()
    for element in screen.elements:
        parent = element.parent
        # What comes and goes over a page is no landmark of it.
        if element.role in _PASSING or (parent and parent.role is Role.KEYBOARD):
            continue
        if parent and (parent.role in (Role.LIST, Role.ALERT) or parent in scrolling):
            scrolling.add(element)
            content.append(_identity(element))
            if element.role is Role.TEXT and not _TICKING.fullmatch(element.name):
                texts.append(content[-1])
        elif element.role is not Role.LIST and not _TICKING.fullmatch(element.name):
            fixed.append(_identity(element))
    shown = _some(content)
    page = Page(
        title=_digest(screen.tree.title),
        fixed=_some(fixed),
        content=shown,
        texts=[text for text in _some(texts) if text in shown],
    )
    return page, {*fixed, *content}


def _some(landmarks: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(landmarks))[:_LANDMARKS]
