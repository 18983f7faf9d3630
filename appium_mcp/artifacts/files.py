"""The artifacts' files, and whether the replicas all keep them in one place.

A record is made before its file and removed after it.
"""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import orjson
import structlog

from appium_mcp.artifacts.ledger import (
    FILE_NAME,
    MAX_ARTIFACTS,
    Artifact,
    ArtifactLimits,
    Ledger,
    not_found,
)
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_store import Store, StoreUnavailable
from appium_mcp_store.migration import HEARTBEATS

if TYPE_CHECKING:
    from appium_mcp.artifacts.bucket import Bucket

MAX_UPLOAD_SECONDS = 2 * 3600
_UPLOADS = "uploads/"
"""A mark for each one under way, below the replica that receives it."""
_FULL_AFTER_CLEARING = 0.9
_GROWTH_BYTES = 16 * 1024 * 1024
_CHUNK_BYTES = 256 * 1024
"""Other callers wait while one is written to a socket."""

log = structlog.get_logger()


PUBLISH_EVERY_SECONDS = 10
NOT_SHARED = (
    "The replicas keep artifacts in different places, so uploads and installs will fail. "
    "Mount one folder at artifacts/ on all of them, or set APPIUM_MCP_ARTIFACT_STORE."
)

_PLACES = "artifact-places/"
_MARK = ".folder-id"


@dataclass
class ArtifactFiles:
    store: Store
    folder: Path
    limits: ArtifactLimits
    clock: Callable[[], float]
    replica: Replica
    bucket: "Bucket | None" = None
    """With one, the folder holds a file only while it is being uploaded."""

    def __post_init__(self) -> None:
        self.ledger = Ledger(self.store, self.limits, self.clock)

    def path(self, artifact: Artifact) -> Path:
        return self.folder / artifact.file_name

    async def receive(
        self, owner_id: str, artifact_id: str, name: str, size: int, chunks: AsyncIterable[bytes]
    ) -> Artifact:
        """Keep a file of about `size` bytes. Whatever goes wrong, nothing of it is left."""
        upload = Artifact(artifact_id, owner_id, name, size, self.clock() + MAX_UPLOAD_SECONDS)
        ticket = self.replica.ticket()
        mark = f"{_UPLOADS}{self.replica.id}/{ticket}"
        with self.replica.working_on(ticket):
            await self.store.commit({mark: orjson.dumps(upload).decode()})
            # Whatever is raised, the mark stays, and `clear_unfinished` sees that nothing is left.
            done = await self._receive(upload, chunks)
            with suppress(StoreUnavailable):
                await self.store.commit({mark: None})
            return done

    async def receive_record(
        self, like: Artifact, chunks: AsyncIterable[bytes], seconds: float
    ) -> Artifact:
        """A file that the lab keeps. Each kind has a space apart, where the old give way.

        `like` has its id, its space as the owner, its name and about its size.
        """
        if not await self.ledger.stored(like.owner_id, like.id):
            await self._make_room(like.owner_id, like.size)
        artifact = await self.receive(like.owner_id, like.id, like.name, like.size, chunks)
        lasting = replace(artifact, expires_at=self.clock() + seconds)
        return await self.ledger.write(artifact, lasting) or artifact

    async def _make_room(self, space: str, size: int) -> None:
        """Those that would expire first go, and so many that the space is seldom read whole."""
        used, count = await self.ledger.totals_of(space)
        quota = self.limits.quota_bytes
        fits = used + size <= quota and count < MAX_ARTIFACTS
        if fits or size > min(quota, self.limits.max_bytes):
            return
        for artifact in reversed(await self.ledger.owned_by(space)):
            if max((used + size) / quota, count / MAX_ARTIFACTS) <= _FULL_AFTER_CLEARING:
                return
            await self.remove(artifact)
            used, count = used - artifact.size, count - 1

    async def clear_unfinished(self) -> None:
        """Gives back the space and the link of each upload that no living server is receiving."""
        if marks := await self.store.scan(_UPLOADS):
            is_orphan = await self.replica.orphan_test()
            for mark, text in marks.items():
                if is_orphan(*mark.removeprefix(_UPLOADS).split("/")):
                    upload = Artifact(**orjson.loads(text))
                    if held := await self._still_arriving(upload):
                        await self.remove(held)
                    await self.store.commit({mark: None})

    async def _receive(self, upload: Artifact, chunks: AsyncIterable[bytes]) -> Artifact:
        held = await self.ledger.write(None, upload)
        if held is None:
            raise CallError(
                ErrorCode.ALREADY_UPLOADED,
                "This link has taken a file already, or is taking one now.",
                for_agents="Ask appium_artifacts upload for a new one.",
            )
        try:
            return await self._fill(held, chunks)
        except BaseException:
            await asyncio.shield(self._abandon(held))
            raise

    async def _still_arriving(self, upload: Artifact) -> Artifact | None:
        """Its record, unless it is finished or gone. Its deadline tells it from a later attempt."""
        held = await self.ledger.stored(upload.owner_id, upload.id)
        is_same = held and held.sha256 is None and held.expires_at == upload.expires_at
        return held if is_same else None

    async def is_on_disk(self, artifact: Artifact) -> bool:
        """One from before the bucket was set stays there until it expires."""
        return await asyncio.to_thread(self.path(artifact).exists)

    async def open(self, artifact: Artifact) -> AsyncIterator[bytes]:
        """That it is missing is raised here, before its first chunk is asked for."""
        if not await self.is_on_disk(artifact):
            if self.bucket is None:
                raise not_found()
            return await self.bucket.open(artifact.file_name)

        async def chunks() -> AsyncIterator[bytes]:
            try:
                with await asyncio.to_thread(self.path(artifact).open, "rb") as file:
                    while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
                        yield chunk
            except FileNotFoundError:
                raise not_found() from None

        return chunks()

    async def remove(self, artifact: Artifact) -> None:
        if self.bucket:
            await self.bucket.remove(artifact.file_name)
        await asyncio.to_thread(self.path(artifact).unlink, missing_ok=True)
        await self.ledger.remove(artifact)

    async def sweep(self) -> None:
        """Remove what has expired."""
        known: set[str] = set()
        async for artifact in self.ledger.one_by_one():
            known.add(artifact.file_name)
            if artifact.expires_at <= self.clock():
                await self.remove(artifact)
        await asyncio.to_thread(self._remove_strays, known)

    async def _fill(self, held: Artifact, chunks: AsyncIterable[bytes]) -> Artifact:
        digest, size = hashlib.sha256(), 0

        def append(chunk: bytes) -> None:
            digest.update(chunk)
            file.write(chunk)

        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.path(held).open("wb") as file:
                async for chunk in chunks:
                    size += len(chunk)
                    if size > held.size:
                        held = await self._update(held, replace(held, size=size), _GROWTH_BYTES)
                    await asyncio.to_thread(append, chunk)
        except OSError as error:
            log.error("artifact not written", cause=str(error))
            raise CallError(
                ErrorCode.UNAVAILABLE,
                f"The server could not keep the file ({error.strerror}).",
                next_step="Tell the operator.",
                retryable=True,
            ) from error
        if self.bucket:
            await self.bucket.keep(self.path(held))
            await asyncio.to_thread(self.path(held).unlink)
        expires_at = self.clock() + self.limits.ttl_seconds
        done = replace(held, size=size, sha256=digest.hexdigest(), expires_at=expires_at)
        return await self._update(held, done)

    async def _update(self, old: Artifact, new: Artifact, spare: int = 0) -> Artifact:
        written = await self.ledger.write(old, new, spare)
        if written is None:
            raise not_found()
        return written

    async def _abandon(self, held: Artifact) -> None:
        # Where the disk or the store is down, `clear_unfinished` finishes this.
        with suppress(StoreUnavailable):
            # A peer may have taken this server for dead, and the link a file since.
            if await self.ledger.stored(held.owner_id, held.id) != await self._still_arriving(held):
                return
        with suppress(OSError):
            await asyncio.to_thread(self.path(held).unlink)
        if self.bucket:
            with suppress(CallError):
                await self.bucket.remove(held.file_name)
        with suppress(StoreUnavailable):
            if record := await self._still_arriving(held):
                await self.ledger.remove(record)

    def _remove_strays(self, known: set[str]) -> None:
        """Files whose records went with a lost store, once they would have expired anyway."""
        too_old = self.clock() - self.limits.ttl_seconds - MAX_UPLOAD_SECONDS
        for path in self.folder.glob("*"):
            if path.name not in known and FILE_NAME.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime < too_old:
                        path.unlink()


async def publish_artifact_place(files: ArtifactFiles, bucket_url: str | None) -> None:
    place = bucket_url or await asyncio.to_thread(_id_of, files.folder)
    await files.store.commit({_PLACES + files.replica.id: place}, ttl=3 * PUBLISH_EVERY_SECONDS)


async def is_shared(store: Store) -> bool:
    alive, places = await store.scan(HEARTBEATS), await store.scan(_PLACES)
    in_use = (place for key, place in places.items() if key.replace(_PLACES, HEARTBEATS) in alive)
    return len(set(in_use)) <= 1


def _id_of(folder: Path) -> str:
    """Two paths are one folder if they hold the same random mark."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError), (folder / _MARK).open("x") as file:
        file.write(secrets.token_hex(8))
    return (folder / _MARK).read_text()
