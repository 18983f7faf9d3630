"""Screenshots, with how their points map to taps."""

import base64
from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from appium_mcp.toolkit import Access, Arguments, Context, Image, Result, Tool, on_session
from appium_mcp.tools.device.replies import keep
from appium_mcp_base.result import Facts
from appium_mcp_devices.interaction import driver_element_id
from appium_mcp_devices.session import Session


class ScreenshotArguments(Arguments):
    element_uuid: Annotated[str | None, Field(description="Only this element or ref")] = None
    max_width: Annotated[float | None, Field(ge=1, description="Pixels")] = None
    return_raw_base64: Annotated[bool, Field(description="Always PNG, never JPEG")] = False
    full_size: Annotated[bool, Field(description="Also give a link to the original")] = False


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
        _, url = await keep(context, f"screenshot.{picture.original_format}", picture.original)
        lines.append(f"Screenshot saved successfully to: {url}")
        facts["screenshot_url"] = url
    image = Image(base64.b64encode(picture.data).decode(), picture.mime_type)
    return Result("\n".join(lines), image=image, facts=facts)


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
