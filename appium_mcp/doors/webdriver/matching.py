"""From a request's method, path and script to the policy's decision on it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from appium_mcp.doors.webdriver.policy.commands import (
    CAPABILITIES,
    EXECUTE,
    MOBILE_COMMANDS,
    PAGE_SCRIPT,
    QUIT,
    RESULT,
    ROUTES,
    Decision,
)
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.webdriver.driver import segment

# JavaScript's trim(), which a driver may apply first, also takes a byte-order mark.
_EXTENSION = re.compile(r"[\s\ufeff]*(\w+)[\s\ufeff]*:")
_LONGEST_NAME = 200
_PERMITTED = Decision(is_private=True, is_slow=True)

_Tree = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Matched:
    name: str
    """As the policy spells it: `POST element/*/click`, or `mobile: shell`."""
    decision: Decision | None
    """None for what the policy does not list."""
    is_extension: bool = False

    def decide(self, permitted: Collection[str]) -> Decision:
        """What the operator has `permitted` this caller goes unchecked."""
        if self.name in permitted:
            like = (self.decision or _PERMITTED).like
            return Decision(like, is_private=True, is_slow=True)
        ask = "The operator can allow it under [webdriver.NAME] in the inventory."
        if self.name.startswith("lab:"):
            raise CallError(
                ErrorCode.NOT_FOUND, f"The lab's only command of its own is `{RESULT}`."
            )
        if self.decision is None:
            raise CallError(
                ErrorCode.NOT_FOUND,
                f"The lab does not pass on `{self.name[:_LONGEST_NAME]}`. {ask}",
            )
        if because := self.decision.refused_because:
            raise CallError(ErrorCode.NOT_ALLOWED, f"`{self.name}` is refused: {because}. {ask}")
        return self.decision


def _tree_of(names: Iterable[str]) -> _Tree:
    tree: _Tree = {}
    for name in names:
        node = tree
        for part in re.split("[ /]", name):
            node = node.setdefault(part, {})
        node[""] = name
    return tree


_ROUTE_TREE = _tree_of((*ROUTES, *EXECUTE, *CAPABILITIES, QUIT))


@lru_cache(maxsize=4096)
def match_route(method: str, path: str) -> Matched:
    """`path` is what follows the session's id, decoded. No part of it can be `..` or hold a `/`."""
    parts = [segment(part, "part of a command's path") for part in path.split("/") if path]
    node: _Tree | None = _ROUTE_TREE.get(method)
    for part in parts:
        node = node and (node.get(part) or node.get("*"))
    name = node.get("") if node else None
    return Matched(name, ROUTES.get(name)) if name else Matched(f"{method} {path}", None)


def match_script(script: object) -> Matched:
    """Whatever starts as `word:` is taken for a command. A page's script has no need to."""
    if not isinstance(script, str):  # A driver would make one of a list.
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "'script' must be a string.")
    if not (extension := _EXTENSION.match(script)):
        return Matched("a page's script", PAGE_SCRIPT)
    prefix, command = extension[1][:_LONGEST_NAME], script[extension.end() :].strip()
    decision = MOBILE_COMMANDS.get(command) if prefix == "mobile" else None
    return Matched(f"{prefix}: {command[:_LONGEST_NAME]}", decision, is_extension=True)
