"""Locators that match exactly one node, from the most durable to the least."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from appium.webdriver.common.appiumby import AppiumBy

from appium_mcp_devices.screen.model import Screen
from appium_mcp_devices.screen.sources.nodes import INPUTS, Dialect, Node, Role, State, Tree
from appium_mcp_devices.screen.wording import cut

# The attributes that name a node, the steadiest first.
_NAMING = {
    "android": ("content-desc", "resource-id", "text", "hint"),
    "ios": ("name", "label", "placeholderValue"),
    "web": ("data-testid", "id", "name", "aria-label", "placeholder", "href"),
}
_UI_SELECTORS = {"content-desc": "description", "resource-id": "resourceId", "text": "text"}
_PLAIN_TAG = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
# U+FFFD stands where the source had a character that XML forbids, so the device has another.
_UNQUOTABLE = re.compile("[\x00-\x1f\ufffd]")
_LONGEST_VALUE = 200
_LARGEST_NEIGHBOURHOOD = 60
_NOT_HTML = ("svg", "math", "other")
MAX_INTERACTABLES = 500
_LONGEST_TEXT = 200


@dataclass(frozen=True, slots=True)
class Locator:
    strategy: str
    selector: str


def xpath_literal(text: str) -> str:
    """XPath 1.0 has no escapes, so text with both kinds of quote is put together from pieces."""
    if '"' not in text:
        return f'"{text}"'
    if "'" not in text:
        return f"'{text}'"
    return "concat(" + ", '\"', ".join(f'"{piece}"' for piece in text.split('"')) + ")"


def text_locator(dialect: Dialect, text: str) -> Locator:
    """Whatever shows this text, for an element that is not there to be looked at."""
    where = {
        "android": ("@text", "@content-desc"),
        "ios": ("@label", "@value"),
        "web": ("normalize-space(text())", "@aria-label"),
    }
    tests = " or ".join(f"contains({place}, {xpath_literal(text)})" for place in where[dialect])
    return Locator(AppiumBy.XPATH, f"//*[{tests}]")


def stated_locators(node: Node) -> Iterator[Locator]:
    """A live page's own. No selector reaches into a frame, or to most of a shadow root."""
    if not any(each.xml.tag == "iframe" for each in node.ancestors()):
        for strategy, name in ((AppiumBy.CSS_SELECTOR, "css"), (AppiumBy.XPATH, "xpath")):
            if selector := node.xml.get(name):
                yield Locator(strategy, selector)


def _quoted(text: str) -> str:
    """A string as CSS and NSPredicate both read it."""
    return json.dumps(text, ensure_ascii=False)


class Locators:
    """Counts a tree's names once, after which a node's locators cost next to nothing."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._counts: Counter[tuple[str, str, str]] = Counter()
        self._turns: list[int] = []
        for node in () if tree.is_live_page else tree.nodes:
            tag = node.xml.tag
            self._counts[tag, "", ""] += 1
            self._turns.append(self._counts[tag, "", ""])
            for name in _NAMING[tree.dialect]:
                if value := node.xml.get(name):
                    self._counts["*", name, value] += 1
                    self._counts[tag, name, value] += 1
            if tree.dialect == "web" and (text := _whole_text(node)):
                self._counts[tag, ".", text] += 1

    def best(self, node: Node) -> Locator | None:
        return next(self._candidates(node), None)

    def by_strategy(self, node: Node) -> dict[str, str]:
        """The best selector of each strategy that has one."""
        found: dict[str, str] = {}
        for locator in self._candidates(node):
            found.setdefault(locator.strategy, locator.selector)
            if locator.strategy == AppiumBy.XPATH:
                break
        return found

    def _candidates(self, node: Node) -> Iterator[Locator]:
        if self._tree.is_live_page:
            yield from stated_locators(node)
            return
        tag = node.xml.tag
        names = list(self._names(node))
        alone = [(name, value) for name, value in names if self._counts["*", name, value] == 1]
        of_tag = [(name, value) for name, value in names if self._counts[tag, name, value] == 1]
        if self._tree.dialect == "android":
            # The agent finds a toast by XPath alone.
            yield from () if node.role is Role.TOAST else _android(alone)
        elif self._tree.dialect == "ios":
            yield from _ios(tag, alone, of_tag)
        else:
            for name, value in of_tag if tag not in _NOT_HTML else ():
                yield Locator(AppiumBy.CSS_SELECTOR, f"{tag}[{name}={_quoted(value)}]")
        for path in (self._own_path(node), self._path_from_neighbour(node)):
            if path:
                yield Locator(AppiumBy.XPATH, path)
        yield Locator(AppiumBy.XPATH, self._counted_path(node))

    def _names(self, node: Node) -> Iterator[tuple[str, str]]:
        for name in _NAMING[self._tree.dialect]:
            value = node.xml.get(name, "")
            # An input's text is its value: it changes, and may be a secret.
            changes = name == "text" and (node.role in INPUTS or node.role is Role.PROGRESS)
            if value.strip() and not changes and _can_quote(value):
                yield name, value

    def _own_path(self, node: Node) -> str | None:
        tag = node.xml.tag
        if not self._can_name(node):
            return None
        for name, value in self._names(node):
            if self._counts[tag, name, value] == 1:
                return f"//{tag}[@{name}={xpath_literal(value)}]"
        text = _whole_text(node) if self._tree.dialect == "web" and node.role not in INPUTS else ""
        if text and _can_quote(text) and self._counts[tag, ".", text] == 1:
            return f"//{tag}[normalize-space()={xpath_literal(text)}]"
        return None

    def _path_from_neighbour(self, node: Node) -> str | None:
        """A row is found from its title, and so is the switch in it."""
        around: Node | None = node
        while around and around.parent and around.end - around.index <= _LARGEST_NEIGHBOURHOOD:
            inside = self._tree.nodes[around.index + 1 : around.end]
            twins = sum(other.xml.tag == node.xml.tag for other in inside)
            if around is not node and (twins > 1 or not self._can_name(node)):
                return None
            for anchor in inside:
                if anchor.role is Role.TEXT and (path := self._own_path(anchor)):
                    while anchor is not around and anchor.parent:
                        path, anchor = f"{path}/..", anchor.parent
                    return path if around is node else f"{path}//{node.xml.tag}"
            around = around.parent
        return None

    def _counted_path(self, node: Node) -> str:
        if self._can_name(node):
            return f"(//{node.xml.tag})[{self._turns[node.index]}]"
        return f"(//*)[{node.index + 1}]"

    def _can_name(self, node: Node) -> bool:
        return bool(_PLAIN_TAG.fullmatch(node.xml.tag)) and node.xml.tag not in _NOT_HTML


def _can_quote(value: str) -> bool:
    return len(value) <= _LONGEST_VALUE and not _UNQUOTABLE.search(value)


def _whole_text(node: Node) -> str:
    """What XPath's normalize-space() gives, where that is short enough to select by."""
    text = "".join(map(str, islice(node.xml.itertext(), _LONGEST_VALUE)))
    return re.sub(r"[ \t\r\n]+", " ", text).strip(" ")


def _android(alone: list[tuple[str, str]]) -> Iterator[Locator]:
    for name, value in alone:
        if name == "content-desc":
            yield Locator(AppiumBy.ACCESSIBILITY_ID, value)
        # The driver puts the app's package before any other id, such as Compose's test tags.
        elif name == "resource-id" and ":id/" in value:
            yield Locator(AppiumBy.ID, value)
    for name, value in alone:
        # The driver's parser for these expressions knows few escapes.
        if name in _UI_SELECTORS and not re.search(r'["\\]', value):
            expression = f'new UiSelector().{_UI_SELECTORS[name]}("{value}")'
            yield Locator(AppiumBy.ANDROID_UIAUTOMATOR, expression)


def _ios(
    tag: str, alone: list[tuple[str, str]], of_tag: list[tuple[str, str]]
) -> Iterator[Locator]:
    for name, value in alone:
        if name == "name":
            yield Locator(AppiumBy.ACCESSIBILITY_ID, value)
    for name, value in of_tag:
        test = f"{name} == {_quoted(value)}"
        yield Locator(AppiumBy.IOS_PREDICATE, f"type == {_quoted(tag)} AND {test}")
        yield Locator(AppiumBy.IOS_CLASS_CHAIN, f"**/{tag}[`{test.replace('`', '``')}`]")


def interactable_elements(screen: Screen) -> dict[str, Any]:
    """The answer of `generate_locators`, in the shape that appium-mcp gives it."""
    locators = Locators(screen.tree)
    controls = [element for element in screen.elements if element.is_control]
    controls.sort(key=lambda element: not element.is_on_screen)
    listed = [
        {
            "tagName": element.node.xml.get("class", element.node.xml.tag),
            "locators": locators.by_strategy(element.node),
            "text": cut(" | ".join(element.shown_labels) or element.caption, _LONGEST_TEXT),
            "contentDesc": cut(element.node.description, _LONGEST_TEXT),
            "resourceId": element.node.xml.get("resource-id", element.node.identifier),
            "clickable": True,
            "enabled": State.DISABLED not in element.states,
            "displayed": element.is_on_screen,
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
