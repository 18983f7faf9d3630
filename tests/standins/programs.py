"""Executables that hand their arguments to this process and print what it answers."""

import asyncio
import contextlib
import traceback

from tests.support.programs import program

# Shell, because a session start runs adb some forty times and an interpreter is slow to start.
SCRIPT = """\
#!{bash}
exec 3<>/dev/tcp/127.0.0.1/{port} || exit 1
printf '%s\\0' "$#" "$@" >&3
read -r outcome <&3
case $outcome in
  stdout) exec {cat} <&3 ;;
  stderr) exec {cat} <&3 >&2 ;;
  *) {cat} <&3 >&2; exit 1 ;;
esac
"""


class Fails(Exception):
    """The program prints this on stderr and exits with 1."""


class Listeners:
    """Servers whose connections all end when they close."""

    def __init__(self):
        self._servers, self._tasks = [], set()

    async def listen(self, serve, path=None):
        async def connected(reader, writer):
            task = asyncio.current_task()
            self._tasks.add(task)
            try:
                with contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
                    await serve(reader, writer)
            finally:
                self._tasks.discard(task)
                writer.close()

        if path:
            self._servers.append(await asyncio.start_unix_server(connected, path))
            return None
        self._servers.append(await asyncio.start_server(connected, "127.0.0.1", 0))
        return self._servers[-1].sockets[0].getsockname()[1]

    async def install(self, path, answer, stream="stdout"):
        """`answer(arguments)` gives text, or an async iterator of text for a long run."""

        async def serve(reader, writer):
            count = int((await reader.readuntil(b"\0"))[:-1])
            arguments = [(await reader.readuntil(b"\0"))[:-1].decode() for _ in range(count)]
            try:
                output = await answer(arguments)
            except Exception as error:
                said = error if isinstance(error, Fails) else traceback.format_exc()
                writer.write(f"failed\n{said}\n".encode())
                return
            writer.write(f"{stream}\n".encode())
            if output is None or isinstance(output, str):
                writer.write((output or "").encode())
            else:
                await stream_until_closed(output, reader, writer)

        port = await self.listen(serve)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(SCRIPT.format(bash=program("bash"), cat=program("cat"), port=port))
        path.chmod(0o755)

    async def close(self):
        for server in self._servers:
            server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks)


async def stream_until_closed(texts, reader, writer):
    async def copy():
        async for text in texts:
            writer.write(text.encode())

    both = [asyncio.create_task(copy()), asyncio.create_task(reader.read())]
    try:
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in both:
            task.cancel()
        await asyncio.gather(*both, return_exceptions=True)


async def stays_running(first_words=""):
    yield first_words
    await asyncio.Event().wait()


async def follow_log(phone, *, from_start):
    seen = None if from_start or not phone.log else phone.log[-1]
    while True:
        lines = list(phone.log)
        start = next((at + 1 for at, line in enumerate(lines) if line is seen), 0)
        for seen in lines[start:]:
            yield seen
        await asyncio.sleep(0.02)
