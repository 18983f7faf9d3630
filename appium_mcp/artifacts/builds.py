"""Builds: uploaded apps, what their files say of themselves, their tags, and how long they stay.

A build is an artifact on a caller's or a team's shelf. Its record expires with it.
"""

import asyncio
import base64
import json
import re
import tempfile
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from appium_mcp.app_files import APP_EXTENSIONS, AppIdentity, read_icon, read_identity
from appium_mcp.artifacts.files import NOT_SHARED
from appium_mcp.artifacts.ledger import ID_PREFIX, Artifact
from appium_mcp.artifacts.service import Artifacts
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import TEAM
from appium_mcp_devices.commands.installs import Build
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.owner import Owner
from appium_mcp_store import key_part
from appium_mcp_store.records import load_all, parse

BUILD_PREFIX = "build:"
TAGGED_SECONDS = 30 * 24 * 3600
"""How long the newest build of a tag stays after its last use."""
MAX_TAGS = 10
_TAG = re.compile(r"[\w][\w./+@-]{0,99}")
_RENEW_AFTER_SECONDS = 3600


class Listed(BaseModel, frozen=True):
    artifact_id: str
    shelf: str
    """Its owner's id, or `team:<name>`."""
    app_id: str
    version: str | None
    platform: str
    sha256: str
    uploaded_by: str
    uploaded_at: float
    used_at: float
    tags: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return _folder(self.shelf) + self.artifact_id.removeprefix(ID_PREFIX)

    @property
    def names(self) -> set[tuple[str, str, str]]:
        """An app has one id on both platforms more often than not."""
        return {(self.app_id, self.platform, tag) for tag in self.tags}


def checked_tags(tags: Iterable[str]) -> list[str]:
    tags = list(dict.fromkeys(tag.strip() for tag in tags))
    if len(tags) > MAX_TAGS or not all(map(_TAG.fullmatch, tags)):
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            f"Give up to {MAX_TAGS} tags, each like a branch's name: at most 100 letters, digits "
            "and . / + @ _ -, with no spaces.",
        )
    return tags


@dataclass
class Builds:
    artifacts: Artifacts

    def __post_init__(self) -> None:
        self._store, self._ledger = self.artifacts.store, self.artifacts.ledger

    async def add(self, artifact: Artifact, uploader: str, tags: Sequence[str]) -> Listed | None:
        """None for a file that does not say which app it is. Added again, it is the newest."""
        if not artifact.name.lower().endswith(APP_EXTENSIONS):
            return None
        identity, now = await self.identity_of(artifact), self._ledger.clock()
        if not (identity.app_id and identity.platform and artifact.sha256):
            return None
        others = await self.on([artifact.owner_id])
        earlier = [tag for each in others if each.artifact_id == artifact.id for tag in each.tags]
        build = Listed(
            artifact_id=artifact.id,
            shelf=artifact.owner_id,
            app_id=identity.app_id,
            version=identity.version,
            platform=identity.platform,
            sha256=artifact.sha256,
            uploaded_by=uploader,
            uploaded_at=now,
            used_at=now,
            tags=tuple(dict.fromkeys((*earlier, *tags)))[-MAX_TAGS:],
        )
        others = [each for each in others if each.artifact_id != artifact.id]
        await self._keep(build, is_newest=bool(build.tags))
        for superseded in _newest_of_tags(others) - _newest_of_tags([build, *others]):
            await self._keep(superseded, is_newest=False)
        return build

    async def on(self, shelves: Iterable[str]) -> list[Listed]:
        """Newest first."""
        found = [b for each in shelves for b in await load_all(self._store, _folder(each), Listed)]
        return sorted(found, key=lambda each: -each.uploaded_at)

    async def find(self, owner: Owner, name: str, platform: str | None = None) -> Artifact:
        """By an artifact's id, or as `build:<app id>@<tag>`. With no tag it is the newest."""
        if not (name := name.strip()).startswith(BUILD_PREFIX):
            return await self.artifacts.find_for(owner, name)
        app_id, _, tag = name.removeprefix(BUILD_PREFIX).strip().partition("@")
        of_app = [each for each in await self.on(owner.shelves) if each.app_id == app_id]
        found = [
            each
            for each in of_app
            if (not tag or tag in each.tags) and platform in (None, each.platform)
        ]
        if len(shelves := sorted({each.shelf for each in found})) > 1:
            raise _ambiguous(
                name, [s.removeprefix(TEAM) if s != owner.id else "you" for s in shelves]
            )
        if len(platforms := sorted({each.platform for each in found})) > 1:
            raise _ambiguous(name, platforms, "Give the platform, or an artifact's id.")
        if not found:
            tags = list(dict.fromkeys(tag for each in of_app for tag in each.tags))[:20]
            known = f" Its tags are {', '.join(tags)}." if tags else ""
            raise CallError(
                ErrorCode.ARTIFACT_NOT_FOUND,
                f"You have no {f'{platform} ' if platform else ''}build {name[:200]!r}.{known}",
                for_agents="See yours and your teams' with appium_artifacts builds.",
            )
        return await self._ledger.find(found[0].shelf, found[0].artifact_id)

    async def check(self, owner: Owner, app: str, platform: str | None) -> None:
        """Before a create queues. `app` is what a caller gave: an artifact, a build or a URL."""
        if not is_uploaded(app):
            self.artifacts.allowed_app(app, on_slot=True)
        elif platform or not app.strip().startswith(BUILD_PREFIX):
            await self._installable(await self.find(owner, app, platform), platform)

    async def for_device(self, owner: Owner, app: str, device: Device) -> Build:
        """The lab does not fetch a URL, so it knows nothing of the app there."""
        if not is_uploaded(app):
            url = self.artifacts.allowed_app(app, on_slot=device.is_slot)
            return Build(url, source=None if re.search("[?@]", app) else app.strip())
        artifact = await self.find(owner, app, device.platform)
        app_id, version, activity, _ = await self._installable(artifact, device.platform)
        await self._require_at_hand(artifact)
        await self._note_use(artifact)
        url = await self.artifacts.app_link(artifact, device.server.artifact_url)
        return Build(url, app_id, version, activity, artifact.sha256, artifact.id)

    async def delete(self, artifact: Artifact) -> None:
        await self.artifacts.files.remove(artifact)
        await self._store.commit({_folder(artifact.owner_id) + artifact.file_name: None})

    async def make_room(self, shelf: str, size: int) -> None:
        """The builds that no tag names go first, and then those unused for longest. None goes for
        a file that would not fit even then."""
        limits, builds = self.artifacts.limits, await self.on([shelf])
        used, _ = await self._ledger.totals_of(shelf)
        lacking, going = used + size - limits.quota_bytes, []
        newest = _newest_of_tags(builds)
        for build in sorted(builds, key=lambda each: (each in newest, each.used_at)):
            if lacking > 0 and (artifact := await self._ledger.stored(shelf, build.artifact_id)):
                lacking -= artifact.size
                going.append(artifact)
        for artifact in going if lacking <= 0 and size <= limits.max_bytes else ():
            await self.delete(artifact)

    async def identity_of(self, artifact: Artifact) -> AppIdentity:
        key = f"app-identities/{artifact.sha256}"
        if stored := await self._store.get(key):
            return AppIdentity(*json.loads(stored))
        async with self._on_disk(artifact) as path:
            identity = await asyncio.to_thread(read_identity, path)
        await self._store.commit({key: json.dumps(identity)}, ttl=TAGGED_SECONDS)
        return identity

    async def icon_of(self, build: Listed) -> str | None:
        """As a data URL. It is read when it is first asked for, so that no upload waits for it."""
        key = f"app-icons/{build.sha256}"
        if (icon := await self._store.get(key)) is None:
            artifact = await self._ledger.find(build.shelf, build.artifact_id)
            async with self._on_disk(artifact) as path:
                icon = base64.b64encode(await asyncio.to_thread(read_icon, path)).decode()
            await self._store.commit({key: icon}, ttl=TAGGED_SECONDS)
        return f"data:image/png;base64,{icon}" if icon else None

    async def _installable(self, artifact: Artifact, platform: str | None) -> AppIdentity:
        if not artifact.name.lower().endswith(APP_EXTENSIONS):
            problem = f"is not named like an app. Upload it as one of {', '.join(APP_EXTENSIONS)}"
        elif (identity := await self.identity_of(artifact)).platform is None:
            problem = (
                "is no app: it is not a zip file with Android's manifest or an iOS app in it. "
                "Check the step that made it, which may have saved an error page or been cut short"
            )
        elif platform in ("android", "ios") and identity.platform != platform:
            problem = f"is an app for {identity.platform}, so it cannot go on {platform}"
        else:
            return identity
        raise CallError(ErrorCode.INVALID_ARGUMENTS, f"'{artifact.name}' {problem}.")

    async def _note_use(self, artifact: Artifact) -> None:
        now, stored = self._ledger.clock(), _folder(artifact.owner_id) + artifact.file_name
        build = parse(Listed, await self._store.get(stored))
        if build and now - build.used_at > _RENEW_AFTER_SECONDS:
            is_newest = build in _newest_of_tags(await self.on([build.shelf]))
            await self._keep(build.model_copy(update={"used_at": now}), is_newest=is_newest)

    async def _keep(self, build: Listed, *, is_newest: bool) -> None:
        """From now on, for as long as a tag's newest stays, or else as any artifact does."""
        usual = self.artifacts.limits.ttl_seconds
        seconds = max(TAGGED_SECONDS, usual) if is_newest else usual
        with suppress(CallError):  # It has gone meanwhile.
            old = await self._ledger.find(build.shelf, build.artifact_id)
            await self._ledger.write(old, replace(old, expires_at=self._ledger.clock() + seconds))
            await self._store.commit({build.key: build.model_dump_json()}, ttl=seconds)

    async def _require_at_hand(self, artifact: Artifact) -> None:
        files = self.artifacts.files
        if files.bucket is None and not await files.is_on_disk(artifact):
            message = f"This replica lacks the file. {NOT_SHARED}"
            raise CallError(ErrorCode.ARTIFACT_NOT_FOUND, message)

    @asynccontextmanager
    async def _on_disk(self, artifact: Artifact) -> AsyncIterator[Path]:
        files = self.artifacts.files
        if await files.is_on_disk(artifact):
            yield files.path(artifact)
            return
        await self._require_at_hand(artifact)
        with tempfile.TemporaryDirectory() as folder:
            with (copy := Path(folder, "app")).open("wb") as file:
                async for chunk in await files.open(artifact):
                    await asyncio.to_thread(file.write, chunk)
            yield copy


def is_uploaded(app: str) -> bool:
    return app.strip().startswith((ID_PREFIX, BUILD_PREFIX))


def _newest_of_tags(newest_first: Sequence[Listed]) -> set[Listed]:
    return set({name: each for each in reversed(newest_first) for name in each.names}.values())


def _folder(shelf: str) -> str:
    return f"builds/{key_part(shelf)}/"


def _ambiguous(
    name: str, whose: Sequence[str], advice: str = "Give an artifact's id."
) -> CallError:
    return CallError(
        ErrorCode.INVALID_ARGUMENTS,
        f"{name[:200]!r} names builds for {' and '.join(whose)}. {advice}",
        for_agents="appium_artifacts builds lists them.",
    )
