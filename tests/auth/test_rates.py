import asyncio

import pytest

from appium_mcp_auth.plugin import DEFAULT_PUBLIC_RATE
from appium_mcp_auth.rates import FAILURES_PER_ADDRESS, MAX_WINDOWS, Rate, Windows
from appium_mcp_store import StoreUnavailable
from tests.auth.guarded import KEY, RECORD, SECRET
from tests.support.programs import free_port, kill, program, running

KEYS = [RECORD, {**RECORD, "id": "twin"}, {**RECORD, "id": "other", "subject": "second"}]


async def test_a_subjects_keys_and_tokens_share_one_moving_window(guard, clock):
    guarded = await guard(api_keys=KEYS, rate_limit="2/1500")
    token = await guarded.login()
    assert await guarded.outcome(KEY) == "allowed"
    clock.now += 1
    assert await guarded.outcome(f"ak_twin_{SECRET}") == "allowed"
    error = await guarded.call(token)
    assert (error.code, error.retryable) == ("rate_limited", True)
    assert error.retry_after_ms == pytest.approx(500, abs=1)
    assert await guarded.outcome(KEY, "auth_whoami") == "allowed"
    assert await guarded.outcome(f"ak_other_{SECRET}") == "allowed"
    clock.now += 0.501
    assert [await guarded.outcome(KEY) for _ in range(2)] == ["allowed", "rate_limited"]


@pytest.mark.promise(16)
@pytest.mark.parametrize(("setting", "limit"), [("3/60000", 3), ("off", DEFAULT_PUBLIC_RATE.limit)])
async def test_public_tools_are_limited_by_address_but_a_good_key_logs_in(guard, setting, limit):
    guarded = await guard(rate_limit=setting)
    outcomes = [await guarded.outcome(None, "auth_login", apiKey="x") for _ in range(limit + 1)]
    assert outcomes == ["allowed"] * limit + ["rate_limited"]
    assert await guarded.outcome(None, "auth_login", at="192.0.2.2") == "allowed"
    assert await guarded.outcome(None, "auth_login", apiKey=KEY) == "allowed"


@pytest.mark.promise(16)
async def test_failures_are_throttled_by_address_and_lock_nobody_out(guard, clock):
    guarded, limit = await guard(), FAILURES_PER_ADDRESS.limit
    outcomes = [await guarded.outcome("ak_ci_x", at=f"2001:db8::{n}") for n in range(10 * limit)]
    assert outcomes == ["invalid_credential"] * limit + ["rate_limited"] * 9 * limit
    assert await guarded.outcome(None, at="2001:db8::1") == "missing_credential"
    assert len(guarded.audit) == limit + 1
    assert "throttled" in guarded.audit[-1]["notes"]
    assert await guarded.outcome(KEY, at="2001:db8::1") == "allowed"
    assert await guarded.outcome("ak_ci_x", at="2001:db8:1::1") == "invalid_credential"
    clock.now += 60
    assert await guarded.outcome("ak_ci_x", at="2001:db8::1") == "invalid_credential"


def test_past_the_bound_the_quietest_window_is_forgotten(clock):
    windows = Windows(Rate(1, 1000), clock)
    for name in ("busy", "quiet", *map(str, range(MAX_WINDOWS - 2))):
        windows.hit(name)
    assert windows.hit("busy")
    windows.hit("one more")
    assert windows.hit("busy")
    assert not windows.hit("quiet")


@pytest.mark.real
@pytest.mark.promise(25)
async def test_replicas_share_a_rate_on_redis_and_fail_closed_without_it(guard, tmp_path):
    port = free_port()
    command = [program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", ""]
    with running(command, port=port, cwd=tmp_path) as redis:
        replicas = [await guard(f"redis://127.0.0.1:{port}", rate_limit="50/60000") for _ in "ab"]
        outcomes = await asyncio.gather(*(each.outcome(KEY) for each in replicas * 100))
        assert (outcomes.count("allowed"), outcomes.count("rate_limited")) == (50, 150)
        assert 30_000 < (await replicas[0].call(KEY)).retry_after_ms <= 60_000
        kill(redis)
        with pytest.raises(StoreUnavailable):
            await replicas[0].call(KEY)
    with running(command, port=port, cwd=tmp_path):
        assert [await each.outcome(KEY) for each in replicas] == ["allowed"] * 2
