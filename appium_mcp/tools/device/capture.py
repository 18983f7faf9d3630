"""Screenshots, with how their points map to taps, and recordings, which come back as artifacts."""

import base64
import time
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from appium_mcp.rules.record.trace import EVIDENCE
from appium_mcp.toolkit import Access, Arguments, Context, Image, Result, Tool, on_session
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Facts
from appium_mcp_devices.commands import recording
from appium_mcp_devices.interaction.finding import driver_element_id
from appium_mcp_devices.session import Session

IosText = Annotated[str | None, Field(max_length=300, description="iOS")]


class ScreenshotArguments(Arguments):
    element_uuid: str | None = Field(None, description="Only this element or ref")
    max_width: float | None = Field(None, ge=1, description="Pixels")
    return_raw_base64: bool = Field(False, description="Always PNG, never JPEG")
    full_size: bool = Field(False, description="Also give a link to the original")


async def screenshot(context: Context, session: Session, args: ScreenshotArguments) -> Result:
    driver, rect = session.driver, None
    if args.element_uuid:
        element = await driver_element_id(session, args.element_uuid)
        encoded = await driver.screenshot(element)
        # Afterwards, because a driver may scroll the element into view for its picture.
        rect = await driver.box(element)
    else:
        encoded = await driver.screenshot()
    picture = await context.services.image_workers.fit(
        encoded, args.max_width, png_only=args.return_raw_base64
    )

    facts = Facts()
    if rect:
        facts["element_id"] = str(element)
        lines = [f"elementId '{element}'", _mapping(picture.size, rect.model_dump())]
    else:
        width, height = picture.original_size
        units = await session.driver.tap_units_per_pixel(width, height)
        lines = [_mapping(picture.size, {"width": width * units, "height": height * units})]
    if args.full_size:
        name = _file_name(context, session, "screenshot", picture.original_format)
        _, url = await context.keep_file(name, picture.original)
        lines.append(f"Screenshot saved successfully to: {url}")
        facts["screenshot_url"] = url
    image = Image(base64.b64encode(picture.data).decode(), picture.mime_type)
    return Result("\n".join(lines), image=image, facts=facts)


def _file_name(context: Context, session: Session, kind: str, extension: str) -> str:
    when = time.strftime("%Y-%m-%d-%H%M%S", time.gmtime(context.services.clock()))
    return f"{kind}-{session.record.device.replace('/', '_')}-{when}.{extension}"


def _mapping(size: tuple[int, int], shown: Mapping[str, float]) -> str:
    """`shown` is the rectangle that the picture covers, in the units that taps use."""
    terms = []
    for axis, side, pixels in (("x", "width", size[0]), ("y", "height", size[1])):
        origin = f"{shown[axis]:g} + " if shown.get(axis) else ""
        terms.append(f"{origin}{axis}*{shown[side] / pixels:.5g}")
    tap = ", ".join(terms)
    return f"Screenshot of {size[0]}x{size[1]} px. Image point (x, y) is tap point ({tap})."


SCREENSHOT = Tool(
    "appium_screenshot",
    "A picture of the screen, and how its points map to taps. appium_snapshot costs far less.",
    ScreenshotArguments,
    on_session(screenshot, Access.READ),
    toolsets=("core", "screen"),
)


class RecordingArguments(Arguments):
    time_limit: int | None = Field(
        None, ge=1, le=recording.MAX_IOS_SECONDS, description="Seconds; default 180"
    )
    force_restart: bool = Field(False, description="Drop a recording under way")
    video_quality: Literal["low", "medium", "high", "photo"] | None = Field(None, description="iOS")
    video_fps: int | None = Field(None, ge=1, le=60, description="iOS")
    video_type: IosText = None
    video_filters: IosText = None
    video_scale: IosText = None
    pixel_format: IosText = None
    hardware_acceleration: Literal["videoToolbox", "cuda", "amf_dx11", "qsv", "vaapi"] | None = (
        Field(None, description="iOS")
    )
    video_size: str | None = Field(None, description="Android: 1280x720")
    bit_rate: int | None = Field(None, ge=1, le=200_000_000, description="Android")
    bug_report: bool | None = Field(None, description="Android")


async def start_recording(context: Context, session: Session, args: RecordingArguments) -> Result:
    options = args.model_dump(by_alias=True, exclude_none=True, exclude={"force_restart"})
    unused = await recording.start(session, options, restart=args.force_restart)
    note = f" Not used on {session.platform}: {', '.join(unused)}." if unused else ""
    return Result(f"Screen recording started.{note}")


async def stop_recording(context: Context, session: Session, args: RecordingArguments) -> Result:
    video = await recording.stop(session)
    if not video:
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "No recording is under way. Start one first.")
    artifact_id, url = await context.keep_file(
        _file_name(context, session, "recording", "mp4"), video
    )
    text = f"Screen recording saved to: {url}\nIt is {artifact_id}, of {len(video)} bytes."
    return Result(text, {"text": text, "url": url, "artifactId": artifact_id, "bytes": len(video)})


_OPTIONS = [str(field.alias) for field in RecordingArguments.model_fields.values()]

RECORDING = Tool(
    "appium_screen_recording",
    "Record the screen. stop gives a link to the MP4.",
    RecordingArguments,
    {
        "start": on_session(start_recording, Access.USE, takes=_OPTIONS, recorded=EVIDENCE),
        "stop": on_session(stop_recording, Access.USE, recorded=EVIDENCE),
    },
    toolsets=("files",),
)
