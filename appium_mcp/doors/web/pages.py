"""The pages and their files. They hold no data: the dashboard gets all of that by tool calls."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from appium_mcp.doors.web.inlining import STATIC_FOLDER
from appium_mcp_base.http.edge import Edge

# Spelled out, because on Windows `mimetypes` believes the registry, which may call a script text.
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "media-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
GUARDS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",  # A live view's address is its secret.
    "X-Content-Type-Options": "nosniff",
}
UNCACHED = {**GUARDS, "Cache-Control": "no-store"}


def json_answer(document: object, status: int = 200) -> web.Response:
    body = orjson.dumps(document)
    return web.Response(status=status, body=body, content_type="application/json", headers=UNCACHED)


@dataclass(frozen=True)
class _File:
    body: bytes
    content_type: str

    @cached_property
    def etag(self) -> str:
        return hashlib.sha256(self.body).hexdigest()[:32]

    def response(self, **options: Any) -> web.Response:
        kind = self.content_type
        return web.Response(body=self.body, content_type=kind, charset="utf-8", **options)


class Pages:
    def __init__(self, edge: Edge, credential_argument: str) -> None:
        self.edge = edge
        self._credential_argument = credential_argument

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self.guarded(self._dashboard)),
            web.get("/static/credential.json", self.guarded(self._credential)),
        ]

    def static_route(self) -> web.RouteDef:
        return web.get("/static/{name:.+}", self.guarded(self._static))

    def guarded(self, handler: Handler) -> Handler:
        return self.edge.guarded(handler, UNCACHED)

    def with_dead_link_page(self, handler: Handler) -> Handler:
        """A browser gets a page in place of the handler's 404. A program gets the 404 as it is."""

        async def route(request: web.Request) -> web.StreamResponse:
            response = await handler(request)
            if response.status == 404 and "text/html" in request.headers.get("Accept", ""):
                return self.page("dead-link.html", 404)
            return response

        return route

    def page(self, name: str, status: int = 200) -> web.Response:
        return self._files[name].response(status=status, headers=UNCACHED)

    @cached_property
    def _files(self) -> dict[str, _File]:
        """A request picks from this table, so its path never reaches the file system."""
        return {
            path.relative_to(STATIC_FOLDER).as_posix(): _File(
                path.read_bytes(), _TYPES[path.suffix]
            )
            for path in STATIC_FOLDER.rglob("*")
            if path.suffix in _TYPES
        }

    async def _dashboard(self, _: web.Request) -> web.Response:
        return self.page("dashboard.html")

    async def _credential(self, _: web.Request) -> web.Response:
        """How the dashboard must send its credential. A gateway answers with its header instead."""
        return json_answer({"argument": self._credential_argument})

    async def _static(self, request: web.Request) -> web.Response:
        file = self._files.get(request.match_info["name"])
        if file is None or file.content_type == "text/html":
            return web.Response(status=404, text="There is no such file.\n", headers=UNCACHED)
        headers = {**GUARDS, "Cache-Control": "no-cache", "ETag": f'"{file.etag}"'}
        if any(tag.value == file.etag for tag in request.if_none_match or ()):
            return web.Response(status=304, headers=headers)
        return file.response(headers=headers)
