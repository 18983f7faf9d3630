"""Where a device believes that it is."""

from contextlib import suppress
from functools import partial

from appium_mcp_devices.commands.answers import parse_answer
from appium_mcp_devices.commands.mobile import Place, require_mobile
from appium_mcp_devices.commands.outcomes import where_supported
from appium_mcp_devices.errors import EffectAbsent
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Outcome, Verdict, read_back

_MOVED_NOTE = "location-set"
_WHAT = "Geolocation"
_SAME_PLACE_DEGREES = 1e-4
"""About 11 m: an emulator rounds a position on its way to the simulated receiver."""


async def read(session: Session) -> Place | None:
    """iOS tells only a simulated location, and None where none is set."""
    with where_supported():
        found = await require_mobile(session, _WHAT).read_position()
    if parse_answer(found or {}, dict[str, object]).get("latitude") is None:
        return None
    place = parse_answer(found, Place)
    # The Android driver writes zero as the smallest float above it.
    altitude = None if place.altitude is None else round(place.altitude, 12)
    return Place(round(place.latitude, 12), round(place.longitude, 12), altitude)


async def move(session: Session, place: Place) -> tuple[Place, Outcome[Place | None]]:
    """Also returns what was set: iOS takes no altitude."""
    platform = require_mobile(session, _WHAT)
    with where_supported():
        place = await platform.set_position(place)
    check = partial(read_back, lambda: read(session), partial(_compared, place), _elsewhere)
    if platform.reports_late_position:
        # Appium's service feeds the position every two seconds, so it gets twice the usual time.
        with suppress(EffectAbsent):
            return place, await check()
    return place, await check()


async def was_moved(session: Session) -> bool:
    return bool(await session.notes.get(_MOVED_NOTE))


async def note_moved(session: Session, moved: bool = True) -> None:
    await session.notes.put(_MOVED_NOTE, moved)


def _compared(asked: Place, found: Place | None) -> Verdict:
    if found is None:
        return Verdict.DIFFERENT
    east = abs(asked.longitude - found.longitude)
    apart = max(abs(asked.latitude - found.latitude), min(east, 360 - east))
    if apart > _SAME_PLACE_DEGREES:
        return Verdict.DIFFERENT
    return Verdict.FORMATTED if apart else Verdict.AS_ASKED


def _elsewhere(found: Place | None) -> str:
    reads = f"{found.latitude:g}, {found.longitude:g}" if found else "no position"
    return (
        f"The change was accepted, but the device reads {reads}. Read it again with get; on "
        "Android, location must be on and Appium Settings must be the mock location app."
    )


async def reset(session: Session) -> Outcome[Place | None]:
    """Android goes on giving its last fix until it has a true one, so there it is unchecked."""
    await _reset(session)
    if require_mobile(session, _WHAT).reports_late_position:
        return Outcome(Verdict.UNCHECKED)
    return await read_back(lambda: read(session), lambda at: Verdict.of(at is None), _elsewhere)


async def _reset(session: Session) -> None:
    with where_supported():
        await require_mobile(session, _WHAT).reset_position()
    await note_moved(session, False)


async def reset_if_moved(session: Session) -> None:
    if await was_moved(session):
        await _reset(session)
