"""Starting and stopping apps, their data and their permissions."""

import time
from collections.abc import Iterator, Mapping

from pydantic import StrictBool, StrictFloat, StrictInt

from appium_mcp.flows import values
from appium_mcp.flows.commands.command import Command, FlowContext, Options, Written
from appium_mcp.flows.commands.screen import TAP
from appium_mcp.flows.flow import PHONE_LOST, REFUSALS, Unconfirmed, not_done, together
from appium_mcp.flows.phone import FlowPhone
from appium_mcp.flows.values import ANDROID_PERMISSIONS
from appium_mcp_base.errors import CallError, ErrorCode, ignoring
from appium_mcp_devices.screen.flow_selectors import FlowSelector

_APPS, _PERMISSIONS = "appium_app_lifecycle", "appium_mobile_permissions"
_START, _STOP = f"{_APPS}.activate", f"{_APPS}.terminate"
_CLEAR, _OPEN = f"{_APPS}.clear", f"{_APPS}.deep_link"
_PERMIT, _CLEAR_KEYCHAIN = f"{_PERMISSIONS}.update", "appium_mobile_device_control.clear_keychain"
_IOS_STATES = {
    **dict.fromkeys(("allow", "always", "inuse"), "yes"),
    **dict.fromkeys(("deny", "never"), "no"),
    "unset": "unset",
    "limited": "limited",
}
_ONLY_ON_ANDROID = ("bluetooth", "phone", "sms", "storage")
_BROWSERS = {
    "android": ("com.android.chrome", "org.mozilla.firefox"),
    "ios": ("com.apple.mobilesafari",),
}
_CHROMES_WELCOME = ("com.android.chrome:id/terms_accept", "com.android.chrome:id/negative_button")
_WELCOME_SECONDS = 1


class OnApp(Options):
    short = "appId"
    app_id: str
    """The reader fills in the flow's own."""


class LaunchApp(OnApp):
    clear_state: bool = False
    clear_keychain: bool = False
    stop_app: bool = True
    permissions: values.Permissions | None = None
    arguments: dict[str, StrictBool | StrictInt | StrictFloat | str] | None = None


def _launch_calls(options: Written) -> Iterator[str]:
    yield from _page_calls(options)
    asked = {name for name, value in options.items() if str(value).lower() != "false"}
    if "clearKeychain" in asked:
        yield _CLEAR_KEYCHAIN
    if "clearState" in asked:
        yield _CLEAR


def _page_calls(options: Written) -> list[str]:
    return [_OPEN] if _is_page(str(options.get("appId"))) else []


async def launch_app(context: FlowContext, options: LaunchApp) -> str | None:
    phone, app_id, remarks = context.phone, options.app_id, []
    await phone.require_no_crash()
    if options.clear_keychain:
        remarks.append(await clear_keychain(context, options))
    if _is_page(app_id):
        if options.arguments or options.permissions:
            raise not_done("A web page takes neither arguments nor permissions.")
        if options.clear_state:
            await _clear_page(phone, app_id)
        await phone.do(_APPS, action="deep_link", url=app_id)
        return together(remarks)
    if options.stop_app or options.clear_state:
        remarks.append(await stop_app(context, options))
    if options.clear_state:
        await phone.do(_APPS, action="clear", id=app_id)
    if options.permissions is None:
        remarks.append(await _set_all_unasked(phone, app_id, "allow"))
    else:
        remarks.append(await _set_permissions(phone, app_id, options.permissions))
    arguments = options.arguments or None
    remarks.append(await phone.do_checked(_APPS, action="activate", id=app_id, arguments=arguments))
    return together(remarks)


async def stop_app(context: FlowContext, options: OnApp) -> str | None:
    if _is_page(options.app_id):  # As in Maestro, a page has no process: a launch loads it anew.
        return None
    await context.phone.require_no_crash()
    return await context.phone.do_checked(_APPS, action="terminate", id=options.app_id)


async def clear_state(context: FlowContext, options: OnApp) -> str | None:
    phone = context.phone
    if _is_page(options.app_id):
        await _clear_page(phone, options.app_id)
        return None
    if not await _is_installed(phone, options.app_id):
        return Unconfirmed("That app is not installed, so nothing was cleared. Check its id.")
    await stop_app(context, options)
    await phone.do(_APPS, action="clear", id=options.app_id)
    if phone.platform != "ios":  # Android takes the permissions back with the data.
        return None
    return await _set_all_unasked(phone, options.app_id, "unset")


def _is_page(app_id: str) -> bool:
    return "://" in app_id


async def _clear_page(phone: FlowPhone, url: str) -> None:
    await phone.do(_APPS, action="deep_link", url=url)
    async with phone.web_views.entered(phone.deadline(optional=False)):
        await phone.do(_APPS, action="clear", url=url)


async def clear_keychain(context: FlowContext, options: Options) -> str | None:
    if context.phone.platform != "ios":
        return None
    return await _or_not_done(
        context.phone, "appium_mobile_device_control", action="clear_keychain"
    )


class OpenLink(Options):
    short = "link"
    link: str
    browser: bool = False
    auto_verify: bool = False


def _link_calls(options: Written) -> list[str]:
    return [TAP] if "autoVerify" in options else []


async def open_link(context: FlowContext, options: OpenLink) -> None:
    phone, app_id = context.phone, None
    verifies = options.auto_verify and phone.platform == "android"
    if options.browser or context.step.command == "openBrowser":
        app_id = await _browser(phone)
    elif verifies and context.step.app_id and not _is_page(context.step.app_id):
        # Naming the app spares the question of which to open, where Maestro answers it.
        own = await context.variables.text(context.step.app_id)
        with ignoring(ErrorCode.DEVICE_ERROR):  # That is, the app does not take this link.
            await phone.do(_APPS, action="deep_link", url=options.link, id=own)
            return
    await phone.do(_APPS, action="deep_link", url=options.link, id=app_id)
    for button in _CHROMES_WELCOME if verifies else ():
        try:
            await phone.touch("tap", FlowSelector(id=button), time.monotonic() + _WELCOME_SECONDS)
        except CallError as error:
            if "nearest" not in error.details:
                raise


async def _browser(phone: FlowPhone) -> str | None:
    """None leaves the choice to the phone, as Maestro does where it knows no browser there."""
    for app_id in _BROWSERS.get(phone.platform, ()):
        if await _is_installed(phone, app_id):
            return app_id
    return None


async def _is_installed(phone: FlowPhone, app_id: str) -> bool:
    reply = await phone.read(_APPS, action="is_installed", id=app_id)
    return reply.facts["is_installed"]


class SetPermissions(OnApp):
    permissions: values.Permissions


async def set_permissions(context: FlowContext, options: SetPermissions) -> str | None:
    return await _set_permissions(context.phone, options.app_id, options.permissions)


async def _set_permissions(phone: FlowPhone, app_id: str, states: Mapping[str, str]) -> str | None:
    """A permission that this platform or this app does not have needs no doing."""
    remarks: list[str | None] = []
    for name in sorted(states, key=lambda name: name != "all"):
        if phone.platform == "android":
            names = ["all"] if name == "all" else await _requested(phone, app_id, name)
        else:
            names = [] if "." in name or name in _ONLY_ON_ANDROID else [name]
        if names:
            change = _change(phone, names, states[name])
            remarks.append(await _or_not_done(phone, _PERMISSIONS, id=app_id, **change))
    return together(remarks)


async def _set_all_unasked(phone: FlowPhone, app_id: str, state: str) -> str | None:
    """Maestro does this by itself. The lab does not on a phone that may be someone's own."""
    try:
        await phone.do(
            _PERMISSIONS, id=app_id, dedicatedOnly=True, **_change(phone, ["all"], state)
        )
    except CallError as error:
        if error.code in PHONE_LOST | REFUSALS:
            raise
        if error.code != ErrorCode.NOT_SUPPORTED:
            return Unconfirmed(f"Its permissions were left as they were. {error.message}")
    return None


def _change(phone: FlowPhone, names: list[str], state: str) -> dict[str, object]:
    if phone.platform != "android":
        return {"action": "update", "access": dict.fromkeys(names, _IOS_STATES[state])}
    way = "grant" if _IOS_STATES[state] in ("yes", "limited") else "revoke"
    return {"action": "update", "permissions": names, "permissionChangeAction": way}


async def _requested(phone: FlowPhone, app_id: str, name: str) -> list[str]:
    """Android can change only those that the app asks for."""
    meant = [f"android.permission.{each}" for each in ANDROID_PERMISSIONS.get(name, "").split()]
    reply = await phone.read(_PERMISSIONS, action="get", id=app_id, permissionFilter="requested")
    return [each for each in meant or [name] if each in reply.facts["permissions"]]


async def _or_not_done(phone: FlowPhone, tool: str, **arguments: object) -> str | None:
    try:
        return await phone.do_checked(tool, **arguments)
    except CallError as error:
        if error.code != ErrorCode.NOT_SUPPORTED:
            raise
        raise not_done(error.message) from None


COMMANDS = {
    "launchApp": Command(LaunchApp, launch_app, [_STOP, _PERMIT, _START], _launch_calls),
    "stopApp": Command(OnApp, stop_app, [_STOP]),
    "killApp": Command(OnApp, stop_app, [_STOP]),
    "clearState": Command(OnApp, clear_state, [_STOP, _CLEAR, _PERMIT], _page_calls),
    "clearKeychain": Command(Options, clear_keychain, [_CLEAR_KEYCHAIN]),
    "openLink": Command(OpenLink, open_link, [_OPEN], _link_calls),
    "openBrowser": Command(OpenLink, open_link, [_OPEN], _link_calls),
    "setPermissions": Command(SetPermissions, set_permissions, [_PERMIT]),
}
