"""The link routes: a caller's upload and download, and Appium's fetch of an app."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from appium_mcp.artifacts.builds import Builds
from appium_mcp.artifacts.files import ArtifactFiles
from appium_mcp.artifacts.ledger import Artifact, by_content, not_found
from appium_mcp.links import LinkRefused, Links, refusal_page
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.failures import as_call_error
from appium_mcp_base.http.bodies import COMPRESSED, is_compressed
from appium_mcp_base.http.edge import request_id
from appium_mcp_store import StoreUnavailable

MAX_SILENCE_SECONDS = 120
_CHUNK_BYTES = 1024 * 1024
# A caller chose these bytes, so no browser may run them as a page of this origin.
_NEVER_RENDER = {
    "Cache-Control": "private, no-store",
    "Content-Disposition": "attachment",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Content-Type": "application/octet-stream",
    "X-Content-Type-Options": "nosniff",
}

_LinkHandler = Callable[[web.Request, Builds, dict[str, Any]], Awaitable[web.StreamResponse]]


def link_routes(
    links: Links, builds: Builds, for_people: Callable[[Handler], Handler] = lambda same: same
) -> list[web.RouteDef]:
    """`for_people` wraps the route that somebody may open in a browser."""

    def sealed(purpose: str, handle: _LinkHandler) -> Handler:
        async def route(request: web.Request) -> web.StreamResponse:
            try:
                claims = await links.open(purpose, request.match_info["token"])
                return await handle(request, builds, claims)
            except LinkRefused:
                return refusal_page()
            except (CallError, StoreUnavailable) as failure:
                error = as_call_error(failure, request_id())
                return web.json_response({"error": error.to_json()}, status=error.http_status())

        return route

    return [
        web.put("/links/upload/{token}", sealed("upload", _upload)),
        web.route("*", "/links/upload/{token}", _not_put),
        web.get("/links/download/{token}/{name}", for_people(sealed("download", _download))),
        web.get("/links/app/{token}/{name}", sealed("app", _app)),
    ]


async def _upload(request: web.Request, builds: Builds, claims: dict[str, Any]) -> web.Response:
    files = builds.artifacts.files
    if request.content_type.startswith("multipart/"):
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS, "Send the file itself, not a form: curl -T FILE URL."
        )
    if is_compressed(request):
        raise CallError(ErrorCode.INVALID_ARGUMENTS, COMPRESSED)
    shelf, size, tags = _shelf(claims), request.content_length or 0, claims.get("tags", "").split()
    if seconds := claims.get("keep"):
        like = Artifact(claims["id"], shelf, claims["name"], size, 0)
        record = await files.receive_record(like, _body(request), float(seconds))
        return web.json_response({"id": record.id, "size": record.size}, status=201)
    if (tags or shelf != claims["owner"]) and not await files.ledger.stored(shelf, claims["id"]):
        await builds.make_room(shelf, size)
    artifact = await files.receive(shelf, claims["id"], claims["name"], size, _body(request))
    facts = {"id": artifact.id, "size": artifact.size, "sha256": artifact.sha256}
    if build := await builds.add(artifact, claims["owner"], tags):
        facts |= {"appId": build.app_id, "version": build.version}
    elif tags:  # Or the tag would go on naming the build before, and nobody would know.
        await builds.delete(artifact)
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            f"'{artifact.name}' does not say which app it is, so it was not kept under its tags. "
            "Check that it is a whole .apk, .apks, .ipa or zipped .app.",
        )
    return web.json_response(facts, status=201)


async def _not_put(_: web.Request) -> web.Response:
    error = CallError(ErrorCode.INVALID_ARGUMENTS, "Send the file with PUT: curl -T FILE URL.")
    return web.json_response({"error": error.to_json()}, status=405, headers={"Allow": "PUT"})


async def _body(request: web.Request) -> AsyncIterator[bytes]:
    try:
        while not request.content.at_eof():
            async with asyncio.timeout(MAX_SILENCE_SECONDS):
                chunk = await request.content.read(_CHUNK_BYTES)
            yield chunk
    except (OSError, HttpProcessingError, web.RequestPayloadError) as error:
        message = "The upload broke off or stalled. Send the file again to the same link."
        raise CallError(ErrorCode.TIMEOUT, message, retryable=True) from error
    if not request.content.total_bytes:
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS, "The upload was empty. Send it as curl -T FILE URL."
        )


async def _download(
    request: web.Request, builds: Builds, claims: dict[str, Any]
) -> web.StreamResponse:
    files = builds.artifacts.files
    artifact = await files.ledger.find(_shelf(claims), claims["id"])
    if files.bucket:
        return await _send(request, files, artifact, _NEVER_RENDER)
    return web.FileResponse(files.path(artifact), headers=_NEVER_RENDER)


async def _app(request: web.Request, builds: Builds, claims: dict[str, Any]) -> web.StreamResponse:
    """Tagged by content, so that Appium keeps its copy when the same build is uploaded again."""
    files = builds.artifacts.files
    artifact = await files.ledger.newest_in(claims["owner"], by_content(claims["sha256"]))
    if artifact is None:
        raise not_found()
    headers = {**_NEVER_RENDER, "ETag": f'"{artifact.sha256}"'}
    if any(tag.value == artifact.sha256 for tag in request.if_none_match or ()):
        return web.Response(status=304, headers=headers)
    return await _send(request, files, artifact, headers)


async def _send(
    request: web.Request, files: ArtifactFiles, artifact: Artifact, headers: dict[str, str]
) -> web.StreamResponse:
    chunks, response = await files.open(artifact), web.StreamResponse(headers=headers)
    response.content_length = artifact.size
    await response.prepare(request)
    try:
        while request.method == "GET" and (chunk := await anext(chunks, b"")):
            await response.write(chunk)
    except CallError:
        response.force_close()  # Short of its length, which tells the client.
    return response


def _shelf(claims: dict[str, Any]) -> str:
    """A link that was sealed before there were teams names none."""
    return str(claims.get("space") or claims.get("shelf") or claims["owner"])
