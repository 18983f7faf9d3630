"""Pushing files to the device, and pulling them from it."""

import base64
from typing import Annotated

from pydantic import Field

from appium_mcp.rules.record.trace import EVIDENCE
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, on_session
from appium_mcp.toolkit.tool import EMPTY_IS_A_VALUE
from appium_mcp.tools.device.replies import platform_name, unchecked
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Verdict, read_back

MAX_INLINE_BYTES = 256 * 1024
MAX_PUSH_BYTES = 64 * 2**20
MAX_READ_BACK_BYTES = 4 * 2**20
"""Above this, pulling a file back would double a wait that is long already."""


class FileArguments(Arguments):
    remote_path: str = Field(max_length=1024, description="/sdcard/… or @<app id>/… on the device")
    payload_base64: Annotated[str | None, EMPTY_IS_A_VALUE] = None
    artifact_id: str | None = Field(None, description="push this, instead of a payload")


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
    artifact = await context.services.artifacts.find_for(context.owner, args.artifact_id)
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
