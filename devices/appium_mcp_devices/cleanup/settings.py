"""A phone's settings: each is read before a holder first changes it, and put back afterwards."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers.settings import SETTINGS
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Verdict, read_back
from appium_mcp_devices.webdriver import Refused, where_supported

_NOTE = "modes-at-first"
_ORIENTATION_NOTE = "first-orientation"
_MOVED_NOTE = "location-set"


def _split(name: str) -> tuple[str, list[str]]:
    first, *words = name.split(" ")
    return (name, []) if name in SETTINGS else (first, words)


async def note_first(session: Session, names: Iterable[str]) -> list[str]:
    """Before a change. Returns those that cannot be read, and so could not be put back."""
    unreadable = []
    for name in names:
        if name == "permissions ":  # The driver then takes the session's own app.
            name += session.record.app_id or ""
        try:
            await _note_first(session, name)
        except CallError as error:
            if error.code == ErrorCode.SESSION_ENDED or error.retryable:
                raise
            unreadable.append(name)
    return unreadable


async def _note_first(session: Session, name: str) -> None:
    if name == "orientation":  # It has a reset step of its own, which an inventory can leave out.
        with suppress(Refused):
            if not await session.notes.get(_ORIENTATION_NOTE):
                await note_first_orientation(session, await session.phone.orientation())
    elif name not in (first := await session.notes.get(_NOTE) or {}):
        kind, words = _split(name)
        read = SETTINGS[kind].read
        await session.notes.put(_NOTE, first | {name: read and await read(session.phone, *words)})


async def restore(session: Session) -> None:
    """Raises if one stays as the holder left it."""
    first, order = await session.notes.get(_NOTE) or {}, list(SETTINGS)
    for name in sorted(first, key=lambda each: order.index(_split(each)[0])):
        await _restore(session, name, first[name])


async def _restore(session: Session, name: str, first: object) -> None:
    kind, words = _split(name)
    if (setting := SETTINGS[kind]).read is None:
        with suppress(Refused):  # Then it refused the holder's change too, or has a passcode.
            await setting.write(session.phone, first)
        return
    read = partial(setting.read, session.phone, *words)

    def judge(found: object) -> Verdict:
        return Verdict.of(found == first or None in (found, first))  # None: its app has gone.

    if judge(await read()) is Verdict.DIFFERENT:
        await setting.write(session.phone, *words, first)
        await read_back(read, judge, lambda _: f"The setting '{name}' was not put back.")


async def note_first_orientation(session: Session, first: str) -> None:
    await session.notes.put(_ORIENTATION_NOTE, first)


async def restore_orientation(session: Session) -> bool:
    """Whether the holder had turned it."""
    if first := await session.notes.get(_ORIENTATION_NOTE):
        await session.phone.rotate(first)
    return bool(first)


async def was_moved(session: Session) -> bool:
    return bool(await session.notes.get(_MOVED_NOTE))


async def note_moved(session: Session, moved: bool = True) -> None:
    await session.notes.put(_MOVED_NOTE, moved)


async def restore_position(session: Session) -> None:
    with where_supported():
        await session.phone.reset_position()
    await note_moved(session, False)
