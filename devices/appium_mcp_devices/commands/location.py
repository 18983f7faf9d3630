"""Where a device believes that it is."""

from contextlib import suppress
from dataclasses import dataclass

from appium_mcp_devices.commands.answers import shaped
from appium_mcp_devices.commands.outcomes import is_android, where_supported
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused

_MOVED_NOTE = "location-set"
_WHAT = "Geolocation"
_MOCK_SERVICE = "io.appium.settings/.LocationService"


@dataclass(frozen=True, slots=True)
class Place:
    latitude: float
    longitude: float
    altitude: float | None = None


EMULATOR_HOME = Place(37.422, -122.084)
"""Where a new Android emulator starts."""


async def read(session: Session) -> Place | None:
    """iOS tells only a simulated location, and None where none is set."""
    with where_supported():
        if is_android(session, _WHAT):
            found = await session.driver.mobile("getGeolocation", read=True)
        else:
            found = await session.driver.mobile("getSimulatedLocation", read=True)
    if shaped(found or {}, dict[str, object]).get("latitude") is None:
        return None
    return shaped(found, Place)


async def move(session: Session, place: Place) -> Place:
    """Returns what was set: iOS takes no altitude."""
    android = is_android(session, _WHAT)
    moved_before = await session.notes.get(_MOVED_NOTE)
    await session.notes.put(_MOVED_NOTE, True)
    with where_supported():
        try:
            return await _send(
                session, place if android else Place(place.latitude, place.longitude)
            )
        except Refused:
            # An iOS before 16.4 refuses the reset too, and must not be quarantined for that.
            await session.notes.put(_MOVED_NOTE, moved_before)
            raise


async def reset(session: Session) -> None:
    with where_supported():
        if is_android(session, _WHAT):
            await _reset_android(session)
        else:
            await session.driver.mobile("resetSimulatedLocation")
    await session.notes.put(_MOVED_NOTE, False)


async def reset_if_moved(session: Session) -> None:
    if await session.notes.get(_MOVED_NOTE):
        await reset(session)


async def _send(session: Session, place: Place) -> Place:
    point = {"latitude": place.latitude, "longitude": place.longitude}
    if is_android(session, _WHAT):
        await session.driver.mobile("setGeolocation", {**point, "altitude": place.altitude})
    else:
        await session.driver.mobile("setSimulatedLocation", point)
    return place


async def _reset_android(session: Session) -> None:
    try:
        await session.driver.mobile("resetGeolocation")
    except Refused as error:
        if "emulator" not in error.said:
            raise
        # An emulator has no true position to go back to.
        await _send(session, EMULATOR_HOME)
        return
    # The driver's reset leaves running the service that feeds the false position. Stopping it
    # fails where it is not running, and refreshing where Play services are missing.
    with suppress(Refused):
        await session.driver.mobile("stopService", {"component": _MOCK_SERVICE})
    with suppress(Refused):
        await session.driver.mobile("refreshGpsCache", {"timeoutMs": 0})
