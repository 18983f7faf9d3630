"""Sealed links that stand for a caller's credential: for the live view, and for WebDriver.

An API key is exchanged for a session token, so no link holds a lasting secret. An OAuth token can
be too long for a URL: it goes to the store, encrypted with a key that only the link has.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any

from appium_mcp.links import BearersTexts, LinkRefused
from appium_mcp.rules.admission import Permission, identity_of
from appium_mcp.rules.services import Services
from appium_mcp_auth.authenticator import bare_credential
from appium_mcp_auth.keys.tokens import TOKEN_PREFIX
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.conventions import WEBDRIVER_LINK_PATH
from appium_mcp_devices.fence import AllowedApps
from appium_mcp_devices.session_record import SessionRecord

LINK_SECONDS = 15 * 60
PATH = "/links/live/"

Right = tuple[str, str | None]
"""A tool and its action."""

TO_WATCH: tuple[Right, ...] = (("appium_devices", "live_view"), ("appium_screenshot", None))
TO_INSPECT: tuple[Right, ...] = (("appium_snapshot", None),)
TO_CONTROL: tuple[Right, ...] = (("appium_gesture", "tap"),)

EMBEDDED_PATH = "/links/embedded/"
"""The same view for a page in an MCP client, whose origin cannot be known."""

_LIVE = "live"
_EMBEDDED = "embedded"
_ENDED_CREDENTIAL = (ErrorCode.INVALID_CREDENTIAL, ErrorCode.CALLER_BLOCKED, ErrorCode.RATE_LIMITED)

WEBDRIVER_LINK_SECONDS = 8 * 3600

_KEY_PREFIX = "key:"
_OAUTH_TOKENS = "live-tokens/"


@dataclass(frozen=True, slots=True)
class Grant:
    session_id: str
    lease_id: str
    """An attached session can come back under its old id; its old links must not."""
    control: bool
    expires_at: float
    credential: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Watched:
    record: SessionRecord
    fence: AllowedApps | None
    """That of the link's maker."""


@dataclass
class LiveGrants:
    """A live link allows one session, for a while, with the rights of whoever asked for it."""

    services: Services
    permission: Callable[[str, str | None], Permission]
    """It tells of scopes, toolsets and --read-only, which a link is no way round."""

    async def mint(self, call: Call, record: SessionRecord, *, control: bool) -> tuple[str, float]:
        """The link, and when it expires."""
        services, rights = self.services, TO_WATCH + TO_CONTROL if control else TO_WATCH
        services.admission.require(identity_of(call), starmap(self.permission, rights))
        claims = {"session": record.id, "lease": record.lease_id}
        token, expires_at = await _seal(
            services, call, _LIVE, LINK_SECONDS, control=control, **claims
        )
        return services.public_url() + PATH + token, int(expires_at)

    async def open(self, token: str) -> Grant:
        """Raises LinkRefused."""
        credential, claims = await _open(self.services, _LIVE, token)
        return Grant(
            claims["session"], claims["lease"], claims["control"], claims["until"], credential
        )

    async def session_of(
        self, grant: Grant, address: str, rights: tuple[Right, ...] = TO_WATCH
    ) -> Watched:
        """Asked again for every frame. Raises CallError once the grant is void."""
        services = self.services
        if services.clock() >= grant.expires_at:
            raise CallError(
                ErrorCode.LINK_EXPIRED, "This link has expired.", for_agents="Ask for a new one."
            )
        permissions = starmap(self.permission, rights)
        try:
            identity = await services.admission.recheck(grant.credential, address, permissions)
        except CallError as error:
            if error.code not in _ENDED_CREDENTIAL:
                raise
            raise CallError(
                ErrorCode.INVALID_CREDENTIAL,
                "The credential that this link was made with has ended.",
                for_people="Its maker has signed out, or lost access.",
            ) from None
        record = await services.lab.ownership.resolve(
            services.admission.owner_of(identity), grant.session_id
        )
        if record.lease_id != grant.lease_id:
            raise CallError(ErrorCode.SESSION_ENDED, "The session has ended.")
        return Watched(record, services.admission.fence_of(identity))


async def embedded_link(services: Services, live_link: str) -> str:
    """It wraps the live link, which alone decides what may be done and for how long."""
    wrapped = {"token": live_link.rpartition(PATH)[2]}
    token = await services.links.seal(_EMBEDDED, wrapped, LINK_SECONDS)
    return services.public_url() + EMBEDDED_PATH + token


async def token_within(services: Services, embedded_token: str) -> str:
    return str((await services.links.open(_EMBEDDED, embedded_token))["token"])


async def mint_webdriver_link(services: Services, call: Call) -> tuple[str, float]:
    """For WebDriver clients that take only a URL. The link, and when it expires."""
    token, expires_at = await _seal(services, call, "webdriver", WEBDRIVER_LINK_SECONDS)
    return services.public_url() + WEBDRIVER_LINK_PATH + token, expires_at


async def credential_behind(services: Services, token: str) -> str:
    with suppress(LinkRefused):
        return (await _open(services, "webdriver", token))[0]
    raise CallError(
        ErrorCode.LINK_EXPIRED,
        "This link has expired or was changed.",
        for_agents="Ask for another with appium_devices webdriver_link.",
    )


async def _seal(
    services: Services, call: Call, purpose: str, seconds: float, **more: str | bool
) -> tuple[str, float]:
    """A token that stands for the call's credential, and when it expires, which is no later."""
    identity, held, now = identity_of(call), bare_credential(call.credential), services.clock()
    until = min(now + seconds, identity.expires_at or math.inf)
    if identity.method == "api_key":
        issued = await services.auth.authenticator.login(held, call.client_address)
        held, until = issued.token, min(until, issued.expires_at)
    elif identity.method == "oauth":
        kept = BearersTexts(services.store, _OAUTH_TOKENS)
        held = _KEY_PREFIX + await kept.put(held, until - now)
    claims: dict[str, str | int] = {"owner": identity.id, "held": held, "until": int(until), **more}
    return await services.links.seal(purpose, claims, until - services.clock()), until


async def _open(services: Services, purpose: str, token: str) -> tuple[str, dict[str, Any]]:
    """The credential, and the claims. Raises LinkRefused."""
    claims = await services.links.open(purpose, token)
    if not (held := claims["held"]).startswith(TOKEN_PREFIX):
        held = await BearersTexts(services.store, _OAUTH_TOKENS).get(held.removeprefix(_KEY_PREFIX))
    if held is None:
        raise LinkRefused
    return held, claims
