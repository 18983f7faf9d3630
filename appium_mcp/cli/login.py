"""`login` and `logout`: single sign-on for the shell and the Python client."""

import asyncio
import json
import os
import socket
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from functools import partial
from typing import Annotated

from aiohttp import web
from cyclopts import Parameter
from pydantic import AfterValidator, ConfigDict
from yarl import URL

from appium_mcp.cli.flags import Flag
from appium_mcp.client.connection import McpClient
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.saved_logins import Login, SavedLogins
from appium_mcp.client.terminal import inert, note
from appium_mcp_auth.fields import Record
from appium_mcp_auth.oauth.issuer import SecureUrl, check_loopback_redirect
from appium_mcp_auth.sign_in import (
    Attempt,
    Provider,
    Registration,
    SignInFailed,
    Tokens,
    code_in,
    whole_number,
)
from appium_mcp_base.environment import read_environment
from appium_mcp_base.http.conventions import SIGN_IN_PATH
from appium_mcp_base.waiting import within

BROWSER_WAIT_SECONDS = 10 * 60

_PLAIN = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
USUAL_INTERVAL_SECONDS = 5
MAX_CODE_SECONDS = 30 * 60


class _ShellClient(Record):
    model_config = ConfigDict(extra="ignore")

    issuer: SecureUrl
    client_id: str
    scopes: tuple[str, ...]
    parameters: dict[str, str]
    redirect_uri: Annotated[str, AfterValidator(check_loopback_redirect)]


async def login(
    url: str | None = None,
    *,
    device_code: Flag = False,
    browser: Annotated[bool | None, Parameter(show_default=False)] = None,
    provider: str | None = None,
) -> None:
    """Sign in with your company's identity provider.

    `call`, `run`, the Python client and the rest then need no APPIUM_MCP_TOKEN.

    For example: `appium-mcp-auth login https://phones.example.com`

    Args:
        url: The lab's URL. By default APPIUM_MCP_URL, or else the lab of the last sign-in.
        device_code: Show a code to enter on any device. The default where there is no browser.
        browser: Open this machine's browser, or with --no-browser only print the address for it.
        provider: Its name, where the lab has several.
    """
    environment = read_environment()
    given_token = environment.pop("APPIUM_MCP_TOKEN", None)
    if device_code and browser:
        raise UsageError("Give --device-code or --browser, not both.")
    lab = McpClient(environment, url)
    client = await _client_of(lab, provider)
    try:
        tokens = await _sign_in(client, device_code, browser)
    except SignInFailed as failed:
        raise CallFailed(failed.code, f"You are not signed in. {failed}") from None
    who = await _keep(lab, environment, client, tokens)
    print(inert(f"Signed in to {lab.origin} as {who}."))
    if not tokens.refresh:
        note(f"The provider gave no refresh token, so this ends in {tokens.seconds / 60:.0f} min.")
    if given_token:
        note("APPIUM_MCP_TOKEN is set, and is used in place of this sign-in until you unset it.")


def logout(url: str | None = None) -> None:
    """Forget a sign-in, and ask its provider to end it.

    For example: `appium-mcp-auth logout`

    Args:
        url: The lab's URL. By default APPIUM_MCP_URL, or else the lab of the last sign-in.
    """
    environment = read_environment()
    environment.pop("APPIUM_MCP_TOKEN", None)
    origin = McpClient(environment, url).origin
    ended = SavedLogins(environment).remove(origin)
    print(f"Signed out of {origin}." if ended else f"You were not signed in to {origin}.")
    if ended and (refresh_token := ended.refresh_token):
        try:
            ended.at_provider(lambda provider: provider.revoke(refresh_token))
        except SignInFailed as failed:
            note(f"The token is deleted here, but was not revoked. {failed}")


async def _keep(
    lab: McpClient, environment: dict[str, str], client: _ShellClient, tokens: Tokens
) -> str:
    """Gives the name that the lab knows the person by."""
    if tokens.id_token:
        proof = {"accessToken": tokens.access, "idToken": tokens.id_token}
        with suppress(CallFailed):  # The lab then shows the subject in place of a name.
            await lab.post(SIGN_IN_PATH + "name", proof)
    # Nothing is kept until the lab has accepted it.
    signed_in = McpClient(environment | {"APPIUM_MCP_TOKEN": tokens.access}, lab.url)
    who = (await signed_in.call("auth_whoami", {})).data
    kept = Login(lab.url, client.issuer, client.client_id, client.parameters).holding(tokens)
    SavedLogins(environment).save(lab.origin, kept)
    return str(who.get("name", who["subject"]))


async def _client_of(lab: McpClient, wanted: str | None) -> _ShellClient:
    try:
        offered = json.loads(await lab.get(SIGN_IN_PATH + "providers"))["providers"]
        clients = {
            str(each["name"]): _ShellClient.model_validate(each["shell"])
            for each in offered
            if each["shell"]
        }
    except CallFailed as failed:
        if failed.code != "not_found":
            raise
        clients = {}
    except (ValueError, LookupError, TypeError):
        raise CallFailed("unavailable", f"{lab.origin} did not answer as a lab does.") from None
    if not clients:
        raise CallFailed(
            "not_supported",
            f"{lab.origin} has no single sign-on for the shell. Set APPIUM_MCP_TOKEN to a key, or "
            "ask its operator for `signIn.shellClientId` in APPIUM_MCP_AUTH_OAUTH.",
        )
    chosen = [
        client
        for name, client in clients.items()
        if not wanted or name.casefold() == wanted.casefold()
    ]
    if len(chosen) != 1:
        raise UsageError(f"Give --provider with one of: {', '.join(clients)}.")
    return chosen[0]


async def _sign_in(client: _ShellClient, device_code: bool, browser: bool | None) -> Tokens:
    provider = await Provider.discover(
        Registration(client.issuer, client.client_id, client.scopes, client.parameters)
    )
    if device_code or (browser is None and provider.offers_device_codes and not has_browser()):
        return await sign_in_by_device_code(provider)
    return await sign_in_by_redirect(
        provider, client.redirect_uri, open_browser=browser is not False
    )


def has_browser() -> bool:
    """Over SSH, a browser that Python finds is a text one, or is on a screen that nobody sees."""
    if "SSH_CONNECTION" in os.environ:
        return False
    if sys.platform == "linux":
        return not {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"}.isdisjoint(os.environ)
    return True


async def sign_in_by_redirect(provider: Provider, registered: str, *, open_browser: bool) -> Tokens:
    """The browser comes back to a loopback port (RFC 8252).

    `registered` is the redirect URI. Without a port in it, any free one is taken.
    """
    attempt, address = Attempt(), URL(registered)
    try:
        listener = socket.create_server(("127.0.0.1", address.explicit_port or 0))
    except OSError as error:
        raise SignInFailed(
            f"Port {address.port} cannot be opened ({error.strerror}). "
            "Free it, or use --device-code."
        ) from None
    redirect_uri = registered
    if not address.explicit_port:
        redirect_uri = str(address.with_port(listener.getsockname()[1]))
    outcome, answered = asyncio.Future[Tokens](), asyncio.Event()
    plain = partial(web.Response, headers=_PLAIN)

    async def callback(request: web.Request) -> web.Response:
        # Any page can send the browser here, so a stray request must not end the wait.
        if answered.is_set() or not attempt.is_answered_by(request.query):
            return plain(status=400, text="This is not the sign-in that the terminal waits for.\n")
        answered.set()
        try:
            code = code_in(request.query, provider.metadata)
            outcome.set_result(await provider.redeem(code, attempt, redirect_uri))
        except SignInFailed as failed:
            outcome.set_exception(failed)
            return plain(status=400, text=f"You are not signed in. {failed}\n")
        return plain(text="You can close this tab, and go back to the terminal.\n")

    app = web.Application()
    app.router.add_get(address.path, callback, allow_head=False)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        url = provider.authorization_url(attempt, redirect_uri)
        note(f"Sign in at this address, in a browser on this machine:\n\n  {url}\n")
        if open_browser:  # Some launchers do not return until the browser is closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        return await within(asyncio.shield(outcome), BROWSER_WAIT_SECONDS)
    except TimeoutError:
        raise SignInFailed(f"No answer came in {BROWSER_WAIT_SECONDS // 60} minutes.") from None
    finally:
        await runner.cleanup()


async def sign_in_by_device_code(provider: Provider) -> Tokens:
    """With a code that is entered on any device (RFC 8628)."""
    if not provider.offers_device_codes:
        raise SignInFailed("The identity provider has no device codes. Leave out --device-code.")
    try:
        asked = await provider.ask_for_device_code()
    except SignInFailed as failed:
        message = f"{failed} If it allows no device codes, use --browser."
        raise SignInFailed(message, outage=failed.retryable) from None
    address = asked.get("verification_uri_complete") or asked.get("verification_uri")
    if not (address and asked.get("user_code") and asked.get("device_code")):
        raise SignInFailed("The identity provider's answer has no device code.")
    note(
        f"On any device, open\n\n  {address}\n\nand enter or confirm the code {asked['user_code']}"
    )
    interval = whole_number(asked.get("interval")) or USUAL_INTERVAL_SECONDS
    lifetime = whole_number(asked.get("expires_in")) or MAX_CODE_SECONDS
    deadline = time.monotonic() + min(lifetime, MAX_CODE_SECONDS)
    while time.monotonic() + interval < deadline:
        await asyncio.sleep(interval)
        try:
            return await provider.redeem_device_code(str(asked["device_code"]))
        except SignInFailed as failed:
            if failed.answer == "slow_down" or failed.retryable:
                interval += USUAL_INTERVAL_SECONDS
            elif failed.answer != "authorization_pending":
                raise
    raise SignInFailed("The code expired before it was confirmed. Run the command again.")
