"""A backup's file: a zip of a manifest, the store's rows, the secrets' key and the artifacts."""

import asyncio
import hashlib
import json
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal
from zipfile import BadZipFile, ZipFile, ZipInfo

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from appium_mcp.artifacts.files import ArtifactFiles
from appium_mcp.artifacts.ledger import FILE_NAME, Artifact, ArtifactLimits
from appium_mcp.cli.store_access import opened_store
from appium_mcp.rules.secrets import KEY_FILE
from appium_mcp.settings import Settings
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_store import Store
from appium_mcp_store.interface import Row, check_format

if TYPE_CHECKING:
    from appium_mcp.artifacts.bucket import Bucket

DELETION_SECONDS = 0.5
"""How long a record may outlast its file while an artifact is being deleted."""
MANIFEST, ROWS, ARTIFACTS = "manifest.json", "store.jsonl", "artifacts/"

_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError)
_NO_UPLOADS = ArtifactLimits(max_bytes=0, quota_bytes=0, ttl_seconds=0)


class Manifest(BaseModel, frozen=True):
    product: Literal["appium-mcp-auth"]
    store_format: PositiveInt
    made_at: float
    rows: NonNegativeInt
    secrets: NonNegativeInt
    artifacts: NonNegativeInt


def refusal(message: str) -> CallError:
    return CallError(ErrorCode.INVALID_ARGUMENTS, message)


def line_of(row: Row) -> bytes:
    return json.dumps([row.key, row.value, row.expires_at]).encode() + b"\n"


class Backup:
    """A file that has been read through once, and found whole."""

    def __init__(self, path: Path, archive: ZipFile) -> None:
        self._archive = archive
        self.manifest = Manifest.model_validate_json(archive.read(MANIFEST))
        check_format(self.manifest.store_format, str(path))
        names = archive.namelist()
        self.secrets_key = archive.read(KEY_FILE).decode() if KEY_FILE in names else None
        self.artifacts = [
            name.removeprefix(ARTIFACTS) for name in names if name.startswith(ARTIFACTS)
        ]
        if (
            archive.testzip()
            or not all(map(FILE_NAME.fullmatch, self.artifacts))
            or len(self.artifacts) != self.manifest.artifacts
            or sum(1 for _ in self.rows()) != self.manifest.rows
            or (self.manifest.secrets and not self.secrets_key)
        ):
            raise BadZipFile

    def rows(self) -> Iterator[Row]:
        with self._archive.open(ROWS) as lines:
            for line in lines:
                match json.loads(line):
                    case [str(key), str(value), None | int() | float() as expires_at]:
                        yield Row(key, value, expires_at)
                    case _:
                        raise BadZipFile

    def open_artifact(self, name: str) -> IO[bytes]:
        return self._archive.open(ARTIFACTS + name)


@contextmanager
def reading(path: Path) -> Iterator[Backup]:
    with path.open("rb") as file:
        try:
            backup = Backup(path, ZipFile(file))
        except (*_DAMAGE, OSError):  # A damaged offset makes a seek fail.
            raise refusal(
                f"{path} is not a backup of a lab, or it is cut short or damaged. Nothing was "
                "restored. Use a whole file that `appium-mcp-auth backup` wrote."
            ) from None
        yield backup


def replaceable(path: Path) -> Path:
    """A slip of the hand must not replace the store itself, or any other file but an empty one."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return path.resolve()
    if path.is_file():
        with suppress(*_DAMAGE), ZipFile(path) as archive:
            Manifest.model_validate_json(archive.read(MANIFEST))
            return path.resolve()
    raise refusal(f"{path} exists, and is not a backup. Name another file.")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private file, which takes the path only once all of it is on the disk."""
    descriptor, name = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
        with backup.open_artifact(name) as saved, replacing(path) as output:
            shutil.copyfileobj(saved, output)
        if bucket:
            # Never undone, since the bucket may still be the old lab's too.
            await bucket.keep(path)
            path.unlink()
    sync_folder(settings.home)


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
    with archive.open(ZipInfo(ARTIFACTS + artifact.file_name), "w", force_zip64=True) as copy:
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
