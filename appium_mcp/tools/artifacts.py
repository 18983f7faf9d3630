"""appium_artifacts: a caller's files, the builds that it shares, and a session's bundle."""

import asyncio
import base64
import io
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import orjson
from pydantic import Field

from appium_mcp.artifacts.builds import Listed, checked_tags
from appium_mcp.artifacts.ledger import Artifact, new_id
from appium_mcp.rules.teams import made_for
from appium_mcp.toolkit import Access, Arguments, CallError, Context, Result, Tool, standalone
from appium_mcp_base.errors import ErrorCode
from appium_mcp_base.identity import TEAM
from appium_mcp_base.paging import page
from appium_mcp_base.times import iso_time
from appium_mcp_devices.session_record import SessionRecord

LISTED_AT_ONCE = 100
BUILDS_AT_ONCE = 30
_SURELY_APPS = (".apk", ".apks", ".ipa", ".app.zip")
_MOST_STEPS, _MOST_LOG_LINES, _CHUNK_BYTES = 2000, 500, 2**20
_OF_THE_PHONE = ("name", "model", "platform", "platformVersion", "udid")


class ArtifactArguments(Arguments):
    name: str | None = Field(
        None, max_length=4096, description="upload: the file's name, e.g. app.apk"
    )
    sha256: str | None = Field(
        None, pattern="^[0-9a-f]{64}$", description="upload: no URL if the lab has it"
    )
    tags: list[str] | None = Field(None, description="upload: such as its branch")
    team: str | None = None
    artifact_id: str | None = None
    app_id: str | None = None
    tag: str | None = None
    icons: bool = False
    session_id: str | None = None
    offset: int = Field(0, ge=0, description="How many to skip")


async def upload(context: Context, args: ArtifactArguments) -> Result:
    """An app goes to the caller's team. Any other file stays its own, unless it names a team."""
    artifacts, name = context.services.artifacts, str(args.name)
    tags = checked_tags(args.tags or ())
    is_shared = args.team or tags or name.strip().lower().endswith(_SURELY_APPS)
    shelf = made_for(context.owner, args.team) if is_shared else context.owner.id
    had = args.sha256 and await artifacts.copy_of(shelf, name, args.sha256)
    if had and (await context.services.builds.add(had, context.owner.id, tags) or not tags):
        return Result.of(_facts(await artifacts.find(shelf, had.id)))
    link = await artifacts.upload_link(context.identity, name, shelf, tags)
    return Result.of(
        {
            "artifactId": link.artifact_id,
            "uploadUrl": link.url,
            "expiresAt": iso_time(link.expires_at, "seconds"),
            "maxBytes": artifacts.limits.max_bytes,
        }
        | _team(shelf)
    )


async def list_owned(context: Context, args: ArtifactArguments) -> Result:
    artifacts = context.services.artifacts
    owned = await artifacts.ledger.owned_by(context.owner.id)
    shown, others = page(owned, args.offset, LISTED_AT_ONCE)
    return Result.of(
        {
            "artifacts": [_facts(each) for each in shown],
            **others,
            "usedBytes": sum(each.size for each in owned),
            "quotaBytes": artifacts.limits.quota_bytes,
        }
    )


async def list_builds(context: Context, args: ArtifactArguments) -> Result:
    builds, owner = context.services.builds, context.owner
    shelves = [made_for(owner, args.team)] if args.team else owner.shelves
    app_id, tag = ((each or "").strip() for each in (args.app_id, args.tag))
    found = [
        each
        for each in await builds.on(shelves)
        if app_id in ("", each.app_id) and tag in ("", *each.tags)
    ]
    shown, others = page(found, args.offset, BUILDS_AT_ONCE)
    reply: dict[str, Any] = {"builds": [await _row(context, each) for each in shown], **others}
    for each in shown if args.icons else ():
        if each.app_id not in reply.setdefault("icons", {}):
            with suppress(CallError):  # It has just gone.
                reply["icons"][each.app_id] = await builds.icon_of(each)
    return Result.of(reply)


async def get(context: Context, args: ArtifactArguments) -> Result:
    artifact = await _meant(context, args)
    url = await context.services.artifacts.link_to(context.identity, artifact)
    return Result.of({**_facts(artifact), "sha256": artifact.sha256, "downloadUrl": url})


async def delete(context: Context, args: ArtifactArguments) -> Result:
    """Of a team's files, a member deletes only the builds that it uploaded."""
    builds, artifact = context.services.builds, await _meant(context, args)
    if artifact.owner_id != context.owner.id:
        on_shelf = await builds.on([artifact.owner_id])
        is_own = (artifact.id, context.owner.id) in [
            (b.artifact_id, b.uploaded_by) for b in on_shelf
        ]
        if not (is_own or context.is_admin):
            message = "That is your team's. Only whoever uploaded a build, or an admin, deletes it."
            raise CallError(ErrorCode.NOT_ALLOWED, message)
    await builds.delete(artifact)
    return Result.of({"deleted": artifact.id})


async def file_name(context: Context, args: ArtifactArguments) -> dict[str, str]:
    return {"file": (await _meant(context, args)).name}


async def _meant(context: Context, args: ArtifactArguments) -> Artifact:
    return await context.services.builds.find(context.owner, str(args.artifact_id))


def _facts(artifact: Artifact) -> dict[str, Any]:
    return {
        "artifactId": artifact.id,
        "name": artifact.name,
        "size": artifact.size,
        "expiresAt": iso_time(artifact.expires_at, "seconds"),
    } | _team(artifact.owner_id)


async def _row(context: Context, build: Listed) -> dict[str, Any]:
    return {
        "artifactId": build.artifact_id,
        "appId": build.app_id,
        "version": build.version,
        "platform": build.platform,
        "tags": build.tags,
        "uploadedAt": iso_time(build.uploaded_at, "seconds"),
        "uploadedBy": await context.name_of(build.uploaded_by) or build.uploaded_by,
    } | _team(build.shelf)


def _team(shelf: str) -> dict[str, str]:
    return {"team": shelf.removeprefix(TEAM)} if shelf.startswith(TEAM) else {}


async def bundle(context: Context, args: ArtifactArguments) -> Result:
    """One zip for a bug report, of what the session's owner could fetch piece by piece. What it may
    not read, or the phone does not give, is left out and named in about.json."""
    services, owner = context.services, context.owner
    session_id = args.session_id or (await services.lab.ownership.resolve(owner, None)).id
    entry = await services.history.of_session(owner.id, session_id)
    if entry is None:
        await services.lab.ownership.resolve(owner, session_id)  # It says why not.
        raise CallError(ErrorCode.NOT_FOUND, "The lab keeps no history, so it has no steps to zip.")
    with tempfile.TemporaryFile() as file:
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            await _Zipping(context, archive, entry.session).fill()
        size, name = file.seek(0, io.SEEK_END), f"bundle-{entry.id}.zip"
        kept = await services.artifacts.files.receive(owner.id, new_id(), name, size, _chunks(file))
    url = await services.artifacts.link_to(context.identity, kept)
    return Result.of({**_facts(kept), "downloadUrl": url, "holds": archive.namelist()})


@dataclass
class _Zipping:
    context: Context
    archive: ZipFile
    session: SessionRecord
    left_out: dict[str, str] = field(default_factory=dict)

    async def fill(self) -> None:
        context, session = self.context, self.session
        now = await context.lab.ownership.find(session.id)
        if now and now.owner == context.owner.id:
            await self.add_call("log.txt", "appium_logs", maxLines=_MOST_LOG_LINES)
            await self.add_call("screen.txt", "appium_snapshot")
            await self.add_call("screen", "appium_screenshot")
        asked = {"sessionId": session.id, "limit": _MOST_STEPS}
        told = (await context.call_tool("appium_history", asked)).data or {}
        self.archive.writestr("steps.json", _pretty(told["steps"]))
        for screen in filter(None, (step.get("screen") for step in told["steps"])):
            await self.add_call(f"failures/{screen}", "appium_history", screen=screen)
        for number, each in enumerate(told["files"], 1):
            await self.add_file(f"files/{number}-{each['name']}", each["artifactId"])
        phone = await self.call("the phone", "appium_devices", action="get", device=session.device)
        facts = (phone.data if phone else None) or {}
        about = {
            "session": told["session"],
            "phone": {name: facts[name] for name in _OF_THE_PHONE if name in facts},
            "build": {"appId": session.app_id} | await self.build(),
            "leftOut": self.left_out,
        }
        self.archive.writestr("about.json", _pretty(about))

    async def build(self) -> dict[str, str | None]:
        builds, source = self.context.services.builds, self.session.started_with.get("app")
        with suppress(CallError):
            artifact = await builds.find(self.context.owner, str(source))
            version = (await builds.identity_of(artifact)).version
            return {"version": version, "file": artifact.name, "sha256": artifact.sha256}
        return {}

    async def call(self, what: str, tool: str, **arguments: object) -> Result | None:
        try:
            return await self.context.call_tool(tool, arguments)
        except CallError as error:
            self.left_out[what] = error.cause
            return None

    async def add_call(self, name: str, tool: str, **arguments: object) -> None:
        """A name with no extension is for a picture, with its snapshot beside it."""
        if (result := await self.call(name, tool, sessionId=self.session.id, **arguments)) is None:
            return
        if image := result.image:
            picture = f"{name}.{image.mime_type.partition('/')[2]}"
            self.archive.writestr(picture, base64.b64decode(image.base64), ZIP_STORED)
        if snapshot := (result.data or {}).get("snapshot"):
            self.archive.writestr(f"{name}.txt", snapshot)
        elif name.endswith(".txt"):
            self.archive.writestr(name, result.text)

    async def add_file(self, name: str, artifact_id: str) -> None:
        """As it is, since most are videos and pictures."""
        artifacts = self.context.services.artifacts
        with suppress(CallError):  # It has just expired.
            artifact = await artifacts.find(self.context.owner.id, artifact_id)
            chunks = await artifacts.files.open(artifact)
            with self.archive.open(ZipInfo(name), "w", force_zip64=True) as entry:
                async for chunk in chunks:
                    await asyncio.to_thread(entry.write, chunk)


def _pretty(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2)


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    file.seek(0)
    while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
        yield chunk


ARTIFACTS = Tool(
    "appium_artifacts",
    "Your files on this server. upload gives an id and a URL: PUT the file there (curl -T), then "
    "use the id as an app or push it. get gives a download URL. builds lists your teams' apps, "
    "which build:APP_ID@TAG also names. bundle zips a session for a bug report.",
    ArtifactArguments,
    {
        "upload": standalone(upload, Access.USE, needs=("name",), takes=("sha256", "tags", "team")),
        "list": standalone(list_owned, Access.READ, takes=("offset",)),
        "builds": standalone(
            list_builds, Access.READ, takes=("appId", "tag", "team", "icons", "offset")
        ),
        "get": standalone(get, Access.READ, needs=("artifactId",)),
        "delete": standalone(
            delete, Access.USE, needs=("artifactId",), destructive=True, affects=file_name
        ),
        "bundle": standalone(bundle, Access.USE, takes=("sessionId",), checks_ownership=True),
    },
    toolsets=("files",),
)
