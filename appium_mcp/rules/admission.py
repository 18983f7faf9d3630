"""Every request's way in: authenticate, count, check scopes and policy, and afterwards audit."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import TypeVar

import structlog

from appium_mcp.rules.teams import Teams
from appium_mcp.settings import Settings
from appium_mcp_auth.plugin import AppiumAuthPlugin
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.failures import as_call_error
from appium_mcp_base.hooks import Hooks
from appium_mcp_base.identity import TEAM, Identity
from appium_mcp_devices.fence import AllowedApps
from appium_mcp_devices.owner import Owner

_T = TypeVar("_T")
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Permission:
    """Something that a caller may ask for, by the name that scopes and the audit log give it."""

    tool: str
    action: str | None
    access: Access
    switched_off: str | None = None
    """Why the operator lets nobody do it."""
    destructive: bool = False


@dataclass
class Admission:
    auth: AppiumAuthPlugin
    plugins: Sequence[Hooks]
    settings: Settings
    teams: Teams
    clock: Callable[[], float]

    def __post_init__(self) -> None:
        self.owner_of = lru_cache(maxsize=8192)(self._owner_of)

    async def admit(
        self, call: Call, work: Callable[[], Awaitable[_T]], switched_off: str | None = None
    ) -> _T:
        """Does the work once every plugin has let the call pass. Raises only CallError."""
        begun, failure = 0, None
        try:
            for plugin in self.plugins:
                begun += 1
                await plugin.before_call(call)
            if call.identity:
                await self.follow_teams()
            if switched_off:
                raise CallError(ErrorCode.NOT_ALLOWED, switched_off)
            return await work()
        except asyncio.CancelledError as error:
            failure = as_call_error(error, call.request_id)
            raise
        except Exception as error:
            failure = as_call_error(error, call.request_id)
            raise failure from None
        finally:
            for plugin in reversed(self.plugins[:begun]):
                try:
                    await plugin.after_call(call, failure)
                except Exception:
                    log.exception("after_call failed", requestId=call.request_id)

    async def recheck(
        self, credential: str, address: str, permissions: Iterable[Permission]
    ) -> Identity:
        """For a stream that was admitted once, and must stop when its caller's rights do."""
        identity = await self.auth.authenticator.authenticate(credential, address)
        self.require(identity, permissions)
        await self.follow_teams()
        return identity

    async def follow_teams(self) -> None:
        """Before `owner_of` is relied on, so that a member who was just removed is none."""
        if await self.teams.refresh():
            self.owner_of.cache_clear()

    def require(self, identity: Identity, permissions: Iterable[Permission]) -> None:
        for each in permissions:
            self.auth.authorizer.require(identity, each.tool, each.action, each.access)
            if each.switched_off:
                raise CallError(ErrorCode.NOT_ALLOWED, each.switched_off)

    def require_session_tool(self, call: Call) -> None:
        if call.tool not in self.auth.config.session_tools:
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "The operator has not listed this tool in APPIUM_MCP_AUTH_SESSION_TOOLS, "
                "so it cannot open sessions.",
            )

    async def require_still_valid(self, identity: Identity, teams: Iterable[str] = ()) -> None:
        """A waiter whose credential has ended would get a device that nobody can give back."""
        await self.auth.authenticator.callers.blocks.require_not_blocked(identity)
        if identity.key_id:
            await self.auth.authenticator.keys.require_active(identity.key_id)
        await self.follow_teams()
        if left := sorted(set(teams) - set(self.owner_of(identity).teams)):
            message = f"You left the team {left[0]} while this create waited. Create again."
            raise CallError(ErrorCode.NOT_ALLOWED, message)
        if identity.expires_at is not None and identity.expires_at <= self.clock():
            raise CallError(
                ErrorCode.INVALID_CREDENTIAL,
                "The credential expired while this create waited. Get a new one, and create again.",
                for_people="The credential expired while you waited. Get a new one, and try again.",
                retryable=True,
            )

    async def audit_task_end(self, call: Call, task_id: str, error: CallError | None) -> None:
        """A second line, for a call that was answered before its work was done."""
        notes = {**call.notes, "taskEnded": task_id}
        await self.auth.after_call(replace(call, notes=notes), error)

    def _owner_of(self, identity: Identity) -> Owner:
        rule = self.settings.require_session_id
        labels = set(identity.labels)
        teams = self.teams.with_member(labels)
        return Owner(
            id=identity.id,
            labels=frozenset(labels | {TEAM + team.name for team in teams}),
            teams=tuple(team.name for team in teams),
            team_quotas=tuple(
                (each.name, each.max_sessions) for each in teams if each.max_sessions
            ),
            max_sessions=self.auth.config.max_sessions,
            must_name_session=rule == "all" or (rule == "services" and identity.kind == "service"),
            name=identity.name,
        )

    def fence_of(self, identity: Identity) -> AllowedApps | None:
        """None for a caller that no rule names."""
        if not (rules := self.auth.config.apps):
            return None
        labels = self.owner_of(identity).labels
        named = [patterns for label, patterns in rules.items() if label in labels]
        return AllowedApps(tuple(dict.fromkeys(chain(*named)))) if named else None

    def owner(self, call: Call) -> Owner:
        return self.owner_of(identity_of(call))


def identity_of(call: Call) -> Identity:
    if call.identity is None:
        raise CallError(ErrorCode.MISSING_CREDENTIAL, "This tool needs a credential. Send one.")
    return call.identity
