import asyncio

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from appium_mcp_auth import CallError, KeyStore, sha256_hex
from appium_mcp_auth.authenticator import MAX_CREDENTIAL_LENGTH
from appium_mcp_auth.key_record import new_key, split_key
from appium_mcp_auth.keys.store import MAX_SAVED_KEYS, KeyChangeRefused, read_last_use
from appium_mcp_auth.keys.tokens import MAX_TOKENS_PER_KEY
from appium_mcp_store import StoreUnavailable, open_store
from tests.auth.guarded import KEY, RECORD, SECRET


async def saved(guarded, **fields):
    key = new_key(**{"id": "saved", "subject": "second", "scopes": ["appium:use"], **fields})
    await guarded.keys.save(key.record)
    return key.token


@pytest.mark.parametrize("token", [KEY, f"ak_ci:{SECRET}", f" {KEY}\r\n", f"bearer  {KEY}"])
async def test_a_key_proves_its_subject(guard, token):
    hashed = {**RECORD, "secret": None, "hash": sha256_hex(SECRET).upper()}
    identity = await (await guard(api_keys=[hashed])).call(token)
    assert (identity.id, identity.kind, identity.key_id) == ("key:ci-bot", "service", "ci")


async def test_a_wrong_secret_and_an_unknown_id_get_the_same_answer(guard):
    guarded = await guard()
    wrong, unknown = await guarded.call(KEY + "x"), await guarded.call(f"ak_nobody_{SECRET}")
    assert wrong.to_json() == unknown.to_json()
    assert wrong.code == "invalid_credential"
    assert await guarded.outcome(f"ak_ci_{sha256_hex(SECRET)}") == "invalid_credential"
    assert {await guarded.outcome(each) for each in (None, "", " ")} == {"missing_credential"}
    assert "characters long" in (await guarded.call("x" * 100 * MAX_CREDENTIAL_LENGTH)).message


async def test_a_key_expires(guard, clock):
    guarded = await guard(api_keys=[{**RECORD, "expiresAt": (clock.now + 10) * 1000}])
    assert await guarded.outcome(KEY) == "allowed"
    clock.now += 11
    assert "expired at" in (await guarded.call(KEY)).message
    assert not await guarded.keys.any_usable()


@pytest.mark.promise(10)
async def test_the_store_and_the_settings_hold_only_hashes(guard, tmp_path):
    guarded = await guard()
    key = await saved(guarded)
    token = await guarded.login(key)
    rotated = (await guarded.keys.rotate("saved", overlap=60)).token
    held = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert sha256_hex(token).encode() in held
    for secret in (split_key(key)[1], split_key(rotated)[1], token[3:]):
        assert secret.encode() not in held
    assert SECRET not in repr(guarded.plugin.config) + guarded.plugin.config.model_dump_json()


@pytest.mark.promise(11)
@pytest.mark.parametrize("key_id", ["ci", "saved", "a/b"])
async def test_revoking_from_another_process_ends_a_key_and_its_tokens(guard, tmp_path, key_id):
    guarded = await guard()
    key = KEY if key_id == "ci" else await saved(guarded, id=key_id)
    token = await guarded.login(key)
    assert await guarded.outcome(token) == "allowed"
    other = await open_store(tmp_path)
    await KeyStore(other, guarded.plugin.config).revoke(key_id)
    await other.close()
    await asyncio.sleep(0)  # A request takes at least one turn of the loop to arrive.
    assert "was revoked" in (await guarded.call(key)).message
    assert await guarded.outcome(token) == "invalid_credential"
    states = {each.record.id: each.state(0) for each in await guarded.keys.all()}
    assert states[key_id] == "revoked"


@pytest.mark.promise(11)
async def test_rotation_keeps_the_old_secret_for_the_overlap_but_ends_tokens(guard, clock):
    guarded = await guard()
    old = await saved(guarded)
    before = await guarded.login(old)
    new = (await guarded.keys.rotate("saved", overlap=60)).token
    during = await guarded.login(old)

    async def working():
        return [await guarded.outcome(each) == "allowed" for each in (old, new, before, during)]

    assert await working() == [True, True, False, True]
    clock.now += 60
    assert await working() == [False, True, False, False]
    await guarded.keys.rotate("saved")
    assert await working() == [False] * 4


@pytest.mark.promise(11)
async def test_a_token_has_its_keys_present_scopes_expiry_and_secret(guard, clock):
    token = await (await guard()).login()
    narrowed = await guard(api_keys=[{**RECORD, "scopes": ["appium:read"]}])
    assert await narrowed.outcome(token) == "insufficient_scope"
    for change in ({"secret": SECRET + "2"}, {"expiresAt": clock.now * 1000 - 1}, {"id": "other"}):
        changed = await guard(api_keys=[{**RECORD, **change}])
        assert await changed.outcome(token) == "invalid_credential"


@pytest.mark.promise(11)
async def test_a_token_mints_no_token_and_does_not_come_back_with_its_keys_id(guard):
    guarded = await guard()
    token = await guarded.login(await saved(guarded, secret=SECRET))
    with pytest.raises(CallError, match="Only an API key"):
        await guarded.login(token)
    await guarded.keys.revoke("saved")
    guarded.clock.now += 1
    assert await guarded.outcome(await saved(guarded, secret=SECRET)) == "allowed"
    assert await guarded.outcome(token) == "invalid_credential"


async def test_a_token_ends_with_its_lifetime_or_at_logout(guard, clock):
    guarded = await guard(session_ttl_ms=5000)
    first, second = await guarded.login(), await guarded.login()
    identity = await guarded.call(first)
    assert (identity.id, identity.expires_at) == ("key:ci-bot", clock.now + 5)
    await guarded.plugin.authenticator.logout(first)
    assert await guarded.outcome(first) == "invalid_credential"
    assert await guarded.outcome(second) == "allowed"
    clock.now += 5
    assert await guarded.outcome(second) == "invalid_credential"


async def test_a_key_has_a_bounded_number_of_tokens(guard, clock):
    guarded = await guard()
    tokens = [await guarded.login() for _ in range(MAX_TOKENS_PER_KEY)]
    with pytest.raises(CallError, match="which is the limit") as raised:
        await guarded.login()
    assert raised.value.retry_after_ms == pytest.approx(3_600_000, abs=2)
    await guarded.plugin.authenticator.logout(tokens[0])
    assert await guarded.outcome(await guarded.login()) == "allowed"


async def test_changes_that_would_lose_a_key_are_refused(guard):
    guarded = await guard()
    await saved(guarded)
    for change, cause in [
        (saved(guarded), "exists"),
        (saved(guarded, id="ci"), "exists"),
        (guarded.keys.rotate("ci"), "is in APPIUM_MCP_AUTH_API_KEYS"),
        (guarded.keys.revoke("nobody"), "no key nobody"),
        (guarded.keys.revoke(KEY), "^That is not a key's id"),
    ]:
        with pytest.raises(KeyChangeRefused, match=cause):
            await change
    await guarded.keys.revoke("saved")
    with pytest.raises(KeyChangeRefused, match="is revoked"):
        await guarded.keys.rotate("saved")


async def test_the_number_of_saved_keys_is_bounded(guard, store):
    guarded = await guard()
    await store.commit({f"auth/keys/{n}": '{"revokedAt":1}' for n in range(MAX_SAVED_KEYS - 1)})
    await saved(guarded)
    with pytest.raises(KeyChangeRefused, match="its limit"):
        await saved(guarded, id="more")
    assert await guarded.outcome(await saved(guarded, id="0")) == "allowed"


async def test_last_use_is_written_after_the_call_and_once_a_minute(guard, store, clock):
    guarded, began = await guard(), clock.now
    await guarded.call(KEY)
    assert await read_last_use(store) == {}
    for step, noted in [(30, began), (31, began + 61)]:
        clock.now += step
        await guarded.call(KEY)
        await asyncio.sleep(0)
        assert await read_last_use(store) == {"ci": pytest.approx(noted)}


@pytest.mark.promise(25)
async def test_without_the_store_not_even_a_key_from_the_environment_passes(guard, store):
    guarded = await guard()
    token = await guarded.login()
    assert await guarded.outcome(KEY) == "allowed"
    await store.close()
    for credential in (KEY, token):
        with pytest.raises(StoreUnavailable):
            await guarded.call(credential)


@settings(derandomize=True, deadline=None)
@given(
    key_id=st.text(
        st.characters(min_codepoint=33, max_codepoint=126, exclude_characters="_:"), min_size=1
    ),
    secret=st.text(min_size=1).filter(lambda text: text.isprintable() and text == text.strip()),
)
def test_any_key_that_can_be_made_can_be_read_back(key_id, secret):
    key = new_key(id=key_id, secret=secret, subject="first", scopes=[])
    assert split_key(key.token) == (key_id, secret)
    assert key.record.hash == sha256_hex(secret)


async def test_no_altered_credential_passes_or_crashes(guard, issuer, clock):
    guarded = await guard(oauth=issuer.introspecting_entry())
    genuine = [KEY, await guarded.login(), issuer.token()]
    altered = []

    @settings(derandomize=True, max_examples=300, suppress_health_check=list(HealthCheck))
    @given(
        st.sampled_from(genuine),
        st.integers(0, 600),
        st.integers(0, 9),
        st.text(st.characters(), max_size=4),
    )
    def alter(token, start, length, text):
        start %= len(token)
        altered.append(token[:start] + text + token[start + length :])

    alter()
    for credential in altered:
        clock.now += 1
        if credential.strip() not in (*genuine, f"ak_ci:{SECRET}"):
            assert await guarded.outcome(credential) in ("invalid_credential", "missing_credential")
