"""The window, its orientation, and which context drives it."""

from appium.webdriver.mobilecommand import MobileCommand
from pydantic import BaseModel, Field
from selenium.webdriver.remote.command import Command

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.commands.answers import Coordinate, Size, parse_answer
from appium_mcp_devices.commands.mobile import require_mobile
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Outcome, expect
from appium_mcp_devices.webdriver import Refused

NATIVE = "NATIVE_APP"

_FIRST_ORIENTATION_NOTE = "first-orientation"


class _Screen(BaseModel):
    scale: float = Field(gt=0, allow_inf_nan=False)


class _Context(BaseModel):
    id: str


async def window_size(session: Session) -> tuple[int, int]:
    """In the units that taps use."""
    if session.platform is Platform.GENERAL and (viewport := await _viewport(session)):
        return viewport
    size = parse_answer(await session.driver.execute(Command.GET_WINDOW_RECT), Size)
    return round(size.width), round(size.height)


async def tap_units_per_pixel(session: Session, width: int, height: int) -> float:
    """For a screenshot of this size. Asked each time, since a rotation changes it."""
    if session.platform is Platform.GENERAL:
        return (await window_size(session))[0] / width
    native = await current_context(session) == NATIVE
    if session.platform is Platform.ANDROID:
        # The window leaves out the system bars, so its size says nothing of the scale.
        viewport = None if native else await _viewport(session)
        return viewport[0] / width if viewport else 1
    if native:
        return max(await window_size(session)) / max(width, height)
    return (
        1 / parse_answer(await session.driver.mobile("deviceScreenInfo", read=True), _Screen).scale
    )


async def orientation(session: Session) -> str:
    require_mobile(session, "Orientation")
    return str(await session.driver.execute(Command.GET_SCREEN_ORIENTATION))


async def rotate(session: Session, wanted: str) -> Outcome[str]:
    require_mobile(session, "Orientation")
    await session.driver.execute(Command.SET_SCREEN_ORIENTATION, {"orientation": wanted})
    return await expect(
        lambda: orientation(session),
        wanted,
        f"The screen did not turn to {wanted}: it is {{}}. "
        "The app in front may allow one orientation only.",
    )


async def note_orientation_once(session: Session) -> None:
    if not await session.notes.get(_FIRST_ORIENTATION_NOTE):
        await note_first_orientation(session, await orientation(session))


async def note_first_orientation(session: Session, first: str) -> None:
    await session.notes.put(_FIRST_ORIENTATION_NOTE, first)


async def restore_orientation(session: Session) -> None:
    """To what it was before the holder first turned the screen."""
    if first := await session.notes.get(_FIRST_ORIENTATION_NOTE):
        await session.driver.execute(Command.SET_SCREEN_ORIENTATION, {"orientation": first})


async def current_context(session: Session) -> str:
    require_mobile(session, "Switching contexts")
    return str(await session.driver.execute(MobileCommand.GET_CURRENT_CONTEXT) or NATIVE)


async def contexts(session: Session) -> list[str]:
    require_mobile(session, "Switching contexts")
    found = parse_answer(await session.driver.execute(MobileCommand.CONTEXTS), list[str | _Context])
    # With the capability fullContextList, iOS gives objects.
    return [each if isinstance(each, str) else each.id for each in found]


async def switch_context(session: Session, name: str) -> None:
    """Only to one that is listed: the Android driver builds shell commands from the name."""
    available = [NATIVE] if name == NATIVE else await contexts(session)
    if name not in available:
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            f"'context' must be one of {', '.join(available)}. "
            "A web view is listed once it has loaded, if the app lets it be debugged.",
        )
    await session.driver.execute(MobileCommand.SWITCH_TO_CONTEXT, {"name": name})


async def _viewport(session: Session) -> tuple[int, int] | None:
    """A browser's window includes its toolbars, while taps and screenshots do not."""
    script = {"script": "return [window.innerWidth, window.innerHeight]", "args": []}
    try:
        size = await session.driver.execute(Command.W3C_EXECUTE_SCRIPT, script, read=True)
    except Refused:
        return None
    width, height = parse_answer(size, tuple[Coordinate, Coordinate])
    return round(width), round(height)
