"""Signing in with a code that is entered on any device (RFC 8628)."""

import asyncio
import time

from appium_mcp.client.terminal import note
from appium_mcp_auth.sign_in import Provider, SignInFailed, Tokens, whole_number

USUAL_INTERVAL_SECONDS = 5
MAX_WAIT_SECONDS = 30 * 60


async def sign_in_by_device_code(provider: Provider) -> Tokens:
    if not provider.offers_device_codes:
        raise SignInFailed("The identity provider has no device codes. Leave out --device-code.")
    try:
        asked = await provider.ask_for_device_code()
    except SignInFailed as failed:
        message = f"{failed} If it allows no device codes, use --browser."
        raise SignInFailed(message, outage=failed.outage) from None
    address = asked.get("verification_uri_complete") or asked.get("verification_uri")
    if not (address and asked.get("user_code") and asked.get("device_code")):
        raise SignInFailed("The identity provider's answer has no device code.")
    note(
        f"On any device, open\n\n  {address}\n\nand enter or confirm the code {asked['user_code']}"
    )
    interval = whole_number(asked.get("interval")) or USUAL_INTERVAL_SECONDS
    lifetime = whole_number(asked.get("expires_in")) or MAX_WAIT_SECONDS
    deadline = time.monotonic() + min(lifetime, MAX_WAIT_SECONDS)
    while time.monotonic() + interval < deadline:
        await asyncio.sleep(interval)
        try:
            return await provider.redeem_device_code(str(asked["device_code"]))
        except SignInFailed as failed:
            if failed.code == "slow_down" or failed.outage:
                interval += USUAL_INTERVAL_SECONDS
            elif failed.code != "authorization_pending":
                raise
    raise SignInFailed("The code expired before it was confirmed. Run the command again.")
