"""Writing a backup. One that would not restore whole is refused, and replaces no earlier one."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from appium_mcp.artifacts import ledger
from appium_mcp.artifacts.ledger import Artifact
from appium_mcp.cli.backups import file
from appium_mcp.cli.backups.artifacts import save_artifacts
from appium_mcp.cli.backups.file import Manifest, refusal
from appium_mcp.cli.store_access import opened_store
from appium_mcp.rules.secrets import FOLDER, KEY_FILE, KEY_REMEDY, StoredSecrets
from appium_mcp.settings import Settings
from appium_mcp_store import Store
from appium_mcp_store.interface import Snapshot
from appium_mcp_store.migration import HEARTBEATS
from appium_mcp_store.snapshots import snapshots_of


@dataclass
class _Found:
    """What went by among the rows."""

    rows: int = 0
    any_lasting: bool = False
    sealed_secrets: dict[str, str] = field(default_factory=dict)
    artifacts: set[Artifact] = field(default_factory=set)


async def save_lab(settings: Settings, path: Path, *, with_artifacts: bool) -> Manifest:
    try:
        target = _target(path)
        async with opened_store(settings) as store:
            with (
                file.replacing(target) as output,
                ZipFile(output, "w", ZIP_DEFLATED, compresslevel=1) as archive,
            ):
                return await _write(settings, store, archive, with_artifacts)
    except OSError as error:
        raise refusal(
            f"No backup was written to {path}: {error.strerror}. Check that its folder exists and "
            "has room, and that this user may write there and read the state folder."
        ) from error


def _target(path: Path) -> Path:
    """A slip of the hand must not replace the store itself, or any other file."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or file.is_backup(path))):
        raise refusal(f"{path} exists, and is not a backup. Name another file.")
    return path.resolve()


async def _write(
    settings: Settings, store: Store, archive: ZipFile, with_artifacts: bool
) -> Manifest:
    made_at = time.time()
    async with snapshots_of(settings.home, settings.store).take() as snapshot:
        found = await _write_rows(archive, snapshot)
    if not found.any_lasting:
        where = "That Redis" if settings.store else f"The store in {settings.home}"
        raise refusal(
            f"{where} is empty, so no backup was written. Run this as the server's user, with "
            "the server's APPIUM_MCP_HOME and APPIUM_MCP_STORE."
        )
    secrets = StoredSecrets(store, settings.home, settings.secrets_key)
    if unreadable := secrets.unreadable_among(found.sealed_secrets):
        raise refusal(f"No backup was written. {unreadable} {KEY_REMEDY}")
    if found.sealed_secrets:
        archive.writestr(KEY_FILE, secrets.key_text())
    artifacts = found.artifacts if with_artifacts else ()
    manifest = Manifest(
        product="appium-mcp-auth",
        store_format=snapshot.format,
        made_at=made_at,
        rows=found.rows,
        secrets=len(found.sealed_secrets),
        artifacts=await save_artifacts(settings, store, archive, artifacts),
    )
    archive.writestr(file.MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


async def _write_rows(archive: ZipFile, snapshot: Snapshot) -> _Found:
    found = _Found()
    with archive.open(file.ROWS, "w", force_zip64=True) as lines:
        async for row in snapshot.rows:
            if row.key.startswith(HEARTBEATS):
                continue  # Those servers do not run on the restored store.
            lines.write(file.line_of(row))
            found.rows += 1
            found.any_lasting |= row.expires_at is None
            if row.key.startswith(FOLDER):
                found.sealed_secrets[row.key] = row.value
            elif artifact := ledger.artifact_in(row):
                found.artifacts.add(artifact)
    return found
