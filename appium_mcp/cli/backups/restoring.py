"""Filling an empty lab from a backup. The store is filled last, so there is a lab only once its
files are in place. To a server it then looks as if the old one had been killed at the snapshot."""

from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path

from appium_mcp.cli.backups import file
from appium_mcp.cli.backups.artifacts import drop_artifacts_without_files, place_artifacts
from appium_mcp.cli.backups.file import Manifest, refusal
from appium_mcp.rules.secrets import KEY_FILE
from appium_mcp.settings import Settings
from appium_mcp_base.times import iso_time
from appium_mcp_devices.lab.device_list.stored import LISTS, DeviceEntry
from appium_mcp_devices.leftovers import AFTER_BACKUP, LEFTOVERS, UNKNOWN_HOLDER, Leftovers
from appium_mcp_devices.platforms import Platform
from appium_mcp_store.interface import Row, StoreNotEmpty
from appium_mcp_store.snapshots import snapshots_of

_FIRST_FORMAT_WITH_LEFTOVERS = 3


async def restore_lab(settings: Settings, path: Path, *, phones_unused: bool = False) -> Manifest:
    try:
        with file.reading(path) as backup:
            _check_key(settings, backup.secrets_key)
            snapshots = snapshots_of(settings.home, settings.store)
            await snapshots.require_empty()
            async with AsyncExitStack() as undo:
                _place_key(settings, backup.secrets_key, undo)
                await place_artifacts(settings, backup, undo)
                manifest, rows = backup.manifest, iter(backup.rows())
                if manifest.store_format >= _FIRST_FORMAT_WITH_LEFTOVERS and not phones_unused:
                    rows = _with_phones_kept(rows, manifest)
                await snapshots.fill(manifest.store_format, rows)
                undo.pop_all()
            await drop_artifacts_without_files(settings, set(backup.artifacts))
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
    if key and settings.secrets_key and settings.secrets_key != key:
        raise refusal(
            "The backup's secrets have another key than APPIUM_MCP_SECRETS_KEY, so nothing was "
            f"restored. Unset it, here and for the server: the key is then kept in {key_file}."
        )
    if (
        key
        and not settings.secrets_key
        and key_file.exists()
        and key_file.read_text().strip() != key
    ):
        raise refusal(
            f"{key_file} is another lab's key, so nothing was restored. Move it away, or set "
            "APPIUM_MCP_HOME to a new folder."
        )
    if key and not settings.secrets_key and key != key.strip():
        raise refusal(
            "The backup's secrets' key starts or ends with a space, which a key file cannot hold. "
            "Set APPIUM_MCP_SECRETS_KEY as it was for the old server."
        )


def _place_key(settings: Settings, key: str | None, undo: AsyncExitStack) -> None:
    """A key that the operator keeps in the environment is not put on the disk."""
    key_file = settings.home / KEY_FILE
    if key and not settings.secrets_key and not key_file.exists():
        with file.replacing(key_file) as output:
            output.write(f"{key}\n".encode())
        undo.callback(key_file.unlink)
