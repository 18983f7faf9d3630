"""Sending a file to the server, where it becomes an artifact."""

import hashlib
from collections.abc import Iterator, Sequence
from io import BufferedReader
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

from appium_mcp.client.connection import Json, McpClient
from appium_mcp.client.errors import CallFailed, UsageError

CHUNK_BYTES = 2**20


def _opened(path: Path) -> tuple[BufferedReader, int]:
    if not path.is_file():
        advice = "Zip it first." if path.is_dir() else "Check the path."
        raise UsageError(f"{path} is not a file. {advice}")
    if not (size := path.stat().st_size):
        raise UsageError(f"{path} is empty. Check the step that made it.")
    try:
        return path.open("rb"), size
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def sha256_of(path: Path) -> str:
    file, _ = _opened(path)
    with file:
        return hashlib.file_digest(file, "sha256").hexdigest()


async def upload_file(
    connection: McpClient,
    path: Path,
    name: str,
    sha256: str | None = None,
    *,
    tags: Sequence[str] = (),
    team: str | None = None,
) -> Json:
    """With its `sha256`, nothing is sent if the lab has the caller's copy of it."""
    file, size = _opened(path)
    digest, console = hashlib.sha256(), Console(stderr=True)
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn()
    with file, Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        given = {"sha256": sha256, "tags": list(tags), "team": team}
        asked = {"action": "upload", "name": name} | {k: v for k, v in given.items() if v}
        link = (await connection.call("appium_artifacts", asked)).data
        if "uploadUrl" not in link:
            return {"artifactId": link["artifactId"], "name": name, "size": size, "sha256": sha256}
        if size > link["maxBytes"]:
            raise CallFailed(
                "too_large",
                f"{path} has {size:,} bytes, and the server takes {link['maxBytes']:,}. "
                "Ask its operator to raise APPIUM_MCP_ARTIFACT_MAX_MB.",
            )
        task = progress.add_task(name, total=size)

        def chunks() -> Iterator[bytes]:
            while chunk := file.read(min(CHUNK_BYTES, size - file.tell())):
                digest.update(chunk)
                yield chunk
                progress.advance(task, len(chunk))

        stored = await connection.put(link["uploadUrl"], chunks(), size)
    if stored["sha256"] != digest.hexdigest():
        message = "What the server stored differs from what was sent. Upload it again."
        raise CallFailed("unavailable", message, retryable=True)
    return {"artifactId": stored["id"], "name": name, "size": size, "sha256": stored["sha256"]}
