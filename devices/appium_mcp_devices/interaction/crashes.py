"""Telling that the app has crashed: by the screen as it is read, and by the log when asked."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from appium_mcp_devices.commands import apps
from appium_mcp_devices.commands.logs import new_crashes
from appium_mcp_devices.drivers.phone import AppState
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.model import Screen
from appium_mcp_devices.session import Session
from appium_mcp_devices.system_apps import PERMISSION_DIALOGS, is_agent, is_system_screen
from appium_mcp_devices.verdicts import AppCrashed
from appium_mcp_devices.webdriver import Refused, unless_refused

# FBSession.m, for the app that the session was started with.
_NOT_RUNNING = re.compile(r"bundle id '([\w.-]+)' is not running, possibly crashed")
_CRASH_DIALOGS = {"aerr_wait": "it does not respond", "aerr_close": "Android says that it stopped"}


@contextmanager
def told_by_the_agent(session: Session) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if gone := _NOT_RUNNING.search(error.said):
            raise _crashed(session, gone[1], "it is no longer running") from error
        raise


async def watch_app(session: Session, screen: Screen) -> None:
    """Raises AppCrashed. It costs a request only when another app has come to the front."""
    sight, in_front = session.sight, screen.tree.app_id
    if in_front is None:
        return
    if (app_id := sight.app_id) and app_id != in_front:
        ids = {node.identifier for node in screen.tree.nodes}
        shown = next((says for name, says in _CRASH_DIALOGS.items() if name in ids), None)
        state = AppState.RUNNING_IN_BACKGROUND
        with suppress(Refused):
            state = await session.phone.app_state(app_id)
        is_under_a_prompt = in_front.endswith(PERMISSION_DIALOGS) and not shown
        if (state is AppState.RUNNING_IN_FOREGROUND and not shown) or (
            is_under_a_prompt and state > AppState.NOT_RUNNING
        ):
            return
        await require_no_logged_crash(session)
        if shown or state is AppState.NOT_RUNNING:
            raise _crashed(session, app_id, shown or "it is no longer running")
    is_an_app = not (is_system_screen(in_front) or is_agent(in_front))
    sight.app_id = in_front if is_an_app else None


async def require_no_logged_crash(session: Session) -> None:
    """Android starts an app again at the page before, so only its log tells of some crashes."""
    if session.platform is not Platform.ANDROID:
        return
    crashes = await unless_refused(new_crashes(session)) or []
    used = {session.sight.app_id, session.record.app_id, *await apps.opened_apps(session)}
    if crash := next((each for each in crashes if each.app in used), None):
        raise _crashed(session, crash.app, crash.cause)


def _crashed(session: Session, app_id: str, cause: str) -> AppCrashed:
    error = AppCrashed(app_id, cause)
    session.sight.app_id, session.sight.crash = None, error
    return error
