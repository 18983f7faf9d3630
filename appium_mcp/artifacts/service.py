"""What tools do with artifacts, and keeping a recording that would be lost with its session."""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import quote

import structlog

from appium_mcp.artifacts.app_urls import allowed_cloud_app, allowed_url
from appium_mcp.artifacts.files import ArtifactFiles
from appium_mcp.artifacts.ledger import Artifact, by_content, by_name, new_id, not_found
from appium_mcp.links import Links
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_devices.commands import recording
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session import Session
from appium_mcp_store import key_part

LINK_SECONDS = 3600
APP_LINK_SECONDS = 24 * 3600
"""As long as Appium caches a download."""
MAX_NAME_LENGTH = 120


log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class UploadLink:
    artifact_id: str
    url: str
    expires_at: float


@dataclass
class Artifacts:
    files: ArtifactFiles
    links: Links
    public_url: Callable[[], str]
    app_urls: Sequence[str]

    def __post_init__(self) -> None:
        files = self.files
        self.ledger, self.store, self.limits = files.ledger, files.store, files.limits

    async def upload_link(
        self, owner: Identity, name: str, shelf: str, tags: Sequence[str] = ()
    ) -> UploadLink:
        """Nothing is kept, and no space is used, until a file is sent to the link."""
        claims = {"id": new_id(), "name": _plain_name(name), "shelf": shelf, "tags": " ".join(tags)}
        return await self.sealed_upload(owner, claims)

    async def sealed_upload(self, owner: Identity, claims: dict[str, str]) -> UploadLink:
        token, expires_at = await self.links.seal_for(owner, "upload", claims, LINK_SECONDS)
        return UploadLink(claims["id"], self._url(f"upload/{token}"), expires_at)

    async def copy_of(self, owner_id: str, name: str | None, sha256: str) -> Artifact | None:
        """The owner's own, so that a hash tells nothing of another's files. It has this name, and
        at least half of its time left."""
        had = await self.ledger.newest_in(owner_id, by_content(sha256))
        if had is None or had.name != _plain_name(name or ""):
            return None
        lasts = had.expires_at - self.ledger.clock() > self.limits.ttl_seconds / 2
        is_in_reach = self.files.bucket is not None or await self.files.is_on_disk(had)
        return had if lasts and is_in_reach else None

    async def save(self, owner_id: str, name: str, data: bytes) -> Artifact:
        name = _plain_name(name)
        return await self.files.receive(owner_id, new_id(), name, len(data), _whole(data))

    async def save_record(self, space: str, name: str, data: bytes, seconds: float) -> Artifact:
        like = Artifact(new_id(), space, name, len(data), 0)
        return await self.files.receive_record(like, _whole(data), seconds)

    async def find(self, owner_id: str, artifact_id: str) -> Artifact:
        return await self.ledger.find(owner_id, artifact_id.strip())

    async def find_for(self, reader: Owner, artifact_id: str) -> Artifact:
        """Among its own and its teams'."""
        for shelf in reader.shelves:
            with suppress(CallError):
                return await self.find(shelf, artifact_id)
        raise not_found()

    async def read(self, artifact: Artifact) -> bytes:
        return b"".join([chunk async for chunk in await self.files.open(artifact)])

    async def delete(self, owner_id: str, artifact_id: str) -> None:
        await self.files.remove(await self.find(owner_id, artifact_id))

    async def link_to(self, owner: Identity, artifact: Artifact, shelf: str | None = None) -> str:
        """For one that this owner has just saved or found. `shelf` is whose record it is."""
        claims = {"id": artifact.id, "shelf": shelf or artifact.owner_id}
        claims |= {"space": artifact.owner_id} if shelf else {}
        token, _ = await self.links.seal_for(owner, "download", claims, LINK_SECONDS)
        return self._url(f"download/{token}/{quote(artifact.name)}")

    def allowed_app(self, app: str, *, on_slot: bool) -> str:
        """For an app that a caller named by where Appium should fetch it."""
        if url := allowed_url(app, self.app_urls):
            return url
        if (stored := allowed_cloud_app(app, self.app_urls)) and on_slot:
            return stored
        if stored:  # Any other Appium would take it for a path on its own host.
            problem = "That app is in a cloud's storage, and this device is not in a cloud."
        else:
            problem = (
                "An app must be an artifact or a URL under the operator's APPIUM_MCP_APP_URLS, "
                "never a path on a host."
            )
        advice = "Upload it with appium_artifacts upload, and give the artifact's id."
        raise CallError(ErrorCode.NOT_ALLOWED, problem, for_agents=advice)

    async def app_link(self, artifact: Artifact, origin: str | None) -> str:
        """One link for an owner and content, since Appium caches by URL. `origin` is us, as Appium
        reaches us."""
        extension = PurePosixPath(artifact.name).suffix.lower()
        blocks = (await self.links.blocks.find(artifact.owner_id)).count  # Each ended the link.
        key = f"app-links/{key_part(artifact.owner_id)}/{artifact.sha256}/{blocks}"
        while (token := await self.store.get(key)) is None:
            claims = {"owner": artifact.owner_id, "sha256": str(artifact.sha256)}
            # A link handed out at the last moment must still outlast a queue and an install.
            token = await self.links.seal("app", claims, 2 * APP_LINK_SECONDS)
            await self.store.commit({key: token}, expect={key: None}, ttl=APP_LINK_SECONDS)
        return self._url(f"app/{token}/app{extension}", origin)

    def _url(self, path: str, origin: str | None = None) -> str:
        return f"{(origin or self.public_url()).rstrip('/')}/links/{path}"


async def _whole(data: bytes) -> AsyncIterator[bytes]:
    yield data


def _plain_name(name: str) -> str:
    """The last part of a path, fit for a URL and for any file system."""
    last = re.split(r"[/\\]", name.strip())[-1]
    return re.sub(r"[^\w .()+-]", "_", last)[-MAX_NAME_LENGTH:].strip(". ") or "file"


async def save_recording(artifacts: Artifacts, session: Session) -> str | None:
    """Stop a recording that is under way and make it the holder's artifact. Returns its id."""
    if not await recording.is_under_way(session.notes):
        return None
    try:
        if video := await recording.stop(session):
            return (
                await artifacts.save(session.record.owner, _recording_name(session.id), video)
            ).id
    except CallError as error:
        log.warning("a recording could not be saved", session=session.id, cause=error.message)
    return None


async def saved_recordings(artifacts: Artifacts, owner_id: str, session_id: str) -> set[str]:
    """The ids of the artifacts that `save_recording` has made of this session."""
    return set(await artifacts.ledger.ids_in(owner_id, by_name(_recording_name(session_id))))


def _recording_name(session_id: str) -> str:
    return f"recording-{re.sub(r'[^A-Za-z0-9-]', '_', session_id)[:64]}.mp4"
