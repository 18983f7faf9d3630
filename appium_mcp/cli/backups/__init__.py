"""`backup` and `restore`. They work on the store directly, so no server need be running.

A backup that would not restore whole is refused, and replaces no earlier one. A restore fills the
store last, so there is a lab only once its files are in place. To a server it then looks as if the
old one had been killed at the snapshot.
"""

import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated
from zipfile import ZIP_DEFLATED, ZipFile

from cyclopts import Parameter

from appium_mcp.artifacts import ledger
from appium_mcp.artifacts.ledger import Artifact
from appium_mcp.cli.backups import file as backup_file
from appium_mcp.cli.backups.file import Manifest, refusal
from appium_mcp.cli.flags import Flag
from appium_mcp.cli.store_access import opened_store, with_settings
from appium_mcp.rules.secrets import FOLDER, KEY_FILE, KEY_REMEDY, StoredSecrets
from appium_mcp.settings import Settings
from appium_mcp_base.times import iso_time
from appium_mcp_devices.lab.device_list.stored import LISTS, DeviceEntry
from appium_mcp_devices.lab.pool.records import WARM
from appium_mcp_devices.leftovers import AFTER_BACKUP, LEFTOVERS, UNKNOWN_HOLDER, Leftovers
from appium_mcp_devices.platforms import Platform
from appium_mcp_store import Store, snapshots_of
from appium_mcp_store.interface import Row, StoreNotEmpty
from appium_mcp_store.migration import HEARTBEATS

File = Annotated[Path, Parameter(name="FILE")]
_SETTINGS = ("secrets_key", "artifact_store")
_FIRST_FORMAT_WITH_LEFTOVERS = 3


def backup(file: File, /, *, without_artifacts: Flag = False) -> None:
    """Save the lab's store, its secrets' key and its artifacts in one file. Servers may be running.

    For example: `appium-mcp-auth backup lab.backup`

    Args:
        file: An earlier backup there is replaced once the new one is whole.
        without_artifacts: Leave out callers' uploads, screenshots and videos.
    """
    manifest = with_settings(
        lambda settings: save_lab(settings, file, with_artifacts=not without_artifacts), *_SETTINGS
    )
    print(f"Saved {_contents(manifest)} in {file}. Keep it private: it opens the whole lab.")


def restore(file: File, /, *, phones_unused: Flag = False) -> None:
    """Fill an empty state folder or store from a backup, of SQLite or of Redis.

    For example: `APPIUM_MCP_HOME=/var/lib/new-lab appium-mcp-auth restore lab.backup`

    Args:
        file: What `backup` wrote.
        phones_unused: No phone has been lent since the backup, so none is kept for an admin.
    """
    manifest = with_settings(
        lambda settings: restore_lab(settings, file, phones_unused=phones_unused), *_SETTINGS
    )
    print(
        f"Restored {_contents(manifest)}, as they were at {iso_time(manifest.made_at, 'seconds')}."
        "\nBefore you start the server, revoke again any key that was revoked after that."
    )
    if not phones_unused:
        print(
            "The lab cannot know what was left on its phones since then, so they are kept. Look "
            "them over, and then accept them all with\n  appium-mcp-auth call appium_devices "
            "action=clean device=ANY_OF_THEM share=true everywhere=true"
        )


def _contents(manifest: Manifest) -> str:
    counts = {"record": manifest.rows, "secret": manifest.secrets, "artifact": manifest.artifacts}
    rows, secrets, artifacts = (f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
    return f"{rows}, {secrets} and {artifacts}"


async def save_lab(settings: Settings, path: Path, *, with_artifacts: bool) -> Manifest:
    try:
        target = backup_file.replaceable(path)
        async with opened_store(settings) as store:
            with (
                backup_file.replacing(target) as output,
                ZipFile(output, "w", ZIP_DEFLATED, compresslevel=1) as archive,
            ):
                return await _write(settings, store, archive, with_artifacts)
    except OSError as error:
        raise refusal(
            f"No backup was written to {path}: {error.strerror}. Check that its folder exists and "
            "has room, and that this user may write there and read the state folder."
        ) from error


async def _write(
    settings: Settings, store: Store, archive: ZipFile, with_artifacts: bool
) -> Manifest:
    made_at, rows, any_lasting = time.time(), 0, False
    sealed_secrets, artifacts = dict[str, str](), set[Artifact]()
    async with snapshots_of(settings.home, settings.store).take() as snapshot:
        with archive.open(backup_file.ROWS, "w", force_zip64=True) as lines:
            async for row in snapshot.rows:
                if row.key.startswith((HEARTBEATS, WARM)):
                    continue  # Those servers and sessions do not run on the restored store.
                lines.write(backup_file.line_of(row))
                rows += 1
                any_lasting |= row.expires_at is None
                if row.key.startswith(FOLDER):
                    sealed_secrets[row.key] = row.value
                elif with_artifacts and (artifact := ledger.artifact_in(row)):
                    artifacts.add(artifact)
    if not any_lasting:
        where = "That Redis" if settings.store else f"The store in {settings.home}"
        raise refusal(
            f"{where} is empty, so no backup was written. Run this as the server's user, with "
            "the server's APPIUM_MCP_HOME and APPIUM_MCP_STORE."
        )
    secrets = StoredSecrets(store, settings.home, settings.secrets_key)
    if unreadable := secrets.unreadable_among(sealed_secrets):
        raise refusal(f"No backup was written. {unreadable} {KEY_REMEDY}")
    if sealed_secrets:
        archive.writestr(KEY_FILE, secrets.key_text())
    manifest = Manifest(
        product="appium-mcp-auth",
        store_format=snapshot.format,
        made_at=made_at,
        rows=rows,
        secrets=len(sealed_secrets),
        artifacts=await backup_file.save_artifacts(settings, store, archive, artifacts),
    )
    archive.writestr(backup_file.MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


async def restore_lab(settings: Settings, path: Path, *, phones_unused: bool = False) -> Manifest:
    try:
        with backup_file.reading(path) as backup:
            _check_key(settings, backup.secrets_key)
            snapshots = snapshots_of(settings.home, settings.store)
            await snapshots.require_empty()
            async with AsyncExitStack() as undo:
                _place_key(settings, backup.secrets_key, undo)
                await backup_file.place_artifacts(settings, backup, undo)
                manifest, rows = backup.manifest, iter(backup.rows())
                if manifest.store_format >= _FIRST_FORMAT_WITH_LEFTOVERS and not phones_unused:
                    rows = _with_phones_kept(rows, manifest)
                await snapshots.fill(manifest.store_format, rows)
                undo.pop_all()
            await backup_file.drop_artifacts_without_files(settings, set(backup.artifacts))
            return backup.manifest
    except StoreNotEmpty as error:
        raise refusal(
            f"{error} already holds a lab, so nothing was restored. Set APPIUM_MCP_HOME to a new "
            "folder, or APPIUM_MCP_STORE to an empty Redis database."
        ) from None
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise refusal(f"Nothing was restored: {error.strerror}{where}.") from error


def _with_phones_kept(rows: Iterator[Row], manifest: Manifest) -> Iterator[Row]:
    """Any phone may have been lent after the backup, and the record of that is lost."""
    known: dict[str, Leftovers] = {}
    for row in rows:
        if row.key.startswith(LEFTOVERS):
            left = Leftovers.model_validate_json(row.value)
            known[left.device_key] = left
            continue
        if row.key.startswith(LISTS) and "/device/" in row.key:
            device = DeviceEntry.model_validate_json(row.value).as_device(None)
            is_phone = device.platform is not Platform.GENERAL and not device.server.simulated
            if device.platform and is_phone and device.key not in known:
                known[device.key] = Leftovers(
                    device_key=device.key,
                    device=device.name,
                    host=device.server.host,
                    platform=device.platform,
                    udid=device.udid,
                    owner=UNKNOWN_HOLDER,
                    since=manifest.made_at,
                )
        yield row
    unknown = AFTER_BACKUP + iso_time(manifest.made_at, "seconds")
    for left in known.values():
        kept = left.adding(lasting={unknown: None}).model_copy(update={"owner": UNKNOWN_HOLDER})
        yield Row(kept.key, kept.model_dump_json())


def _check_key(settings: Settings, key: str | None) -> None:
    key_file = settings.home / KEY_FILE
    if not key or key == settings.secrets_key:
        return
    if settings.secrets_key:
        raise refusal(
            "The backup's secrets have another key than APPIUM_MCP_SECRETS_KEY, so nothing was "
            f"restored. Unset it, here and for the server: the key is then kept in {key_file}."
        )
    if key_file.exists() and key_file.read_text().strip() != key:
        raise refusal(
            f"{key_file} is another lab's key, so nothing was restored. Move it away, or set "
            "APPIUM_MCP_HOME to a new folder."
        )
    if key != key.strip():
        raise refusal(
            "The backup's secrets' key starts or ends with a space, which a key file cannot hold. "
            "Set APPIUM_MCP_SECRETS_KEY as it was for the old server."
        )


def _place_key(settings: Settings, key: str | None, undo: AsyncExitStack) -> None:
    """A key that the operator keeps in the environment is not put on the disk."""
    key_file = settings.home / KEY_FILE
    if key and not settings.secrets_key and not key_file.exists():
        with backup_file.replacing(key_file) as output:
            output.write(f"{key}\n".encode())
        undo.callback(key_file.unlink)
