"""When each key was last used, and what each person's provider last said of them, which their
personal keys follow.
"""

import asyncio
import contextlib
from collections.abc import Callable
from urllib.parse import unquote

from appium_mcp_auth.fields import Record
from appium_mcp_base.identity import Identity
from appium_mcp_store import Store, StoreUnavailable, key_part

PRECISION_SECONDS = 60
_KEY_USE = "auth/key-use/"

TRUSTED_DAYS = 14
"""A provider tells nobody that a person has left. It only stops giving them tokens."""
TRUSTED_SECONDS = TRUSTED_DAYS * 24 * 3600
KEPT_SECONDS = 400 * 24 * 3600
"""Longer than any personal key lasts."""
_RENOTED_SECONDS = 3600
_SIGN_INS = "auth/sign-ins/"


class LastUse:
    """It is written to the store away from the call path."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock
        self._noted: dict[str, float] = {}
        self._unwritten: dict[str, str] = {}
        self._writer: asyncio.Task[None] | None = None

    def note(self, key_id: str) -> None:
        now = self._clock()
        if now - self._noted.get(key_id, 0) < PRECISION_SECONDS:
            return
        self._noted[key_id] = now
        self._unwritten[last_use_place(key_id)] = str(now)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())

    async def flush(self) -> None:
        if self._writer:
            await self._writer

    async def _write(self) -> None:
        while self._unwritten:
            batch, self._unwritten = self._unwritten, {}
            # The calls themselves report an outage, and the key's next minute of use mends this.
            with contextlib.suppress(StoreUnavailable):
                await self._store.commit(batch)


def last_use_place(key_id: str) -> str:
    return _KEY_USE + key_part(key_id)


async def read_last_use(store: Store) -> dict[str, float]:
    """By key id, to the minute."""
    entries = await store.scan(_KEY_USE)
    return {unquote(place.removeprefix(_KEY_USE)): float(when) for place, when in entries.items()}


class LatestSignIn(Record):
    seen_at: float
    issued_at: float | None = None
    """Of its token, so that an older one that still works cannot bring a role back."""
    valid_until: float
    """When the last of the person's tokens that were seen here expires."""
    roles: frozenset[str]
    scopes: frozenset[str]


class LatestSignIns:
    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock

    async def find(self, caller: str) -> LatestSignIn | None:
        return _parsed(await self._store.get(_place(caller), cached=True))

    async def all(self) -> dict[str, LatestSignIn]:
        return {
            unquote(place.removeprefix(_SIGN_INS)): LatestSignIn.model_validate_json(text)
            for place, text in (await self._store.scan(_SIGN_INS, cached=True)).items()
        }

    async def note(self, person: Identity) -> None:
        """Called for every use of a person's OAuth token, and writes only for a new one."""
        place = _place(person.id)
        text = await self._store.get(place, cached=True)
        while new := self._after(_parsed(text), person):
            changes = {place: new.model_dump_json()}
            if await self._store.commit(changes, expect={place: text}, ttl=KEPT_SECONDS):
                return
            text = await self._store.get(place)

    def _after(self, known: LatestSignIn | None, person: Identity) -> LatestSignIn | None:
        """None if the token tells nothing new."""
        now, issued_at = self._clock(), person.issued_at
        valid_until = person.expires_at or now + TRUSTED_SECONDS
        if known:
            if issued_at and known.issued_at and issued_at != known.issued_at:
                is_news = issued_at > known.issued_at
            else:
                is_due = not issued_at and now > known.seen_at + _RENOTED_SECONDS
                is_news = is_due or person.roles != known.roles
            if not is_news:
                outlasts = person.expires_at and valid_until > known.valid_until
                return known.model_copy(update={"valid_until": valid_until}) if outlasts else None
            valid_until = max(valid_until, known.valid_until)
        return LatestSignIn(
            seen_at=now,
            issued_at=issued_at,
            valid_until=valid_until,
            roles=person.roles,
            scopes=person.scopes,
        )


def _parsed(text: str | None) -> LatestSignIn | None:
    return None if text is None else LatestSignIn.model_validate_json(text)


def _place(caller: str) -> str:
    return _SIGN_INS + key_part(caller)
