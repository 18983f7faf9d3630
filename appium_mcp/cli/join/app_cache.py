"""Apps for this host's Appium: each is fetched from the lab once, and served on loopback."""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import structlog
from aiohttp import web

from appium_mcp.cli.join.link import LabAddress
from appium_mcp.server.sockets import listen, serving

MAX_CACHE_BYTES = 10 * 2**30
SILENCE_SECONDS = 60

_CHUNK_BYTES = 256 * 1024
"""The link's calls wait while one is written to a socket."""
_CONTENT_TAG = re.compile(r'"([0-9a-f]{64})"')
_LIMITS = aiohttp.ClientTimeout(sock_connect=10, sock_read=SILENCE_SECONDS)

log = structlog.get_logger()


@asynccontextmanager
async def serving_apps(
    http: aiohttp.ClientSession, lab: LabAddress, folder: Path
) -> AsyncIterator[int]:
    """Gives its port."""
    await asyncio.to_thread(folder.mkdir, mode=0o700, parents=True, exist_ok=True)
    await asyncio.to_thread(_remove_unfinished, folder)
    app, listener = web.Application(), listen("127.0.0.1", 0)
    app.router.add_get(
        r"/links/app/{token:[\w.-]+}/{name:app\.\w+}", _Cache(http, lab, folder).serve
    )
    async with serving(app, listener):
        yield listener.getsockname()[1]


def _remove_unfinished(folder: Path) -> None:
    """What a host that was killed had begun to fetch. A finished app is a plain file."""
    for each in folder.iterdir():
        if each.is_dir():
            shutil.rmtree(each, ignore_errors=True)


class _Cache:
    def __init__(self, http: aiohttp.ClientSession, lab: LabAddress, folder: Path) -> None:
        self._http, self._lab, self._folder = http, lab, folder
        self._fetching: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def serve(self, request: web.Request) -> web.StreamResponse:
        """The lab is asked each time, so a link that has ended gets nothing from the cache."""
        url = self._lab.origin + request.path
        try:
            async with self._request("HEAD", url) as head:
                tag = _CONTENT_TAG.fullmatch(head.headers.get("ETag", ""))
            if head.status != 200 or tag is None:
                return web.Response(status=404, text="The lab does not have that app.\n")
            if any(each.value == tag[1] for each in request.if_none_match or ()):
                return web.Response(status=304, headers={"ETag": tag[0]})
            async with self._fetching[tag[1]]:
                if not (path := self._folder / tag[1]).exists():
                    await self._fetch(url, path)
            os.utime(path)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            log.error(
                "an app could not be fetched",
                cause=getattr(error, "strerror", None) or type(error).__name__,
            )
            return web.Response(status=502, text="The app could not be fetched from the lab.\n")
        return await _send(request, path, tag[0])

    def _request(
        self, method: str, url: str
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        proxy = self._lab.proxy
        return self._http.request(method, url, proxy=proxy, timeout=_LIMITS, allow_redirects=False)

    async def _fetch(self, url: str, path: Path) -> None:
        digest = hashlib.sha256()

        def append(chunk: bytes) -> None:
            digest.update(chunk)
            file.write(chunk)

        with tempfile.TemporaryDirectory(dir=self._folder) as unfinished:
            with (Path(unfinished) / "app").open("wb") as file:
                async with self._request("GET", url) as response:
                    async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
                        await asyncio.to_thread(append, chunk)
            if digest.hexdigest() != path.name:
                raise ValueError
            await asyncio.to_thread(self._make_room)
            await asyncio.to_thread(os.replace, file.name, path)

    def _make_room(self) -> None:
        """Those that were used longest ago go first."""
        with suppress(FileNotFoundError):
            files = sorted(
                (each.stat().st_mtime, each) for each in self._folder.iterdir() if each.is_file()
            )
            kept = 0
            for _, path in reversed(files):
                if (kept := kept + path.stat().st_size) > MAX_CACHE_BYTES:
                    path.unlink()


async def _send(request: web.Request, path: Path, tag: str) -> web.StreamResponse:
    """With the lab's tag, by which Appium keeps its own unpacked copy."""
    response = web.StreamResponse(headers={"ETag": tag, "Content-Type": "application/octet-stream"})
    with await asyncio.to_thread(path.open, "rb") as file:
        response.content_length = os.fstat(file.fileno()).st_size
        await response.prepare(request)
        while request.method == "GET" and (
            chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES)
        ):
            await response.write(chunk)
    return response
