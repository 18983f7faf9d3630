"""`login` and `logout`: single sign-on for the shell and the Python client."""

import asyncio
import json
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter
from pydantic import AfterValidator, ConfigDict, ValidationError

from appium_mcp.cli.calls import reporting_errors
from appium_mcp.cli.flags import Flag
from appium_mcp.cli.login.browser import has_browser, sign_in_by_redirect
from appium_mcp.cli.login.device_code import sign_in_by_device_code
from appium_mcp.client.connection import McpClient
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.saved_logins import Login, SavedLogins
from appium_mcp.client.terminal import inert, note
from appium_mcp_auth.fields import Record
from appium_mcp_auth.oauth.issuer import SecureUrl, check_loopback_redirect
from appium_mcp_auth.sign_in import Provider, Registration, SignInFailed, Tokens
from appium_mcp_base.environment import read_environment
from appium_mcp_base.http.conventions import SIGN_IN_PATH


class _ShellClient(Record):
    model_config = ConfigDict(extra="ignore")

    issuer: SecureUrl
    client_id: str
    scopes: tuple[str, ...]
    parameters: dict[str, str]
    redirect_uri: Annotated[str, AfterValidator(check_loopback_redirect)]


def login(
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
    environment = dict(read_environment())
    given_token = environment.pop("APPIUM_MCP_TOKEN", None)
    with reporting_errors(as_json=False):
        if device_code and browser:
            raise UsageError("Give --device-code or --browser, not both.")
        lab = McpClient(environment, url)
        try:
            who, tokens = asyncio.run(_log_in(lab, environment, provider, device_code, browser))
        except SignInFailed as failed:
            code = "unavailable" if failed.outage else "invalid_credential"
            raise CallFailed(code, f"You are not signed in. {failed}") from None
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
    environment = dict(read_environment())
    environment.pop("APPIUM_MCP_TOKEN", None)
    with reporting_errors(as_json=False):
        origin = McpClient(environment, url).origin
        ended = SavedLogins(environment).remove(origin)
    print(f"Signed out of {origin}." if ended else f"You were not signed in to {origin}.")
    if ended and (refresh_token := ended.refresh_token):
        try:
            ended.at_provider(lambda provider: provider.revoke(refresh_token))
        except SignInFailed as failed:
            note(f"The token is deleted here, but was not revoked. {failed}")


async def _log_in(
    lab: McpClient,
    environment: dict[str, str],
    provider: str | None,
    device_code: bool,
    browser: bool | None,
) -> tuple[str, Tokens]:
    """With the name that the lab knows the person by."""
    client = await _client_of(lab, provider)
    tokens = await _sign_in(client, device_code, browser)
    if tokens.id_token:
        proof = {"accessToken": tokens.access, "idToken": tokens.id_token}
        with suppress(CallFailed):  # The lab then shows the subject in place of a name.
            await lab.post(SIGN_IN_PATH + "name", proof)
    # Nothing is kept until the lab has accepted it.
    signed_in = McpClient(environment | {"APPIUM_MCP_TOKEN": tokens.access}, lab.url)
    who = (await signed_in.call("auth_whoami", {})).data
    kept = Login(lab.url, client.issuer, client.client_id, client.parameters).holding(tokens)
    SavedLogins(environment).save(lab.origin, kept)
    return str(who.get("name", who["subject"])), tokens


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
    except (ValueError, LookupError, TypeError, ValidationError):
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
