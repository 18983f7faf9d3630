"""Dark mode and airplane mode."""

from typing import Literal

from appium_mcp_devices.commands.mobile import require_mobile
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Outcome, Verdict, read_back

Mode = Literal["dark", "airplane"]
_READINGS = {True: (True, "yes", "dark"), False: (False, "no", "light")}
"""Android's `auto` is neither on nor off."""
_WHAT = "Dark mode or airplane mode"


async def is_on(session: Session, mode: Mode) -> bool:
    return await _setting(session, mode) in _READINGS[True]


async def switch(session: Session, mode: Mode, on: bool) -> Outcome[bool | str]:
    await _setting(session, mode)  # A device that cannot tell is refused before anything changes.
    platform = require_mobile(session, _WHAT)
    await (platform.set_appearance(on) if mode == "dark" else platform.set_airplane_mode(on))
    unchanged = f"The change was accepted, but {mode} mode is as it was. The device may forbid it."
    return await read_back(
        lambda: _setting(session, mode),
        lambda reading: Verdict.of(reading in _READINGS[on]),
        lambda _: unchanged,
    )


async def _setting(session: Session, mode: Mode) -> bool | str:
    """In the platform's own word for dark mode, which on Android may also be `auto`."""
    platform = require_mobile(session, _WHAT)
    return await (platform.appearance() if mode == "dark" else platform.airplane_mode())
