"""The settings, checked against the server that they are for."""

import difflib
from collections.abc import Collection, Iterator

from appium_mcp_auth.authorizer import current_name
from appium_mcp_auth.config import AuthConfig, variable
from appium_mcp_auth.key_record import MIN_SECRET_LENGTH
from appium_mcp_auth.keys.states import Key
from appium_mcp_base.hooks import ServerOutline

# They describe or end the credential presented, so listing them as public changes nothing.
_ABOUT_THE_CREDENTIAL = frozenset(["auth_whoami", "auth_logout"])


def public_tools(config: AuthConfig) -> frozenset[str]:
    return frozenset(config.public_tools) - _ABOUT_THE_CREDENTIAL


def find_idle_names(config: AuthConfig, server: ServerOutline) -> Iterator[str]:
    """Names that open nothing, and so earn only a warning."""
    for field in ("public_tools", "session_tools"):
        if field in config.model_fields_set:
            yield from _unknown(field, getattr(config, field), server.tools)
    for name in sorted(_ABOUT_THE_CREDENTIAL.intersection(config.public_tools)):
        yield f"{variable('public_tools')}: {name} still needs a credential."


def find_problems(config: AuthConfig, server: ServerOutline) -> Iterator[str]:
    """What must stop start-up."""
    tools = server.tools
    actions = [f"{name}.{action}" for name, tool in tools.items() for action in tool.actions]
    scoped = [current_name(name) for name in config.tool_scopes]
    yield from _unknown("tool_scopes", scoped, [*tools, *actions])
    confirmed = [current_name(name) for name in config.confirm]
    yield from _unknown("confirm", confirmed, [*tools, *actions, "destructive"])
    for name in confirmed:
        tool = name.partition(".")[0]
        if tool in (*public_tools(config), *_ABOUT_THE_CREDENTIAL, "appium_approvals"):
            yield f"{variable('confirm')}: {name} cannot wait for an approval. Leave it out."
    for name in sorted(public_tools(config)):
        if name in tools and tools[name].uses_sessions:
            yield f"{variable('public_tools')}: {name} must know its caller; it cannot be public."
        elif any(scoped_name.partition(".")[0] == name for scoped_name in scoped):
            yield f"{variable('tool_scopes')}: {name} is public, so no scope would be checked."
    if config.argument in config.session_id_args:
        yield f"{variable('argument')}: {config.argument} already carries a session id."
    if not server.loopback_only:
        for record in config.api_keys:
            if record.has_short_secret:
                yield (
                    f"{variable('api_keys')}: the secret of {record.id} has fewer than "
                    f"{MIN_SECRET_LENGTH} characters, and this server can be reached from other "
                    "hosts. Make a key with `keygen`."
                )


def find_warnings(config: AuthConfig, keys: list[Key], now: float) -> Iterator[str]:
    """What works, but perhaps not as the operator means it to."""
    if not config.oauth and all(key.state(now) != "active" for key in keys):
        yield (
            "No usable credential is configured or saved, so every protected call is denied. "
            "Make a key with `appium-mcp-auth keygen --save`."
        )
    if not config.enforce_ownership:
        yield (
            f"{variable('enforce_ownership')} is false: "
            "any caller can drive any session whose id it knows."
        )
    subjects = {f"key:{key.record.subject}" for key in keys}
    roles = {f"role:{role}" for key in keys for role in key.record.roles}
    for label in sorted(config.apps.keys() - subjects - roles):
        if label.startswith("key:") or not config.oauth:
            yield f"{variable('apps')}: no key is {label}, so that rule fences nobody yet."
    by_id = {key.record.id: key for key in keys}
    for record in config.api_keys:
        key, name = by_id[record.id], f"The key {record.id} in {variable('api_keys')}"
        if key.source == "saved" and key.record.to_json() != record.to_json():
            yield f"{name} is ignored, since a saved key has that id."
        elif (state := key.state(now)) != "active":
            yield f"{name} is {state}. Remove it, and give its successor a new id."
        elif record.has_short_secret:
            yield (
                f"{name} has a secret of fewer than {MIN_SECRET_LENGTH} characters, "
                "which is accepted on loopback only."
            )


def _unknown(field: str, names: Collection[str], known: Collection[str]) -> Iterator[str]:
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1)
            advice = f" Did you mean {nearest[0]}?" if nearest else ""
            yield f"{variable(field)}: there is no tool or action {name}.{advice}"
