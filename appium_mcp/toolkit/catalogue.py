"""The tools that this server offers, and how they are listed."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import mcp_types

from appium_mcp.rules.admission import Permission
from appium_mcp.toolkit.parsing import Parser, nearest
from appium_mcp.toolkit.schema import input_schema
from appium_mcp.toolkit.tool import Operation, Tool
from appium_mcp_base.call import Access
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.hooks import ToolOutline

READ_ONLY = "This server is read-only, and that call would change something."

_CHANGES_NOTHING = (Access.READ, Access.ANY_CALLER)
_ALWAYS_CALLABLE = "auth"
"""The gateway and the dashboard sign in through this toolset, whether it is listed or not."""
_SWITCHED_ON_BY = {
    "appium_ai": "AI_VISION_ENABLED",
    **dict.fromkeys(("appium_documentation_query", "appium_skills"), "APPIUM_MCP_DOCS_ENABLED"),
}


@dataclass(frozen=True)
class Route:
    """Where a tool's name and action lead."""

    tool: Tool
    action: str | None
    operation: Operation
    switched_off: str | None

    @cached_property
    def parser(self) -> Parser:
        return Parser(self.tool, self.action)

    @cached_property
    def permission(self) -> Permission:
        access, destructive = self.operation.access, self.operation.destructive
        return Permission(self.tool.name, self.action, access, self.switched_off, destructive)


class Catalogue:
    def __init__(self, tools: Sequence[Tool], toolsets: Collection[str], read_only: bool) -> None:
        self.tools = tools
        self._toolsets = frozenset(() if "all" in toolsets else toolsets)
        self._read_only = read_only
        self._routes = {
            tool.name: {
                action: Route(tool, action, operation, self._why_off(tool, operation))
                for action, operation in tool.operations.items()
            }
            for tool in tools
        }
        self._listing = lru_cache(maxsize=64)(self._describe)

    def __contains__(self, name: str) -> bool:
        return name in self._routes

    def problems(self) -> list[str]:
        known = sorted({name for tool in self.tools for name in tool.toolsets})
        counts = Counter(tool.name for tool in self.tools)
        return [
            *(
                f"--toolsets: '{name}' is not one of {', '.join(known)}."
                for name in sorted(self._toolsets.difference(known))
            ),
            *(f"Two tools are named {name}." for name, count in counts.items() if count > 1),
        ]

    def outlines(self) -> dict[str, ToolOutline]:
        return {
            tool.name: ToolOutline(
                actions=frozenset(filter(None, tool.operations)),
                uses_sessions=tool.name != "auth_login"
                and (
                    "plugins" not in tool.toolsets
                    or any(each.on_session for each in tool.operations.values())
                ),
            )
            for tool in self.tools
        }

    def find(self, name: str, action: object) -> Route | CallError:
        """The error is for a caller who has been authenticated, so it is not raised here."""
        routes = self._routes.get(name)
        if routes is None:
            return CallError(ErrorCode.INVALID_ARGUMENTS, self.unknown_tool(name))
        if route := routes.get(None) or (isinstance(action, str) and routes.get(action)):
            return route
        actions = [each for each in routes if each]
        hint = nearest(action, actions) if isinstance(action, str) else ""
        return CallError(
            ErrorCode.INVALID_ARGUMENTS,
            f"{name}: 'action' must be one of {', '.join(actions)}{hint}.",
        )

    def acts_on_session(self, name: str, action: str | None) -> bool:
        """For an action that is not known, whether all of the tool's do."""
        routes = self._routes.get(name, {})
        meant = [routes[action]] if action in routes else routes.values()
        return bool(meant) and all(route.operation.on_session for route in meant)

    def unknown_tool(self, name: str) -> str:
        if name in _SWITCHED_ON_BY:
            return f"{name} is off. The operator switches it on with {_SWITCHED_ON_BY[name]}."
        return f"There is no tool '{name[:60]}'{nearest(name, self._routes)}."

    def listing(
        self, may_call: Callable[[str, str | None, Access], bool], credential_argument: str | None
    ) -> list[dict[str, Any]]:
        """The tools and actions that `may_call` admits, as `tools/list` shows them."""
        shown = frozenset(
            (name, action)
            for name, routes in self._routes.items()
            for action, route in routes.items()
            if not route.switched_off
            and self._in_toolsets(route.tool)
            and may_call(name, action, route.operation.access)
        )
        return self._listing(shown, credential_argument)

    def _describe(
        self, shown: frozenset[tuple[str, str | None]], credential_argument: str | None
    ) -> list[dict[str, Any]]:
        return [
            _described(tool, actions, credential_argument)
            for tool in self.tools
            if (actions := [action for action in tool.operations if (tool.name, action) in shown])
        ]

    def _in_toolsets(self, tool: Tool) -> bool:
        return not self._toolsets or not self._toolsets.isdisjoint(tool.toolsets)

    def _why_off(self, tool: Tool, operation: Operation) -> str | None:
        if self._read_only and operation.access not in (*_CHANGES_NOTHING, Access.APPROVE):
            return READ_ONLY
        if not self._in_toolsets(tool) and _ALWAYS_CALLABLE not in tool.toolsets:
            return f"This server does not offer the toolset '{tool.toolsets[-1]}'."
        return None


def _described(
    tool: Tool, actions: list[str | None], credential_argument: str | None
) -> dict[str, Any]:
    schema = input_schema(tool, actions)
    if credential_argument:
        schema["properties"][credential_argument] = {"type": "string"}
    reads = all(tool.operations[action].access in _CHANGES_NOTHING for action in actions)
    destroys = any(tool.operations[action].destructive for action in actions)
    annotations = (
        mcp_types.ToolAnnotations(read_only_hint=True)
        if reads and not tool.writes
        else mcp_types.ToolAnnotations(read_only_hint=False, destructive_hint=destroys)
    )
    described = mcp_types.Tool(
        name=tool.name, description=tool.description, input_schema=schema, annotations=annotations
    )
    return described.model_dump(mode="json", by_alias=True, exclude_none=True)
