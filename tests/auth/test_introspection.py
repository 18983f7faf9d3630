import asyncio
from base64 import b64encode
from collections import Counter

import pytest
from aiohttp import web

from appium_mcp_auth.oauth.requests import RETRY_SECONDS
from appium_mcp_auth.oauth.validator import INTROSPECTION_CACHE_SECONDS, MAX_OPEN_QUESTIONS
from appium_mcp_auth.rates import FAILURES_PER_ADDRESS
from tests.auth.guarded import KEY, SECRET


@pytest.fixture
async def guarded(guard, issuer):
    issuer.opaque["good"] = issuer.claims()
    return await guard(oauth=issuer.introspecting_entry())


async def test_an_answer_is_shared_and_kept_briefly(guarded, issuer, clock):
    outcomes = await asyncio.gather(*(guarded.outcome("good") for _ in range(200)))
    assert set(outcomes) == {"allowed"}
    del issuer.opaque["good"]
    assert await guarded.outcome("good") == "allowed"
    [(_, sent)] = issuer.requests
    assert b64encode(b"lab:s%3Aecret").decode() in sent
    clock.now += INTROSPECTION_CACHE_SECONDS
    assert await guarded.outcome("good") == "invalid_credential"


@pytest.mark.parametrize(
    "change",
    [
        {"active": "true"},
        {"aud": "https://other.example.com"},
        {"aud": None},
        {"iss": "https://other.example.com"},
        {"exp": 1},
        {"sub": None},
        {"token_type": "refresh_token"},
        {"token_type": "DPoP"},
    ],
)
async def test_an_answer_is_checked_as_a_jwt_is(guarded, issuer, change):
    issuer.opaque["odd"] = issuer.claims(**change)
    assert await guarded.outcome("odd") == "invalid_credential"


async def test_an_outage_is_retryable_and_counts_against_nobody(guarded, issuer, clock):
    issuer.down = True
    outcomes = {await guarded.outcome("good") for _ in range(2 * FAILURES_PER_ADDRESS.limit)}
    assert (outcomes, len(issuer.requests)) == ({"unavailable"}, 1)
    issuer.down = False
    clock.now += RETRY_SECONDS
    assert await guarded.outcome("good") == "allowed"


async def test_a_token_that_the_issuer_dislikes_is_no_outage(guarded, issuer):
    issuer.answers["/introspect"] = lambda: web.Response(status=400)
    assert await guarded.outcome("odd") == "invalid_credential"
    issuer.answers.clear()
    assert await guarded.outcome("good") == "allowed"


@pytest.mark.promise(13)
async def test_no_key_or_session_token_reaches_the_issuer_however_it_is_mistyped(guarded, issuer):
    token = await guarded.login()
    for typed in (
        *(KEY + "x", token + "x", KEY.upper(), token.title(), f'"{KEY}"', f"Bearer{KEY}"),
        *(f"Bearer Bearer {token}", f"ci:{SECRET}", f"ci_{SECRET}", SECRET),
    ):
        assert await guarded.outcome(typed) == "invalid_credential"
    assert issuer.requests == []


@pytest.mark.promise(16)
async def test_guesses_from_one_address_reach_the_issuer_only_so_often(guarded, issuer):
    limit = FAILURES_PER_ADDRESS.limit
    outcomes = await asyncio.gather(*(guarded.outcome(f"guess{n}") for n in range(3 * limit)))
    assert Counter(outcomes) == {"invalid_credential": limit, "rate_limited": 2 * limit}
    assert await guarded.outcome("another") == "rate_limited"
    assert issuer.count("/introspect") == limit
    assert await guarded.outcome(issuer.token()) == "allowed"
    assert await guarded.outcome("good", at="192.0.2.2") == "allowed"


async def test_only_so_many_questions_are_open_at_once(guarded):
    guesses = (guarded.outcome(f"guess{n}", at=f"192.0.2.{n % 50}") for n in range(1000))
    outcomes = Counter(await asyncio.gather(*guesses))
    assert outcomes["invalid_credential"] == MAX_OPEN_QUESTIONS
    assert outcomes["unavailable"] == 1000 - MAX_OPEN_QUESTIONS
