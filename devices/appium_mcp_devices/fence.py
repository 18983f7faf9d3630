"""The app fence, which keeps a caller inside the apps that the operator names for it.

It stands on one session's wire, so every door's commands pass it, whatever tool sends them.
"""

import copy
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.waiting import poll
from appium_mcp_devices.capabilities.requested import BROWSERS, Requested, named_apps
from appium_mcp_devices.drivers import sent_commands as sent
from appium_mcp_devices.drivers.phone import NATIVE
from appium_mcp_devices.drivers.sent_commands import SentCommand
from appium_mcp_devices.leftovers import is_listed_in
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.system_apps import PERMISSION_DIALOGS, SPRINGBOARD, is_agent
from appium_mcp_devices.webdriver import unless_refused

Body = Mapping[str, Any] | None

FRESH_SECONDS = 0.5
"""How long a look at the app in front holds, while nothing is sent that could change it."""
_TRANSITION_SECONDS = 0.3
_LEFT_NOTE = "left-the-fence"
_ANDROIDS_DIALOGS = ("android", "com.android.intentresolver")
# Android still calls the app under the shade the one in front.
_SHADE = re.compile(r'resource-id="com\.android\.systemui:id/notification_stack_scroller"')


@dataclass(frozen=True, slots=True)
class AllowedApps:
    patterns: tuple[str, ...]

    def __contains__(self, app_id: object) -> bool:
        return isinstance(app_id, str) and is_listed_in(self.patterns, app_id)

    def refusal(self, problem: str) -> CallError:
        yours = f"only in {', '.join(self.patterns)}" if self.patterns else "in no app"
        return CallError(ErrorCode.NOT_ALLOWED, f"{problem} The operator lets you act {yours}.")

    def require(self, app_id: str) -> None:
        if app_id not in self:
            raise self.refusal(f"{app_id[:255]} is outside your app fence.")

    def require_phone(self, platform: Platform | None) -> None:
        if platform is Platform.GENERAL:
            raise self.refusal("A general session has no app to be kept in. Take a phone.")

    def check_create(self, platform: Platform | None, requested: Requested) -> None:
        """A driver launches the app that a session names, and may clear its data."""
        self.require_phone(platform)
        asked = requested.passed_on
        for app_id in named_apps(asked):
            self.require(app_id)
        if asked.get("includeSafariInWebviews"):
            self.require(BROWSERS["safari"])
        if "intentAction" in asked and "appActivity" not in asked:
            raise self.refusal("'intentAction' alone may start any app. Give 'appActivity' too.")


class OutsideFence(CallError):
    """The screen is not the caller's to read or touch."""

    def __init__(self, problem: str, way_back: str, app_id: str | None = None) -> None:
        details = {"appInFront": app_id} if app_id else None
        super().__init__(ErrorCode.NOT_ALLOWED, problem, for_agents=way_back, details=details)


def fenced(session: Session, apps: AllowedApps | None) -> Session:
    """The session with a wire of its own, since the reset that may follow is not fenced."""
    if apps is None or session.wire.checkpoint:
        return session
    wire = copy.copy(session.wire)
    wire.checkpoint = Fence(session, apps)
    return replace(session, wire=wire)


async def note_of_leaving(session: Session) -> OutsideFence | None:
    """What to tell a fenced caller whose action has left it in another app."""
    if isinstance(fence := session.wire.checkpoint, Fence):
        with suppress(CallError):  # The action has happened, and the next one is checked anyway.
            try:
                await fence.require_inside()
            except OutsideFence as outside:
                return outside
    return None


class Fence:
    def __init__(self, session: Session, apps: AllowedApps) -> None:
        self._apps = apps
        self._session = session
        self._inside_until = 0.0

    async def before(self, route: str, body: Body, *, read: bool) -> Body:
        """The body to send. Raises CallError."""
        apps, command = self._apps, SentCommand.of(route, body)
        name = command.name
        apps.require_phone(self._session.platform)
        if name in sent.REACHES_OTHER_APPS or command.spans_app_folders:
            raise apps.refusal("That reaches into other apps, so your app fence refuses it.")
        if name == sent.OPENS_LINK:
            body = self._aimed_link(command)
        if name in sent.SENDS_AN_INTENT and not command.is_aimed:
            raise apps.refusal("That may start any app. Give its `package` or `component`.")
        if name in sent.SENDS_AN_INTENT and command.has_space_or_option:
            raise apps.refusal("A space in an intent could aim it at another app. Leave it out.")
        if name not in sent.ASKS_AFTER_AN_APP:
            for app_id in command.apps:
                if not is_agent(app_id):
                    apps.require(app_id)
        if name == sent.SWITCHES_CONTEXT and not read:
            self._require_own_web_view(str(command.parameters.get("name") or NATIVE))
        if name == sent.OPENS_URL and not read:
            await self._require_link_stays_inside()
        if _uses_the_screen(command) and time.monotonic() >= self._inside_until:
            await self.require_inside()
        if name in (*sent.LAUNCHES, sent.OPENS_LINK):
            await self._note_left(False)
        if not read:
            self._inside_until = 0
        return body

    async def after(self, route: str, value: object) -> None:
        """Another app can come to the front while a capture is taken, so it is checked last."""
        if route in sent.CAPTURES:
            await self.require_inside()
            if route == sent.SOURCE and _SHADE.search(str(value)):
                raise OutsideFence(
                    "The notification shade is open, and it shows other apps.",
                    "Close it with appium_mobile_press_key BACK.",
                )

    async def require_inside(self) -> None:
        """Raises OutsideFence."""
        front = await poll(self._session.phone.app_in_front, pause=[_TRANSITION_SECONDS])
        if front in self._apps:
            await self._note_left(False)
        elif front is None:
            raise OutsideFence("No app is in front: the screen may be off.", self._way_back)
        elif not await self._is_dialog(front) or await self._session.notes.get(_LEFT_NOTE):
            await self._note_left(True)
            problem = f"{front} is in front, and it is outside your app fence."
            raise OutsideFence(problem, self._way_back, front)
        self._inside_until = time.monotonic() + FRESH_SECONDS

    @property
    def _own_app(self) -> str | None:
        exact = [pattern for pattern in self._apps.patterns if "*" not in pattern]
        candidates = (self._session.record.app_id, exact[0] if len(exact) == 1 else None)
        return next((each for each in candidates if each in self._apps), None)

    @property
    def _way_back(self) -> str:
        which = self._own_app or f"one of {', '.join(self._apps.patterns)}"
        return (
            f"Return with appium_app_lifecycle activate, id {which}. "
            "If this screen stays on top, terminate your app first."
        )

    async def _is_dialog(self, front: str) -> bool:
        if front != SPRINGBOARD:
            return front in _ANDROIDS_DIALOGS or front.endswith(PERMISSION_DIALOGS)
        # It shows the system's alerts, but also the home screen and notifications.
        return await unless_refused(self._session.driver.alert_text()) is not None

    async def _note_left(self, left: bool) -> None:
        """A dialog does not say whose it is, so it belongs to the app that was last in front."""
        if bool(await self._session.notes.get(_LEFT_NOTE)) != left:
            await self._session.notes.put(_LEFT_NOTE, left)

    def _aimed_link(self, link: SentCommand) -> Body:
        """Left to itself, the system gives a link to whichever app claims it."""
        argument = self._session.phone.link_app_argument
        if not (app_id := link.parameters.get(argument) or self._own_app):
            raise self._apps.refusal("Name the app that is to open the link.")
        return link.body_with({argument: app_id})

    def _require_own_web_view(self, context: str) -> None:
        """Android lists every app's, by its process. iOS lists only the session's own."""
        if context != NATIVE and self._session.platform is Platform.ANDROID:
            process = context.removeprefix("WEBVIEW_").partition(":")[0]
            is_chrome = process in ("chrome", "CHROMIUM")
            self._apps.require(BROWSERS["chrome"] if is_chrome else process)

    async def _require_link_stays_inside(self) -> None:
        """Android's driver gives it to the session's app, and a web view loads it in place."""
        session = self._session
        to_own_app = session.platform is Platform.ANDROID and session.record.app_id in self._apps
        if not to_own_app and await session.phone.context() == NATIVE:
            raise self._apps.refusal("That link may open any app. Send it as `mobile: deepLink`.")


def _uses_the_screen(command: SentCommand) -> bool:
    if command.name == sent.OPENS_LINK:
        return False
    if command.name in sent.ABOUT_THE_APP_NAMED:
        return not command.is_aimed  # It is then about the app in front.
    return command.name not in sent.ABOUT_THE_DEVICE
