"""A personal key follows its maker's latest sign-in: it has those roles, and is paused once that
sign-in is too old.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from appium_mcp_auth.fields import Record
from appium_mcp_auth.keys.states import TRUSTED_DAYS, Key
from appium_mcp_base.identity import Identity
from appium_mcp_store import Store, key_part
from appium_mcp_store.records import by_name, parse, update

TRUSTED_SECONDS = TRUSTED_DAYS * 24 * 3600
KEPT_SECONDS = 400 * 24 * 3600
"""Longer than any personal key lasts."""
_RENOTED_SECONDS = 3600
_FOLDER = "auth/sign-ins/"


class LatestSignIn(Record):
    seen_at: float
    issued_at: float | None = None
    """Of its token, so that an older one that still works cannot bring a role back."""
    valid_until: float
    """When the last of the person's tokens that were seen here expires."""
    roles: frozenset[str]
    scopes: frozenset[str]


def following(key: Key, sign_in: LatestSignIn | None, admin_role: str) -> Key:
    """A personal key as its maker's latest sign-in leaves it. Making it was one too."""
    if key.entry.person is None:
        return key
    identity, seen_at = key.identity, key.entry.issued_at or 0
    if sign_in:
        # An admin may give a key scopes that no token of theirs names.
        is_demoted = admin_role in identity.roles - sign_in.roles
        scopes = identity.scopes & sign_in.scopes if is_demoted else identity.scopes
        identity = replace(identity, roles=sign_in.roles, scopes=scopes)
        seen_at = max(seen_at, sign_in.seen_at)
    return replace(key, identity=identity, pauses_at=seen_at + TRUSTED_SECONDS)


@dataclass
class LatestSignIns:
    store: Store
    clock: Callable[[], float]

    async def find(self, caller: str) -> LatestSignIn | None:
        return parse(LatestSignIn, await self.store.get(_FOLDER + key_part(caller), cached=True))

    async def all(self) -> dict[str, LatestSignIn]:
        stored = await by_name(self.store, _FOLDER, cached=True)
        return {caller: LatestSignIn.model_validate_json(text) for caller, text in stored.items()}

    async def note(self, person: Identity) -> None:
        """Called for every use of a person's OAuth token, and writes only for a new one."""
        if self._after(known := await self.find(person.id), person) is not known:
            place, change = _FOLDER + key_part(person.id), partial(self._after, person=person)
            await update(self.store, place, LatestSignIn, change, ttl=KEPT_SECONDS)

    def _after(self, known: LatestSignIn | None, person: Identity) -> LatestSignIn | None:
        now, issued_at = self.clock(), person.issued_at
        valid_until = person.expires_at or now + TRUSTED_SECONDS
        if known:
            if issued_at and known.issued_at and issued_at != known.issued_at:
                is_news = issued_at > known.issued_at
            else:
                is_due = not issued_at and now > known.seen_at + _RENOTED_SECONDS
                is_news = is_due or person.roles != known.roles
            if not is_news:
                outlasts = person.expires_at and valid_until > known.valid_until
                return known.model_copy(update={"valid_until": valid_until}) if outlasts else known
            valid_until = max(valid_until, known.valid_until)
        return LatestSignIn(
            seen_at=now,
            issued_at=issued_at,
            valid_until=valid_until,
            roles=person.roles,
            scopes=person.scopes,
        )
