"""MCP over stdin and stdout: one message a line, and nothing else on stdout."""

import asyncio
import os
import secrets
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO

import orjson

from appium_mcp.doors.mcp.messages import Abilities, Peer, greeted_with, is_modern
from appium_mcp.doors.mcp.methods import Methods
from appium_mcp_base.http.bodies import MAX_BODY_BYTES, ProtocolError, parse_json, too_large
from appium_mcp_base.http.edge import request_id

MAX_CALLS_AT_ONCE = 200


class StdioTransport:
    """Threads do the reading and writing, which works on pipes, files and consoles alike."""

    def __init__(self, methods: Methods, credential: str | None) -> None:
        self._methods = methods
        self._abilities: Abilities = frozenset()
        self._credential = credential
        self._label = secrets.token_hex(16)
        self._writer = ThreadPoolExecutor(max_workers=1)
        # From here on a stray print, of a plugin's or a library's, goes to stderr.
        sys.stdout.flush()
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    async def serve(self) -> None:
        """Until stdin ends."""
        lines: asyncio.Queue[bytes | None] = asyncio.Queue(maxsize=1)
        reading = (os.fdopen(os.dup(0), "rb"), lines, asyncio.get_running_loop())
        threading.Thread(target=_read_lines, args=reading, daemon=True).start()
        while (line := await lines.get()) is not None:
            if len(self._methods.in_flight) >= MAX_CALLS_AT_ONCE:
                await asyncio.wait(self._methods.in_flight, return_when=asyncio.FIRST_COMPLETED)
            if line.strip():
                self._accept(line)

    async def drain(self, grace_seconds: float) -> None:
        """Answer the calls in flight."""
        await self._methods.drain(grace_seconds)
        await asyncio.to_thread(self._writer.shutdown)

    def _accept(self, line: bytes) -> None:
        try:
            if len(line) > MAX_BODY_BYTES:
                raise too_large()
            raw = parse_json(line)
        except ProtocolError as bad:
            self._send(bad.reply_to(None))
            return
        self._abilities |= greeted_with(raw)
        peer = Peer("stdio", request_id(), self._send, self._label, self._abilities)
        peer.credential = self._credential
        self._methods.begin(raw, peer, peer.deliver, is_modern(raw, None))

    def _send(self, message: object) -> None:
        self._writer.submit(self._write, orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE))

    def _write(self, line: bytes) -> None:
        self._output.write(line)
        self._output.flush()


def _read_lines(
    stdin: BinaryIO, lines: asyncio.Queue[bytes | None], loop: asyncio.AbstractEventLoop
) -> None:
    with suppress(RuntimeError):  # The loop has closed.
        while line := stdin.readline(MAX_BODY_BYTES + 1):
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = stdin.readline(MAX_BODY_BYTES)  # Of a line that is too long.
            asyncio.run_coroutine_threadsafe(lines.put(line), loop).result()
        asyncio.run_coroutine_threadsafe(lines.put(None), loop)
