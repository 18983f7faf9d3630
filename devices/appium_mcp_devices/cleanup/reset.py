"""Undoing what a holder did: the reset after each session, and erasing what that leaves."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from functools import partial

from appium_mcp_base.errors import ErrorCode, ignoring
from appium_mcp_base.waiting import poll
from appium_mcp_devices.capabilities.allowed import APP_ID
from appium_mcp_devices.cleanup import settings
from appium_mcp_devices.cleanup.noting_changes import hash_of_file
from appium_mcp_devices.commands import apps, clipboard, installs
from appium_mcp_devices.leftovers import SPARED_DATA, Leftovers, is_listed_in, operator_lets_erase
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.system_apps import is_agent, is_system_screen
from appium_mcp_devices.verdicts import EffectAbsent
from appium_mcp_devices.webdriver import Refused, unless_refused

UNKNOWN_BUILD = "a build that replaced an app which could not be told"
_HOME_SECONDS = 0.3


async def reset_device(
    session: Session, steps: Collection[str], *, left_running: bool = False
) -> None:
    """A step that the device lacks is skipped, since no holder can have used it either.

    A session that is `left_running` goes back to its test runner, whose app stays on screen.
    """
    await settings.restore(session)
    undoings: tuple[tuple[str, Callable[[Session], Awaitable[None]]], ...] = (
        ("clipboard", clipboard.clear),
        ("screen", _leave_at_home),
        ("apps", _remove_brought_apps),
        ("location", _leave_where_it_is),
    )
    for step, undo in undoings:
        if step in steps and not (step == "screen" and left_running):
            with ignoring(ErrorCode.NOT_SUPPORTED):
                await undo(session)
    await _clear_listed_apps(session)


async def _remove_brought_apps(session: Session) -> None:
    """A build that replaced another stays as a leftover, since that app may be somebody's own."""
    brought, leftovers = await installs.remove_added_apps(session), session.leftovers
    if brought.added:
        await leftovers.forget(*brought.added)
    for app_id in sorted(brought.replaced - brought.added):
        if not is_agent(app_id) and await session.phone.is_installed(app_id):
            await leftovers.note_app(app_id, build=True, holders_own=session.device.dedicated)
            await leftovers.forget(SPARED_DATA + app_id)  # It now goes with the build.
    if brought.unidentified:
        await leftovers.add(lasting={UNKNOWN_BUILD: None})


async def _leave_where_it_is(session: Session) -> None:
    if await settings.was_moved(session):
        await settings.restore_position(session)


async def _clear_listed_apps(session: Session) -> None:
    """A pattern covers only the apps that the holder used."""
    listed, used = session.device.clear_data, (await session.leftovers.get()).apps
    by_id = filter(APP_ID.fullmatch, listed)
    for app_id in dict.fromkeys((*by_id, *(each for each in used if is_listed_in(listed, each)))):
        if await session.phone.is_installed(app_id):
            is_cleared = await clear_if_possible(session, app_id)
            if is_cleared and app_id in used and not used[app_id].build:
                await session.leftovers.forget(app_id)


async def _leave_at_home(session: Session) -> None:
    opened = await apps.opened_apps(session)
    # Before Home: UiAutomator2 skips a turn to what the launcher already shows, and the next app
    # would open in the holder's orientation. An app that allows only one refuses the turn.
    turned_back = await unless_refused(settings.restore_orientation(session))
    # On a phone that may be somebody's own, the app in front may be theirs.
    last = await _app_in_front(session) if session.device.dedicated else None
    await session.phone.background()
    # Each maker has its own launcher, which is known by still being in front after Home.
    if last and not is_system_screen(last):
        now = await poll(
            partial(_app_in_front, session), lambda it: it != last, pause=[_HOME_SECONDS]
        )
        opened |= {last} - {now}
    for app_id in sorted(opened):
        # Android restarts some of its own apps at once, and the driver reports that as a failure.
        with suppress(Refused):
            if not is_agent(app_id):
                await session.phone.stop(app_id)
    if not turned_back:
        await unless_refused(settings.restore_orientation(session))


async def _app_in_front(session: Session) -> str | None:
    """WebDriverAgent refuses to say once the session's own app has crashed."""
    return await unless_refused(session.phone.app_in_front())


async def erase(session: Session, items: Iterable[str], *, by_admin: bool = False) -> None:
    """Each is forgotten once it is gone. One that the phone will not give up is marked as stuck."""
    record = session.leftovers
    left = await record.get()
    for item in items:
        try:
            if item in left.files:
                await _delete(session, item, left.files[item])
            elif item in left.apps:
                await _erase_app(session, item, left, by_admin)
            else:
                continue
        except (Refused, EffectAbsent) as error:
            if error.code == ErrorCode.SESSION_ENDED:
                raise
            why = {item: error.said if isinstance(error, Refused) else error.message}
            await record.add(stuck=why)
        else:
            await record.forget(item)


async def _delete(session: Session, path: str, hash_before: str | None) -> None:
    there = await hash_of_file(session, path)
    if hash_before and there in (hash_before, None):
        return  # The push never ran, and what is there is not the holder's.
    if there is None and session.platform is Platform.IOS:
        return  # It may be a folder, which XCUITest would delete with all that is in it.
    try:
        await session.phone.delete_file(path)
    except Refused:
        app_id = path[1:].replace(":", "/").partition("/")[0] if path.startswith("@") else None
        if not app_id or await session.phone.is_installed(app_id):
            raise


async def _erase_app(session: Session, app_id: str, left: Leftovers, by_admin: bool) -> None:
    if not await session.phone.is_installed(app_id):
        return
    if not left.apps[app_id].build:
        if await clear_if_possible(session, app_id):
            return
        # The next caller may count on the app, so that takes the operator's word.
        choice_of = session.leftovers.choice_of
        if not (by_admin or operator_lets_erase(app_id, session.device, choice_of)):
            raise EffectAbsent("A real iPhone erases an app's data only by uninstalling the app.")
    await installs.remove_for_sure(session, app_id)


async def clear_if_possible(session: Session, app_id: str) -> bool:
    with ignoring(ErrorCode.NOT_SUPPORTED):
        await session.phone.clear(app_id)
        return True
    return False
