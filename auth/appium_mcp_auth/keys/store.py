"""Every API key: those in the environment, and those saved in the store, which win."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from hmac import compare_digest

from appium_mcp_auth.blocks import Blocks
from appium_mcp_auth.config import AuthConfig
from appium_mcp_auth.key_record import KeyRecord, NewKey, is_key_id, new_key, sha256_hex, split_key
from appium_mcp_auth.keys.pausing import LatestSignIns, following
from appium_mcp_auth.keys.states import Key, Person, SavedEntry, unknown_key
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_store import Store, StoreUnavailable, key_part
from appium_mcp_store.records import by_name

MAX_SAVED_KEYS = 10_000
USE_PRECISION_SECONDS = 60
_FOLDER, _LAST_USE = "auth/keys/", "auth/key-use/"


class KeyChangeRefused(CallError):
    """A key cannot be saved, revoked or rotated. The message says why, and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.INVALID_ARGUMENTS, message)


class KeyStore:
    def __init__(
        self, store: Store, config: AuthConfig, clock: Callable[[], float] = time.time
    ) -> None:
        self._store = store
        self._clock = clock
        self._admin_role = config.admin_role
        self.sign_ins = LatestSignIns(store, clock)
        self._environment = {record.id: Key.of(record, SavedEntry()) for record in config.api_keys}
        self._parsed: dict[str, tuple[str, Key | None]] = {}
        """By id: the entry's text as last read, and the key that it made."""

    async def match(self, token: str) -> tuple[Key, Identity]:
        """The key that `token` is, and whom it proves. Raises Denial unless it works now."""
        parts = split_key(token)
        if parts is None:
            raise unknown_key()
        digest = sha256_hex(parts[1])
        key = await self.find(parts[0])
        if key is None:
            raise unknown_key()
        return key, key.verify(digest, self._clock())

    async def find(self, key_id: str) -> Key | None:
        key = self._resolve(key_id, await self._store.get(_place(key_id), cached=True))
        if key and key.entry.person:
            return following(key, await self.sign_ins.find(key.identity.id), self._admin_role)
        return key

    async def require_active(self, key_id: str) -> None:
        """For work that a key asked for earlier. Raises Denial; a new secret is no reason to."""
        key = await self.find(key_id)
        if key is None:
            raise unknown_key(key_id)
        key.require_active(self._clock())

    async def all(self, *, cached: bool = True) -> list[Key]:
        """In the order of their ids, revoked and expired ones included."""
        keys, sign_ins = await self._as_saved(cached=cached), await self.sign_ins.all()
        return [following(key, sign_ins.get(key.identity.id), self._admin_role) for key in keys]

    async def shut_out(self, holding_since: Mapping[str, float]) -> list[str]:
        """Those of these callers whom a revocation has left with no credential.

        A person has another one if a token of theirs has been valid since they began to hold.
        """
        now, revoked, working = self._clock(), set(), set()
        for key in await self._as_saved(cached=True):
            if (caller := key.identity.id) in holding_since:
                if not key.has_ended(now):
                    working.add(caller)
                elif key.state(now) == "revoked" and (
                    # A person may have come in by a sign-in long after it.
                    not key.entry.person or (key.entry.revoked_at or 0) >= holding_since[caller]
                ):
                    revoked.add(caller)
        return [
            caller
            for caller in revoked - working
            if not (sign_in := await self.sign_ins.find(caller))
            or sign_in.valid_until < holding_since[caller]
        ]

    async def any_usable(self) -> bool:
        return any(key.state(self._clock()) == "active" for key in await self.all())

    async def has_secret(self, candidates: Iterable[str]) -> bool:
        """Whether one of these is the secret of a key, in use or not."""
        digests = [sha256_hex(candidate) for candidate in candidates]
        return any(
            compare_digest(digest, known or "")
            for key in await self.all()
            for known in (key.record.hash, key.entry.previous_hash)
            for digest in digests
        )

    async def save(
        self, record: KeyRecord, *, made_by: tuple[str, ...] = (), person: Person | None = None
    ) -> None:
        """The id of a revoked or expired key can be taken again."""
        text, key = await self._read(record.id)
        if key and key.state(self._clock()) == "active":
            raise KeyChangeRefused(
                f"The key {record.id} exists ({key.source}). Choose another id, or revoke it first."
            )
        if text is None and len(await self._store.scan(_FOLDER)) >= MAX_SAVED_KEYS:
            raise KeyChangeRefused(
                f"The store holds {MAX_SAVED_KEYS} keys, which is its limit. "
                "Save this one under the id of a revoked key."
            )
        entry = SavedEntry(record=record, issued_at=self._clock(), made_by=made_by, person=person)
        await self._replace(record.id, text, entry, made_by)

    async def revoke(self, key_id: str, *, even_if_unknown: bool = False) -> None:
        """The revocation is of the id, so that it holds whatever a server's environment says."""
        text, key = await self._read(key_id)
        if key is None and not even_if_unknown:
            raise KeyChangeRefused(
                f"There is no key {key_id} here; `keys list` shows the ids. If it is only in the "
                "server's environment, add --force."
            )
        entry = SavedEntry.model_validate_json(text or "{}")
        if entry.revoked_at is None:
            revoked = entry.model_copy(update={"revoked_at": self._clock()})
            await self._replace(key_id, text, revoked)

    async def revoke_made_by(self, caller: str) -> list[str]:
        """Ends every secret that the caller was shown. Returns the ids of the keys that end."""
        revoked = []
        for listed in await self.all(cached=False):
            key_id, place = listed.record.id, _place(listed.record.id)
            while caller in (*listed.makers, *listed.entry.previous_made_by):
                text, now = await self._store.get(place), self._clock()
                key = self._resolve(key_id, text)
                if key is None or key.state(now) != "active":
                    break
                if ends := caller in key.makers:
                    entry = key.entry.model_copy(update={"revoked_at": now})
                elif caller in key.entry.previous_made_by and key.entry.previous_until > now:
                    entry = key.entry.model_copy(update={"previous_until": now})
                else:
                    break
                if await self._store.commit({place: _text(entry)}, expect={place: text}):
                    revoked += [key_id] if ends else []
                    break
        return revoked

    async def forget(self, key_ids: Collection[str]) -> None:
        """Only for ended keys whose ids were random: a forgotten id is no longer revoked."""
        if places := [*map(_place, key_ids), *map(_last_use_place, key_ids)]:
            await self._store.commit(dict.fromkeys(places))
        for key_id in key_ids:
            self._parsed.pop(key_id, None)

    async def rotate(
        self, key_id: str, overlap: float = 0, *, made_by: tuple[str, ...] = ()
    ) -> NewKey:
        """Give a saved key a new secret. The old one works for `overlap` seconds more."""
        now = self._clock()
        text, key = await self._read(key_id)
        if key is None:
            raise KeyChangeRefused(f"There is no key {key_id}. `keys list` shows the ids.")
        if (state := key.state(now)) != "active":
            raise KeyChangeRefused(f"The key {key_id} is {state}. Make one with `keygen --save`.")
        if key.source == "environment":
            raise KeyChangeRefused(
                f"The key {key_id} is in APPIUM_MCP_AUTH_API_KEYS. Replace its record there with "
                "one from `keygen`, or revoke it and make a saved key with `keygen --save`."
            )
        fresh = new_key(**key.record.model_dump(exclude={"hash"}))
        entry = SavedEntry(
            record=fresh.record,
            issued_at=now,
            previous_hash=key.record.hash,
            previous_until=now + overlap,
            made_by=made_by,
            previous_made_by=key.entry.made_by,
            person=key.entry.person,
        )
        await self._replace(key_id, text, entry, made_by)
        return fresh

    async def _as_saved(self, *, cached: bool) -> list[Key]:
        saved = await self._store.scan(_FOLDER, cached=cached)
        texts = {_id_at(place): text for place, text in saved.items()}
        ids = sorted({*texts, *self._environment})
        return [key for key_id in ids if (key := self._resolve(key_id, texts.get(key_id)))]

    def _resolve(self, key_id: str, text: str | None) -> Key | None:
        configured = self._environment.get(key_id)
        if text is None:
            return configured
        known = self._parsed.get(key_id)
        if known is None or known[0] != text:
            entry = SavedEntry.model_validate_json(text)
            record = entry.record or (configured.record if configured else None)
            known = self._parsed[key_id] = (text, Key.of(record, entry) if record else None)
        return known[1]

    async def _read(self, key_id: str) -> tuple[str | None, Key | None]:
        if not is_key_id(key_id):
            # Someone who pastes the whole token must not find it in the error.
            raise KeyChangeRefused("That is not a key's id. `keys list` shows the ids.")
        text = await self._store.get(_place(key_id))
        return text, self._resolve(key_id, text)

    async def _replace(
        self, key_id: str, old: str | None, entry: SavedEntry, makers: Iterable[str] = ()
    ) -> None:
        place, unblocked = _place(key_id), await Blocks(self._store).while_none_is_blocked(makers)
        if unblocked is None:
            raise KeyChangeRefused("You, or whoever made your key, have been blocked.")
        if not await self._store.commit({place: _text(entry)}, expect={place: old, **unblocked}):
            raise KeyChangeRefused(f"The key {key_id} was changed at the same moment. Try again.")


class LastUse:
    """When each key was last used. It is written to the store away from the call path."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock
        self._noted: dict[str, float] = {}
        self._unwritten: dict[str, str] = {}
        self._writer: asyncio.Task[None] | None = None

    def note(self, key_id: str) -> None:
        now = self._clock()
        if now - self._noted.get(key_id, 0) < USE_PRECISION_SECONDS:
            return
        self._noted[key_id] = now
        self._unwritten[_last_use_place(key_id)] = str(now)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())

    async def flush(self) -> None:
        if self._writer:
            await self._writer

    async def _write(self) -> None:
        while self._unwritten:
            batch, self._unwritten = self._unwritten, {}
            # The calls themselves report an outage, and the key's next minute of use mends this.
            with suppress(StoreUnavailable):
                await self._store.commit(batch)


async def read_last_use(store: Store) -> dict[str, float]:
    """By key id, to the minute."""
    return {key_id: float(when) for key_id, when in (await by_name(store, _LAST_USE)).items()}


def _last_use_place(key_id: str) -> str:
    return _LAST_USE + key_part(key_id)


def _text(entry: SavedEntry) -> str:
    return entry.model_dump_json(exclude_defaults=True)


def _place(key_id: str) -> str:
    # An id has no underscore, and this costs a call far less than percent-encoding does.
    return _FOLDER + key_id.replace("/", "_")


def _id_at(place: str) -> str:
    return place.removeprefix(_FOLDER).replace("_", "/")
