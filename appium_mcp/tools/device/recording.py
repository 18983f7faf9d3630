"""Screen recordings, which come back as artifacts."""

from typing import Annotated, Literal

from pydantic import Field

from appium_mcp.rules.record.declaration import EVIDENCE
from appium_mcp.toolkit import Access, Arguments, CallError, Context, Result, Tool, on_session
from appium_mcp.tools.device.replies import keep
from appium_mcp_base.errors import ErrorCode
from appium_mcp_devices.commands import recording
from appium_mcp_devices.session import Session

IosText = Annotated[str | None, Field(max_length=300, description="iOS")]


class RecordingArguments(Arguments):
    time_limit: Annotated[
        int | None, Field(ge=1, le=recording.MAX_IOS_SECONDS, description="Seconds; default 180")
    ] = None
    force_restart: Annotated[bool, Field(description="Drop a recording under way")] = False
    video_quality: Annotated[
        Literal["low", "medium", "high", "photo"] | None, Field(description="iOS")
    ] = None
    video_fps: Annotated[int | None, Field(ge=1, le=60, description="iOS")] = None
    video_type: IosText = None
    video_filters: IosText = None
    video_scale: IosText = None
    pixel_format: IosText = None
    hardware_acceleration: Annotated[
        Literal["videoToolbox", "cuda", "amf_dx11", "qsv", "vaapi"] | None, Field(description="iOS")
    ] = None
    video_size: Annotated[str | None, Field(description="Android: 1280x720")] = None
    bit_rate: Annotated[int | None, Field(ge=1, le=200_000_000, description="Android")] = None
    bug_report: Annotated[bool | None, Field(description="Android")] = None


async def start(context: Context, session: Session, args: RecordingArguments) -> Result:
    options = args.model_dump(by_alias=True, exclude_none=True, exclude={"force_restart"})
    unused = await recording.start(session, options, restart=args.force_restart)
    note = f" Not used on {session.platform}: {', '.join(unused)}." if unused else ""
    return Result(f"Screen recording started.{note}")


async def stop(context: Context, session: Session, args: RecordingArguments) -> Result:
    video = await recording.stop(session)
    if not video:
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "No recording is under way. Start one first.")
    artifact_id, url = await keep(context, "recording.mp4", video)
    text = f"Screen recording saved to: {url}\nIt is {artifact_id}, of {len(video)} bytes."
    return Result(text, {"text": text, "url": url, "artifactId": artifact_id, "bytes": len(video)})


_OPTIONS = [str(field.alias) for field in RecordingArguments.model_fields.values()]

RECORDING = Tool(
    "appium_screen_recording",
    "Record the screen. stop gives a link to the MP4.",
    RecordingArguments,
    {
        "start": on_session(start, Access.USE, takes=_OPTIONS, recorded=EVIDENCE),
        "stop": on_session(stop, Access.USE, recorded=EVIDENCE),
    },
    toolsets=("files",),
)
