"""`backup` and `restore`. They work on the store directly, so no server need be running."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from appium_mcp.cli.backups.file import Manifest
from appium_mcp.cli.backups.restoring import restore_lab
from appium_mcp.cli.backups.saving import save_lab
from appium_mcp.cli.flags import Flag
from appium_mcp.cli.store_access import with_settings
from appium_mcp_base.times import iso_time

File = Annotated[Path, Parameter(name="FILE")]
_SETTINGS = ("secrets_key", "artifact_store")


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
