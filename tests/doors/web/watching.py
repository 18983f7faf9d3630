"""A live link's stream without a browser, and an MJPEG server that writes as the drivers do."""

import asyncio
import io
import json
from contextlib import asynccontextmanager, suppress

from PIL import Image


class Watcher:
    def __init__(self, response):
        self._content = response.content
        self.frames_passed = 0

    async def next(self, key):
        """The next line that has this key; a frame's line also has its `picture`."""
        async with asyncio.timeout(15):
            while True:
                line = json.loads(await self._content.readline())
                if "bytes" in line:
                    line["picture"] = await self._content.readexactly(line["bytes"])
                if key in line:
                    return line
                self.frames_passed += "picture" in line
                assert "end" not in line, line

    async def frame(self):
        return await self.next("picture")

    async def ending(self):
        code = (await self.next("end"))["end"]["code"]
        assert await self._content.read() == b""
        return code


@asynccontextmanager
async def watching(http, link):
    async with http.get(f"{link}/frames", raise_for_status=True) as response:
        yield Watcher(response)


async def send(http, link, **input_):
    """The status, and the error's code if there is one."""
    async with http.post(f"{link}/input", json=input_) as response:
        answer = await response.json() if response.content_type == "application/json" else {}
        return response.status, answer.get("error", {}).get("code")


def tap_at(share):
    """On a frame that is as wide for its height as a phone, whatever its size."""
    x, y = share
    return {"kind": "tap", "frame": [450, 990], "start": [x * 450, y * 990]}


def jpeg(colour):
    file = io.BytesIO()
    Image.new("RGB", (540, 1200), colour).save(file, "JPEG")
    return file.getvalue()


def part(picture):
    head = f"--BoundaryString\r\nContent-type: image/jpeg\r\nContent-Length: {len(picture)}\r\n\r\n"
    return head.encode() + picture + b"\r\n\r\n"


class MjpegServer:
    GREETING = (
        b"HTTP/1.0 200 OK\r\nConnection: close\r\n"
        b"Content-Type: multipart/x-mixed-replace; boundary=--BoundaryString\r\n\r\n"
    )

    def __init__(self):
        self.greeting, self.repeated = self.GREETING, part(jpeg("red"))
        self.connections = self.open = 0
        self.stopped = False

    async def serve(self, reader, writer):
        self.connections += 1
        self.open += 1
        with suppress(ConnectionError, EOFError):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(self.greeting)
            while not self.stopped:
                writer.write(self.repeated)
                await writer.drain()
                await asyncio.sleep(0.02)
        self.open -= 1
        writer.close()


@asynccontextmanager
async def mjpeg_server():
    """With its `port`."""
    stream = MjpegServer()
    async with await asyncio.start_server(stream.serve, "127.0.0.1", 0) as server:
        stream.port = server.sockets[0].getsockname()[1]
        try:
            yield stream
        finally:
            stream.stopped = True
