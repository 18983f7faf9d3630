"""The manual's entry for each provider, with a token in the shape that the provider documents."""

import json
import re

import pytest

from appium_mcp_auth.config import load_config
from appium_mcp_auth.oauth.claims import identify
from appium_mcp_auth.sign_in import offers_in
from appium_mcp_base.errors import ConfigError
from tests.gateway.front import running_front
from tests.support.programs import ROOT

URL = "https://phones.example.com/sse"
MANUAL = (ROOT / "docs" / "oauth.md").read_text()
USE = "openid appium:use"

# The claims, the scope to ask for, and the `resource` to send.
PROVIDERS = {
    "Auth0": (
        {
            "aud": [URL, "https://example.auth0.com/userinfo"],
            "scope": USE,
            "https://phones.example.com/roles": ["qa"],
        },
        "appium:use",
        URL,
    ),
    "Keycloak": (
        {"aud": URL, "typ": "Bearer", "scope": USE, "realm_access": {"roles": ["qa"]}},
        "appium:use",
        URL,
    ),
    "Entra ID": (
        {"aud": "API-CLIENT-ID", "sub": "other", "oid": "1", "scp": "appium:use", "roles": ["qa"]},
        "api://API-CLIENT-ID/appium:use",
        None,
    ),
    "Okta": ({"aud": URL, "scp": USE.split(), "groups": ["qa"]}, "appium:use", URL),
    "Cognito": (
        {
            "token_use": "access",
            "client_id": "SHELL-CLIENT-ID",
            "scope": "openid phones/appium:use",
            "cognito:groups": ["qa"],
        },
        "phones/appium:use",
        None,
    ),
}


def configured(heading, **changes):
    def under(title):
        text = MANUAL.partition(f"# {title}\n")[2].partition("\n##")[0]
        return text, json.loads(re.search(r"```json\n(.*?)```", text, re.DOTALL)[1])

    text, entry = under(heading)
    entry["signIn"] = under("Single sign-on")[1] | changes
    variables = dict(re.findall(r"^(APPIUM_MCP_\w+)=(.*)", text, re.MULTILINE))
    return load_config(variables | {"APPIUM_MCP_AUTH_OAUTH": json.dumps(entry)})


@pytest.mark.parametrize("name", PROVIDERS)
def test_the_manuals_entry_asks_as_the_provider_wants_and_admits_its_token(name):
    claims, scope, resource = PROVIDERS[name]
    config = configured(name)
    [offer] = offers_in(config)
    assert (offer.dashboard.scopes, offer.dashboard.parameters.get("resource")) == (
        (scope,),
        resource,
    )
    person = identify({"sub": "1", **claims}, config.oauth, 0)
    assert (person.subject, person.kind, person.roles) == ("1", "user", {"qa"})
    assert "appium:use" in person.scopes


def test_the_shell_never_asks_to_approve():
    [offer] = offers_in(configured("Okta", scopes=["appium:use", "api://lab/appium:approve"]))
    assert (len(offer.dashboard.scopes), list(offer.shell.scopes)) == (2, ["appium:use"])


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"shellClientId": "dashboard"}, "can keep no secret"),
        ({"parameters": {"state": "fixed"}}, "state cannot be set"),
        ({"shellRedirectUri": "https://example.com/callback"}, "such as http://127.0.0.1"),
    ],
)
def test_a_mistake_stops_start_up(changes, said):
    with pytest.raises(ConfigError, match=said):
        configured("Okta", **changes)


async def test_the_gateway_advertises_qualified_scopes_and_admits_plain_ones(tmp_path, issuer):
    advertised = "api://lab/appium:use"
    async with running_front(
        tmp_path, oauth=[issuer.entry()], advertised_scopes=advertised
    ) as front:
        assert f'scope="{advertised}"' in (await front.post(None)).headers["WWW-Authenticate"]
        metadata = await front.lab.http.get(
            f"{front.origin}/.well-known/oauth-protected-resource/sse"
        )
        assert (await metadata.json())["scopes_supported"] == [advertised]
        assert (await front.post(issuer.token(), "appium_devices", action="list")).status == 200
        for_admins = await front.post(issuer.token(), "auth_keys", action="list")
        assert 'scope="api://lab/appium:admin"' in for_admins.headers["WWW-Authenticate"]
