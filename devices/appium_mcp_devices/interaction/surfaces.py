"""The one place where Android, iOS and web pages differ in how they are driven."""

from typing import Any

from appium.webdriver.common.appiumby import AppiumBy
from appium.webdriver.mobilecommand import MobileCommand
from selenium.webdriver.remote.command import Command

from appium_mcp_devices.commands.answers import Box, Coordinate, Size, shaped
from appium_mcp_devices.interaction import touches
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused, WebDriver
from appium_mcp_devices.webdriver.driver import segment

_SHOW_ELEMENT = """
const element = arguments[0], before = element.getBoundingClientRect();
element.scrollIntoView({block: 'nearest', inline: 'nearest', behavior: 'instant'});
const box = element.getBoundingClientRect();
const moved = box.top != before.top || box.left != before.left;
return [[box.left, box.top, box.width, box.height], moved];
"""
_Sides = tuple[Coordinate, Coordinate, Coordinate, Coordinate]


def element_reference(element: str) -> dict[str, str]:
    return {"element-6066-11e4-a52e-4f735466cecf": segment(element, "an element id")}


_IOS_PLAIN_INPUTS = ("TextField", "SearchField", "TextView", "PickerWheel", "Slider")


class Surface:
    """What any WebDriver can do."""

    scrolls_by_itself = False
    """The driver scrolls to an element before it acts, and refuses one that is covered."""
    types_without_touch = False
    hides_password_length = False

    def __init__(self, driver: WebDriver) -> None:
        self.driver = driver

    async def window(self) -> Rect:
        size = shaped(await self.driver.execute(Command.GET_WINDOW_RECT), Size)
        return Rect.sized(0, 0, size.width, size.height)

    async def bounds(self, element: str) -> Rect:
        box = shaped(await self.driver.execute(Command.GET_ELEMENT_RECT, element=element), Box)
        return Rect.sized(box.x, box.y, box.width, box.height)

    async def bounds_in_view(self, element: str) -> tuple[Rect, bool]:
        """The element's bounds, and whether the page was scrolled to show it."""
        return await self.bounds(element), False

    async def attribute(self, element: str, name: str) -> Any:
        return await self.driver.execute(Command.GET_ELEMENT_ATTRIBUTE, element=element, name=name)

    async def field_text(self, element: str) -> str:
        return str(await self.driver.execute(Command.GET_ELEMENT_TEXT, element=element) or "")

    async def is_password(self, element: str) -> bool | None:
        """None where it cannot be told."""
        return None

    async def can_go_back(self) -> bool:
        return True

    async def pinch(
        self, area: Rect, point: Point | None, element: str | None, scale: float, velocity: float
    ) -> None:
        move_ms = round(min(max(1000 / velocity, 100), 3000))
        strokes = touches.pinch(area, point or area.centre, scale, move_ms)
        await touches.perform(self.driver, *([stroke] for stroke in strokes))


class Android(Surface):
    types_without_touch = True
    hides_password_length = True  # On some versions.

    async def is_password(self, element: str) -> bool | None:
        flag = await self.attribute(element, "password")
        return None if flag is None else str(flag).lower() == "true"

    async def pinch(
        self, area: Rect, point: Point | None, element: str | None, scale: float, velocity: float
    ) -> None:
        if scale <= 1 or point:
            return await super().pinch(area, point, element, scale, velocity)
        box = {"left": area.left, "top": area.top, "width": area.width, "height": area.height}
        where = {"elementId": element} if element else box
        await self.driver.mobile("pinchOpenGesture", {"percent": min(0.99, 1 - 1 / scale), **where})
        return None


class Ios(Surface):
    async def is_password(self, element: str) -> bool | None:
        kind = await self.attribute(element, "type")
        if "Secure" in str(kind):
            return True
        # Anything else may be a wrapper, which passes the keys to whatever field it holds.
        return False if str(kind).endswith(_IOS_PLAIN_INPUTS) else None

    async def can_go_back(self) -> bool:
        """The driver taps a button in the navigation bar, and reports success without one."""
        bar = {"using": AppiumBy.CLASS_NAME, "value": "XCUIElementTypeNavigationBar"}
        return bool(await self.driver.execute(Command.FIND_ELEMENTS, bar))

    async def pinch(
        self, area: Rect, point: Point | None, element: str | None, scale: float, velocity: float
    ) -> None:
        if scale <= 1 or point:
            return await super().pinch(area, point, element, scale, velocity)
        await self.driver.mobile(
            "pinch", {"scale": scale, "velocity": velocity, "elementId": element}
        )
        return None


class Web(Surface):
    """A browser's window is not its viewport, and its rectangles are the document's."""

    scrolls_by_itself = True

    async def window(self) -> Rect:
        size = await self._run("return [innerWidth, innerHeight]")
        return Rect.sized(0, 0, *shaped(size, tuple[Coordinate, Coordinate]))

    async def bounds(self, element: str) -> Rect:
        script = (
            "const b = arguments[0].getBoundingClientRect(); return [b.x, b.y, b.width, b.height]"
        )
        return Rect.sized(*shaped(await self._run(script, element), _Sides))

    async def bounds_in_view(self, element: str) -> tuple[Rect, bool]:
        box, moved = shaped(await self._run(_SHOW_ELEMENT, element), tuple[_Sides, bool])
        return Rect.sized(*box), moved

    async def field_text(self, element: str) -> str:
        return str(await self._run("return arguments[0].value ?? arguments[0].innerText", element))

    async def is_password(self, element: str) -> bool:
        script = "const e = arguments[0]; return [e.type, e.autocomplete, e.name, e.id].join()"
        return "password" in str(await self._run(script, element)).lower()

    async def _run(self, script: str, *elements: str) -> Any:
        body = {"script": script, "args": [element_reference(element) for element in elements]}
        return await self.driver.execute(Command.W3C_EXECUTE_SCRIPT, body, read=True)


async def surface_of(session: Session) -> Surface:
    """Asked of the driver each time, since an attached session can be switched from elsewhere."""
    driver = session.driver
    native = {Platform.ANDROID: Android, Platform.IOS: Ios}.get(session.platform, Surface)
    try:
        if session.platform is Platform.GENERAL:
            await Web(driver).window()
            return Web(driver)
        context = await driver.execute(MobileCommand.GET_CURRENT_CONTEXT)
    except Refused as error:
        if error.code == "session_ended":
            raise
        return native(driver)
    in_web_view = isinstance(context, str) and context.startswith(("WEBVIEW", "CHROMIUM"))
    return Web(driver) if in_web_view else native(driver)
