"""Filling an empty lab from a backup. The store is filled last, so there is a lab only once its
files are in place. To a server it then looks as if the old one had been killed at the snapshot."""

from contextlib import AsyncExitStack
from pathlib import Path

from appium_mcp.cli.backups import file
from appium_mcp.cli.backups.artifacts import drop_artifacts_without_files, place_artifacts
from appium_mcp.cli.backups.file import Manifest, refusal
from appium_mcp.rules.secrets.stored import KEY_FILE
from appium_mcp.settings import Settings
from appium_mcp_store.interface import StoreNotEmpty
from appium_mcp_store.snapshots import snapshots_of


async def restore_lab(settings: Settings, path: Path) -> Manifest:
    try:
        with file.reading(path) as backup:
            _check_key(settings, backup.secrets_key)
            snapshots = snapshots_of(settings.home, settings.store)
            await snapshots.require_empty()
            async with AsyncExitStack() as undo:
                _place_key(settings, backup.secrets_key, undo)
                await place_artifacts(settings, backup, undo)
                await snapshots.fill(backup.manifest.store_format, backup.rows())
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
