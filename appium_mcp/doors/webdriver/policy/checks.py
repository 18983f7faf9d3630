"""The checks on commands' parameters. Each holds a client to what a tool's caller can do."""

import re
import shlex
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.allowed import check_settings
from appium_mcp_devices.commands import apps, installs, recording
from appium_mcp_devices.commands.installs import Build
from appium_mcp_devices.drivers.android.phone import shell_link
from appium_mcp_devices.drivers.phone import NATIVE, checked_id
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.system_apps import spare_agents

UPLOAD_ADVICE = (
    "Upload the file with `appium-mcp-auth upload FILE`, and give the artifact id that it prints."
)
_APP_NAMES = ("appId", "bundleId", "appPackage", "package", "packageName", "pkg")
# The Android driver joins arguments into one line for the device's shell. A suite that needs more
# than plain words has quoted them already, since it would not work otherwise.
_PLAIN_WORDS = re.compile(r"(?:[\w .,:/@=+%?~*$-]++|(?<=\w)#|\\[&?]|'[^'\x00-\x1f]*+')*+")
_QUOTED = re.compile(r"""^['"]|\\[ &?;]""")
_WITHIN_QUOTES = re.compile(r"""(['"])(.*)\1""")
_ESCAPED = re.compile(r"""\\([ !"#$'()*;<>?`{|}\\])""")
_UPLOAD_OPTIONS = ("remotePath", "user", "pass", "method", "headers", "fileFieldName", "formFields")
_NUMERIC_RECORDING_OPTIONS = ("timeLimit", "bitRate", "videoFps")


@dataclass(frozen=True, slots=True)
class Command:
    session: Session
    parameters: dict[str, Any]
    """A check may change them. They are what is sent."""
    find_build: Callable[[str, Device], Awaitable[Build]]
    builds: list[Build] = field(default_factory=list)
    """Those that a check has found it to install."""


def _not_allowed(problem: str) -> CallError:
    return CallError(ErrorCode.NOT_ALLOWED, problem)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield value


def _text(command: Command, *names: str) -> str:
    """The value of the first that is given."""
    for name in names:
        if isinstance(value := command.parameters.get(name), str):
            return value
    raise CallError(ErrorCode.INVALID_ARGUMENTS, f"'{names[0]}' is required, and must be a string.")


def _is_given(command: Command, name: str) -> bool:
    """A route has under `options` what a `mobile:` command has as its parameters."""
    places = (command.parameters, command.parameters.get("options"))
    return any(place.get(name) for place in places if isinstance(place, dict))


def _app_ids(command: Command) -> list[str]:
    given = {name: command.parameters.get(name) for name in _APP_NAMES}
    checked = {name: checked_id(str(value)) for name, value in given.items() if value}
    command.parameters.update(checked)
    return list(checked.values())


async def plain_words(command: Command) -> None:
    for name, value in command.parameters.items():
        if not all(map(_PLAIN_WORDS.fullmatch, _texts(value))):
            raise _not_allowed(
                f"'{name[:60]}' has characters that a shell would act on. "
                "Leave them out, or put the value in single quotes."
            )


async def one_line(command: Command) -> None:
    """A line break would start another command in an emulator's console."""
    if not all(text.isprintable() for text in _texts(command.parameters)):
        raise _not_allowed("Each parameter must be one line of text.")


async def shell_typed_text(command: Command) -> None:
    """It goes to `input text`, quoted by the driver with whichever quote it does not hold."""
    text = str(command.parameters.get("text", ""))
    if re.search(r"[`\\\x00-\x1f]", text) or ("'" in text and re.search(r'["$]', text)):
        raise _not_allowed(
            "This text cannot be typed safely this way. Use the element's send keys."
        )


async def names_app(command: Command) -> None:
    _app_ids(command)
    if command.session.platform is Platform.ANDROID:
        await plain_words(replace(command, parameters=_quote_intent_texts(command.parameters)))


def _quote_intent_texts(parameters: dict[str, Any]) -> dict[str, Any]:
    """Makes an intent's URI and extras reach the app as text, and returns what is left to check."""
    rest = dict(parameters)
    if isinstance(parameters.get("uri"), str):
        parameters["uri"] = _as_shell_text(rest.pop("uri"))
    extras = parameters.get("extras")
    if isinstance(extras, list) and all(isinstance(each, list) for each in extras):
        rest["extras"] = [each[:2] + _not_texts(each[2:]) for each in extras]
        parameters["extras"] = [each[:2] + list(map(_as_shell_text, each[2:])) for each in extras]
    return rest


def _not_texts(values: list[object]) -> list[object]:
    return [each for each in values if not isinstance(each, str)]


def _as_shell_text(value: object) -> object:
    """A value that its suite has quoted already keeps the meaning that those quotes gave it."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        if _QUOTED.search(value) and len(words := shlex.split(value)) == 1:
            return shlex.quote(words[0])
    return shlex.quote(value)


async def changes_app(command: Command) -> None:
    await names_app(command)
    component = str(command.parameters.get("component") or command.parameters.get("intent") or "")
    for app_id in (*_app_ids(command), component.partition("/")[0]):
        spare_agents(app_id)


async def opens_app(command: Command) -> None:
    session = command.session
    # A suite brings WebDriverAgent to the front to reach an iPhone's clipboard.
    only_activates = session.platform is Platform.IOS and command.parameters.keys() <= {*_APP_NAMES}
    await (names_app if only_activates else changes_app)(command)
    # On a simulator, that is the environment of a process on the Mac.
    if _is_given(command, "environment") and not session.device.may_install_on(session.platform):
        raise _not_allowed("'environment' needs allow_install = true for this device.")


async def opens_link(command: Command) -> None:
    url, is_android = _text(command, "url"), command.session.platform is Platform.ANDROID
    if is_android:  # On its own Appium a suite has to quote a link for the shell, and may have.
        quoted = _WITHIN_QUOTES.fullmatch(url)
        url = quoted[2] if quoted else _ESCAPED.sub(r"\1", url)
    url = apps.checked_link(command.session, url)
    command.parameters["url"] = shell_link(url) if is_android else url
    _app_ids(command)


async def navigates(command: Command) -> None:
    """In a web view the address goes to the page, and passes through no shell."""
    given = _text(command, "url").strip()
    await opens_link(command)
    if command.parameters["url"] != given and await command.session.phone.context() != NATIVE:
        command.parameters["url"] = given


async def installs_app(command: Command) -> None:
    session = command.session
    installs.check_may_install(session)
    names = [name for name in ("appPath", "app") if name in command.parameters]
    given = {name: _text(command, name) for name in names or ["appPath"]}
    for name in given:
        del command.parameters[name]
    await plain_words(command)
    for name, app in given.items():
        build = await command.find_build(require_no_local_path(app), session.device)
        command.parameters[name] = build.url
        command.builds.append(build)


def require_no_local_path(app: str) -> str:
    if not re.match(r"\s*[A-Za-z][\w+.-]+:", app):
        raise _not_allowed(f"The app is a path, which the lab cannot read. {UPLOAD_ADVICE}")
    return app


async def reads_file(command: Command) -> None:
    command.session.phone.check_path(_one_path(command), pulling=True)


async def changes_file(command: Command) -> None:
    command.session.phone.check_path(_one_path(command), pulling=False)


async def names_folder(command: Command) -> None:
    command.session.phone.check_path(_one_path(command).rstrip("/") or "/", pulling=False)


def _one_path(command: Command) -> str:
    """A route reads one name and a `mobile:` command the other."""
    if {"remotePath", "path"} <= command.parameters.keys():
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "Give 'remotePath' or 'path', not both.")
    return _text(command, "remotePath", "path")


async def app_strings(command: Command) -> None:
    if command.parameters.get("stringFile"):
        raise _not_allowed("'stringFile' is read on the Appium host. Leave it out.")
    # The iOS driver makes a folder's name of it, and lists that folder.
    if not re.fullmatch(r"[\w+-]*", str(command.parameters.get("language") or "")):
        raise _not_allowed("'language' must be a code such as en or pt-BR.")


def _recording_options(command: Command) -> dict[str, Any]:
    parameters, nested = command.parameters, command.parameters.get("options")
    if _is_given(command, "remotePath"):
        raise _not_allowed(
            "The Appium host may not upload. Leave out 'remotePath' to get the video."
        )
    return nested if isinstance(nested, dict) and len(parameters) == 1 else parameters


async def no_upload(command: Command) -> None:
    options = _recording_options(command)
    for name in _UPLOAD_OPTIONS:
        options.pop(name, None)


async def starts_recording(command: Command) -> None:
    options = _recording_options(command)
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & _NUMERIC_RECORDING_OPTIONS:
        if not str(given[name]).isdecimal():
            raise CallError(ErrorCode.INVALID_ARGUMENTS, f"'{name}' must be a whole number.")
        given[name] = int(given[name])
    checked = recording.checked_options(command.session, given)
    await plain_words(replace(command, parameters={"quality": checked.get("videoQuality")}))
    options.clear()
    options.update(checked, forceRestart=bool(given.get("forceRestart")))
    await recording.note_under_way(command.session, True)


async def stops_recording(command: Command) -> None:
    await no_upload(command)
    await recording.note_under_way(command.session, False)


async def switches_context(command: Command) -> None:
    """The Android driver builds shell commands from the name."""
    if not re.fullmatch(r"[\w.:@-]*", str(command.parameters.get("name") or "")):
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "'name' must be one of the listed contexts.")


async def allowed_settings(command: Command) -> None:
    if not isinstance(settings := command.parameters.get("settings"), dict):
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "'settings' must be an object.")
    check_settings(settings)


async def own_timeouts(command: Command) -> None:
    """Appium's limit on an idle session is the lab's to set."""
    parameters = command.parameters
    if "command" in (parameters.get("type"), *parameters):
        parameters.pop("command", None)
        if parameters.pop("type", None):
            parameters.pop("ms", None)
        if not parameters:
            raise _not_allowed("The lab decides when an idle session ends.")


async def device_log(command: Command) -> None:
    if _text(command, "type") == "server":
        raise _not_allowed("Appium's own log has every caller's commands in it.")


async def page_script(command: Command) -> None:
    """On a phone a page's script runs where its app does. Elsewhere it would run on a host."""
    command.session.require_phone()
