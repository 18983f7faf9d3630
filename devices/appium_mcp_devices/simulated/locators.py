"""Locator strategies. Of the platforms' own query languages, the forms that people mostly write."""

import operator
import re
from collections.abc import Callable

from lxml import etree

from appium_mcp_devices.simulated.page_source import Node
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.views import Platform

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_SELECTOR_CALL = re.compile(rf"\s*\.(\w+)\(\s*({_QUOTED}|\w+)\s*\)", re.DOTALL)
_SELECTOR_METHOD = re.compile(r"(\w+?)(Contains|StartsWith|Matches)?$")
_COMPARISON = re.compile(
    rf"\s*(\w+)\s*(==?|!=|CONTAINS|BEGINSWITH|ENDSWITH|MATCHES)(\[c\w?\])?\s*({_QUOTED}|\w+)"
    r"\s*(AND\b|&&|OR\b|\|\||$)",
    re.IGNORECASE | re.DOTALL,
)
_CHAIN_STEP = re.compile(r"(\*\*/)?(\w+|\*)(?:\[`((?:[^`]|``)*)`\])?(?:\[(-?\d+)\])?(?:/|$)")
_ANDROID_NAMES = {"description": "content-desc", "resourceId": "resource-id", "className": "class"}
_TESTS: dict[str, Callable[[str, str], object]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "contains": operator.contains,
    "beginswith": str.startswith,
    "startswith": str.startswith,
    "endswith": str.endswith,
    "matches": lambda text, pattern: re.fullmatch(pattern, text),
}


def find(
    platform: Platform, scope: Node, strategy: str, selector: str, focused: Node | None
) -> list[Node]:
    nodes = list(scope.iterdescendants())
    match platform, strategy:
        case _, "xpath":
            return _xpath(scope, selector)
        case _, "class name":
            return [node for node in nodes if node.tag == selector]
        case "android", "accessibility id":
            return _having(nodes, "content-desc", "==", selector)
        case "android", "id":
            name = selector if ":id/" in selector else f":id/{selector}"
            return _having(nodes, "resource-id", "endswith", name)
        case "android", "-android uiautomator":
            return _ui_selector(nodes, selector)
        case "ios", "accessibility id" | "id" | "name":
            return _having(nodes, "name", "==", selector)
        case "ios", "-ios predicate string":
            return _predicate(nodes, selector, focused)
        case "ios", "-ios class chain":
            return _class_chain(scope, selector)
    raise Refusal(
        "invalid selector", f"Locator Strategy '{strategy}' is not supported for this session"
    )


def _xpath(scope: Node, selector: str) -> list[Node]:
    try:
        found = scope.xpath(selector)
    except (etree.XPathError, ValueError) as error:
        raise Refusal("invalid selector", f"Bad XPath: {error}") from error
    return [node for node in found if isinstance(node, Node)] if isinstance(found, list) else []


def _ui_selector(nodes: list[Node], selector: str) -> list[Node]:
    calls = selector.strip().removeprefix("new ").removeprefix("UiSelector()").rstrip(";")
    for method, literal in _parts(_SELECTOR_CALL, calls):
        if method == "instance" and literal.isdigit():
            nodes = nodes[int(literal) : int(literal) + 1]
        else:
            name, test = _parts(_SELECTOR_METHOD, method)[0]
            nodes = _having(nodes, _ANDROID_NAMES.get(name, name), test or "==", _value(literal))
    return nodes


def _predicate(nodes: list[Node], predicate: str, focused: Node | None = None) -> list[Node]:
    found: set[Node] = set()
    fitting = nodes
    for name, test, any_case, literal, joint in _parts(_COMPARISON, predicate):
        value, is_true = _value(literal), _value(literal).lower() in {"1", "true", "yes"}
        if name == "hasKeyboardFocus":
            fitting = [node for node in fitting if (node is focused) == is_true]
        else:
            value = str(is_true).lower() if name in {"visible", "enabled", "accessible"} else value
            fitting = _having(fitting, name, test, value, any_case=bool(any_case))
        if joint.upper() not in ("AND", "&&"):
            found, fitting = found | set(fitting), nodes
    return [node for node in nodes if node in found]


def _class_chain(scope: Node, chain: str) -> list[Node]:
    nodes = [scope[0] if scope.tag == "AppiumAUT" else scope]
    for deep, tag, predicate, index in _parts(_CHAIN_STEP, chain):
        below = (node.iterdescendants(tag) if deep else node.iterchildren(tag) for node in nodes)
        nodes = list(dict.fromkeys(node for group in below for node in group))
        if predicate:
            nodes = _predicate(nodes, predicate.replace("``", "`"))
        if index:
            nodes = nodes[int(index) - (int(index) > 0) :][:1]
    return nodes


def _parts(pattern: re.Pattern[str], text: str) -> list[tuple[str, ...]]:
    """The groups of each match, where the matches must make up the whole text."""
    if not text or pattern.sub("", text):
        raise Refusal("invalid selector", f"The simulated phone cannot read the selector {text}")
    return pattern.findall(text)


def _value(literal: str) -> str:
    return re.sub(r"\\(.)", r"\1", literal[1:-1]) if literal[0] in "\"'" else literal


def _having(
    nodes: list[Node], name: str, test: str, value: str, *, any_case: bool = False
) -> list[Node]:
    holds, fold = _TESTS[test.lower()], str.lower if any_case else str
    return [node for node in nodes if holds(fold(node.get(name, "")), fold(value))]
