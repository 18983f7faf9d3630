"""A backup's file: a zip of a manifest, the store's rows, the secrets' key and the artifacts."""

import json
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from appium_mcp.artifacts.ledger import FILE_NAME
from appium_mcp.rules.secrets import KEY_FILE
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_store.interface import Row, check_format

MANIFEST = "manifest.json"
ROWS = "store.jsonl"
ARTIFACTS = "artifacts/"

_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError)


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


def is_backup(path: Path) -> bool:
    """Whether it was written as one, without reading it through."""
    try:
        with ZipFile(path) as archive:
            Manifest.model_validate_json(archive.read(MANIFEST))
    except _DAMAGE:
        return False
    return True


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
