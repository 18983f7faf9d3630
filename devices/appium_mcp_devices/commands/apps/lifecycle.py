"""Starting and stopping apps."""

import re
from contextlib import suppress
from enum import IntEnum

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.appium_apps import spare_agents
from appium_mcp_devices.capabilities.allowed import APP_ID
from appium_mcp_devices.commands.answers import parse_answer
from appium_mcp_devices.commands.apps.ids import checked_id, naming
from appium_mcp_devices.commands.mobile import require_mobile
from appium_mcp_devices.commands.mobile.base import LaunchArguments
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Outcome, Verdict, read_back
from appium_mcp_devices.webdriver import Refused

_OPENED_NOTE = "opened-apps"
PERMISSION_DIALOGS = (".permissioncontroller", ".packageinstaller")
_SYSTEM_SCREENS = re.compile(
    r"android|com\.android\.systemui|com\.apple\.springboard|.*launcher\d*|com\.miui\.home"
)
_LINK = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):[^\x00-\x1f\x7f]*")
# On a simulator these read the Mac's files, or run the caller's script with access to them.
_REFUSED_SCHEMES = frozenset({"blob", "data", "file", "jar", "javascript", "view-source"})


class AppState(IntEnum):
    NOT_INSTALLED = 0
    NOT_RUNNING = 1
    RUNNING_IN_BACKGROUND_SUSPENDED = 2
    RUNNING_IN_BACKGROUND = 3
    RUNNING_IN_FOREGROUND = 4

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


async def state_of(session: Session, app_id: str) -> AppState:
    state = await session.driver.mobile("queryAppState", naming(session, app_id), read=True)
    return parse_answer(state, AppState)


async def is_installed(session: Session, app_id: str) -> bool:
    found = await session.driver.mobile("isAppInstalled", naming(session, app_id), read=True)
    return parse_answer(found, bool)


async def app_in_front(session: Session) -> str | None:
    """None where no app has the focus, as on Android while the screen is off."""
    found = await require_mobile(session, "Managing apps").app_in_front()
    return found if isinstance(found, str) and APP_ID.fullmatch(found) else None


def is_system_screen(app_id: str) -> bool:
    """The home screen, the lock screen or one of the system's dialogs."""
    return bool(_SYSTEM_SCREENS.fullmatch(app_id)) or app_id.endswith(PERMISSION_DIALOGS)


async def opened_apps(session: Session) -> set[str]:
    """Those that the holder opened by their ids, touched or typed into."""
    return set(await session.notes.get(_OPENED_NOTE) or ())


async def note_opened(session: Session, app_id: str) -> None:
    opened = await opened_apps(session)
    if app_id not in opened and APP_ID.fullmatch(app_id) and not is_system_screen(app_id):
        await session.notes.put(_OPENED_NOTE, sorted({*opened, app_id}))


async def go_home(session: Session) -> None:
    await session.driver.mobile("backgroundApp", {"seconds": -1})


async def activate(
    session: Session, app_id: str, arguments: LaunchArguments | None = None
) -> Outcome[AppState]:
    async def state() -> AppState:
        found = await state_of(session, app_id)
        # Android counts an app as behind its own permission dialog.
        if (
            found is AppState.RUNNING_IN_BACKGROUND
            and require_mobile(session, "Managing apps").hides_app_behind_prompts
            and (await app_in_front(session) or "").endswith(PERMISSION_DIALOGS)
        ):
            return AppState.RUNNING_IN_FOREGROUND
        return found

    if arguments:
        await require_mobile(session, "Managing apps").launch(checked_id(app_id), arguments)
    else:
        await session.driver.mobile("activateApp", naming(session, app_id))
    return await read_back(
        state,
        lambda found: Verdict.of(found is AppState.RUNNING_IN_FOREGROUND),
        lambda found: (
            f"{app_id} was activated but is not in front: it is {found.words}. It may "
            "have crashed, or the device may be locked: see appium_logs and the screen."
        ),
    )


async def stop(session: Session, app_id: str) -> bool:
    """False if it was not running."""
    spare_agents(app_id)
    return bool(await session.driver.mobile("terminateApp", naming(session, app_id)))


async def terminate(session: Session, app_id: str) -> Outcome[AppState] | None:
    """None if it was not running."""
    if not await stop(session, app_id):
        return None
    # Android may start an app's services again at once; its driver has seen the old process end.
    ended = AppState.NOT_RUNNING
    if require_mobile(session, "Managing apps").restarts_services:
        ended = AppState.RUNNING_IN_BACKGROUND

    def judge(found: AppState) -> Verdict:
        if AppState.NOT_RUNNING < found <= ended:
            return Verdict.UNCHECKED  # A state does not tell a new process from the old one.
        return Verdict.of(found <= ended)

    return await read_back(
        lambda: state_of(session, app_id),
        judge,
        lambda found: f"{app_id} was terminated but is {found.words}. The system may keep it up.",
    )


async def clear(session: Session, app_id: str) -> bool:
    """False where a simulator found no data to clear."""
    spare_agents(app_id)
    return await session.driver.mobile("clearApp", naming(session, app_id)) is not False


async def background(session: Session, seconds: float) -> Outcome[str | None]:
    """With negative seconds the app stays there."""
    require_mobile(session, "Sending an app to the background")
    app_id = None
    with suppress(Refused):
        app_id = await app_in_front(session)
    timeout = session.driver.timeouts.command + max(seconds, 0)
    await session.driver.mobile("backgroundApp", {"seconds": seconds}, timeout=timeout)
    if app_id is None or is_system_screen(app_id):
        return Outcome(Verdict.UNCHECKED)
    if seconds < 0:
        return await read_back(
            lambda: app_in_front(session),
            lambda found: Verdict.of(found != app_id),
            lambda _: f"{app_id} is still in front. It may be the launcher, or pinned there.",
        )
    return await read_back(
        lambda: app_in_front(session),
        lambda found: Verdict.of(found == app_id),
        lambda found: (
            f"{app_id} did not come back: {found or 'no app'} is in front. "
            "See appium_logs for a crash, and activate it."
        ),
    )


async def open_link(session: Session, url: str, app_id: str | None, wait: bool | None) -> str:
    """Returns the link as it was sent."""
    url, app_id = checked_link(session, url), checked_id(app_id) if app_id else None
    await require_mobile(session, "Opening a deep link").open_link(url, app_id, wait)
    return url


def checked_link(session: Session, url: str) -> str:
    platform = require_mobile(session, "Opening a deep link")
    link = _LINK.fullmatch(url := url.strip())
    if not link:
        message = "'url' must be one line that starts with a scheme, such as myapp://path."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
    if link[1].lower() in _REFUSED_SCHEMES:
        message = f"{link[1]}: links may not be opened. Use the app's own scheme, or https."
        raise CallError(ErrorCode.NOT_ALLOWED, message)
    return platform.safe_link(url)
