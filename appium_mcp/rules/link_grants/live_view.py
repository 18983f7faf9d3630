"""What a live link allows: one session, for a while, with the rights of whoever asked for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import starmap

from appium_mcp.links import LinkRefused
from appium_mcp.rules.admit.admission import Permission, identity_of
from appium_mcp.rules.link_grants.credentials import held_credential, hold_credential
from appium_mcp.rules.services import Services
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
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

_PURPOSE = "live"
_EMBEDDED = "embedded"
_ENDED_CREDENTIAL = (ErrorCode.INVALID_CREDENTIAL, ErrorCode.CALLER_BLOCKED, ErrorCode.RATE_LIMITED)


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


class LiveGrants:
    def __init__(
        self, services: Services, permission: Callable[[str, str | None], Permission]
    ) -> None:
        """A link is no way round a scope, a toolset or --read-only, which `permission` tells of."""
        self._services = services
        self._permission = permission

    async def mint(self, call: Call, record: SessionRecord, *, control: bool) -> tuple[str, float]:
        """The link, and when it expires."""
        services, rights = self._services, TO_WATCH + TO_CONTROL if control else TO_WATCH
        services.admission.require(identity_of(call), starmap(self._permission, rights))
        held, expires_at = await hold_credential(services, call, services.clock() + LINK_SECONDS)
        claims: dict[str, str | int | bool] = {
            "owner": identity_of(call).id,
            "session": record.id,
            "lease": record.lease_id,
            "control": control,
            "until": int(expires_at),
            "held": held,
        }
        token = await services.links.seal(_PURPOSE, claims, expires_at - services.clock())
        return services.public_url() + PATH + token, int(expires_at)

    async def open(self, token: str) -> Grant:
        """Raises LinkRefused."""
        claims = await self._services.links.open(_PURPOSE, token)
        credential = await held_credential(self._services.store, claims["held"])
        if credential is None:
            raise LinkRefused
        return Grant(
            claims["session"], claims["lease"], claims["control"], claims["until"], credential
        )

    async def session_of(
        self, grant: Grant, address: str, rights: tuple[Right, ...] = TO_WATCH
    ) -> Watched:
        """Asked again for every frame. Raises CallError once the grant is void."""
        services = self._services
        if services.clock() >= grant.expires_at:
            raise CallError(
                ErrorCode.LINK_EXPIRED, "This link has expired.", for_agents="Ask for a new one."
            )
        permissions = starmap(self._permission, rights)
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
