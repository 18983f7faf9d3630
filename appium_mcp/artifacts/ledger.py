"""Who has which artifact, and how much of their space it takes."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_store import Store, key_part
from appium_mcp_store.interface import Changes, Row
from appium_mcp_store.migration import MigrationStep

MAX_ARTIFACTS = 10_000
ID_PREFIX = "artifact:"
FILE_NAME = re.compile(r"[0-9a-f]{32}")
_FOLDER = "artifacts/"
_TOTALS = "artifact-totals/"
_PARSED_AT_ONCE = 500
SAVED_TRACE_NAME = re.compile(r"trace-[0-9a-fA-F-]{16,64}\.json")
SAVED_TRACES = "traces"


@dataclass(frozen=True, slots=True)
class ArtifactLimits:
    max_bytes: int
    """For one file."""
    quota_bytes: int
    """For all of one owner's files, those still arriving included."""
    ttl_seconds: float


@dataclass(frozen=True, slots=True)
class Artifact:
    id: str
    owner_id: str
    name: str
    size: int
    """While the file is arriving, the space set aside for it."""
    expires_at: float
    sha256: str | None = None
    """None while the file is arriving."""

    @property
    def file_name(self) -> str:
        return self.id.removeprefix(ID_PREFIX)


def new_id() -> str:
    return ID_PREFIX + secrets.token_hex(16)


def artifact_in(row: Row) -> Artifact | None:
    return _parse(row.value) if row.key.startswith(_FOLDER) else None


def not_found() -> CallError:
    return CallError(
        ErrorCode.ARTIFACT_NOT_FOUND,
        "You have no such artifact: its upload has not finished, or it expired or was deleted.",
        for_agents="See yours with appium_artifacts list.",
    )


@dataclass
class Ledger:
    """A record, its index entries and its owner's totals change in one commit, on any replica."""

    store: Store
    limits: ArtifactLimits
    clock: Callable[[], float]

    async def find(self, owner_id: str, artifact_id: str) -> Artifact:
        """Another owner's artifact and an unknown one get the same answer."""
        if FILE_NAME.fullmatch(artifact_id.removeprefix(ID_PREFIX)):
            artifact = await self.stored(owner_id, artifact_id)
            if artifact and self._usable(artifact):
                return artifact
        raise not_found()

    async def owned_by(self, owner_id: str) -> list[Artifact]:
        """Newest first."""
        texts = await self.store.scan(f"{_FOLDER}{key_part(owner_id)}/")
        usable = filter(self._usable, map(_parse, texts.values()))
        return sorted(usable, key=lambda artifact: -artifact.expires_at)

    async def ids_in(self, owner_id: str, group: str) -> list[str]:
        """Oldest first. Some may have expired."""
        return list((await self.store.scan(folder_of(owner_id, group))).values())

    async def newest_in(self, owner_id: str, group: str) -> Artifact | None:
        for artifact_id in reversed(await self.ids_in(owner_id, group)):
            with suppress(CallError):
                return await self.find(owner_id, artifact_id)
        return None

    async def totals_of(self, owner_id: str) -> tuple[int, int]:
        """The bytes and the number of its files."""
        used, count = orjson.loads(await self.store.get(_totals_key(owner_id)) or "[0,0]")
        return used, count

    async def everything(self) -> list[Artifact]:
        return [_parse(text) for text in (await self.store.scan(_FOLDER)).values()]

    async def one_by_one(self) -> AsyncIterator[Artifact]:
        """Everything, read an owner at a time so that calls are served in between."""
        for totals_key in await self.store.scan(_TOTALS):
            texts = await self.store.scan(f"{_FOLDER}{totals_key.removeprefix(_TOTALS)}/")
            for count, text in enumerate(texts.values()):
                if count % _PARSED_AT_ONCE == 0:
                    await asyncio.sleep(0)
                yield _parse(text)

    async def write(self, old: Artifact | None, new: Artifact, spare: int = 0) -> Artifact | None:
        """Replace `old`, with up to `spare` more bytes set aside. None if `old` has changed."""
        limits = self.limits
        if new.size > limits.max_bytes:
            raise CallError(
                ErrorCode.TOO_LARGE,
                f"A file may have at most {limits.max_bytes:,} bytes. Send a smaller one, "
                "or ask the operator to raise the limit.",
            )

        def fitted(used: int, count: int) -> Artifact:
            room = limits.quota_bytes - used
            if (new.size > room or count >= MAX_ARTIFACTS) and (not old or new.size > old.size):
                raise self._full(used, count)
            return replace(new, size=max(new.size, min(new.size + spare, room, limits.max_bytes)))

        return await self._replace(new, old, fitted)

    async def remove(self, artifact: Artifact) -> None:
        await self._replace(artifact, artifact, lambda *_: None)

    async def stored(self, owner_id: str, artifact_id: str) -> Artifact | None:
        """Even one that is still arriving, or has expired."""
        text = await self.store.get(_key(owner_id, artifact_id))
        return _parse(text) if text else None

    def _usable(self, artifact: Artifact) -> bool:
        return artifact.sha256 is not None and artifact.expires_at > self.clock()

    async def _replace(
        self, which: Artifact, old: Artifact | None, make: Callable[[int, int], Artifact | None]
    ) -> Artifact | None:
        """`make` is given the bytes and the number of the owner's other files."""
        key, totals_key = _key(which.owner_id, which.id), _totals_key(which.owner_id)
        while True:
            stored_totals = await self.store.get(totals_key)
            used, count = orjson.loads(stored_totals or "[0,0]")
            if old:
                used, count = used - old.size, count - 1
            if new := make(used, count):
                used, count = used + new.size, count + 1
            totals = orjson.dumps([used, count]).decode() if count > 0 else None
            entries = {**dict.fromkeys(_index_entries(old)), **_index_entries(new)}
            changes = {key: _text(new), totals_key: totals, **entries}
            if await self.store.commit(
                changes, expect={key: _text(old), totals_key: stored_totals}
            ):
                return new
            if await self.store.get(key) != _text(old):
                return None

    def _full(self, used: int, count: int) -> CallError:
        return CallError(
            ErrorCode.TOO_LARGE,
            f"This file does not fit in your artifact space: {count:,} of {MAX_ARTIFACTS:,} files "
            f"take {used:,} of {self.limits.quota_bytes:,} bytes.",
            for_agents="Make room with appium_artifacts delete.",
        )


def _key(owner_id: str, artifact_id: str) -> str:
    return f"{_FOLDER}{key_part(owner_id)}/{artifact_id.removeprefix(ID_PREFIX)}"


def _totals_key(owner_id: str) -> str:
    return f"{_TOTALS}{key_part(owner_id)}"


def _index_entries(artifact: Artifact | None) -> dict[str, str]:
    if artifact is None or artifact.sha256 is None:
        return {}
    oldest_first = f"{artifact.expires_at:020.6f}-{artifact.file_name}"
    traces = [SAVED_TRACES] if SAVED_TRACE_NAME.fullmatch(artifact.name) else []
    groups = by_name(artifact.name), by_content(artifact.sha256), *traces
    return {folder_of(artifact.owner_id, group) + oldest_first: artifact.id for group in groups}


def _text(artifact: Artifact | None) -> str | None:
    return orjson.dumps(artifact).decode() if artifact else None


def _parse(text: str) -> Artifact:
    return Artifact(**orjson.loads(text))


async def _indexed(key: str, text: str) -> Changes:
    return _index_entries(_parse(text))


ARTIFACT_MIGRATION = MigrationStep("artifacts-indexed", _FOLDER, _indexed)


def by_name(name: str) -> str:
    return f"name/{key_part(name)}"


def by_content(sha256: str) -> str:
    return f"sha256/{key_part(sha256)}"


def folder_of(owner_id: str, group: str) -> str:
    return f"artifact-index/{key_part(owner_id)}/{group}/"
