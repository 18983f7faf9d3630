import asyncio
import json

import jwt
import pytest
from aiohttp import web
from jwt.algorithms import RSAAlgorithm
from jwt.utils import base64url_encode

from appium_mcp_auth import AuthConfig, OAuthValidator
from appium_mcp_auth.oauth.requests import MAX_DOCUMENT_BYTES, RETRY_SECONDS
from appium_mcp_auth.oauth.validator import (
    MAX_CACHED_TOKENS,
    MAX_KEYS,
    MAX_STALE_SECONDS,
    REFRESH_SECONDS,
    UNKNOWN_KEY_COOLDOWN_SECONDS,
)
from tests.auth.guarded import KEY
from tests.auth.issuer import AUDIENCE, private_key, public_jwk, running_issuer

DISCOVERY = "/.well-known/openid-configuration"


def unsigned(header, claims):
    return (
        ".".join(base64url_encode(json.dumps(each).encode()).decode() for each in (header, claims))
        + "."
    )


@pytest.mark.parametrize(
    ("key", "algorithm"),
    [("rsa-1", "RS256"), ("rsa-1", "PS384"), ("ec-1", "ES256"), ("ed-1", "EdDSA")],
)
async def test_a_jwt_is_verified_with_keys_found_by_discovery(guard, issuer, key, algorithm):
    issuer.published = ["rsa-1", "ec-1", "ed-1"]
    identity = await (await guard(oauth=issuer.entry())).call(issuer.token(key, algorithm))
    assert (identity.id, identity.kind) == (f"oauth:{issuer.url}#first", "user")


@pytest.mark.promise(12)
async def test_a_token_that_cannot_be_trusted_is_invalid(guard, issuer, clock):
    issuer.published = ["rsa-1", "ec-1"]
    guarded, claims = await guard(oauth=issuer.entry()), issuer.claims()
    own_keys = {"kid": "rsa-2", "jwk": public_jwk("rsa-2"), "jku": f"{issuer.url}/own"}
    tokens = [
        ("algorithm", unsigned({"alg": "none"}, claims)),
        ("algorithm", unsigned({"alg": ["RS256"]}, claims)),
        ("algorithm", jwt.encode(claims, public_jwk("rsa-1")["n"], "HS256", {"kid": "rsa-1"})),
        ("not signed by", unsigned({"alg": "RS256", "kid": "rsa-1"}, claims)),
        ("not signed by", unsigned({"alg": "RS256", "kid": ["rsa-1"]}, claims)),
        ("not signed by", issuer.token("rsa-2", header={"kid": "rsa-1"})),
        ("not signed by", issuer.token("rsa-2", header={"kid": "ec-1"})),
        ("not signed by", issuer.token("rsa-2", header=own_keys)),
        ("not signed by", issuer.token(header={"crit": ["unheard-of"], "unheard-of": 1})),
        ("an issuer", issuer.token(iss=issuer.url + "/")),
        ("an issuer", issuer.token(iss=[issuer.url])),
        ("audience", issuer.token(aud="https://other.example.com")),
        ("audience", issuer.token(aud=None, client_id=AUDIENCE)),
        ("no expiry", issuer.token(exp=None)),
        ("has expired", issuer.token(exp=int(clock.now))),
        ("not a time", issuer.token(exp="never")),
        ("not a time", issuer.token(exp=1e300)),
        ("not valid yet", issuer.token(nbf=clock.now + 600)),
        ("`sub`", issuer.token(sub=None)),
        ("`sub`", issuer.token(sub="")),
        ("not an access token", issuer.token(token_use="id")),
        ("bound to a key", issuer.token(cnf={"jkt": "thumbprint"})),
        ("not a JWT", "eyJ.e30.x"),
        ("not a JWT", "opaque"),
    ]
    for cause, token in tokens:
        error = await guarded.call(token)
        assert error.code == "invalid_credential"
        assert cause in error.message
    assert issuer.count("/own") == 0


@pytest.mark.promise(12)
@pytest.mark.filterwarnings("ignore::jwt.InsecureKeyLengthWarning")
@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("short", public_jwk),
        ("rsa-1", lambda name: {**public_jwk(name), "key_ops": ["encrypt"]}),
        (
            "rsa-1",
            lambda name: {**RSAAlgorithm.to_jwk(private_key(name), True), "key_ops": ["verify"]},
        ),
    ],
    ids=["under 2048 bits", "for encryption", "with its private half"],
)
async def test_a_key_that_is_unfit_for_signatures_proves_nothing(guard, issuer, name, published):
    keys = [public_jwk("ec-1"), published(name)]
    issuer.answers["/jwks"] = lambda: web.json_response({"keys": keys})
    guarded = await guard(oauth=issuer.entry())
    assert await guarded.outcome(issuer.token(name, header={})) == "invalid_credential"


async def test_a_header_may_be_written_over_several_lines(guard, issuer):
    parts = ({"alg": "RS256", "kid": "rsa-1"}, issuer.claims())
    signed = b".".join(base64url_encode(json.dumps(each, indent=2).encode()) for each in parts)
    signature = jwt.get_algorithm_by_name("RS256").sign(signed, private_key("rsa-1"))
    token = (signed + b"." + base64url_encode(signature)).decode()
    assert await (await guard(oauth=issuer.entry())).outcome(token) == "allowed"


@pytest.mark.promise(4)
async def test_equal_subjects_from_a_key_and_two_issuers_are_three_callers(guard, issuer, clock):
    async with running_issuer(clock) as other:
        other.published = ["rsa-2"]
        guarded = await guard(oauth=[issuer.entry(), other.entry()])
        tokens = [KEY, issuer.token(sub="ci-bot"), other.token("rsa-2", sub="ci-bot")]
        identities = [await guarded.call(token) for token in tokens]
        assert {each.subject for each in identities} == {"ci-bot"}
        assert len({each.id for each in identities}) == 3
        assert await guarded.outcome(other.token("rsa-2", iss=issuer.url)) == "invalid_credential"


async def test_a_cached_token_still_expires(guard, issuer, clock):
    guarded, token = await guard(oauth=issuer.entry()), issuer.token(exp=clock.now + 5)
    assert await guarded.call(token) is await guarded.call(token)
    clock.now += 5
    assert await guarded.outcome(token) == "invalid_credential"


@pytest.mark.parametrize("header", [None, {}], ids=["with key ids", "without"])
async def test_a_new_key_works_at_once_and_a_withdrawn_one_ends(guard, issuer, header):
    guarded, old = await guard(oauth=issuer.entry()), issuer.token(header=header)
    assert await guarded.outcome(old) == "allowed"
    issuer.published = ["rsa-2"]
    assert await guarded.outcome(issuer.token("rsa-2", header=header)) == "allowed"
    assert await guarded.outcome(old) == "invalid_credential"


async def test_a_key_withdrawn_during_a_quiet_spell_is_not_trusted_once_more(guard, issuer, clock):
    guarded, token = await guard(oauth=issuer.entry()), issuer.token()
    await guarded.call(token)
    issuer.published = ["rsa-2"]
    clock.now += 3 * REFRESH_SECONDS
    assert await guarded.outcome(token) == "invalid_credential"


@pytest.mark.promise(12, 16)
async def test_unknown_key_ids_cause_few_fetches(guard, issuer, clock):
    guarded = await guard(oauth=issuer.entry(jwksUri=f"{issuer.url}/jwks"))
    tokens = [unsigned({"alg": "RS256", "kid": str(n)}, issuer.claims()) for n in range(30)]
    await asyncio.gather(*map(guarded.call, tokens))
    assert len(issuer.requests) == 1
    for fetches in (2, 3):
        assert {await guarded.outcome(token) for token in tokens} == {"invalid_credential"}
        assert len(issuer.requests) == fetches
        clock.now += UNKNOWN_KEY_COOLDOWN_SECONDS


@pytest.mark.promise(12)
async def test_a_hanging_issuer_holds_up_nobody_whose_key_is_known(guard, issuer, clock):
    guarded = await guard(oauth=issuer.entry())
    await guarded.call(issuer.token())
    issuer.open.clear()
    issuer.asked.clear()
    clock.now += REFRESH_SECONDS + 1
    waiting = asyncio.create_task(guarded.outcome(issuer.token("rsa-2")))
    await issuer.asked.wait()
    assert await guarded.outcome(issuer.token(sub="second")) == "allowed"
    assert not waiting.done()
    issuer.published.append("rsa-2")
    issuer.open.set()
    assert await waiting == "allowed"


@pytest.mark.promise(12)
async def test_an_outage_is_ridden_out_but_not_for_ever(guard, issuer, clock):
    guarded = await guard(oauth=issuer.entry(jwksUri=f"{issuer.url}/jwks"))
    await guarded.call(issuer.token())
    issuer.down = True
    clock.now += 3 * REFRESH_SECONDS
    assert {await guarded.outcome(issuer.token(sub=str(n))) for n in range(10)} == {"allowed"}
    assert await guarded.outcome(issuer.token("rsa-2")) == "unavailable"
    assert len(issuer.requests) == 2
    clock.now += MAX_STALE_SECONDS
    error = await guarded.call(issuer.token())
    assert (error.code, error.retryable) == ("unavailable", True)
    assert guarded.audit[-1]["decision"] == "deny"
    issuer.down = False
    clock.now += RETRY_SECONDS
    assert await guarded.outcome(issuer.token()) == "allowed"


@pytest.mark.promise(12)
async def test_keys_from_a_faulty_issuer_are_not_used(guard, issuer):
    keys = {"keys": [public_jwk("rsa-1")]}
    issuer.answers["/elsewhere"] = lambda: web.json_response(keys)
    for path, answer in [
        ("/jwks", web.Response(text="<html>")),
        ("/jwks", web.json_response([])),
        ("/jwks", web.json_response({"keys": [{"kty": "oct", "k": "AA", "kid": "rsa-1"}, 1]})),
        ("/jwks", web.json_response({**keys, "padding": " " * MAX_DOCUMENT_BYTES})),
        ("/jwks", web.json_response({"keys": keys["keys"] * (MAX_KEYS + 1)})),
        ("/jwks", web.Response(status=302, headers={"Location": "/elsewhere"})),
        (DISCOVERY, web.json_response({"issuer": "x", "jwks_uri": f"{issuer.url}/elsewhere"})),
        (DISCOVERY, web.json_response({"issuer": issuer.url, "jwks_uri": "file:///keys"})),
    ]:
        issuer.answers[path] = lambda answer=answer: answer
        assert await (await guard(oauth=issuer.entry())).outcome(issuer.token()) == "unavailable"
    assert issuer.count("/elsewhere") == 0


@pytest.mark.parametrize("document", ["oauth-authorization-server", "openid-configuration"])
async def test_metadata_is_also_sought_in_front_of_an_issuers_path(guard, issuer, document):
    tenant = f"{issuer.url}/tenant"
    issuer.answers[f"/.well-known/{document}/tenant"] = lambda: web.json_response(
        {"issuer": tenant, "jwks_uri": f"{issuer.url}/jwks"}
    )
    guarded = await guard(oauth=issuer.entry(issuer=tenant))
    assert await guarded.outcome(issuer.token(iss=tenant)) == "allowed"


async def test_the_cache_forgets_its_oldest_token_when_it_is_full(issuer, clock):
    issuer.published = [f"ec-{n}" for n in range(MAX_KEYS)]
    validator = OAuthValidator(AuthConfig(oauth=issuer.entry()).oauth, clock)
    tokens = [issuer.token("ec-0", "ES256", sub=str(n)) for n in range(MAX_CACHED_TOKENS + 1)]
    for token in tokens:
        await validator.verify(token)
    assert validator.recall(tokens[0]) is None
    assert validator.recall(tokens[1]).subject == "1"
