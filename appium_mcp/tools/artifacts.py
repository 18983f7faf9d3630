"""appium_artifacts: a caller's files, and the builds that it shares with its teams."""

from contextlib import suppress
from typing import Any

from pydantic import Field

from appium_mcp.artifacts.builds import Listed, checked_tags
from appium_mcp.artifacts.ledger import Artifact
from appium_mcp.rules.teams import made_for
from appium_mcp.toolkit import Access, Arguments, CallError, Context, Result, Tool, standalone
from appium_mcp.tools.bundle import bundle_of
from appium_mcp_base.errors import ErrorCode
from appium_mcp_base.identity import TEAM
from appium_mcp_base.paging import page
from appium_mcp_base.times import iso_time

LISTED_AT_ONCE = 100
BUILDS_AT_ONCE = 30
_SURELY_APPS = (".apk", ".apks", ".ipa", ".app.zip")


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


async def bundle(context: Context, args: ArtifactArguments) -> Result:
    artifact, parts = await bundle_of(context, args.session_id)
    url = await context.services.artifacts.link_to(context.identity, artifact)
    return Result.of({**_facts(artifact), "downloadUrl": url, "holds": parts})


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
