"""Naming, starting and stopping apps, with what the phone then shows read back."""

import re

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.allowed import APP_ID
from appium_mcp_devices.drivers.phone import AppState, LaunchArguments, checked_id
from appium_mcp_devices.session import Session
from appium_mcp_devices.system_apps import PERMISSION_DIALOGS, is_system_screen
from appium_mcp_devices.verdicts import Outcome, Verdict, expect, read_back
from appium_mcp_devices.webdriver import unless_refused

_CANDIDATES_SHOWN = 10
_OPENED_NOTE = "opened-apps"
_LINK = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):[^\x00-\x1f\x7f]*")
# On a simulator these read the Mac's files, or run the caller's script with access to them.
_REFUSED_SCHEMES = frozenset({"blob", "data", "file", "jar", "javascript", "view-source"})


async def id_of(session: Session, name: str, *, exact: bool) -> str:
    """The one app with this name or this last part of an id; unless `exact`, a part will do."""
    phone = session.phone
    apps = [app for kind in phone.app_kinds for app in await phone.list_apps(kind)]
    wanted = _folded(name)
    matches = {
        app.id
        for app in apps
        if wanted in map(_folded, (app.name, app.id, app.id.rpartition(".")[2]))
    }
    partly = {app.id for app in apps if wanted in _folded(f"{app.name}/{app.id}")}
    if not matches and not exact:
        matches = partly
    if len(matches) == 1 and wanted:
        return matches.pop()
    candidates = ", ".join(sorted(matches or partly)[:_CANDIDATES_SHOWN])
    hint = f"Give 'id', one of: {candidates}." if candidates else "See appium_app_lifecycle list."
    raise CallError(
        ErrorCode.INVALID_ARGUMENTS, f"'name' does not single out an installed app. {hint}"
    )


def _folded(text: str) -> str:
    return "".join(text.casefold().split())


async def opened_apps(session: Session) -> set[str]:
    """Those that the holder opened by their ids, touched or typed into."""
    return set(await session.notes.items(_OPENED_NOTE))


async def note_opened(session: Session, app_id: str) -> None:
    if APP_ID.fullmatch(app_id) and not is_system_screen(app_id):
        await session.notes.add(_OPENED_NOTE, app_id)


async def activate(
    session: Session, app_id: str, arguments: LaunchArguments | None = None
) -> Outcome[AppState]:
    async def state() -> AppState:
        found = await session.phone.app_state(app_id)
        # Android counts an app as behind its own permission dialog.
        if (
            found is AppState.RUNNING_IN_BACKGROUND
            and session.phone.hides_app_behind_prompts
            and (await session.phone.app_in_front() or "").endswith(PERMISSION_DIALOGS)
        ):
            return AppState.RUNNING_IN_FOREGROUND
        return found

    if arguments:
        await session.phone.launch(checked_id(app_id), arguments)
    else:
        await session.phone.activate(app_id)
    return await expect(
        state,
        AppState.RUNNING_IN_FOREGROUND,
        lambda found: (
            f"{app_id} was activated but is not in front: it is {found.words}. It may "
            "have crashed, or the device may be locked: see appium_logs and the screen."
        ),
    )


async def terminate(session: Session, app_id: str) -> Outcome[AppState] | None:
    """None if it was not running."""
    if not await session.phone.stop(app_id):
        return None
    # Android may start an app's services again at once; its driver has seen the old process end.
    ended = AppState.NOT_RUNNING
    if session.phone.restarts_services:
        ended = AppState.RUNNING_IN_BACKGROUND

    def judge(found: AppState) -> Verdict:
        if AppState.NOT_RUNNING < found <= ended:
            return Verdict.UNCHECKED  # A state does not tell a new process from the old one.
        return Verdict.of(found <= ended)

    return await read_back(
        lambda: session.phone.app_state(app_id),
        judge,
        lambda found: f"{app_id} was terminated but is {found.words}. The system may keep it up.",
    )


async def background(session: Session, seconds: float) -> Outcome[str | None]:
    """With negative seconds the app stays there."""
    app_id = await unless_refused(session.phone.app_in_front())
    await session.phone.background(seconds)
    if app_id is None or is_system_screen(app_id):
        return Outcome(Verdict.UNCHECKED)
    if seconds < 0:
        return await read_back(
            session.phone.app_in_front,
            lambda found: Verdict.of(found != app_id),
            lambda _: f"{app_id} is still in front. It may be the launcher, or pinned there.",
        )
    return await expect(
        session.phone.app_in_front,
        app_id,
        lambda found: (
            f"{app_id} did not come back: {found or 'no app'} is in front. "
            "See appium_logs for a crash, and activate it."
        ),
    )


async def open_link(session: Session, url: str, app_id: str | None, wait: bool | None) -> str:
    """Returns the link as it was sent."""
    url, app_id = checked_link(session, url), checked_id(app_id) if app_id else None
    await session.phone.open_link(url, app_id, wait)
    return url


def checked_link(session: Session, url: str) -> str:
    link = _LINK.fullmatch(url := url.strip())
    if not link:
        message = "'url' must be one line that starts with a scheme, such as myapp://path."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
    if link[1].lower() in _REFUSED_SCHEMES:
        message = f"{link[1]}: links may not be opened. Use the app's own scheme, or https."
        raise CallError(ErrorCode.NOT_ALLOWED, message)
    return session.phone.safe_link(url)
