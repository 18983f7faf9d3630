"""Screenshots, recordings and media."""

import asyncio
import base64
import io
import re
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from appium_mcp.flows.commands.command import Command, FlowContext, FlowFiles, Options
from appium_mcp.flows.commands.screen import bounds_of
from appium_mcp.flows.flow import bad_value, check_failed
from appium_mcp.flows.values import Percentage, Texts
from appium_mcp_devices.screen.flow_selectors import FlowSelector

if TYPE_CHECKING:  # Pillow is slow to import, and most flows take no picture.
    from PIL import Image

RECORDING = "appium_screen_recording"
_SAME_COLOUR = 0.1**2 * 3 * 255**2
"""The square of a tenth of the distance from black to white, as in Maestro's ScreenshotMatch.kt."""

_PICTURE_WAIT_MS = 3000


class SaveAs(Options):
    short = "path"
    path: str


class TakeScreenshot(SaveAs):
    crop_on: FlowSelector | None = None


async def take_screenshot(context: FlowContext, options: TakeScreenshot) -> str | None:
    picture = await _picture(context, options)
    if not (context.files and picture):
        return None
    await asyncio.to_thread(picture.save, content := io.BytesIO(), "PNG")
    path = path_inside(context.files, options.path, ".png")
    return save_file(context.files, path, content.getvalue())


class AssertScreenshot(TakeScreenshot):
    threshold_percentage: Percentage = 95


async def assert_screenshot(context: FlowContext, options: AssertScreenshot) -> str:
    from PIL import Image

    assert context.files and context.step.folder
    is_named_in_full = Path(options.path).suffix.lower() in Image.registered_extensions()
    name = options.path if is_named_in_full else f"{options.path}.png"
    own = path_inside(context.files, name, Path(name).suffix)
    places = [context.step.folder / name, context.files.saved.get(own, own), Path(name)]
    try:
        with Image.open(next((each for each in places if each.is_file()), places[0])) as file:
            expected = file.convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise bad_value(f"{name} cannot be read as a picture: {error}.") from None
    actual = await _picture(context, options)
    assert actual
    if actual.size != expected.size:
        sizes = ("{}x{}".format(*each.size) for each in (actual, expected))
        raise check_failed("The screenshot is {}, and the picture to match is {}.".format(*sizes))
    alike = await asyncio.to_thread(_percent_alike, actual, expected)
    told = f"{alike:.1f}% of the pixels match {name}."
    if alike < options.threshold_percentage:
        raise check_failed(f"Only {told} It takes {options.threshold_percentage:g}%.")
    return told


async def _picture(context: FlowContext, options: TakeScreenshot) -> "Image.Image | None":
    """At its full size, where the flow has files."""
    from PIL import Image

    phone, files, box = context.phone, context.files, None
    await phone.settle(_PICTURE_WAIT_MS)
    if options.crop_on and files:
        box = await bounds_of(phone, options.crop_on, phone.deadline(optional=options.optional))
    reply = await phone.read("appium_screenshot", fullSize=bool(files))
    context.last_picture = reply.image or context.last_picture
    if not files:
        return None
    link = reply.facts.get("screenshot_url")
    assert reply.image
    content = await files.download(link) if link else base64.b64decode(reply.image.base64)
    picture = Image.open(io.BytesIO(content)).convert("RGB")
    if box is None:
        return picture
    scale = picture.width / (await phone.window()).width
    left, top, right, bottom = (round(side * scale) for side in box)
    return picture.crop((left, top, right, bottom))


def _percent_alike(one: "Image.Image", other: "Image.Image") -> float:
    from PIL import ImageChops, ImageMath

    red, green, blue = ImageChops.difference(one, other).split()
    differs = ImageMath.lambda_eval(
        lambda c: c["r"] * c["r"] + c["g"] * c["g"] + c["b"] * c["b"] > int(_SAME_COLOUR),
        r=red,
        g=green,
        b=blue,
    )
    return float(100 * differs.convert("L").histogram()[0] / (one.width * one.height))


async def start_recording(context: FlowContext, options: SaveAs) -> None:
    assert context.files
    path = path_inside(context.files, options.path, ".mp4")
    await stop_recording(context)  # One that is still running would be lost.
    await context.phone.read(RECORDING, action="start", forceRestart=True, timeLimit=1800)
    context.files.recording = path


async def stop_recording(context: FlowContext, _: Options | None = None) -> str | None:
    if (files := context.files) and (path := files.recording):
        files.recording = None
        reply = await context.phone.read(RECORDING, action="stop")
        if not (link := (reply.data or {}).get("url")):
            raise check_failed(f"The phone gave no video. {reply.text}")
        return save_file(files, path, await files.download(link))
    return None


class AddMedia(Options):
    short = "files"
    files: Texts


async def add_media(context: FlowContext, options: AddMedia) -> None:
    assert context.files and context.step.folder
    # Android's driver tells the gallery of a pushed file, and a simulator's adds it to Photos.
    folder = "/sdcard/Pictures/" if context.phone.platform == "android" else "/"
    for path in (context.step.folder / name for name in options.files):
        artifact = await context.files.upload(path)
        await context.phone.do(
            "appium_mobile_file", action="push", remotePath=folder + path.name, artifactId=artifact
        )


def path_inside(files: FlowFiles, name: str, suffix: str) -> Path:
    """A name may come from the app's own text, so it never leads out of the folder."""
    parts = [part for part in re.split(r"[/\\:\0]", name) if part.strip(".")] or ["unnamed"]
    return files.folder.joinpath(*parts[:-1], parts[-1].removesuffix(suffix) + suffix)


def save_file(files: FlowFiles, asked: Path, content: bytes) -> str | None:
    """A name that the run has used already gets a number, and the step says so."""
    numbered = (asked.with_stem(f"{asked.stem}-{number}") for number in count(2))
    path = next(each for each in chain([asked], numbered) if str(each).lower() not in files.taken)
    files.taken.add(str(path).lower())
    files.saved[asked] = path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise bad_value(f"{path} cannot be written: {error.strerror}.") from None
    return None if path == asked else f"Saved as {path.name}, since {asked.name} was taken."


COMMANDS = {
    "takeScreenshot": Command(TakeScreenshot, take_screenshot),
    "assertScreenshot": Command(AssertScreenshot, assert_screenshot, needs_files=True),
    "startRecording": Command(SaveAs, start_recording, needs_files=True),
    "stopRecording": Command(Options, stop_recording, needs_files=True),
    "addMedia": Command(AddMedia, add_media, needs_files=True),
}
