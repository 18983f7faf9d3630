"""Callers' files, on their way into a backup and out of it."""

import asyncio
import hashlib
import shutil
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING
from zipfile import ZipFile, ZipInfo

from appium_mcp.artifacts.files import ArtifactFiles
from appium_mcp.artifacts.ledger import Artifact, ArtifactLimits
from appium_mcp.cli.backups import file
from appium_mcp.cli.backups.file import Backup, refusal
from appium_mcp.cli.store_access import opened_store
from appium_mcp.settings import Settings
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_store import Store

if TYPE_CHECKING:
    from appium_mcp.artifacts.bucket import Bucket

DELETION_SECONDS = 0.5
"""How long a record may outlast its file while an artifact is being deleted."""

_NO_UPLOADS = ArtifactLimits(max_bytes=0, quota_bytes=0, ttl_seconds=0)


async def save_artifacts(
    settings: Settings, store: Store, archive: ZipFile, artifacts: Iterable[Artifact]
) -> int:
    """How many were saved."""
    files = _files(settings, store)
    wanted = [each for each in artifacts if each.sha256 and each.expires_at > time.time()]
    absent = [each for each in wanted if not await _copied(archive, files, each)]
    if absent:
        await asyncio.sleep(DELETION_SECONDS)
        listed = set(await files.ledger.everything())
        if lost := [each for each in absent if each in listed and each.expires_at > time.time()]:
            raise _artifact_fault(lost[0], "is not here")
    return len(wanted) - len(absent)


async def place_artifacts(settings: Settings, backup: Backup, undo: AsyncExitStack) -> None:
    """A file's name is random, so one that is there already is this backup's own."""
    folder, bucket = settings.home / "artifacts", _bucket(settings)
    for name in backup.artifacts:
        folder.mkdir(mode=0o700, exist_ok=True)
        if not (path := folder / name).exists():
            undo.callback(path.unlink, missing_ok=True)
        with backup.open_artifact(name) as saved, file.replacing(path) as output:
            shutil.copyfileobj(saved, output)
        if bucket:
            # Never undone, since the bucket may still be the old lab's too.
            await bucket.keep(path)
            path.unlink()
    file.sync_folder(settings.home)


async def drop_artifacts_without_files(settings: Settings, restored: set[str]) -> None:
    """They were left out, or were still arriving or being deleted during the backup."""
    async with opened_store(settings) as store:
        ledger = _files(settings, store).ledger
        for artifact in await ledger.everything():
            if artifact.file_name not in restored:
                await ledger.remove(artifact)


async def _copied(archive: ZipFile, files: ArtifactFiles, artifact: Artifact) -> bool:
    """False if its file is not there."""
    try:
        chunks = await files.open(artifact)
        first = await anext(chunks, b"")  # Once it is open, a deletion cannot cut it short.
    except CallError as error:
        if error.code == ErrorCode.ARTIFACT_NOT_FOUND:
            return False
        raise
    digest = hashlib.sha256(first)
    # A ZipInfo is not compressed. Apps, pictures and videos are so already.
    with archive.open(ZipInfo(file.ARTIFACTS + artifact.file_name), "w", force_zip64=True) as copy:
        copy.write(first)
        async for chunk in chunks:
            digest.update(chunk)
            copy.write(chunk)
    if digest.hexdigest() != artifact.sha256:
        raise _artifact_fault(artifact, "has changed since it was uploaded")
    return True


def _artifact_fault(artifact: Artifact, fault: str) -> CallError:
    return refusal(
        f"No backup was written, because the file of {artifact.id} ({artifact.name}) {fault}. "
        "Run this with the server's APPIUM_MCP_HOME and APPIUM_MCP_ARTIFACT_STORE, or add "
        "--without-artifacts."
    )


def _files(settings: Settings, store: Store) -> ArtifactFiles:
    folder = settings.home / "artifacts"
    return ArtifactFiles(
        store, folder, _NO_UPLOADS, time.time, Replica(store, None), _bucket(settings)
    )


def _bucket(settings: Settings) -> "Bucket | None":
    if not settings.artifact_store:
        return None
    from appium_mcp.artifacts.bucket import Bucket

    return Bucket(settings.artifact_store, read_environment())
