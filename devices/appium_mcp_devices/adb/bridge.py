"""Answers as a phone's adbd does, by asking the adb server that has the phone."""

import asyncio
import itertools
import re
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from appium_mcp_base.http.host_link import until_one_ends
from appium_mcp_devices.adb.packets import (
    MAX_PAYLOAD,
    VERSION,
    Command,
    Malformed,
    Packet,
    Pipe,
    tell,
)
from appium_mcp_devices.adb.server import AdbFailed, AdbServer, Connection, counted

MAX_STREAMS, MAX_REVERSES = 128, 32
_LONGEST_SERVICE = 0xFFFF
_SERVICES = re.compile(
    r"(shell(,[^:]*)?|exec|abb|abb_exec|localabstract|localreserved|localfilesystem):.*"
    r"|sync:|framebuffer:|(tcp|jdwp):\d{1,7}|jdwp|track-jdwp|track-app",
    re.DOTALL,
)
"""Any other could restart adbd or change the system, or would be taken for the server's own."""
_FEATURES = frozenset(
    {"shell_v2", "cmd", "stat_v2", "ls_v2", "apex", "abb", "abb_exec", "track_app", "app_info"}
    | {"fixed_push_mkdir", "fixed_push_symlink_timestamp"}
)
"""Those that leave the packets and the pushes as the lab reads them."""
_PHONES_END = r"tcp:\d{1,5}|local(?:abstract|reserved|filesystem):[^;\s]{1,200}"
REVERSE = re.compile(rf"reverse:forward:(norebind:)?({_PHONES_END});([^;\s]{{1,300}})")
_KILL_REVERSE = "reverse:killforward:"
KILL_LEFT_REVERSE = "reverse:lab-killforward:"
"""The lab's own, for one that a killed bridge left. A developer ends only a tunnel's own."""


@dataclass(slots=True)
class _Stream:
    theirs: int = 0
    taken: asyncio.Event = field(default_factory=asyncio.Event)
    """The other end has taken what it was sent last. No more is sent until then."""
    incoming: asyncio.Queue[bytes | None] = field(default_factory=asyncio.Queue)
    """None closes it."""


class Bridge:
    def __init__(self, pipe: Pipe, server: AdbServer, model: str | None = None) -> None:
        self._pipe, self._server = pipe, server
        self._model = re.sub(r"[^\w .-]", "_", model or "lab")
        self._most, self._needs_checksums = 0, False
        self._numbers = itertools.count(1)
        self._streams: dict[int, _Stream] = {}
        self._reverses: dict[str, tuple[str, asyncio.Server]] = {}
        """By the phone's end: the developer's end, and what listens for it on this host."""
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        try:
            while packet := await self._pipe.read():
                await self._take(packet)
        except (Malformed, AdbFailed) as error:
            await self._pipe.write(tell(str(error), is_last=True))
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.shield(self._end_reverses())

    async def _take(self, packet: Packet) -> None:
        stream = self._streams.get(packet.theirs)
        match packet.command:
            case Command.CONNECT if not self._most and packet.theirs:
                await self._greet(packet)
            case Command.OPEN if self._most and packet.ours:
                if len(self._streams) < MAX_STREAMS:
                    stream = _Stream(packet.ours)
                    self._spawn(self._open(self._add(stream), stream, packet.text))
                else:
                    await self._refuse(packet.ours, f"A tunnel has at most {MAX_STREAMS} streams.")
            case Command.OKAY | Command.WRITE | Command.CLOSE if stream is None:
                pass  # It was closed while this was on its way.
            case Command.OKAY if stream:
                stream.theirs = stream.theirs or packet.ours
                stream.taken.set()
            case Command.WRITE if (
                stream and stream.theirs == packet.ours and stream.incoming.empty()
            ):
                stream.incoming.put_nowait(packet.payload)
            case Command.CLOSE if stream:
                stream.incoming.put_nowait(None)
                await self._close(packet.theirs, stream)
            case _:
                raise Malformed(f"{packet.command.decode()} out of turn")

    async def _greet(self, packet: Packet) -> None:
        self._most, self._needs_checksums = min(packet.theirs, MAX_PAYLOAD), packet.ours < VERSION
        features = (await self._server.ask("host:features"))[4:].decode(errors="replace")
        shared = ",".join(each for each in features.split(",") if each in _FEATURES)
        banner = f"device::ro.product.model={self._model};features={shared}"
        await self._send(Command.CONNECT, min(packet.ours, VERSION), self._most, banner.encode())

    async def _open(self, ours: int, stream: _Stream, service: str) -> None:
        try:
            if service.startswith("reverse:"):
                answer = await self._reverse(service)
                await self._send(Command.OKAY, ours, stream.theirs)
                await self._send(Command.WRITE, ours, stream.theirs, answer)
                await self._close(ours, stream)
            elif _SERVICES.fullmatch(service) and len(counted(service)) <= _LONGEST_SERVICE:
                connection = await self._server.open(service)
                stream.taken.set()
                await self._carry(
                    ours, stream, connection, Packet(Command.OKAY, ours, stream.theirs)
                )
            else:
                raise AdbFailed(f"The lab does not pass on {service.partition(':')[0][:40]!r}.")
        except AdbFailed as error:
            self._streams.pop(ours, None)
            await self._refuse(stream.theirs, str(error))

    async def _carry(self, ours: int, stream: _Stream, ends: Connection, first: Packet) -> None:
        reader, writer = ends

        async def to_the_developer() -> None:
            await stream.taken.wait()
            while data := await reader.read(self._most):
                stream.taken.clear()
                await self._send(Command.WRITE, ours, stream.theirs, data)
                await stream.taken.wait()

        async def to_the_phone() -> None:
            while (data := await stream.incoming.get()) is not None:
                with suppress(ConnectionError):  # Its last words may still be on their way.
                    writer.write(data)
                    await writer.drain()
                await self._send(Command.OKAY, ours, stream.theirs)

        try:
            await self._send(*first[:4])
            await until_one_ends(to_the_developer(), to_the_phone())
        finally:
            writer.close()
        await self._close(ours, stream)

    async def _reverse(self, service: str) -> bytes:
        """Passed on as it is, it would join the phone to a port of this host."""
        if asked := REVERSE.fullmatch(service):
            return await self._add_reverse(asked[2], asked[3], rebinds=not asked[1])
        if service.startswith(KILL_LEFT_REVERSE):
            return await self._remove_reverse(service.removeprefix(KILL_LEFT_REVERSE))
        if service.startswith(_KILL_REVERSE):
            if (phones_end := service.removeprefix(_KILL_REVERSE)) in self._reverses:
                return await self._remove_reverse(phones_end)
            return b"FAIL" + counted(f"listener '{phones_end[:200]}' not found")
        if service == "reverse:killforward-all":
            await self._end_reverses()
            return b"OKAY"
        if service == "reverse:list-forward":
            return counted("".join(f"host {a} {b}\n" for a, (b, _) in self._reverses.items()))
        return b"FAIL" + counted("the lab reverses only tcp:PORT and local sockets")

    async def _add_reverse(self, phones_end: str, target: str, *, rebinds: bool) -> bytes:
        if len(self._reverses) >= MAX_REVERSES:
            return b"FAIL" + counted(f"a tunnel has at most {MAX_REVERSES} reverses")
        if rebinds and phones_end in self._reverses:
            await self._remove_reverse(phones_end)

        def call_back(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if len(self._streams) >= MAX_STREAMS:
                return writer.close()
            ours = self._add(stream := _Stream())
            first = Packet(Command.OPEN, ours, 0, target.encode(errors="surrogateescape") + b"\0")
            return self._spawn(self._carry(ours, stream, (reader, writer), first))

        listener = await asyncio.start_server(call_back, "127.0.0.1", 0, limit=MAX_PAYLOAD)
        port, answer = listener.sockets[0].getsockname()[1], b""
        try:  # One that the operator has set up is never replaced.
            answer = await self._server.ask(f"reverse:forward:norebind:{phones_end};tcp:{port}")
        finally:
            if answer.startswith(b"OKAY"):
                made = f"tcp:{answer[8:].decode()}" if phones_end == "tcp:0" else phones_end
                self._reverses[made] = target, listener
            else:
                listener.close()
        return answer

    async def _remove_reverse(self, phones_end: str) -> bytes:
        if made := self._reverses.pop(phones_end, None):
            made[1].close()
        return await self._server.ask(_KILL_REVERSE + phones_end)

    async def _end_reverses(self) -> None:
        for phones_end in list(self._reverses):
            with suppress(AdbFailed):
                await self._remove_reverse(phones_end)

    def _add(self, stream: _Stream) -> int:
        self._streams[ours := next(self._numbers)] = stream
        return ours

    async def _close(self, ours: int, stream: _Stream) -> None:
        if self._streams.pop(ours, None):
            await self._send(Command.CLOSE, ours, stream.theirs)

    async def _refuse(self, theirs: int, why: str) -> None:
        """adb itself says only "closed"."""
        await self._pipe.write(tell(why))
        await self._send(Command.CLOSE, 0, theirs)

    async def _send(self, command: Command, ours: int, theirs: int, payload: bytes = b"") -> None:
        checksum = sum(payload) if self._needs_checksums else 0
        await self._pipe.write(Packet(command, ours, theirs, payload, checksum))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(until_one_ends(work)))
        task.add_done_callback(self._tasks.discard)
