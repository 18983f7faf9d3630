"""Noting what a command will leave on the phone, before it is sent, so that a kill loses none."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from typing import Any, TypeVar

from appium_mcp_base.errors import ErrorCode, ignoring
from appium_mcp_base.waiting import poll
from appium_mcp_devices.capabilities.allowed import APP_ID
from appium_mcp_devices.cleanup import settings
from appium_mcp_devices.commands import apps, installs
from appium_mcp_devices.drivers.effects import (
    Effect,
    Kind,
    Lasting,
    Sets,
    effect_of,
    spares_data,
)
from appium_mcp_devices.drivers.phone import AppState
from appium_mcp_devices.drivers.sent_commands import SentCommand
from appium_mcp_devices.drivers.wifi_guard import refuse_going_offline
from appium_mcp_devices.leftovers import SPARED_DATA, is_listed_in, operator_lets_erase
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.system_apps import SPRINGBOARD, is_agent, is_system_screen
from appium_mcp_devices.webdriver import unless_refused
from appium_mcp_devices.webdriver.driver import Sequel

_T = TypeVar("_T")
UNKNOWN_APP = "text in an app that could not be told"
_OWN_APPS_NOTE = "own-apps"
_TRANSITION_SECONDS = 0.3
_INSTALLERS = ("com.android.vending", "*.packageinstaller", "com.apple.AppStore", "*.TestFlight")
_SETTINGS_APPS = ("com.android.settings*", "com.*.settings.intelligence", "com.apple.Preferences")


class ChangeWitness:
    def __init__(self, own_session: Callable[[], Session]) -> None:
        self._own_session = own_session
        self._in_front: str | None = None
        self.used_app: str | None = None

    @cached_property
    def _session(self) -> Session:
        """It has a wire of its own, whose replies are neither fenced nor masked."""
        return self._own_session()

    def saw(self, app_id: str | None) -> None:
        self._in_front = app_id if app_id and APP_ID.fullmatch(app_id) else None

    async def before(self, route: str, body: Mapping[str, Any] | None) -> Sequel:
        command = SentCommand.of(route, body)
        refuse_going_offline(command, self._session.device)
        effect = effect_of(command)
        sequel = await self._note(effect, command)
        if effect is not Kind.TEXT:
            self._in_front = None
        return sequel

    async def _note(self, effect: Effect, command: SentCommand) -> Sequel:
        session = self._session
        match effect:
            case Kind.TOUCH:
                await self._note_touch()
            case Kind.TEXT:
                await self._note_text(await self._app_in_front(patiently=True))
            case Kind.OPENS_APP:
                for app_id in command.apps:
                    await apps.note_opened(session, app_id)
            case Kind.SENDS_TO_APP if command.apps:
                await self._note_text(command.apps[0])
            case Kind.SENDS_TO_APP:
                noted = await self._note_lasting(UNKNOWN_APP)
                return Sequel(partial(self._note_who_took_it, noted), noted.if_refused)
            case Kind.ERASES_APP if spares_data(command) and session.platform is Platform.ANDROID:
                for app_id in command.apps:
                    if await session.phone.is_installed(app_id):
                        return await self._note_lasting(SPARED_DATA + app_id)
            case Kind.ERASES_APP if erased := next(iter(command.apps), session.record.app_id):
                return Sequel(partial(self._note_erased, erased))
            case Kind.INSTALLS:
                await installs.note_apps_before(session)
            case Kind.PUSHES_FILE if _goes_to_photos(session, _path_in(command)):
                return await self._note_lasting("a picture or a video in Photos")
            case Kind.PUSHES_FILE:
                await note_file(session, _path_in(command))
            case Kind.DELETES_FILE:
                return Sequel(partial(session.leftovers.forget, _path_in(command)))
            case Sets(("location",)):
                if not await settings.was_moved(session):
                    await settings.note_moved(session)
                    # An iOS before 16.4 refuses the reset too, and must not be quarantined for it.
                    return Sequel(if_refused=partial(settings.note_moved, session, False))
            case Sets(names) if unreadable := await settings.note_first(session, names):
                return await self._note_lasting(f"a change of {unreadable[0]}")
            case Lasting(what):
                return await self._note_lasting(what)
        return Sequel()

    async def _note_touch(self) -> None:
        session, app_id = self._session, await self._app_in_front(patiently=False)
        if app_id and is_listed_in(_INSTALLERS, app_id):
            await installs.note_apps_before(session)
        if app_id is None or not await self._keeps_holders_data(app_id):
            return
        left = (await session.leftovers.get()).apps.get(app_id)
        is_own = await is_holders_own(session, app_id)
        if left and left.typed:
            return
        # Where it will be erased in any case, the keyboard need not be asked about.
        if not _is_real_iphone(session) and (
            is_own or operator_lets_erase(app_id, session.device, session.leftovers.choice_of)
        ):
            if not (left and left.holders_own >= is_own):
                await session.leftovers.note_app(app_id, holders_own=is_own)
        elif await _if_told(session.phone.is_keyboard_shown()) is not False:
            await self._note_text(app_id)

    async def _note_text(self, app_id: str | None) -> None:
        session = self._session
        if app_id is None:
            await self._note_lasting(UNKNOWN_APP)
        elif await self._keeps_holders_data(app_id):
            is_own = await is_holders_own(session, app_id)
            left = (await session.leftovers.get()).apps.get(app_id)
            if not (left and left.typed and left.holders_own >= is_own):
                await session.leftovers.note_app(app_id, typed=True, holders_own=is_own)

    async def _keeps_holders_data(self, app_id: str) -> bool:
        """Any app that was used is also stopped by the reset, with whatever is in its fields."""
        if is_system_screen(app_id) or is_agent(app_id):
            return False
        self.used_app = app_id
        await apps.note_opened(self._session, app_id)
        return not is_listed_in((*_SETTINGS_APPS, *self._session.device.keep_data), app_id)

    async def _note_who_took_it(self, noted: Sequel) -> None:
        """A link that names no app goes to whichever one the system chooses."""
        if app_id := await self._app_in_front(patiently=True):
            await self._note_text(app_id)
            if noted.if_refused:
                await noted.if_refused()

    async def _note_erased(self, app_id: str) -> None:
        session = self._session
        left = (await session.leftovers.get()).apps.get(app_id)
        if left and not left.build:
            await session.leftovers.forget(app_id)
        if session.device.dedicated:
            await note_holders_own(session, app_id)

    async def _note_lasting(self, what: str) -> Sequel:
        leftovers = self._session.leftovers
        if what in (await leftovers.get()).lasting:
            return Sequel()
        await leftovers.add(lasting={what: None})
        return Sequel(if_refused=partial(leftovers.forget, what))

    async def _app_in_front(self, *, patiently: bool) -> str | None:
        if self._in_front is None:
            ask, pauses = self._session.phone.app_in_front, [_TRANSITION_SECONDS] * patiently
            self._in_front = await poll(lambda: _if_told(ask()), pause=pauses)
        if self._in_front == SPRINGBOARD and patiently:
            return await self._app_under_a_banner() or SPRINGBOARD
        return self._in_front

    async def _app_under_a_banner(self) -> str | None:
        """WebDriverAgent names the system while one of its banners or prompts is up."""
        for app_id in sorted(await apps.opened_apps(self._session)):
            state = await _if_told(self._session.phone.app_state(app_id))
            if state is AppState.RUNNING_IN_FOREGROUND:
                return app_id
        return None


async def note_holders_own(session: Session, app_id: str) -> None:
    await session.notes.add(_OWN_APPS_NOTE, app_id)


async def is_holders_own(session: Session, app_id: str) -> bool:
    named = await session.notes.items(_OWN_APPS_NOTE)
    return app_id in named or app_id in await installs.added_apps(session)


async def note_file(session: Session, path: str) -> None:
    if path not in (await session.leftovers.get()).files:
        there = await hash_of_file(session, path)
        await session.leftovers.add(files={path: there})


async def hash_of_file(session: Session, path: str) -> str | None:
    """None where there is none."""
    content = await _if_told(session.phone.pull_file(path))
    if content is None:
        return None
    return await asyncio.to_thread(lambda: hashlib.sha256(content).hexdigest())


async def _if_told(reading: Awaitable[_T]) -> _T | None:
    """None for a refusal, and for an answer that cannot be read."""
    with ignoring(ErrorCode.DEVICE_ERROR):
        return await unless_refused(reading)
    return None


def _is_real_iphone(session: Session) -> bool:
    """No driver can clear an app on one."""
    device = session.device
    return session.platform is Platform.IOS and not (
        device.may_be_simulator(Platform.IOS) or device.server.simulated
    )


def _goes_to_photos(session: Session, path: str) -> bool:
    """On a simulator XCUITest adds a file that names no app to the media library."""
    is_simulator = session.device.may_be_simulator(session.platform)
    return is_simulator and not path.startswith("@")


def _path_in(command: SentCommand) -> str:
    return str(command.parameters.get("remotePath") or command.parameters.get("path"))
