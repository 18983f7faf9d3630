"""What is done on a phone before a holder's session opens, since a driver acts as it starts one."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.requested import named_apps
from appium_mcp_devices.cleanup import settings
from appium_mcp_devices.cleanup.noting_changes import note_holders_own
from appium_mcp_devices.commands import apps, installs
from appium_mcp_devices.commands.installs import Build
from appium_mcp_devices.drivers.phone import PermissionChange
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.leftovers import is_listed_in, operator_lets_erase
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.system_apps import is_system_screen
from appium_mcp_devices.webdriver import Refused, unless_refused

CHANGED_NOTE = "changed-at-start"
"""The phone needs a reset even if the holder's session does not start."""
RESTORING_NOTE = "restoring-capabilities"
"""Those of a session whose start puts back what the start of the holder's changed."""

_LOCALE = re.compile(r"([a-z]{2,3})(?:[_-]([A-Z][a-z]{3}))?[_-]([A-Z]{2}|\d{3})(?:_#(\w{4}))?.*")
_ON_A_NEW_SIMULATOR = {
    "autoFillPasswords": True,
    "reduceMotion": False,
    "reduceTransparency": False,
    "settings[reduceMotion]": False,
}
_OUTLASTING = {
    Platform.ANDROID: {"gpsEnabled", "language", "locale", "timeZone"},
    Platform.IOS: {"language", "locale", *_ON_A_NEW_SIMULATOR},
}
_CARRYING_TEXT = ("optionalIntentArguments", "processArguments", "safariInitialUrl")


def outlasting(device: Device, platform: Platform, asked: Mapping[str, Any]) -> set[str]:
    """The capabilities among these that change the phone itself. An iPhone's go to the app."""
    if platform is Platform.IOS and not device.may_be_simulator(platform):
        return set()
    return _OUTLASTING.get(platform, set()) & asked.keys()


async def note_what_capabilities_change(session: Session, asked: Mapping[str, Any]) -> None:
    names = outlasting(session.device, session.platform, asked)
    if names:
        await session.notes.put(CHANGED_NOTE, True)
    if "gpsEnabled" in names:
        await settings.note_first(session, ["gps"])
    restoring = {name: _ON_A_NEW_SIMULATOR[name] for name in names & _ON_A_NEW_SIMULATOR.keys()}
    if names & {"language", "locale", "timeZone"}:
        restoring |= await _region(session, names)
    if restoring:
        await session.notes.put(RESTORING_NOTE, restoring)


async def _region(session: Session, names: set[str]) -> dict[str, Any]:
    facts = await session.phone.info()
    found: dict[str, Any] = {"timeZone": facts.get("timeZone")} if "timeZone" in names else {}
    if names & {"language", "locale"}:
        parts = _LOCALE.fullmatch(str(facts.get("locale") or facts.get("currentLocale")))
        found["language"] = parts and parts[1]
        if parts and session.platform is Platform.IOS:
            found["locale"] = parts[0]
        elif parts:
            script = parts[2] or parts[4]
            found |= {"locale": parts[3], **({"localeScript": script} if script else {})}
    if not all(found.values()):
        await session.leftovers.add(lasting={"a change of language or time zone": None})
        return {}
    return found


async def put_build_on(session: Session, build: Build, asked: Mapping[str, Any]) -> None:
    """Left to itself a driver skips a build whose version is there already, and uninstalls an app,
    with its data, whenever that is the easier way."""
    app_id = build.app_id or asked.get("appPackage") or asked.get("bundleId")
    await session.notes.put(CHANGED_NOTE, True)
    if app_id and not await session.phone.is_installed(app_id):
        await installs.note_coming(session, app_id)
        return
    try:
        await installs.install(session, build, app_id=None)
    except Refused as error:
        if "NO_CERTIFICATES" in error.said and session.device.dedicated:
            await installs.note_apps_before(session)  # The driver signs it as the session starts.
        elif not re.search("DOWNGRADE|UPDATE_INCOMPATIBLE|MismatchedApplication", error.said):
            raise
        elif app_id and _may_uninstall(session, app_id, asked):
            await installs.uninstall(session, app_id)
            await installs.note_coming(session, app_id)
        else:
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                f"'{session.device.name}' has a newer or differently signed build of that app, "
                "which would have to be uninstalled with its data.",
                for_agents="Uninstall it with appium_app_lifecycle, or ask the operator to list "
                "the app in clear_data.",
            ) from error


def _may_uninstall(session: Session, app_id: str, asked: Mapping[str, Any]) -> bool:
    device = session.device
    return (
        operator_lets_erase(app_id, device, session.leftovers.choice_of)
        or asked.get("noReset") is False
        or (device.dedicated and not is_listed_in(device.keep_data, app_id))
    )


async def note_named_apps(session: Session, asked: Mapping[str, Any]) -> None:
    """Before the driver starts the app, which may already hand it the holder's text."""
    for app_id in named_apps(asked):
        await apps.note_opened(session, app_id)
        is_own = session.device.dedicated
        if is_own:
            await note_holders_own(session, app_id)
        is_shared = is_listed_in(session.device.keep_data, app_id)
        if any(map(asked.get, _CARRYING_TEXT)) and not is_shared:
            await session.leftovers.note_app(app_id, typed=True, holders_own=is_own)
    if asked.get("orientation") == "LANDSCAPE":
        await settings.note_first_orientation(session, "PORTRAIT")


async def start_as_a_driver_would(
    session: Session, wanted: Mapping[str, Any], build: Build | None
) -> dict[str, Any]:
    """For a session that Appium started before the lease. Gives the capabilities that it now has.

    It follows UiAutomator2's initAUT and XCUITest's installAUT. The log begins with the launch.
    """
    phone, is_android = session.phone, session.platform is Platform.ANDROID
    done = {name: value for name, value in wanted.items() if name.startswith("settings[")}
    if done:
        await phone.update_settings({name[9:-1]: value for name, value in done.items()}, read=True)
    app_id = wanted.get("appPackage") or wanted.get("bundleId") or (build and build.app_id)
    launches = bool(app_id) and wanted.get("autoLaunch", True)
    if app_id:
        done["appPackage" if is_android else "bundleId"] = app_id
        restarts = launches and (wanted.get("forceAppLaunch") or not wanted.get("noReset"))
        if not await _install_or_reset(session, app_id, wanted, build) and restarts:
            await phone.stop(app_id)
    await phone.drop_logs()
    if app_id and launches:
        await phone.activate(app_id)
    return done | ({"appActivity": build.activity} if build and build.activity else {})


async def _install_or_reset(
    session: Session, app_id: str, wanted: Mapping[str, Any], build: Build | None
) -> bool:
    """Whether it did either, after which the app is not running."""
    phone, is_android = session.phone, session.platform is Platform.ANDROID
    is_there = build is None or await phone.is_installed(app_id)
    if is_there and (wanted.get("noReset") or not (is_android or build)):
        return False
    if is_there and is_android:
        await phone.clear(app_id)
    elif build:
        if is_there:
            await phone.remove(app_id, keep_data=False)
        await phone.install(build.url, session.wire.timeouts.start)
    if is_android and wanted.get("autoGrantPermissions"):
        with suppress(Refused):
            await phone.change_permissions(app_id, PermissionChange(["all"], "grant", None, None))
    return True


async def note_start(session: Session, answered: Mapping[str, Any], build: Build | None) -> None:
    """Only the driver's answer may tell which app a file held."""
    app_id = session.record.app_id or (build.app_id if build else None)
    if build and not app_id and answered.get("autoLaunch", True):
        app_id = await unless_refused(session.phone.app_in_front())
        app_id = None if app_id and is_system_screen(app_id) else app_id
    if build:
        await installs.note_arrived(session, app_id)
    await note_named_apps(session, {**answered, "appPackage": app_id})
