"""A simulated phone's adbd on a TCP port, for a real adb server to `connect` to.

It follows adb's protocol.txt, SYNC.TXT and shell_protocol.h, and shares no code with the tunnel.
"""

import asyncio
import contextlib
import itertools
import stat
import struct
import tempfile
from pathlib import PurePosixPath

from tests.standins.adb import app_id_in, build_in, logcat
from tests.standins.android_shell import run_line

BANNER = b"device::ro.product.model=Stand In;features=shell_v2,cmd,stat_v2,fixed_push_mkdir"
FOLDERS = ("/sdcard", "/sdcard/Download", "/data/local/tmp")
STDOUT, EXIT = 1, 3
MOST, SYNC_CHUNK = 2**20, 2**16


class Stream:
    """Like adbd's, it sends nothing more until the last was acknowledged."""

    def __init__(self, send, local, remote=0):
        self.local, self.remote, self._send = local, remote, send
        self.reader, self.ready = asyncio.StreamReader(), asyncio.Event()

    async def write(self, data):
        for at in range(0, len(data), MOST):
            await self.ready.wait()
            self.ready.clear()
            self._send(b"WRTE", self.local, self.remote, data[at : at + MOST])

    async def close(self):
        await self.ready.wait()
        self._send(b"CLSE", self.local, self.remote)


class StandInAdbd:
    def __init__(self, phone):
        self.phone = phone
        self.asked = []
        """Every service that was opened."""
        self.reverses = {}
        self.listening = {}
        """The phone's own servers, such as "tcp:9000": a function of a Stream."""
        self._streams, self._tasks, self._numbers = {}, {}, itertools.count(1)

    @contextlib.asynccontextmanager
    async def serving(self):
        """Yields the serial that `adb connect` gives it."""
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=MOST) as server:
            try:
                yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            finally:
                self._writer.close()

    def dial(self, port):
        """What an app does when it connects to a reversed port."""
        return self.open_on_the_host(self.reverses[port])

    def open_on_the_host(self, destination):
        stream = self._streams[local] = Stream(self._send, local := next(self._numbers))
        self._send(b"OPEN", local, 0, destination.encode() + b"\0")
        return stream

    def _send(self, command, first, second, data=b""):
        magic = int.from_bytes(command, "little") ^ 0xFFFFFFFF
        self._writer.write(struct.pack("<4s5I", command, first, second, len(data), 0, magic) + data)

    async def _serve(self, reader, writer):
        self._writer = writer
        with contextlib.suppress(EOFError, ConnectionError, asyncio.CancelledError):
            while True:
                command, remote, local, length = struct.unpack(
                    "<4s3I8x", await reader.readexactly(24)
                )
                self._take(command, remote, local, await reader.readexactly(length))

    def _take(self, command, remote, local, data):
        stream = self._streams.get(local)
        if command == b"CNXN":
            self._send(b"CNXN", 0x01000001, MOST, BANNER)
        elif command == b"OPEN":
            self._open(remote, data.rstrip(b"\0").decode())
        elif command == b"OKAY" and stream:
            stream.remote = remote
            stream.ready.set()
        elif command == b"WRTE" and stream:
            stream.reader.feed_data(data)
            self._send(b"OKAY", local, remote)
        elif command == b"CLSE" and stream:
            self._streams.pop(local).reader.feed_eof()
            if task := self._tasks.pop(local, None):
                task.cancel()

    def _open(self, remote, service):
        self.asked.append(service)
        kind, _, rest = service.partition(":")
        serve = self.listening.get(service) or getattr(self, f"_{kind.partition(',')[0]}_", None)
        if serve is None:
            return self._send(b"CLSE", 0, remote)
        stream = self._streams[local] = Stream(self._send, local := next(self._numbers), remote)
        stream.ready.set()
        self._send(b"OKAY", local, remote)

        async def run():
            with contextlib.suppress(EOFError):
                await (serve(stream) if service in self.listening else serve(stream, rest))
                await stream.close()

        self._tasks[local] = asyncio.create_task(run())
        return None

    async def _shell_(self, stream, line):
        async def say(kind, data):
            await stream.write(struct.pack("<BI", kind, len(data)) + data)

        if "exec logcat" in line:
            async for text in logcat(self.phone):
                await say(STDOUT, text.encode())
        await say(STDOUT, run_line(self.phone, line).encode() + b"\n")
        await say(EXIT, b"\0")

    async def _exec_(self, stream, line):
        words = line.replace("'", "").split()
        if words[:3] != ["cmd", "package", "install"]:
            return await stream.write(run_line(self.phone, line).encode())
        with tempfile.NamedTemporaryFile() as apk:
            apk.write(await stream.reader.readexactly(int(words[words.index("-S") + 1])))
            apk.flush()
            self.phone.install(app_id_in(apk.name), build_in(apk.name))
        return await stream.write(b"Success\n")

    async def _reverse_(self, stream, request):
        def counted(text):
            return b"%04x%s" % (len(text), text.encode())

        verb, _, rest = request.partition(":")
        phones_end, _, target = rest.removeprefix("norebind:").partition(";")
        if verb == "killforward" and not self.reverses.pop(rest, None):
            await stream.write(b"FAIL" + counted(f"listener '{rest}' not found"))
        elif verb == "forward" and rest.startswith("norebind:") and phones_end in self.reverses:
            await stream.write(b"FAIL" + counted("cannot rebind existing socket"))
        else:
            if verb == "forward":
                self.reverses[phones_end] = target
            await stream.write(b"OKAY")

    async def _sync_(self, stream, _):
        async def request():
            kind, length = struct.unpack("<4sI", await stream.reader.readexactly(8))
            return kind, b"" if kind == b"DONE" else await stream.reader.readexactly(length)

        files = self.phone.files
        while (asked := await request())[0] != b"QUIT":
            kind, path = asked[0], asked[1].decode()
            if kind == b"SEND":
                chunks = []
                while (chunk := await request())[0] == b"DATA":
                    chunks.append(chunk[1])
                files[path.rpartition(",")[0]] = b"".join(chunks)
                await stream.write(b"OKAY" + bytes(4))
            elif kind == b"RECV":
                for at in range(0, len(files[path]), SYNC_CHUNK):
                    chunk = files[path][at : at + SYNC_CHUNK]
                    await stream.write(struct.pack("<4sI", b"DATA", len(chunk)) + chunk)
                await stream.write(b"DONE" + bytes(4))
            else:
                is_folder = str(PurePosixPath(path)) in FOLDERS
                mode = stat.S_IFDIR if is_folder else stat.S_IFREG if path in files else 0
                size, errno = len(files.get(path, b"")), 0 if mode else 2
                await stream.write(struct.pack("<4sI16xI12xQ24x", kind, errno, mode | 0o660, size))
