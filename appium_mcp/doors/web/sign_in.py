"""The routes of single sign-on. Only these read a cookie: every call still brings its token."""

import re
from html import escape

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from appium_mcp.doors.web.pages import UNCACHED, Pages, json_answer
from appium_mcp.rules.services import Services
from appium_mcp.rules.sign_in import ATTEMPT_SECONDS, SingleSignOn
from appium_mcp_auth.sign_in import SignInFailed
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.failures import as_call_error
from appium_mcp_base.http.conventions import COOKIE_PREFIX, HOST_ONLY, SIGN_IN_PATH
from appium_mcp_base.http.edge import request_id
from appium_mcp_store import StoreUnavailable

MAX_OPEN_ATTEMPTS = 4
MAX_BODY_BYTES = 80 * 1024

_FAILURES = (CallError, StoreUnavailable)


class SignInRoutes:
    def __init__(self, services: Services, pages: Pages) -> None:
        self._services, self._pages = services, pages
        self._sign_on = SingleSignOn(services)

    def routes(self) -> list[web.RouteDef]:
        guarded = self._pages.guarded
        return [
            web.get(SIGN_IN_PATH + "providers", guarded(self._providers)),
            web.get(SIGN_IN_PATH + "start", guarded(self._start), allow_head=False),
            web.get(SIGN_IN_PATH + "callback", guarded(self._callback), allow_head=False),
            web.post(SIGN_IN_PATH + "token", guarded(_from_own_page(self._token))),
            web.post(SIGN_IN_PATH + "end", guarded(_from_own_page(self._end))),
            web.post(SIGN_IN_PATH + "name", guarded(_from_own_page(self._name))),
        ]

    async def _providers(self, _: web.Request) -> web.Response:
        """A sign-in starts at the public origin, where its cookie will be needed."""
        start = f"{self._services.public_url()}{SIGN_IN_PATH}start?provider="
        providers = [
            {
                "name": offer.name,
                "url": offer.dashboard and f"{start}{index}",
                "shell": offer.shell
                and {
                    "issuer": offer.shell.issuer,
                    "clientId": offer.shell.client_id,
                    "scopes": offer.shell.scopes,
                    "parameters": offer.shell.parameters,
                    "redirectUri": offer.shell_redirect_uri,
                },
            }
            for index, offer in enumerate(self._sign_on.offers)
        ]
        return json_answer({"providers": providers})

    async def _start(self, request: web.Request) -> web.Response:
        clients = {str(index): offer.dashboard for index, offer in enumerate(self._sign_on.offers)}
        try:
            if (client := clients.get(request.query.get("provider", "0"))) is None:
                raise SignInFailed("This lab offers no such identity provider.")
            url, attempt, sealed = await self._sign_on.begin(client)
        except _FAILURES as failure:
            return self._failure_page(failure)
        response = web.Response(status=303, headers={**UNCACHED, "Location": url})
        # Each tab has a cookie of its own. Browsers send the oldest first.
        others = [name for name in request.cookies if name.startswith(self._attempt_cookie(""))]
        for name in others[: 1 - MAX_OPEN_ATTEMPTS]:
            self._set_cookie(response, name, "", 0)
        self._set_cookie(response, self._attempt_cookie(attempt.state), sealed, ATTEMPT_SECONDS)
        return response

    async def _callback(self, request: web.Request) -> web.Response:
        name = self._attempt_cookie(request.query.get("state", ""))
        address = self._pages.edge.client_address(request)
        try:
            if not self._sign_on.offers:
                raise SignInFailed("This lab has no single sign-on.")
            sealed = request.cookies.get(name, "")
            secret = await self._sign_on.finish(sealed, request.query, address)
            if earlier := self._secret_in(request):
                await self._sign_on.forget(earlier)
        except _FAILURES as failure:
            response = self._failure_page(failure)
        else:
            response = web.Response(status=303, headers={**UNCACHED, "Location": "/"})
            self._set_cookie(response, self._cookie("sign-in"), secret, None)
        if name in request.cookies:
            self._set_cookie(response, name, "", 0)
        return response

    async def _token(self, request: web.Request) -> web.Response:
        secret = self._secret_in(request)
        if sign_in := await self._sign_on.current(secret) if secret else None:
            renew_in = min(sign_in.renew_at, sign_in.ends_at) - self._services.clock()
            lent = {"token": sign_in.access_token, "caller": sign_in.caller}
            return json_answer({**lent, "renewInMs": max(0, int(renew_in * 1000))})
        return json_answer({})

    async def _end(self, request: web.Request) -> web.Response:
        if secret := self._secret_in(request):
            await self._sign_on.end(secret)
        response = json_answer({})
        self._set_cookie(response, self._cookie("sign-in"), "", 0)
        return response

    async def _name(self, request: web.Request) -> web.Response:
        try:
            body = orjson.loads(await request.clone(client_max_size=MAX_BODY_BYTES).read())
        except (ValueError, web.HTTPRequestEntityTooLarge):
            body = None
        match body:
            case {"accessToken": str(access_token), "idToken": str(id_token)}:
                address = self._pages.edge.client_address(request)
                await self._sign_on.learn_name(access_token, id_token, address)
                return json_answer({})
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "Send JSON with accessToken and idToken.")

    def _failure_page(self, failure: Exception) -> web.Response:
        error = as_call_error(failure, request_id())
        response = self._pages.page("sign-in-failed.html", error.http_status())
        response.text = (response.text or "").replace("{cause}", escape(error.message))
        return response

    def _secret_in(self, request: web.Request) -> str:
        secret = request.cookies.get(self._cookie("sign-in"), "")
        return secret if self._sign_on.offers and secret.isascii() else ""

    def _attempt_cookie(self, state: str) -> str:
        return self._cookie("attempt-" + re.sub(r"[^\w-]", "", state[:12], flags=re.ASCII))

    def _cookie(self, name: str) -> str:
        """Browsers share cookies between a host's ports, and two labs may run on one host."""
        origin = URL(self._services.public_url())
        return f"{HOST_ONLY if origin.scheme == 'https' else ''}{COOKIE_PREFIX}{origin.port}-{name}"

    def _set_cookie(self, response: web.Response, name: str, value: str, age: int | None) -> None:
        """Lax, since the provider's redirect comes from another site."""
        secure = name.startswith(HOST_ONLY)
        response.set_cookie(name, value, max_age=age, secure=secure, httponly=True, samesite="Lax")


def _from_own_page(handler: Handler) -> Handler:
    """An origin that may call tools with a credential of its own may still not use the cookie."""

    async def route(request: web.Request) -> web.StreamResponse:
        try:
            if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
                raise CallError(ErrorCode.NOT_ALLOWED, "Only this lab's own pages may ask this.")
            return await handler(request)
        except _FAILURES as failure:
            error = as_call_error(failure, request_id())
            return json_answer({"error": error.to_page()}, error.http_status())

    return route
