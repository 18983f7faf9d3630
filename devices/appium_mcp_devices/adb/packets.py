"""adb's packets, as its protocol.txt gives them, and the pipes that carry them."""

import asyncio
import struct
from collections.abc import Awaitable, Callable
from enum import Enum
from typing import Any, NamedTuple, Protocol

from appium_mcp_base.http.host_link import until_one_ends

MAX_PAYLOAD = 2**20
VERSION = 0x01000001
"""The first in which a packet needs no checksum."""
_HEADER = struct.Struct("<4s4I4s")


class Command(bytes, Enum):
    CONNECT = b"CNXN"
    OPEN = b"OPEN"
    OKAY = b"OKAY"
    WRITE = b"WRTE"
    CLOSE = b"CLSE"
    TELL = b"TELL"
    """Not adb's: a sentence for the developer. With `ours` set, the tunnel ends after it."""


class Packet(NamedTuple):
    command: Command
    ours: int = 0
    theirs: int = 0
    """The sender's and the receiver's numbers for a stream. In CONNECT, a version and a size."""
    payload: bytes = b""
    checksum: int = 0

    @property
    def text(self) -> str:
        return self.payload.rstrip(b"\0").decode(errors="surrogateescape")


class Malformed(Exception):
    """It ends the tunnel, since no later byte could be trusted to begin a packet."""

    def __init__(self, what: str) -> None:
        super().__init__(f"The tunnel was sent {what}, so it was closed. Connect adb again.")


def tell(sentence: str, *, is_last: bool = False) -> Packet:
    return Packet(Command.TELL, is_last, payload=sentence.encode(errors="replace"))


class Pipe(Protocol):
    async def read(self) -> Packet | None:
        """None at its end. Raises Malformed."""

    async def write(self, packet: Packet) -> None: ...


class StreamPipe:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self.writer = reader, writer

    async def read(self) -> Packet | None:
        try:
            header = await self._reader.readexactly(_HEADER.size)
            name, ours, theirs, length, checksum, magic = _HEADER.unpack(header)
            if magic != _inverted(name) or name not in list(Command):
                raise Malformed("something that is no packet of adb's")
            if length > MAX_PAYLOAD:
                raise Malformed(f"a packet of more than {MAX_PAYLOAD:,} bytes")
            payload = await self._reader.readexactly(length)
        except asyncio.IncompleteReadError:
            return None
        return Packet(Command(name), ours, theirs, payload, checksum)

    async def write(self, packet: Packet) -> None:
        name, ours, theirs, payload, checksum = packet
        header = _HEADER.pack(name, ours, theirs, len(payload), checksum, _inverted(name))
        self.writer.write(header + payload)
        await self.writer.drain()


def stream_protocol(on_open: Callable[[StreamPipe], Any]) -> asyncio.Protocol:
    """For a connection that somebody else makes, such as one inside a WebSocket."""

    def opened(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Any:
        return on_open(StreamPipe(reader, writer))

    return asyncio.StreamReaderProtocol(asyncio.StreamReader(limit=MAX_PAYLOAD), opened)


class QueuePipe(NamedTuple):
    """One end of a pipe within this process."""

    incoming: asyncio.Queue[Packet]
    outgoing: asyncio.Queue[Packet]

    @classmethod
    def pair(cls) -> tuple["QueuePipe", "QueuePipe"]:
        one = cls(asyncio.Queue(2), asyncio.Queue(2))
        return one, cls(one.outgoing, one.incoming)

    async def read(self) -> Packet:
        return await self.incoming.get()

    async def write(self, packet: Packet) -> None:
        await self.outgoing.put(packet)


Filter = Callable[[Packet], Awaitable[bool]]
"""Whether the packet goes on."""


async def relay(near: Pipe, far: Pipe, outwards: Filter, back: Filter) -> None:
    """Until either ends."""

    async def pass_on(source: Pipe, sink: Pipe, lets_pass: Filter) -> None:
        while packet := await source.read():
            if await lets_pass(packet):
                await sink.write(packet)
            if packet.command is Command.TELL and packet.ours:
                return

    await until_one_ends(pass_on(near, far, outwards), pass_on(far, near, back))


def _inverted(name: bytes) -> bytes:
    return bytes(each ^ 0xFF for each in name)
