"""Which scopes a call needs, and whether an identity has them."""

from appium_mcp_auth.config import AuthConfig
from appium_mcp_base.call import Access
from appium_mcp_base.errors import Denial, ErrorCode
from appium_mcp_base.identity import Identity

READ_SCOPE = "appium:read"
ADMIN_SCOPE = "appium:admin"
APPROVE_SCOPE = "appium:approve"
HOST_SCOPE = "appium:host"
ADB_SCOPE = "appium:adb"

_FORMER_NAMES = {"mobile_clear_app": "appium_app_lifecycle.clear"}


def current_name(name: str) -> str:
    """The `tool.action` that a tool of earlier appium-mcp releases has become."""
    return _FORMER_NAMES.get(name, name)


class Authorizer:
    def __init__(self, config: AuthConfig) -> None:
        self._admin_role = config.admin_role
        self._by_level = {
            Access.ANY_CALLER: frozenset[str](),
            Access.READ: frozenset(config.default_scopes),
            Access.USE: frozenset(config.default_scopes),
            Access.ADMIN: frozenset([ADMIN_SCOPE]),
            Access.APPROVE: frozenset([APPROVE_SCOPE]),
            Access.ADB: frozenset([*config.default_scopes, ADB_SCOPE]),
        }
        self._by_tool: dict[str, dict[str | None, frozenset[str]]] = {}
        for name, scopes in config.tool_scopes.items():
            tool, _, action = current_name(name).partition(".")
            rules = self._by_tool.setdefault(tool, {})
            rules[action or None] = rules.get(action or None, frozenset()).union(scopes)

    def is_admin(self, identity: Identity) -> bool:
        return self._has_admin_role(identity) or ADMIN_SCOPE in identity.scopes

    def allows(self, identity: Identity, tool: str, action: str | None, access: Access) -> bool:
        if self._has_admin_role(identity):
            return True
        if (configured := self._configured(tool, action, access)) is not None:
            return configured <= identity.scopes
        return self._by_level[access] <= identity.scopes or (
            access is Access.READ and READ_SCOPE in identity.scopes
        )

    def require(self, identity: Identity, tool: str, action: str | None, access: Access) -> None:
        """Raises Denial, naming what is missing."""
        if self.allows(identity, tool, action, access):
            return
        configured = self._configured(tool, action, access)
        needed = configured or self._by_level[access]
        missing = " and ".join(sorted(needed - identity.scopes))
        if configured is None and access is Access.READ:
            missing = f"{READ_SCOPE}, or else {missing}"
        oauth = identity.method == "oauth"
        next_step = "Sign in again with it" if oauth else "Ask the operator for a key that has it"
        if identity.is_personal_key:
            next_step = "Sign in as yourself, or make a key that has it"
        what = f"{tool} ({action})" if action else tool
        raise Denial(
            ErrorCode.INSUFFICIENT_SCOPE,
            f"{what} needs the scope {missing}. {next_step}.",
            for_people=f"You may not do that. It needs the scope {missing}. {next_step}.",
            sign_in_for=tuple(sorted(needed)) if oauth else (),
        )

    def _has_admin_role(self, identity: Identity) -> bool:
        """A personal key keeps its owner's roles for the rules that name them, not for power."""
        return self._admin_role in identity.roles and not identity.is_personal_key

    def _configured(self, tool: str, action: str | None, access: Access) -> frozenset[str] | None:
        rules = self._by_tool.get(tool)
        if rules is None:
            return None
        if action in rules:
            return rules[action]
        if None in rules and access is Access.ADMIN:
            # A rule for a whole tool must not open its admin actions by the way.
            return rules[None] | {ADMIN_SCOPE}
        return rules.get(None)
