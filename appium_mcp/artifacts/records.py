"""Files that the lab keeps as a record. Each kind has a space apart, where the old give way."""

from collections.abc import AsyncIterable
from dataclasses import replace

from appium_mcp.artifacts.files import ArtifactFiles
from appium_mcp.artifacts.ledger import MAX_ARTIFACTS, Artifact, new_id

_FULL_AFTER_CLEARING = 0.9


async def receive_record(
    files: ArtifactFiles, like: Artifact, chunks: AsyncIterable[bytes], seconds: float
) -> Artifact:
    """`like` has its id, its space as the owner, its name and about its size."""
    if not await files.ledger.stored(like.owner_id, like.id):
        await _make_room(files, like.owner_id, like.size)
    artifact = await files.receive(like.owner_id, like.id, like.name, like.size, chunks)
    lasting = replace(artifact, expires_at=files.clock() + seconds)
    return await files.ledger.write(artifact, lasting) or artifact


async def save_record(
    files: ArtifactFiles, space: str, name: str, data: bytes, seconds: float
) -> Artifact:
    async def whole() -> AsyncIterable[bytes]:
        yield data

    like = Artifact(new_id(), space, name, len(data), 0)
    return await receive_record(files, like, whole(), seconds)


async def _make_room(files: ArtifactFiles, space: str, size: int) -> None:
    """Those that would expire first go, and enough of them that the space is seldom read whole."""
    used, count = await files.ledger.totals_of(space)
    quota = files.limits.quota_bytes
    fits = used + size <= quota and count < MAX_ARTIFACTS
    if fits or size > min(quota, files.limits.max_bytes):
        return
    for artifact in reversed(await files.ledger.owned_by(space)):
        if max((used + size) / quota, count / MAX_ARTIFACTS) <= _FULL_AFTER_CLEARING:
            return
        await files.remove(artifact)
        used, count = used - artifact.size, count - 1
