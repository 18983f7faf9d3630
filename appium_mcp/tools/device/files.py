"""Files: the caller's artifacts, and those on the device."""

import base64
from typing import Annotated, Any

from pydantic import Field

from appium_mcp.artifacts import Artifact
from appium_mcp.rules.record.trace import EVIDENCE
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, on_session, standalone
from appium_mcp.toolkit.tool import EMPTY_IS_A_VALUE
from appium_mcp.tools.device.replies import platform_name, unchecked
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.paging import page
from appium_mcp_base.times import iso_time
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Verdict, read_back

MAX_INLINE_BYTES = 256 * 1024
MAX_PUSH_BYTES = 64 * 2**20
MAX_READ_BACK_BYTES = 4 * 2**20
"""Above this, pulling a file back would double a wait that is long already."""
LISTED_AT_ONCE = 100


class ArtifactArguments(Arguments):
    name: Annotated[
        str | None, Field(max_length=4096, description="upload: the file's name, e.g. app.apk")
    ] = None
    sha256: Annotated[
        str | None, Field(pattern="^[0-9a-f]{64}$", description="upload: no URL if the lab has it")
    ] = None
    artifact_id: str | None = None
    offset: Annotated[int, Field(ge=0, description="list: how many to skip")] = 0


class FileArguments(Arguments):
    remote_path: Annotated[
        str, Field(max_length=1024, description="/sdcard/… or @<app id>/… on the device")
    ]
    payload_base64: Annotated[str | None, EMPTY_IS_A_VALUE] = None
    artifact_id: Annotated[str | None, Field(description="push this, instead of a payload")] = None


async def upload(context: Context, args: ArtifactArguments) -> Result:
    artifacts = context.services.artifacts
    if args.sha256 and (had := await artifacts.copy_of(context.owner.id, args.name, args.sha256)):
        return Result.of(_facts(had))
    link = await artifacts.upload_link(context.identity, str(args.name))
    return Result.of(
        {
            "artifactId": link.artifact_id,
            "uploadUrl": link.url,
            "expiresAt": iso_time(link.expires_at, "seconds"),
            "maxBytes": artifacts.limits.max_bytes,
        }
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


async def get(context: Context, args: ArtifactArguments) -> Result:
    artifacts, owner_id = context.services.artifacts, context.owner.id
    artifact = await artifacts.find(owner_id, str(args.artifact_id))
    url = await artifacts.link_to(context.identity, artifact)
    return Result.of({**_facts(artifact), "sha256": artifact.sha256, "downloadUrl": url})


async def delete(context: Context, args: ArtifactArguments) -> Result:
    await context.services.artifacts.delete(context.owner.id, str(args.artifact_id))
    return Result.of({"deleted": args.artifact_id})


async def file_name(context: Context, args: ArtifactArguments) -> dict[str, str]:
    artifact = await context.services.artifacts.find(context.owner.id, str(args.artifact_id))
    return {"file": artifact.name}


def _facts(artifact: Artifact) -> dict[str, Any]:
    return {
        "artifactId": artifact.id,
        "name": artifact.name,
        "size": artifact.size,
        "expiresAt": iso_time(artifact.expires_at, "seconds"),
    }


async def push(context: Context, session: Session, args: FileArguments) -> Result:
    phone, path = session.phone, args.remote_path
    phone.check_path(path, pulling=False)
    await phone.push_file(path, data := await _payload(context, args))
    line = f"Successfully pushed {len(data)} bytes to {path}"
    if len(data) > MAX_READ_BACK_BYTES:
        return unchecked(line)
    outcome = await read_back(
        lambda: phone.pull_file(path),
        lambda there: Verdict.of(there == data),
        lambda there: (
            f"{len(data)} bytes were pushed, and the file reads as {len(there)} bytes "
            "that differ. The device may be full, or the path may be a folder."
        ),
    )
    # As in appium-mcp, a good reply ends with the path.
    return Result(line, verified=True) if outcome.verified else unchecked(line)


async def _payload(context: Context, args: FileArguments) -> bytes:
    if args.payload_base64 is not None and args.artifact_id is None:
        try:
            # The base64 command breaks its output into lines.
            return base64.b64decode("".join(args.payload_base64.split()), validate=True)
        except ValueError:
            raise CallError(ErrorCode.INVALID_ARGUMENTS, "'payloadBase64' is not base64.") from None
    if args.artifact_id is None or args.payload_base64:
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "Give either 'payloadBase64' or 'artifactId'.")
    artifact = await context.services.artifacts.find(context.owner.id, args.artifact_id)
    if artifact.size > MAX_PUSH_BYTES:
        message = f"At most {MAX_PUSH_BYTES >> 20} MB can be pushed. Send a smaller file."
        raise CallError(ErrorCode.TOO_LARGE, message)
    return await context.services.artifacts.read(artifact)


async def pull(context: Context, session: Session, args: FileArguments) -> Result:
    session.phone.check_path(args.remote_path, pulling=True)
    data = await session.phone.pull_file(args.remote_path)
    facts = {"remotePath": args.remote_path, "platform": platform_name(session)}
    if len(data) <= MAX_INLINE_BYTES:
        return Result.of({**facts, "contentBase64": base64.b64encode(data).decode()})
    artifact_id, url = await context.keep_file(args.remote_path, data)
    return Result.of({**facts, "size": len(data), "artifactId": artifact_id, "downloadUrl": url})


ARTIFACTS = Tool(
    "appium_artifacts",
    "Your files on this server. upload gives an id and a URL: PUT the file there (curl -T), then "
    "use the id as an app or push it. get gives a download URL.",
    ArtifactArguments,
    {
        "upload": standalone(upload, Access.USE, needs=("name",), takes=("sha256",)),
        "list": standalone(list_owned, Access.READ, takes=("offset",)),
        "get": standalone(get, Access.READ, needs=("artifactId",)),
        "delete": standalone(
            delete, Access.USE, needs=("artifactId",), destructive=True, affects=file_name
        ),
    },
    toolsets=("files",),
)

FILE = Tool(
    "appium_mobile_file",
    "Copy a file to or from the device. A large pulled file comes as a link.",
    FileArguments,
    {
        "push": on_session(
            push, Access.USE, takes=("payloadBase64", "artifactId"), destructive=True
        ),
        "pull": on_session(pull, Access.USE, recorded=EVIDENCE),
    },
    toolsets=("files",),
)
