"""Blocked callers, whom no credential lets in."""

import re
from collections.abc import Iterable
from functools import lru_cache

from appium_mcp_auth.fields import MAX_NAME_LENGTH, Record
from appium_mcp_base.errors import CallError, Denial, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_store import Store, key_part
from appium_mcp_store.records import by_name, update

_FOLDER = "auth/blocks/"
_PART = rf"{{1,{MAX_NAME_LENGTH}}}"
_CALLER = re.compile(rf"key:.{_PART}|oauth:[^#]{_PART}#.{_PART}", re.DOTALL)


class Block(Record):
    """It is kept after the block has ended, for its count."""

    count: int = 0
    """How often the caller has been blocked. A link holds it, and so stays dead afterwards."""
    since: float | None = None
    by: str | None = None
    """The admin, or None for a command on the store."""
    reason: str | None = None


class CallerBlocked(Denial):
    def __init__(self, identity: Identity) -> None:
        message = f"{identity.name} is blocked from this lab. Ask its operator."
        super().__init__(ErrorCode.CALLER_BLOCKED, message, key_id=identity.key_id)
        self.caller = identity.id


class Blocks:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def require_not_blocked(self, identity: Identity) -> None:
        if (await self.find(identity.id)).since is not None:
            raise CallerBlocked(identity)

    async def find(self, caller: str) -> Block:
        return _parsed(await self._store.get(_place(caller), cached=True))

    async def current(self) -> dict[str, Block]:
        """By caller."""
        stored = await by_name(self._store, _FOLDER, cached=True)
        blocks = {caller: _parsed(text) for caller, text in stored.items()}
        return {caller: block for caller, block in blocks.items() if block.since is not None}

    async def begin(self, caller: str, now: float, by: str | None, reason: str | None) -> None:
        """A block that is in force stays as it is."""

        def begun(old: Block | None) -> Block:
            new = Block(count=(old or _NEVER).count + 1, since=now, by=by, reason=reason)
            return old if old and old.since is not None else new

        await update(self._store, _place(caller), Block, begun)

    async def end(self, caller: str) -> bool:
        """False if the caller was not blocked."""
        place = _place(caller)
        return await update(self._store, place, Block, lambda old: old and Block(count=old.count))

    async def while_none_is_blocked(self, callers: Iterable[str]) -> dict[str, str | None] | None:
        """What a commit must expect so that no block slips in before it. None if one has."""
        texts = {_place(caller): await self._store.get(_place(caller)) for caller in callers}
        return texts if all(_parsed(text).since is None for text in texts.values()) else None


def caller_id(text: str) -> str:
    """Raises CallError, which does not repeat the text: it may be a pasted credential."""
    caller = text.strip()
    if not _CALLER.fullmatch(caller) or re.search("[\ud800-\udfff]", caller):
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            "A caller is key:<subject> or oauth:<issuer>#<subject>. The list of callers has each.",
        )
    return caller


_NEVER = Block()


def _parsed(text: str | None) -> Block:
    return _NEVER if text is None else Block.model_validate_json(text)


@lru_cache(maxsize=4096)  # Every call asks, and an issuer's URL is slow to escape.
def _place(caller: str) -> str:
    return _FOLDER + key_part(caller)
