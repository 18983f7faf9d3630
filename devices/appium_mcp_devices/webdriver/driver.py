"""Commands on one WebDriver session."""

import copy
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar, cast

import orjson
from appium.webdriver import Remote
from appium.webdriver.mobilecommand import MobileCommand
from selenium.webdriver.remote.command import Command

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.masking import Mask
from appium_mcp_devices.webdriver.bug_reports import RecordingConnection
from appium_mcp_devices.webdriver.connection import (
    AppiumConnection,
    AttachedRemote,
    PassOn,
    route_of,
)
from appium_mcp_devices.webdriver.replies import NotSent, OutcomeUnknown, Refused
from appium_mcp_store import StoreUnavailable

# Escaping would not do: drivers decode a segment, then put it in a URL of their own.
_SEGMENT = re.compile(r"[A-Za-z0-9_:][A-Za-z0-9_.:-]{0,255}")
_FINDS = frozenset(
    (
        Command.FIND_ELEMENT,
        Command.FIND_ELEMENTS,
        Command.FIND_CHILD_ELEMENT,
        Command.FIND_CHILD_ELEMENTS,
    )
)

_T = TypeVar("_T")
Guard = Callable[[], Awaitable[None]]
"""Runs before each command, and stops it by raising."""
HiddenTexts = Callable[[], Awaitable[Sequence[str]]]
"""What must be masked in replies, as of now."""
AfterChange = Callable[[str, Mapping[str, Any] | None], Awaitable[None]]
"""Is given the route and the body of each command that may have changed the device."""
_INSIDE = ":frame:"


class Checkpoint(Protocol):
    """Sees each command by its route below the session's id, and stops it by raising."""

    async def before(
        self, route: str, body: Mapping[str, Any] | None, *, read: bool
    ) -> Mapping[str, Any] | None:
        """The body to send."""

    async def after(self, route: str, value: object) -> None: ...


@dataclass(frozen=True, slots=True)
class Sequel:
    """What is left to note once a command's outcome is known."""

    if_done: Callable[[], Awaitable[None]] | None = None
    if_refused: Callable[[], Awaitable[None]] | None = None
    if_sent: Callable[[], Awaitable[None]] | None = None
    """Done, or with no answer."""


_NOTHING = Sequel()


class Witness(Protocol):
    """Notes what each command that may change the device will leave on it."""

    used_app: str | None
    """The last app, other than the system's, that it saw touched or given text."""

    async def before(self, route: str, body: Mapping[str, Any] | None) -> Sequel: ...

    def saw(self, app_id: str | None) -> None:
        """A page source has just shown which app is in front."""


async def unguarded() -> None:
    pass


def segment(text: str, what: str) -> str:
    if not _SEGMENT.fullmatch(text):
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            f"That is not {what}: one has only letters, digits and _ . : - "
            "Pass it exactly as you were given it.",
        )
    return text


def element_reference(element: str) -> dict[str, str]:
    return {"element-6066-11e4-a52e-4f735466cecf": segment(element, "an element id")}


def element_id(found: Any) -> str:
    """The id inside a W3C element reference."""
    if isinstance(found, dict):
        identifier = found.get("element-6066-11e4-a52e-4f735466cecf") or found.get("ELEMENT")
        if identifier:
            return str(identifier)
    raise CallError(
        ErrorCode.DEVICE_ERROR,
        "Appium's answer names no element.",
        next_step="Try again.",
        retryable=True,
    )


class WebDriver:
    def __init__(
        self, connection: AppiumConnection, session_id: str, guard: Guard = unguarded
    ) -> None:
        self.timeouts = connection.timeouts
        self.changes_sent = 0
        """Commands that may have changed the device; after one, a call is not safe to repeat."""
        self.connection = connection
        self._session_id = segment(session_id, "a session id")
        self.guard = guard
        self.checkpoint: Checkpoint | None = None
        self.witness: Witness | None = None
        self.after_change: AfterChange | None = None
        self.hidden_texts: HiddenTexts | None = None
        self._frames: tuple[str, ...] = ()

    async def execute(
        self,
        command: str,
        body: Mapping[str, Any] | None = None,
        *,
        element: str | None = None,
        name: str | None = None,
        read: bool = False,
        timeout: float | None = None,
        hide: str | None = None,
    ) -> Any:
        """Send one of selenium's `Command` or Appium's `MobileCommand` names.

        GETs and finds count as reads; `read` marks other commands that change nothing. A read is
        sent again if its connection breaks, anything else at most once. Errors never show `hide`.
        """
        frames, own = split_framed_id(element or "")
        if frames:
            async with self.inside(frames):
                return await self.execute(
                    command, body, element=own, name=name, read=read, timeout=timeout, hide=hide
                )
        method, path = route_of()(command)
        path = path.replace("$sessionId", self._session_id)
        if element is not None:
            path = path.replace("$id", segment(element, "an element id"))
        if name is not None:
            path = path.replace("$name", segment(name, "an attribute name"))
        read = read or method == "GET" or command in _FINDS
        route = path.removeprefix(f"/session/{self._session_id}/")
        if self.checkpoint:
            body = await self.checkpoint.before(route, body, read=read)
        sequel = _NOTHING if read else await self._note_change(route, body)
        send = partial(
            self.connection.send,
            method,
            path,
            body or {} if method == "POST" else None,
            timeout=timeout or self.timeouts.command,
            read=read,
            element=element,
            hide=hide,
            mask=await self._mask(),
        )
        try:
            value = await self._send_once(send, sequel, read=read)
        except OutcomeUnknown as error:
            # The endpoint itself repeats a GET on a broken connection.
            if not (read and method == "POST" and error.code == ErrorCode.APPIUM_UNREACHABLE):
                raise
            value = await self._send_once(send, sequel, read=read)
        if self.checkpoint:
            await self.checkpoint.after(route, value)
        return value

    async def _note_change(self, route: str, body: Mapping[str, Any] | None) -> Sequel:
        sequel = await self.witness.before(route, body) if self.witness else _NOTHING
        if self.after_change is None:
            return sequel
        return Sequel(sequel.if_done, sequel.if_refused, partial(self.after_change, route, body))

    async def _send_once(
        self, send: Callable[[], Awaitable[_T]], sequel: Sequel, *, read: bool
    ) -> _T:
        await self.guard()
        self.changes_sent += not read
        try:
            answer = await send()
        except (NotSent, Refused) as error:
            self.changes_sent -= not read and isinstance(error, NotSent)
            await _follow(sequel.if_refused)
            raise
        except OutcomeUnknown:
            await _follow(sequel.if_sent)
            raise
        if not read:
            await _follow(sequel.if_sent, sequel.if_done)
        return answer

    @asynccontextmanager
    async def inside(self, frames: Sequence[str]) -> AsyncIterator[None]:
        """Commands go to a web page's frame within the block. Each id is in the frame before it."""
        outer = self._frames
        try:
            for frame in frames:
                await self._enter_frame(frame)
            yield
        finally:
            if self._frames != outer:
                await self._leave_frames_for(outer)

    async def _enter_frame(self, frame: str) -> None:
        body = {"id": element_reference(frame)}
        await self.execute(Command.SWITCH_TO_FRAME, body, read=True)
        self._frames += (frame,)

    async def _leave_frames_for(self, outer: Sequence[str]) -> None:
        """By way of the top, since the iOS driver cannot go to a parent frame."""
        self._frames = ()
        await self.execute(Command.SWITCH_TO_FRAME, {"id": None}, read=True)
        for frame in outer:
            await self._enter_frame(frame)

    async def mobile(
        self,
        method: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        read: bool = False,
        timeout: float | None = None,
    ) -> Any:
        """Call `mobile: <method>`. Arguments that are None are left out."""
        given = {name: value for name, value in (arguments or {}).items() if value is not None}
        script = {"script": f"mobile: {method}", "args": [given]}
        return await self.execute(Command.W3C_EXECUTE_SCRIPT, script, read=read, timeout=timeout)

    async def relay(
        self,
        method: str,
        path: str,
        data: bytes | None,
        *,
        read: bool,
        timeout: float | None,
        long: PassOn,
        completed: Callable[[bytes], Awaitable[bytes]] | None = None,
    ) -> bytearray:
        """A client's own command, whose `path` below the session has been checked. Sent once.

        `completed` adds to the data what was too large to be checked with it.
        """
        body = _parsed(data) if data and (self.checkpoint or not read) else None
        if self.checkpoint:
            body = await self.checkpoint.before(path, body, read=read)
            data = data and orjson.dumps(body)
        sequel = _NOTHING if read else await self._note_change(path, body)
        if data and completed:
            data = await completed(data)
        path, timeout = f"/session/{self._session_id}/{path}", timeout or self.timeouts.command
        send = partial(self.connection.relay, method, path, data, timeout=timeout, read=read)
        mask = await self._mask()
        return await self._send_once(partial(send, long=long, mask=mask), sequel, read=read)

    async def capabilities(self) -> dict[str, Any]:
        """By Appium 3's route, which the official client's table lacks, or else by Appium 2's."""
        await self.guard()
        path, timeout = f"/session/{self._session_id}/appium/capabilities", self.timeouts.command
        try:
            value = await self.connection.send("GET", path, timeout=timeout, read=True)
        except Refused as error:
            if error.code != ErrorCode.NOT_SUPPORTED:
                raise
            value = await self.execute(MobileCommand.GET_SESSION)
        found = value.get("capabilities", value) if isinstance(value, dict) else None
        return found if isinstance(found, dict) else {}

    async def quit(self) -> None:
        await self.execute(Command.QUIT)

    def recorded(self, exchanges: list[Any], serial: str | None) -> "WebDriver":
        """A driver on the same session, which adds each of its exchanges to the list, masked."""
        driver = copy.copy(self)
        driver.connection = RecordingConnection(self.connection, exchanges, serial)
        return driver

    def blocking(self) -> Remote:
        """The official client on this session. It blocks, so use it in `asyncio.to_thread`."""
        return AttachedRemote(self.connection.official_config(), self._session_id)

    async def masked(self, value: _T) -> _T:
        """For text that was got from the screen in another way, such as from its picture."""
        mask = await self._mask()
        return cast(_T, mask(value)) if mask else value

    async def has_secrets(self) -> bool:
        """Whether anything is masked in its replies."""
        return await self._mask() is not None

    async def _mask(self) -> Mask | None:
        texts = self.hidden_texts and await self.hidden_texts()
        return Mask(texts) if texts else None


async def _follow(*notes: Callable[[], Awaitable[None]] | None) -> None:
    """What was noted beforehand errs on the safe side, so the command's own outcome stands."""
    for note in filter(None, notes):
        with suppress(CallError, StoreUnavailable):
            await note()


def _parsed(data: bytes) -> Mapping[str, Any]:
    with suppress(orjson.JSONDecodeError):
        if isinstance(body := orjson.loads(data), dict):
            return body
    raise CallError(ErrorCode.INVALID_ARGUMENTS, "The body must be a JSON object.")


def framed_id(frames: list[str], element: str) -> str:
    """`frames` are the driver's ids of the frame elements, the outermost first."""
    return _INSIDE.join([*frames, element])


def split_framed_id(element: str) -> tuple[list[str], str]:
    *frames, own = element.split(_INSIDE)
    return frames, own
