"""Recording the screen. Android's options reach a device shell, and iOS's the host's ffmpeg."""

import re
from collections.abc import Mapping
from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import Notes
from appium_mcp_devices.verdicts import EffectAbsent
from appium_mcp_devices.webdriver import NotSent, Refused

MAX_IOS_SECONDS = 4200

_NOTE = "recording"
_NO_FFMPEG = (
    "Recording iOS needs ffmpeg on the Appium host, which has none. "
    "Ask the operator to run `brew install ffmpeg` there and restart Appium."
)
_FILTERS = "crop|format|fps|hflip|pad|rotate|scale|setpts|transpose|vflip"
_CODECS = "h264|h264_videotoolbox|hevc|hevc_videotoolbox|libx264|libx265|mjpeg|mpeg4"
# Other filters open files and URLs, and ffmpeg reads an option from a file after a leading slash.
_VALUES = r"(?:[\w.:=*+()-]|(?<=[\w)])/)+"
_FILTER = rf"(?:{_FILTERS})(?:={_VALUES})?"
_FORMS = {
    "pixelFormat": (r"\w+", "a pixel format such as yuv420p"),
    "videoFilters": (
        rf"{_FILTER}(?:, ?{_FILTER}){{0,7}}",
        f"a comma list of the filters {_FILTERS}",
    ),
    "videoScale": (_VALUES, "a size such as 720:-2"),
    "videoSize": (r"\d{2,4}x\d{2,4}", "a size such as 1280x720"),
    "videoType": (_CODECS, f"one of {_CODECS}"),
}


def checked_options(session: Session, options: Mapping[str, Any]) -> dict[str, Any]:
    """The platform's own among them, once each is known to be harmless."""
    phone = session.phone
    for name, (form, words) in _FORMS.items():
        if name in options and not re.fullmatch(form, str(options[name]), re.ASCII):
            raise CallError(ErrorCode.NOT_ALLOWED, f"'{name}' must be {words}.")
    return phone.recording_options(options)


async def start(session: Session, options: Mapping[str, Any], *, restart: bool) -> list[str]:
    """`options` have the drivers' names. Returns those left out, as being the other platform's."""
    own = checked_options(session, options)
    if not restart and await is_under_way(session.notes):
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            "A recording was started already. Stop it to keep it, or pass forceRestart to drop it.",
            details={"underWay": True},
        )
    try:
        await session.phone.start_recording(own)
    except Refused as error:
        if "'ffmpeg' binary is not found" in error.said:
            raise CallError(ErrorCode.NOT_SUPPORTED, _NO_FFMPEG) from error
        raise
    await note_under_way(session, True)
    return sorted(options.keys() - own.keys())


async def note_under_way(session: Session, under_way: bool) -> None:
    await session.notes.put(_NOTE, under_way)


async def is_under_way(notes: Notes) -> bool:
    return bool(await notes.get(_NOTE))


async def stop(session: Session) -> bytes:
    """An MP4, or nothing if no recording was started."""
    phone, was_under_way = session.phone, await is_under_way(session.notes)
    await note_under_way(session, False)
    try:
        video = await phone.stop_recording()
    except NotSent:
        await note_under_way(session, was_under_way)
        raise
    if was_under_way and not video:
        raise EffectAbsent("The recorder gave no video, as when it dies at its start. Start again.")
    return video
