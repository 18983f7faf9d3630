"""appium_ai, which sends a screenshot to the operator's vision model."""

import asyncio
import io
from functools import partial
from typing import Annotated

from PIL import Image, ImageDraw
from pydantic import Field

from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, on_session
from appium_mcp.tools.device.replies import keep
from appium_mcp.tools.optional.vision_model import Box, VisionModel
from appium_mcp_base.result import Facts
from appium_mcp_devices.commands.pictures import Picture
from appium_mcp_devices.screen.wording import one_line, quoted
from appium_mcp_devices.session import Session


class AiArguments(Arguments):
    instruction: Annotated[
        str,
        Field(pattern=r"\S", max_length=2000, description="Such as: the yellow star, top right"),
    ]


async def find_element(
    model: VisionModel, context: Context, session: Session, args: AiArguments
) -> Result:
    picture = await _screenshot(model, context, session)
    jpeg = await asyncio.to_thread(_as_jpeg, picture, model.image_quality, None)
    name, box = await model.locate(args.instruction, jpeg, picture.size)
    units = await session.driver.tap_units_per_pixel(*picture.original_size)
    sides = zip(box, picture.original_size * 2, strict=True)
    left, top, right, bottom = (round(share * side * units) for share, side in sides)
    x, y = (left + right) // 2, (top + bottom) // 2
    marked = await asyncio.to_thread(_as_jpeg, picture, model.image_quality, box)
    _, url = await keep(context, "ai-vision.jpg", marked)
    name = await session.wire.masked(one_line(name))
    element_id = f"ai-element:{x},{y}:{left},{top},{right},{bottom}"
    return Result(
        f"elementId '{element_id}'\n"
        f"Successfully found {quoted(name)} at coordinates ({x}, {y}) using AI vision. "
        f"Vision image: {url}\nThat is the model's word, and was not checked.",
        facts=Facts(element_id=element_id),
    )


async def judge(
    model: VisionModel, action: str, context: Context, session: Session, args: AiArguments
) -> Result:
    picture = await _screenshot(model, context, session)
    jpeg = await asyncio.to_thread(_as_jpeg, picture, model.image_quality, None)
    said = await model.judge(action, args.instruction, jpeg)
    return Result.of({"yes": said.yes, "answer": await session.wire.masked(said.answer)})


async def _screenshot(model: VisionModel, context: Context, session: Session) -> Picture:
    encoded = await session.driver.screenshot()
    return await context.services.image_workers.fit(encoded, model.image_max_width, png_only=False)


def _as_jpeg(picture: Picture, quality: int, marking: Box | None) -> bytes:
    image, file = Image.open(io.BytesIO(picture.data)).convert("RGB"), io.BytesIO()
    if marking:
        corners = [share * side for share, side in zip(marking, image.size * 2, strict=True)]
        ImageDraw.Draw(image).rectangle(corners, outline="red", width=3)
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def ai_tool(model: VisionModel) -> Tool:
    # It costs the operator money and sends the screen away, so read access does not admit it.
    find = on_session(partial(find_element, model), Access.USE, needs=("instruction",))
    judgements = {
        action: on_session(partial(judge, model, action), Access.USE, needs=("instruction",))
        for action in ("check", "extract_text")
    }
    return Tool(
        "appium_ai",
        "Find by description what no snapshot lists, with a vision model. Gives an elementUUID for "
        "appium_gesture. It can also check a claim about the screen, or extract its text. "
        "Slow: try appium_snapshot first.",
        AiArguments,
        {"find_element": find, **judgements},
        toolsets=("screen",),
    )
