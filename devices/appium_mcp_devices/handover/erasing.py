"""Erasing a holder's leftovers, through a session that no caller has."""

from collections.abc import Iterable
from functools import partial

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.commands import installs
from appium_mcp_devices.handover.witness import hash_of_file
from appium_mcp_devices.leftovers import Leftovers, operator_lets_erase
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import EffectAbsent
from appium_mcp_devices.webdriver import Refused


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
            await record.change(partial(Leftovers.adding, stuck=why))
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
    try:
        await session.phone.clear(app_id)
    except CallError as error:
        if error.code != ErrorCode.NOT_SUPPORTED:
            raise
        return False
    return True
