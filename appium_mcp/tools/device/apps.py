"""An app's life on the device."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Annotated
from urllib.parse import unquote

import orjson
from pydantic import Field, StrictBool, StrictInt, WithJsonSchema
from yarl import URL

from appium_mcp.artifacts.app_urls import require_web_url
from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import Access, Arguments, Context, Recorded, Result, Tool, on_session
from appium_mcp.tools.device.replies import checked, checked_below, unchecked
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Facts
from appium_mcp_devices.commands import apps, installs
from appium_mcp_devices.drivers.phone import AppKind, checked_id
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.wording import quoted
from appium_mcp_devices.session import Session

BACKGROUND_SECONDS = 5
MAX_BACKGROUND_SECONDS = 600
MAX_LINK_LENGTH = 16_384

_ArgumentName = Annotated[str, Field(pattern=r"^[^\s\x00]+$", max_length=200)]
_ArgumentText = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=MAX_LINK_LENGTH)]
_CREDENTIAL_NAME = re.compile(
    r"(?i)token|secret|passw|pwd|credential|session|ticket|nonce|bearer|signature|jwt|otp"
    r"|(?:key|code|auth|authorization)$|(?<![a-z])(?:pass|pin|sid|sig)$"
)
_PARAMETER = re.compile(r"[?&;#]([^=?&;#]*)=")
_URL_WITH_LOGIN = re.compile(r"[^/]*//[^/?#]*@")
_SIGN_IN_PATH = re.compile(
    r"(?i)(?:auth|confirm|invit|join|log-?in|magic|otp|reset|sign-?in|token|verif)[\w-]{0,20}/"
    r"[^?#]{0,200}\d"
)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}")


class NamesAnApp(Arguments):
    id: str | None = Field(None, description="Package or bundle id")
    name: str | None = Field(None, max_length=200, description="App name, instead of id")

    async def app_id(self, session: Session, *, exact: bool = False) -> str | None:
        if self.id is not None:
            return checked_id(self.id)
        return None if self.name is None else await apps.id_of(session, self.name, exact=exact)

    async def required_app_id(self, session: Session, *, exact: bool = False) -> str:
        if app_id := await self.app_id(session, exact=exact):
            return app_id
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "Say which app: give 'id' or 'name'.")


class AppArguments(NamesAnApp):
    path: str = Field(
        "", description="install: an artifact's id, build:APP_ID@TAG, or an allowed URL"
    )
    keep_data: bool = Field(False, description="uninstall, Android")
    application_type: AppKind | None = Field(None, description="list, iOS")
    seconds: float = Field(
        BACKGROUND_SECONDS,
        ge=-1,
        le=MAX_BACKGROUND_SECONDS,
        description="background; -1 stays there",
    )
    url: str = Field("", max_length=MAX_LINK_LENGTH, description="deep_link; clear: a site")
    arguments: Annotated[
        dict[_ArgumentName, StrictBool | StrictInt | float | _ArgumentText] | None,
        WithJsonSchema({"type": "object"}),
        Field(max_length=100, repr=False, description="activate: launch arguments"),
    ] = None
    wait_for_launch: bool | None = Field(None, description="deep_link, Android")


async def activate(context: Context, session: Session, args: AppArguments) -> Result:
    app_id = await args.required_app_id(session)
    context.step.typed = _launch_step(app_id, args.arguments or {})
    outcome = await apps.activate(session, app_id, args.arguments)
    return checked(f"App {app_id} activated correctly.", outcome)


def _launch_step(app_id: str, arguments: Mapping[str, bool | float | str]) -> typed.App:
    kept = {
        name: None
        if may_be_a_credential(str(value), name) and not isinstance(value, bool)
        else value
        for name, value in arguments.items()
    }
    return typed.App(action="activate", app_id=app_id, arguments=kept)


async def terminate(context: Context, session: Session, args: AppArguments) -> Result:
    app_id = await args.required_app_id(session)
    context.step.typed = typed.App(action="terminate", app_id=app_id)
    if outcome := await apps.terminate(session, app_id):
        return checked_below(f"App {app_id} terminated correctly.", outcome)
    return Result(f"App {app_id} was not running.")


async def install(context: Context, session: Session, args: AppArguments) -> Result:
    installs.check_may_install(session)
    build = await context.services.builds.for_device(context.owner, args.path, session.device)
    app_id = await args.app_id(session)
    context.progress("Installing the app")
    installed = await installs.install(session, build, app_id)
    context.step.typed = typed.Install(app_id=installed.app_id, source=build.source)
    subject = f"App {installed.app_id}" if installed.app_id else "App"
    return checked(f"{subject} installed successfully.", installed.outcome)


async def uninstall(context: Context, session: Session, args: AppArguments) -> Result:
    app_id = await args.required_app_id(session, exact=True)
    context.step.typed = typed.App(action="remove", app_id=app_id)
    if outcome := await installs.uninstall(session, app_id, keep_data=args.keep_data):
        return checked_below(f"App {app_id} uninstalled successfully.", outcome)
    return Result(f"App {app_id} was not installed.")


async def list_installed(context: Context, session: Session, args: AppArguments) -> Result:
    apps = await session.phone.list_apps(args.application_type or "User")
    rows = [{"packageName": app.id, "appName": app.name} for app in apps]
    facts = Facts(app_ids=[app.id for app in apps])
    return Result(f"Installed apps: {orjson.dumps(rows).decode()}", facts=facts)


async def is_installed(context: Context, session: Session, args: AppArguments) -> Result:
    app_id = await args.required_app_id(session)
    there = await session.phone.is_installed(app_id)
    text = f'App "{app_id}" is {"installed" if there else "not installed"}.'
    return Result(text, facts=Facts(is_installed=there))


async def query_state(context: Context, session: Session, args: AppArguments) -> Result:
    app_id = await args.required_app_id(session)
    state = await session.phone.app_state(app_id)
    return Result(f'App "{app_id}" state: {state} ({state.words})', facts=Facts(app_state=state))


async def background(context: Context, session: Session, args: AppArguments) -> Result:
    outcome = await apps.background(session, args.seconds)
    now = "stays there until you activate it" if args.seconds < 0 else "was brought back"
    return checked_below(f"Background completed ({args.seconds:g}s). The app {now}.", outcome)


async def clear(context: Context, session: Session, args: AppArguments) -> Result:
    if args.url and not (args.id or args.name):
        if session.platform is Platform.GENERAL:
            require_web_url(args.url, context.services.settings.web_urls)
        return Result(f"Cleared the cookies and storage of {await _clear_site(session, args.url)}.")
    app_id = await args.required_app_id(session, exact=True)
    context.step.typed = typed.App(action="clear", app_id=app_id)
    if not await session.phone.clear(app_id):
        return Result(f"App {app_id} had no data to clear.")
    return unchecked(f"App {app_id} data cleared successfully.")


async def _clear_site(session: Session, url: str) -> str:
    """Only a page of the site itself may do it, so it must be open. Gives its origin."""
    try:
        origin = str(URL(url).origin())
    except ValueError:
        message = "'url' must be a site's address, such as https://shop.example."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message) from None
    if not (await session.driver.page_url()).startswith(f"{origin}/"):
        message = f"The page that is open is not of {origin}. Open one that stays there."
        raise CallError(ErrorCode.EFFECT_ABSENT, message)
    await session.driver.clear_open_site()
    return origin


async def deep_link(context: Context, session: Session, args: AppArguments) -> Result:
    if session.platform is Platform.GENERAL:
        url = require_web_url(args.url, context.services.settings.web_urls)
        context.step.typed = _link_step(url)
        await session.driver.open_page(url)
        return Result(f"The browser is now at {quoted(await session.driver.page_url())}.")
    app_id = await args.app_id(session)
    context.step.typed = _link_step(args.url, app_id)
    sent = await apps.open_link(session, args.url, app_id, args.wait_for_launch)
    return unchecked(f'Successfully opened deep link "{sent}".')


def _link_step(url: str, app_id: str | None = None) -> typed.OpenLink:
    return typed.OpenLink(url=None if may_be_a_credential(url) else url.strip(), app_id=app_id)


def may_be_a_credential(text: str, name: str = "") -> bool:
    """Whether a link or a launch argument may sign someone in, so that no trace may keep it.

    It errs towards yes, which only costs an exported test one variable.
    """
    plain = unquote(text)
    if any(map(_CREDENTIAL_NAME.search, (name, *_PARAMETER.findall(plain)))):
        return True
    is_random = any(re.search(r"\d", word) for word in _LONG_WORD.findall(plain))
    return is_random or bool(_URL_WITH_LOGIN.match(plain) or _SIGN_IN_PATH.search(plain))


_APP = ("id", "name")
on_an_app = partial(on_session, access=Access.USE, takes=_APP, recorded=Recorded(arguments=_APP))

APP_LIFECYCLE = Tool(
    "appium_app_lifecycle",
    "Start, stop, install, remove or inspect an app, clear its data, or open a deep link.",
    AppArguments,
    {
        "activate": on_an_app(activate, takes=(*_APP, "arguments"), observable=True),
        "terminate": on_an_app(terminate, observable=True),
        "install": on_an_app(install, needs=("path",), takes=("id",), as_task=True),
        "uninstall": on_an_app(uninstall, takes=(*_APP, "keepData"), destructive=True),
        "list": on_session(list_installed, Access.READ, takes=("applicationType",)),
        "is_installed": on_an_app(is_installed, access=Access.READ),
        "query_state": on_an_app(query_state, access=Access.READ),
        "background": on_session(
            background,
            Access.USE,
            takes=("seconds",),
            observable=True,
            recorded=Recorded.as_mobile_command("backgroundApp", seconds=BACKGROUND_SECONDS),
        ),
        "clear": on_an_app(clear, takes=(*_APP, "url"), destructive=True),
        "deep_link": on_an_app(
            deep_link, needs=("url",), takes=(*_APP, "waitForLaunch"), observable=True
        ),
    },
    toolsets=("core", "apps"),
)
