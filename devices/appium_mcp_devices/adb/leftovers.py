"""What a tunnel leaves on its phone: noted before it is sent, and removed after the session."""

import itertools
import shlex
import struct

from appium_mcp_base.errors import CallError
from appium_mcp_devices.adb.bridge import KILL_LEFT_REVERSE, REVERSE
from appium_mcp_devices.adb.packets import MAX_PAYLOAD, VERSION, Command, Malformed, Packet, Pipe
from appium_mcp_devices.cleanup.noting_changes import hash_of_file, note_file
from appium_mcp_devices.commands import installs
from appium_mcp_devices.session import Session

_REQUEST = struct.Struct("<4sI")
_WITH_A_PATH = (b"SEND", b"RECV", b"STAT", b"LIST", b"STA2", b"LST2", b"LIS2")
_LONGEST_PATH, _LONGEST_DATA = 1024, 64 * 1024

_REVERSES, _FILES = "adb-reverses", "adb-files"
_ODD_FILE = "a file that adb pushed: "


class Pushes:
    """Reads a `sync:` stream, as adb's SYNC.TXT gives it, in whatever pieces it comes."""

    def __init__(self) -> None:
        self._unread, self._to_skip = b"", 0

    def paths_in(self, data: bytes) -> list[str]:
        """Raises Malformed, since a push that could not be read would be left on the phone."""
        data = self._unread + data if self._unread else data
        at, paths = self._to_skip, []
        while at + _REQUEST.size <= len(data):
            kind, length = _REQUEST.unpack_from(data, at)
            end = at + _REQUEST.size + (0 if kind in (b"DONE", b"QUIT") else length)
            if kind in _WITH_A_PATH and length <= _LONGEST_PATH:
                if end > len(data):
                    break
                if kind == b"SEND":  # Its mode follows a comma.
                    path = data[at + _REQUEST.size : end].rpartition(b",")[0]
                    paths.append(path.decode(errors="replace"))
            elif kind not in (b"DONE", b"QUIT") and (kind != b"DATA" or length > _LONGEST_DATA):
                raise Malformed("a file transfer that it cannot read")
            at = end
        self._unread, self._to_skip = data[at:], max(0, at - len(data))
        return paths


class TunnelWitness:
    """It sees each packet from the developer, before the phone does."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._pushes: dict[int, Pushes] = {}
        """By the developer's number for the stream."""
        self._reversing: dict[int, str] = {}

    async def before(self, packet: Packet) -> None:
        if packet.command is Command.OPEN:
            if packet.ours in self._pushes:
                raise Malformed("a stream that is open already")
            if packet.text.startswith(KILL_LEFT_REVERSE):
                raise Malformed("a request that is not adb's")
            await installs.watch_for_apps(self._session)
            if packet.text == "sync:":
                self._pushes[packet.ours] = Pushes()
            asked = REVERSE.fullmatch(packet.text)
            if asked and await self._session.notes.add(_REVERSES, asked[2]):
                self._reversing[packet.ours] = asked[2]
        elif packet.command is Command.WRITE and (pushes := self._pushes.get(packet.ours)):
            for path in pushes.paths_in(packet.payload):
                await self._note_push(path)

    async def after(self, packet: Packet) -> None:
        """For each packet from the bridge, which closes every stream in the end."""
        if packet.command is Command.CLOSE:
            self._pushes.pop(packet.theirs, None)
        elif packet.command is Command.WRITE and packet.theirs in self._reversing:
            phones_end, notes = self._reversing.pop(packet.theirs), self._session.notes
            if packet.payload.startswith(b"FAIL"):  # It may be the operator's, which has to stay.
                known = await notes.items(_REVERSES)
                await notes.put(_REVERSES, [each for each in known if each != phones_end])

    async def _note_push(self, path: str) -> None:
        """Android's driver cannot safely delete a file with a space or a quote in its name."""
        session = self._session
        try:
            session.phone.check_path(path if path.startswith("/") else "", pulling=False)
        except CallError:
            if path not in await session.notes.items(_FILES):
                is_new = path.startswith("/") and await hash_of_file(session, path) is None
                await session.leftovers.add(lasting={_ODD_FILE + path: None})
                if is_new:
                    await session.notes.add(_FILES, path)
        else:
            await note_file(session, path)


async def has_left_something(session: Session) -> bool:
    return bool(await session.notes.get(_REVERSES) or await session.notes.get(_FILES))


async def clean_up(session: Session, bridge: Pipe) -> None:
    """A bridge ends its own reverses, unless it is killed. Other files go as any leftovers do."""
    await bridge.write(Packet(Command.CONNECT, VERSION, MAX_PAYLOAD))
    numbers = itertools.count(1)
    for phones_end in await session.notes.items(_REVERSES):
        await _run(bridge, next(numbers), KILL_LEFT_REVERSE + phones_end)
    for path in await session.notes.items(_FILES):
        removal = f"exec:rm -f {shlex.quote(path)} && echo gone"
        if b"gone" in await _run(bridge, next(numbers), removal):
            await session.leftovers.forget(_ODD_FILE + path)


async def _run(bridge: Pipe, number: int, service: str) -> bytes:
    await bridge.write(Packet(Command.OPEN, number, 0, service.encode(errors="replace")))
    said = b""
    while (packet := await bridge.read()) and packet.command is not Command.CLOSE:
        if packet.command is Command.WRITE:
            said = (said + packet.payload)[-1000:]
            await bridge.write(Packet(Command.OKAY, number, packet.ours))
    return said
