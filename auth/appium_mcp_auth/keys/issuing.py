"""The rules for keys that callers make: an admin for anyone, and a person for themselves."""

import math
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from pydantic import ValidationError

from appium_mcp_auth.authorizer import ADB_SCOPE, ADMIN_SCOPE, APPROVE_SCOPE, HOST_SCOPE, READ_SCOPE
from appium_mcp_auth.config import AuthConfig, variable
from appium_mcp_auth.fields import describe
from appium_mcp_auth.key_record import NewKey, new_key
from appium_mcp_auth.keys.states import Key, Person
from appium_mcp_auth.keys.store import KeyStore
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_base.times import iso_time
from appium_mcp_store import Store, key_part

DAY_SECONDS = 24 * 3600
MAX_KEYS_PER_PERSON = 20
ENDED_KEYS_KEPT_SECONDS = 7 * DAY_SECONDS
USUAL_DAYS = 30


def refuse_misspelt(scopes: Collection[str], config: AuthConfig) -> None:
    """One that is nothing like the lab's own may be a plugin's, and passes."""
    known = _meaningful_scopes(config) | {ADMIN_SCOPE}
    for scope in sorted(set(scopes) - known):
        for meant in get_close_matches(scope.lower(), known, n=1, cutoff=0.85):
            message = f"This lab has no scope {scope}, so no key was made. Did you mean {meant}?"
            raise CallError(ErrorCode.INVALID_ARGUMENTS, message)


def _ruled_scopes(config: AuthConfig) -> set[str]:
    return {scope for scopes in config.tool_scopes.values() for scope in scopes}


def _meaningful_scopes(config: AuthConfig) -> set[str]:
    built_in = {READ_SCOPE, APPROVE_SCOPE, HOST_SCOPE, ADB_SCOPE}
    return {*config.default_scopes, *built_in, *_ruled_scopes(config)}


@dataclass
class AdminKeys:
    """Each key remembers who has seen its secret, and ends when one of them is blocked."""

    keys: KeyStore

    async def create(self, admin: Identity, **fields: Any) -> NewKey:
        key = _new_key(**fields)
        expires_at = key.record.expires_at
        makers = await self._makers(admin, expires_at.timestamp() if expires_at else None)
        await self.keys.save(key.record, made_by=makers)
        return key

    async def rotate(self, admin: Identity, key_id: str, overlap: float) -> NewKey:
        key = await self.keys.find(key_id)
        if key and key.entry.person:
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "A personal key acts as its owner, so nobody else may see its secret. "
                "Revoke it, and let its owner make another.",
            )
        makers = await self._makers(admin, key.identity.expires_at if key else 0)
        return await self.keys.rotate(key_id, overlap, made_by=makers)

    async def _makers(self, admin: Identity, expires_at: float | None) -> tuple[str, ...]:
        """The admin, and whoever could act as the admin by having made their key."""
        own = await self.keys.find(admin.key_id) if admin.key_id else None
        if own is None:
            return (admin.id,)
        if (limit := own.identity.expires_at) and (expires_at is None or expires_at > limit):
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                f"Your own key ends at {iso_time(limit, 'seconds')}, and cannot give you one that "
                "lasts longer. Choose an earlier expiry, or use the `keygen` and `keys` commands.",
            )
        return tuple(dict.fromkeys((admin.id, *own.makers)))


@dataclass
class PersonalKeys:
    """A personal key is its maker: the same caller, with the same roles, and fewer scopes.

    So every rule that names the person or a role of theirs holds for the key, and they share one
    quota. Only a sign-in makes one, so no key can prolong itself.
    """

    store: Store
    keys: KeyStore
    config: AuthConfig
    clock: Callable[[], float]

    def may_make(self, identity: Identity) -> bool:
        is_person = identity.method == "oauth" and identity.kind == "user"
        return is_person and self.config.personal_key_days > 0

    def offered_scopes(self, person: Identity) -> list[str]:
        """Those of the person's rights that mean something here, less the admin's."""
        config = self.config
        ruled, meaningful = _ruled_scopes(config), _meaningful_scopes(config)
        held = set(meaningful if config.admin_role in person.roles else person.scopes)
        if held.issuperset(config.default_scopes) and READ_SCOPE not in ruled:
            held.add(READ_SCOPE)  # It then allows only a part of what they do.
        if not self._is_at_dashboard(person):
            held.discard(APPROVE_SCOPE)  # An agent with this token could approve its own calls.
        return sorted((meaningful & held) - {ADMIN_SCOPE})

    def usual_scopes(self, person: Identity) -> list[str]:
        """For using phones, or else for looking. Any other has to be asked for."""
        offered, use = self.offered_scopes(person), self.config.default_scopes
        usual = use if use and set(use).issubset(offered) else (READ_SCOPE,)
        return [scope for scope in offered if scope in usual and scope != APPROVE_SCOPE]

    async def of(self, person: Identity) -> list[Key]:
        self._require_person(person)
        return [key for key in await self.keys.all() if key.identity.id == person.id]

    async def create(
        self,
        person: Identity,
        name: str,
        days: float | None,
        scopes: Collection[str] | None,
        kind: Literal["service", "user"],
    ) -> NewKey:
        self._require_person(person)
        longest, offered = self.config.personal_key_days, self.offered_scopes(person)
        if days and days > longest:
            message = f"A personal key lasts at most {longest} days here. Choose fewer."
            raise CallError(ErrorCode.NOT_ALLOWED, message)
        scopes = self.usual_scopes(person) if scopes is None else sorted(set(scopes))
        if not scopes or not set(scopes).issubset(offered):
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "A personal key has some of your own scopes, and never an admin's. "
                f"You can give it {', '.join(offered) or 'none'}.",
            )
        expires_at = self.clock() + (days or min(USUAL_DAYS, longest)) * DAY_SECONDS
        key = _new_key(
            id=f"p-{secrets.token_hex(6)}",
            subject=person.subject,
            kind=kind,
            scopes=scopes,
            roles=sorted(person.roles),
            name=name,
            expires_at=iso_time(expires_at),
        )
        owner = Person(issuer=person.issuer or "", subject=person.subject, name=person.name)
        async with self.store.lock(f"personal-keys-{key_part(person.id)}"):
            await self._make_room(person)
            await self.keys.save(key.record, made_by=(person.id,), person=owner)
        return key

    async def revoke(self, person: Identity, key_id: str) -> None:
        if all(key.record.id != key_id for key in await self.of(person)):
            raise CallError(
                ErrorCode.NOT_FOUND, "You have no key with that id.", for_agents="See `list`."
            )
        await self.keys.revoke(key_id)

    async def _make_room(self, person: Identity) -> None:
        """Forgets ended keys, so that making and revoking them cannot fill the store."""
        now = self.clock()
        personal = [key for key in await self.keys.all(cached=False) if key.entry.person]
        own = sorted((key for key in personal if key.identity.id == person.id), key=_end_of)
        surplus = own[: max(0, len(own) + 1 - MAX_KEYS_PER_PERSON)]
        if not all(key.has_ended(now) for key in surplus):
            message = f"You have {MAX_KEYS_PER_PERSON} keys, which is the limit. Revoke one."
            raise CallError(ErrorCode.TOO_LARGE, message)
        old = (key for key in personal if _end_of(key) < now - ENDED_KEYS_KEPT_SECONDS)
        await self.keys.forget([key.record.id for key in (*surplus, *old)])

    def _is_at_dashboard(self, person: Identity) -> bool:
        return any(
            entry.issuer == person.issuer
            and (clients := entry.sign_in)
            and clients.client_id
            and clients.shell_client_id != clients.client_id == person.oauth_client
            for entry in self.config.oauth
        )

    def _require_person(self, identity: Identity) -> None:
        if not self.config.personal_key_days:
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "Personal keys are off. Ask an admin for a key, or the operator to set "
                f"{variable('personal_key_days')}.",
            )
        if not self.may_make(identity):
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "Only a person who has signed in with single sign-on has personal keys. "
                "Sign in at the dashboard, or with `appium-mcp-auth login`.",
            )


def _end_of(key: Key) -> float:
    return key.entry.revoked_at or key.identity.expires_at or math.inf


def _new_key(**fields: Any) -> NewKey:
    try:
        return new_key(**fields)
    except ValidationError as error:
        faults = "; ".join(f"'{where[0]}': {what}" for where, what in describe(error))
        raise CallError(ErrorCode.INVALID_ARGUMENTS, f"The key is refused. {faults}.") from None
