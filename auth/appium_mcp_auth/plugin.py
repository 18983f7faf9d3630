"""The plugin that guards every call: authenticate, rate, scope, and afterwards audit."""

import asyncio
from collections.abc import Callable

import structlog

from appium_mcp_auth.audit import AuditLog
from appium_mcp_auth.authenticator import Authenticator
from appium_mcp_auth.authorizer import Authorizer
from appium_mcp_auth.config import AuthConfig, load_config
from appium_mcp_auth.config_checks import (
    find_idle_names,
    find_problems,
    find_warnings,
    public_tools,
)
from appium_mcp_auth.rates import Rate, RateLimiter, network_of
from appium_mcp_auth.stderr_lines import StderrLines
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError
from appium_mcp_base.hooks import Hooks, Host, ServerOutline
from appium_mcp_base.identity import Identity

DEFAULT_PUBLIC_RATE = Rate(limit=600, window_ms=60_000)
# The gateway asks the first for itself. To refuse the second would take a busy caller's phones.
_NOT_COUNTED = (("auth_whoami", None), ("appium_task", "renew"))

log = structlog.get_logger(__name__)


class AppiumAuthPlugin(Hooks):
    """With `audit_sink`, audit lines go there in place of stderr. It must not block."""

    authenticator: Authenticator
    """There from `start` on."""

    def __init__(
        self, config: AuthConfig, *, audit_sink: Callable[[bytes], object] | None = None
    ) -> None:
        self.config = config
        self.authorizer = Authorizer(config)
        self._public_tools = public_tools(config)
        self._idle_names: list[str] = []
        self._audit_sink = audit_sink
        self._audit: AuditLog | None = None
        self._stderr: StderrLines | None = None
        self._limiter: RateLimiter | None = None

    def check(self, server: ServerOutline) -> list[str]:
        self._idle_names = list(find_idle_names(self.config, server))
        return list(find_problems(self.config, server))

    async def start(self, host: Host) -> None:
        config = self.config
        self.authenticator = Authenticator(config, host.store, host.clock)
        keys = await self.authenticator.keys.all()
        for warning in (*self._idle_names, *find_warnings(config, keys, host.clock())):
            log.warning(warning)
        shared_at = host.redis_url if config.rate_limit else None
        self._limiter = RateLimiter(config.rate_limit or DEFAULT_PUBLIC_RATE, shared_at, host.clock)
        if config.audit:
            if (sink := self._audit_sink) is None:
                self._stderr = StderrLines()
                sink = self._stderr.write
            self._audit = AuditLog(sink, host.clock)

    async def stop(self) -> None:
        if self._limiter:
            await self.authenticator.close()
            await self._limiter.close()
        if self._stderr:
            await asyncio.to_thread(self._stderr.close)

    async def before_call(self, call: Call) -> None:
        assert self._limiter, "The plugin has not been started."
        if call.tool in self._public_tools:
            await self._limiter.count(await self._public_counter(call))
        else:
            identity = await self.authenticator.authenticate(call.credential, call.client_address)
            call.identity = identity
            if self.config.rate_limit and (call.tool, call.action) not in _NOT_COUNTED:
                await self._limiter.count(identity.id)
            self.authorizer.require(identity, call.tool, call.action, call.access)
        call.admitted = True

    async def after_call(self, call: Call, error: CallError | None) -> None:
        if self._audit is None:
            return
        if error and call.identity is None:
            turn = self.authenticator.failures.audit_turn(call.client_address)
            if turn == "skip":
                return
            if turn == "last":
                call.notes["throttled"] = "failures from this address are being left out"
        self._audit.record(call, error)

    async def identify(
        self, credential: str, address: str, method: str, request_id: str
    ) -> Identity:
        """For a request that does nothing, such as a listing. Only a refusal is audited."""
        try:
            return await self.authenticator.authenticate(credential, address)
        except CallError as error:
            call = Call(method, None, Access.ANY_CALLER, {}, None, address, request_id)
            await self.after_call(call, error)
            raise

    def may_call(self, identity: Identity, tool: str, action: str | None, access: Access) -> bool:
        return tool in self._public_tools or self.authorizer.allows(identity, tool, action, access)

    def is_admin(self, identity: Identity) -> bool:
        return self.authorizer.is_admin(identity)

    async def _public_counter(self, call: Call) -> str:
        """A good key's login is counted apart, so that no neighbour's guessing locks it out."""
        if call.tool == "auth_login":
            call.identity = await self.authenticator.may_log_in(call.arguments.get("apiKey"))
        if call.identity:
            return f"login:{call.identity.id}"
        return f"address:{network_of(call.client_address)}"


def create_auth_plugin(config: AuthConfig) -> AppiumAuthPlugin:
    return AppiumAuthPlugin(config)


def create_auth_plugin_from_env() -> AppiumAuthPlugin:
    """From the environment and `./.env`. Raises ConfigError."""
    return AppiumAuthPlugin(load_config())
