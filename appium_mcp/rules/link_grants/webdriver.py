"""A link in place of a credential, for WebDriver clients that take only a URL."""

from appium_mcp.links import LinkRefused
from appium_mcp.rules.admit.admission import identity_of
from appium_mcp.rules.link_grants.credentials import held_credential, hold_credential
from appium_mcp.rules.services import Services
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.webdriver import WEBDRIVER_LINK_PATH

LINK_SECONDS = 8 * 3600

_PURPOSE = "webdriver"


async def mint_webdriver_link(services: Services, call: Call) -> tuple[str, float]:
    """The link, and when it expires, which is no later than its credential does."""
    held, expires_at = await hold_credential(services, call, services.clock() + LINK_SECONDS)
    claims = {"owner": identity_of(call).id, "held": held}
    token = await services.links.seal(_PURPOSE, claims, expires_at - services.clock())
    return services.public_url() + WEBDRIVER_LINK_PATH + token, expires_at


async def credential_behind(services: Services, token: str) -> str:
    try:
        claims = await services.links.open(_PURPOSE, token)
        if credential := await held_credential(services.store, claims["held"]):
            return credential
    except LinkRefused:
        pass
    raise CallError(
        ErrorCode.LINK_EXPIRED,
        "This link has expired or was changed.",
        for_agents="Ask for another with appium_devices webdriver_link.",
    )
