"""What the server decides, as a client of the gateway sees it."""

import json

import pytest

from appium_mcp_auth.authenticator import MAX_CREDENTIAL_LENGTH
from appium_mcp_auth.rates import FAILURES_PER_ADDRESS
from tests.auth.issuer import running_issuer
from tests.gateway.front import bearer, running_front
from tests.gateway.relay import tool_call
from tests.support.lab import token

METADATA = "/.well-known/oauth-protected-resource"
CREATE = {"tool": "appium_session_management", "action": "create", "platform": "android"}
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}
CANCELLED = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}


@pytest.fixture
async def issuer():
    async with running_issuer() as issuer:
        yield issuer


@pytest.fixture
async def front(tmp_path, issuer):
    async with running_front(tmp_path, oauth=[issuer.entry()]) as front:
        yield front


async def error_of(response):
    return (await response.json())["error"]["data"]


async def test_with_keys_only_nothing_points_a_client_at_oauth(tmp_path):
    async with running_front(tmp_path) as front:
        for path in (METADATA, f"{METADATA}/sse", "/.well-known/oauth-authorization-server"):
            response = await front.lab.http.get(front.origin + path)
            assert (response.status, response.content_type) == (404, "application/json")
        missing, wrong = await front.post(None), await front.post(token("first") + "x")
    assert (missing.status, wrong.status) == (401, 401)
    assert missing.headers["WWW-Authenticate"] == 'Bearer realm="appium-mcp-auth"'
    assert wrong.headers["WWW-Authenticate"].endswith('"appium-mcp-auth", error="invalid_token"')
    assert "API key is not valid" in (await wrong.json())["error"]["message"]


@pytest.mark.parametrize("path", ["/sse", "/mcp"])
async def test_the_401_at_initialize_leads_to_the_issuer(front, issuer, path):
    response = await front.lab.http.post(front.origin + path, json=INITIALIZE)
    assert response.status == 401
    assert response.headers["WWW-Authenticate"] == (
        'Bearer realm="appium-mcp-auth", scope="appium:use", '
        f'resource_metadata="{front.origin}{METADATA}{path}"'
    )
    metadata = await (await front.lab.http.get(front.origin + METADATA + path)).json()
    assert metadata["resource"] == front.origin + path
    assert metadata["authorization_servers"] == [issuer.url]


async def test_metadata_has_no_empty_list(tmp_path, issuer):
    async with running_front(tmp_path, oauth=[issuer.entry()], default_scopes=()) as front:
        metadata = await (await front.lab.http.get(f"{front.origin}{METADATA}/sse")).json()
    assert metadata["authorization_servers"] == [issuer.url]
    assert "scopes_supported" not in metadata


async def test_malformed_arguments_are_not_taken_for_a_missing_header(front):
    message = {**tool_call(), "params": {"name": "auth_whoami", "arguments": []}}
    response = await front.lab.http.post(front.url, json=message, headers=bearer(token("first")))
    assert (response.status, (await response.json())["error"]["code"]) == (200, -32602)


async def test_a_bad_token_gets_401_on_every_kind_of_request(front, issuer):
    http = front.lab.http
    for bad in ("x", "e30.e30.", "é", issuer.token(exp=1), issuer.token(aud="x"), "st_x"):
        headers = bearer(bad)
        for response in (
            await front.post(bad),
            await http.post(front.url, json=INITIALIZE, headers=headers),
            await http.post(front.url, json=[tool_call("auth_whoami")] * 2, headers=headers),
            await front.post(bad, "no_such_tool"),
            await http.post(front.url, json=CANCELLED, headers=headers),
            await http.post(front.url, json=[CANCELLED], headers=headers),
            await http.get(front.url, headers=headers),
            await http.post(f"{front.url}?sessionId=x", json=INITIALIZE, headers=headers),
        ):
            assert response.status == 401
            assert 'error="invalid_token"' in response.headers["WWW-Authenticate"]
            assert (await error_of(response))["code"] == "invalid_credential"


async def test_too_few_scopes_are_403_only_where_signing_in_again_helps(front, issuer):
    response = await front.post(issuer.token(scope="appium:read"), **CREATE)
    assert response.status == 403
    challenge = response.headers["WWW-Authenticate"]
    assert 'error="insufficient_scope", scope="appium:use", resource_metadata=' in challenge
    keyed = await front.post(token("reader"), **CREATE)
    assert (keyed.status, (await keyed.json())["result"]["isError"]) == (200, True)
    assert "X-Appium-Mcp-Denial" not in keyed.headers


async def test_an_issuer_that_is_down_is_no_invalid_credential(front, issuer):
    issuer.down = True
    error = await front.caller_with(issuer.token()).refused("auth_whoami")
    assert (error["code"], error["retryable"]) == ("unavailable", True)
    stream = await front.lab.http.get(front.url, headers=bearer(issuer.token()))
    assert (stream.status, (await error_of(stream))["retryable"]) == (503, True)


async def test_a_rate_limit_is_429_with_the_time_to_wait(tmp_path):
    async with running_front(tmp_path, rate_limit="1/60000") as front:
        listing = {
            "tool": "appium_devices",
            "action": "list",
            "headers": {"X-Request-Id": "request-1"},
        }
        first, second = [await front.post(token("first"), **listing) for _ in "ab"]
    assert (first.status, second.status) == (200, 429)
    assert 50 < int(second.headers["Retry-After"]) <= 60
    assert second.headers["X-Request-Id"] == front.lab.audit[-1]["requestId"] == "request-1"


@pytest.mark.promise(16)
async def test_failures_count_against_the_client_and_not_the_gateway(tmp_path):
    async with running_front(tmp_path, trust=["127.0.0.1"]) as front:

        async def status(credential, address):
            return (await front.post(credential, headers={"X-Forwarded-For": address})).status

        for _ in range(FAILURES_PER_ADDRESS.limit):
            assert await status("ak_first_x", "192.0.2.1") == 401
        assert await status("ak_first_x", "192.0.2.1") == 429
        assert await status("ak_first_x", "192.0.2.2") == 401
        assert await status(token("first"), "192.0.2.1") == 200


@pytest.mark.promise(15)
@pytest.mark.parametrize("argument", ["authToken", "renamed"])
async def test_a_listing_shows_what_may_be_called_and_the_rest_is_refused(tmp_path, argument):
    async with running_front(tmp_path, argument=argument) as front:
        reader = front.caller_with(token("reader"))
        tools = await reader.tools()
        names = {tool["name"] for tool in tools}
        assert "appium_devices" in names
        assert "appium_set_value" not in names
        assert argument not in json.dumps(tools)
        assert (await reader.refused("appium_set_value", text="x"))["code"] == "insufficient_scope"


async def test_every_call_of_a_batch_is_the_headers_whatever_it_claims(front):
    batch = [{**tool_call("auth_whoami", authToken=token("admin")), "id": n} for n in (1, 2)]
    response = await front.lab.http.post(front.url, json=batch, headers=bearer(token("first")))
    subjects = [each["result"]["structuredContent"]["subject"] for each in await response.json()]
    assert subjects == ["first", "first"]


async def test_one_url_can_serve_both_kinds_of_client(tmp_path):
    async with running_front(tmp_path, allow_argument_auth=True) as front:
        anonymous = front.caller_with(None)
        assert "authToken" in json.dumps(await anonymous.tools())
        issued = (await anonymous.call("auth_login", apiKey=token("first"))).data["sessionToken"]
        for by_header in (True, False):
            reply = await front.caller_with(issued, by_header).call("auth_whoami")
            assert reply.data["subject"] == "first"
        wrong = await front.caller_with("ak_first_x", by_header=False).refused("auth_whoami")
        assert wrong["code"] == "invalid_credential"
        assert (await front.post(None)).status == 401
        legacy = await front.lab.http.post(
            f"{front.url}?sessionId=x", json=tool_call("auth_whoami")
        )
        assert legacy.status == 401


async def test_a_silent_legacy_stream_is_kept_alive_through_the_gateway(tmp_path):
    async with (
        running_front(tmp_path, keep_alive=0.01) as front,
        front.lab.http.get(front.url, headers=bearer(token("first"))) as stream,
    ):
        assert b"data: /sse?sessionId=" in await stream.content.readuntil(b"\n\n")
        assert (await stream.content.readline()).startswith(b":")


@pytest.mark.promise(6)
async def test_a_legacy_stream_is_its_openers_from_the_start(front):
    http = front.lab.http
    async with http.get(front.url, headers=bearer(token("first"))) as stream:
        url = front.origin + (await stream.content.readuntil(b"\n\n")).split()[-1].decode()
        for name, status in (("second", 404), ("first", 202)):
            response = await http.post(url, json=INITIALIZE, headers=bearer(token(name)))
            assert response.status == status


@pytest.mark.promise(24)
async def test_a_jwt_with_many_groups_fits_in_the_header(front, issuer):
    def with_groups(count):
        return issuer.token(groups=[f"{number:036}" for number in range(count)])

    assert 30_000 < len(with_groups(590)) < MAX_CREDENTIAL_LENGTH
    assert (await front.post(with_groups(590))).status == 200
    assert (await front.post(with_groups(1500))).status == 400
