"""Whether the replicas all keep their artifacts in one place. Each publishes its own."""

import asyncio
import secrets
from contextlib import suppress
from pathlib import Path

from appium_mcp.artifacts.files import ArtifactFiles
from appium_mcp_store import Store
from appium_mcp_store.migration import HEARTBEATS

PUBLISH_EVERY_SECONDS = 10
NOT_SHARED = (
    "The replicas keep artifacts in different places, so uploads and installs will fail. "
    "Mount one folder at artifacts/ on all of them, or set APPIUM_MCP_ARTIFACT_STORE."
)

_PLACES = "artifact-places/"
_MARK = ".folder-id"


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
