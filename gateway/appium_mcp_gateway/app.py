"""The gateway's routes. Each open one is named here; nothing else is passed on."""

from functools import partial

from aiohttp import web

from appium_mcp_auth.authenticator import MAX_CREDENTIAL_LENGTH
from appium_mcp_base.http.bodies import NO_INFLATING
from appium_mcp_base.http.conventions import (
    NOT_RESENT,
    SIGN_IN_PATH,
    WEBDRIVER_LINK_PATH,
    WEBDRIVER_PATHS,
    is_sign_in_cookie,
    w3c_failure,
    webdriver_credential,
)
from appium_mcp_base.http.host_link import ADB_PATH, LINK_PATH, STREAM_PATH
from appium_mcp_gateway.config import GatewayConfig
from appium_mcp_gateway.credentials import read_credential
from appium_mcp_gateway.mcp_route import McpRoute
from appium_mcp_gateway.own_answers import METADATA_PATH, Discovery, not_found, refusal
from appium_mcp_gateway.upstream import Upstream, UpstreamFailed


def create_gateway(config: GatewayConfig) -> web.Application:
    """Run it with `handler_cancellation=True`, so that a client who leaves ends its request."""
    upstream, discovery, guarded = Upstream(config), Discovery(config), config.edge.guarded
    mcp = McpRoute(config, upstream, discovery)

    async def pass_on(request: web.Request, **added: str) -> web.StreamResponse:
        if ".." in request.path.split("/"):
            return await not_found(request)
        try:
            return await upstream.pass_on(request, added)
        except UpstreamFailed as failed:
            return refusal(failed.status, failed)

    async def pass_sign_in_on(request: web.Request) -> web.StreamResponse:
        """The only requests whose cookies the server is shown."""
        cookies = [each.strip() for each in request.headers.get("Cookie", "").split(";")]
        ours = [each for each in cookies if is_sign_in_cookie(each) and each.isascii()]
        return await (pass_on(request, Cookie="; ".join(ours)) if ours else pass_on(request))

    async def how_to_send_credentials(_: web.Request) -> web.Response:
        way = {"header": config.auth.gateway_header}
        return web.json_response(way, headers={"Cache-Control": "no-store"})

    # aiohttp's own limit on a header, 8 KB, is less than a JWT with many groups.
    app = web.Application(
        handler_args={"max_field_size": MAX_CREDENTIAL_LENGTH + 1024, **NO_INFLATING}
    )
    app.cleanup_ctx.append(upstream.connections)
    for path in config.mcp_paths:
        for method in ("POST", "GET", "DELETE"):
            app.router.add_route(method, path, mcp.handle)
    for path in {"", *(path.rstrip("/") for path in config.mcp_paths)}:
        app.router.add_get(METADATA_PATH + path, discovery.metadata)
    app.router.add_get("/health", _health)
    # The server never sees a browser's Origin and Host, so they are checked here.
    for path, handler in (
        ("/ready", pass_on),
        ("/", guarded(pass_on)),
        ("/static/credential.json", guarded(how_to_send_credentials)),
        ("/static/{rest:.*}", guarded(pass_on)),
    ):
        if path not in config.mcp_paths:
            app.router.add_get(path, handler)
    for path in (*WEBDRIVER_PATHS, WEBDRIVER_LINK_PATH + "{rest:(?s:.*)}"):
        if path not in config.mcp_paths:
            app.router.add_route("*", path, partial(pass_command_on, config, upstream))
    app.router.add_get(LINK_PATH, guarded(upstream.pass_socket_on))
    app.router.add_get(ADB_PATH + "{session:[\\w:-]+}", guarded(upstream.pass_socket_on))
    app.router.add_get(STREAM_PATH, upstream.pass_socket_on)
    app.router.add_route("*", SIGN_IN_PATH + "{rest:.*}", guarded(pass_sign_in_on))
    app.router.add_route("*", "/links/live/{rest:.*}", guarded(pass_on))
    # Appium hosts fetch apps under other names, so these have no Host check.
    app.router.add_route("*", "/links/{rest:.*}", pass_on)
    app.router.add_route("*", "/{rest:.*}", not_found)
    return app


async def _health(_: web.Request) -> web.Response:
    """Of the gateway itself; `/ready` asks the server."""
    return web.json_response({"status": "ok"})


async def pass_command_on(
    config: GatewayConfig, upstream: Upstream, request: web.Request
) -> web.StreamResponse:
    if why := config.edge.refusal(request.headers):
        return w3c_failure(403, "unknown error", why)
    if ".." in request.path.split("/"):
        return w3c_failure(400, "invalid argument", "A command's path may not have '..' in it.")
    credential = read_credential(request.headers, config.auth.gateway_header)
    credential = credential or webdriver_credential(request.headers)
    # Without one, the server answers with its challenge. No credential has other characters.
    is_sendable = credential and credential.isascii() and credential.isprintable()
    added = {"Authorization": f"Bearer {credential}"} if is_sendable else {}
    try:
        return await upstream.pass_on(request, added)
    except UpstreamFailed as failed:
        name = "unknown error" if failed.retryable else NOT_RESENT
        return w3c_failure(failed.status, name, failed.message)
