"""MCP requests over HTTP, in the revision that has no handshake and cancels on a disconnect."""

import asyncio
import base64
import json
import re
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from http import HTTPStatus
from typing import Any, Self
from urllib.parse import quote, urlsplit

from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.saved_logins import SavedLogins
from appium_mcp.client.transport import Exchange, Transport
from appium_mcp_base.result import FACTS_KEY, Facts, Image, Result

DEFAULT_ORIGIN = "http://127.0.0.1:8080"
REVISION = "2026-07-28"
EXCHANGES_KEY = "appiumExchanges"

Json = dict[str, Any]

_JSON = {"Content-Type": "application/json"}
_INVALID_PARAMS = -32602
_RATE_LIMIT_TRIES = 20
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)
_LAB_IS_AWAY = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    data: Json
    image: bytes | None = field(default=None, repr=False)
    image_type: str = ""
    told_facts: Facts | None = None

    @classmethod
    def of(cls, result: Json) -> Self:
        blocks = result["content"]
        image = next((each for each in blocks if each["type"] == "image"), None)
        return cls(
            "\n".join(each["text"] for each in blocks if each["type"] == "text"),
            result.get("structuredContent") or {},
            base64.b64decode(image["data"]) if image else None,
            image["mimeType"] if image else "",
            result.get("_meta", {}).get(FACTS_KEY),
        )

    @property
    def facts(self) -> Facts:
        """Taking an older lab's silence for "nothing to tell" would pass what was not checked."""
        if self.told_facts is None:
            message = "The lab is older than this client. Upgrade it, or install its version here."
            raise CallFailed("not_supported", message)
        return self.told_facts

    def as_result(self) -> Result:
        """As the server's own flows get it."""
        image = self.image and Image(base64.b64encode(self.image).decode(), self.image_type)
        return Result(self.text, self.data, image or None, facts=self.facts)


class McpClient:
    """The credential goes in the header and in the message, so that either port accepts it."""

    def __init__(self, environment: Mapping[str, str], url: str | None = None, *also: str) -> None:
        """`also` are the keys of `_meta` that ask for more in each reply, such as SCREENS_KEY."""
        self._asked_for = dict.fromkeys((FACTS_KEY, *also), True)
        self._exchanges: list[Json] = []
        self._has_job_token = False
        self._given = re.sub(r"(?i)^bearer\s+", "", environment.get("APPIUM_MCP_TOKEN", ""))
        if not re.fullmatch(r"[ -~]*", self._given):
            raise UsageError("APPIUM_MCP_TOKEN holds a line break or a character that no key has.")
        # A key is never sent to a lab that only an earlier `login` named.
        self._logins = None if self._given else SavedLogins(environment)
        url = url or environment.get("APPIUM_MCP_URL") or environment.get("APPIUM_MCP_PUBLIC_URL")
        self.url = _endpoint(url or (self._logins and self._logins.last_url()) or DEFAULT_ORIGIN)
        self._argument = environment.get("APPIUM_MCP_AUTH_ARG", "authToken")
        self._header = environment.get("APPIUM_MCP_AUTH_GATEWAY_HEADER", "authorization")
        self._transport = Transport(self.url)

    @property
    def origin(self) -> str:
        return urlsplit(self.url)._replace(path="", query="", fragment="").geturl()

    @property
    def token(self) -> str:
        """APPIUM_MCP_TOKEN, or else the token from `login` at this origin, renewed if it is due."""
        return self._logins.token_for(self.origin) if self._logins else self._given

    async def exchange_job_token(self) -> float | None:
        """Swaps a CI job's token for one that outlasts it, and gives that one's life in seconds.

        Any other credential stays as it is, and so does one that the lab will not exchange.
        """
        if not self._given or self._given.startswith(("ak_", "st_")):
            return None
        try:
            if (await self.call_within_rate("auth_whoami", {})).data["kind"] != "service":
                return None
            issued = await self.call_within_rate("auth_login", {"apiKey": self._given})
        except (CallFailed, UsageError) as error:
            if isinstance(error, CallFailed) and error.code == "unavailable":
                raise
            return None
        self._given, self._has_job_token = issued.data["sessionToken"], True
        return datetime.fromisoformat(issued.data["expiresAt"]).timestamp() - time.time()

    async def end_job_token(self) -> None:
        if self._has_job_token:
            with suppress(CallFailed):  # It expires in any case.
                await self.call("auth_logout", {})

    async def tools(self) -> list[Json]:
        return list((await self._request("tools/list", {}))["tools"])

    async def call(
        self, tool: str, arguments: Json, on_progress: Callable[[str], None] | None = None
    ) -> Reply:
        """Raises CallFailed with the tool's error."""
        if not re.fullmatch(r"[\w.-]+", tool, re.ASCII):
            raise UsageError("The tool's name comes first. `appium-mcp-auth tools` lists them.")
        params = {"name": tool, "arguments": arguments}
        result = await self._request("tools/call", params, on_progress)
        if exchanges := result.get("_meta", {}).get(EXCHANGES_KEY):
            self._exchanges += [{"tool": tool, **each} for each in exchanges]
        reply = Reply.of(result)
        if result.get("isError"):
            error = _error_in(reply.text.encode()) or {"code": "internal", "message": reply.text}
            raise self._failure(error, (reply.told_facts or {}).get("cause", ""))
        return reply

    async def call_within_rate(self, tool: str, arguments: Json) -> Reply:
        """A call that is refused for its rate has not run, so it is safe to send again."""
        for _ in range(_RATE_LIMIT_TRIES):
            try:
                return await self.call(tool, arguments)
            except CallFailed as failed:
                if failed.code != "rate_limited" or not failed.retryable:
                    raise
                await asyncio.sleep((failed.retry_after_ms or 1000) / 1000)
        return await self.call(tool, arguments)

    async def mark_result(self, session_id: str, status: str, reason: str, name: str = "") -> None:
        """As a suite does, through the WebDriver endpoint."""
        result = {"status": status, "reason": reason, "name": name}
        script = {"script": "lab: result", "args": [result]}
        await self.command(session_id, "POST", "execute/sync", script)

    async def command(
        self, session_id: str, method: str, route: str, parameters: Json | None = None
    ) -> Any:
        """A WebDriver command's value. Raises CallFailed."""
        path = f"/wd/hub/session/{quote(session_id, safe='')}/{route}".rstrip("/")
        body = b"" if parameters is None else json.dumps(parameters).encode()
        headers = _JSON | {"Authorization": f"Bearer {await self.fresh_token()}"}
        for _ in range(_RATE_LIMIT_TRIES):
            async with self._transport.request(method, path, headers, body) as response:
                answer = await response.read()
            if response.status != HTTPStatus.TOO_MANY_REQUESTS:
                break
            await asyncio.sleep(1)
        code = "unavailable" if response.status in _LAB_IS_AWAY else "not_allowed"
        message = f"The server answered HTTP {response.status}."
        match _parsed(answer):
            case {"value": value} if response.status == HTTPStatus.OK:
                return value
            case {"value": {"error": str(name), "message": str(said)}}:
                message = f"{message} {said}"
                if name == "invalid session id":
                    code = "session_ended"
                elif response.status not in (*_LAB_IS_AWAY, *_REFUSALS):
                    code = "device_error"
        raise CallFailed(code, message)

    def take_exchanges(self) -> list[Json]:
        """What the calls since the last time sent to Appium and got back, masked by the server."""
        taken, self._exchanges = self._exchanges, []
        return taken

    async def put(self, link: str, chunks: Iterable[bytes], size: int) -> Json:
        headers = {"Content-Length": str(size), "Content-Type": "application/octet-stream"}
        return dict(json.loads(await self._transfer("PUT", link, headers, chunks)))

    async def get(self, link: str) -> bytes:
        return await self._transfer("GET", link, {}, b"")

    async def post(self, path: str, document: Json) -> bytes:
        return await self._transfer("POST", path, _JSON, json.dumps(document).encode())

    async def _transfer(
        self, method: str, link: str, headers: Mapping[str, str], body: bytes | Iterable[bytes]
    ) -> bytes:
        """At the address that is known to work from here, whatever origin the link names."""
        async with self._transport.request(method, urlsplit(link).path, headers, body) as response:
            answer = await response.read()
        if response.status >= 300:
            raise self._failure(error) if (error := _error_in(answer)) else self._not_mcp(response)
        return answer

    async def fresh_token(self) -> str:
        """Renewing a saved sign-in waits for a lock and for its provider."""
        return await asyncio.to_thread(lambda: self.token) if self._logins else self._given

    async def _request(
        self, method: str, params: Json, on_progress: Callable[[str], None] | None = None
    ) -> Json:
        meta: Json = {
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientCapabilities": {},
            **self._asked_for,
        }
        headers = _JSON | {
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": REVISION,
            "Mcp-Method": method,
        }
        if "name" in params:
            headers["Mcp-Name"] = params["name"]
        if token := await self.fresh_token():
            meta[self._argument], headers[self._header] = token, f"Bearer {token}"
        if on_progress:
            meta["progressToken"] = 1
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": meta}}
        path = urlsplit(self.url)._replace(scheme="", netloc="", fragment="").geturl()
        async with (
            self._transport.request("POST", path, headers, json.dumps(body).encode()) as response,
            aclosing(_messages(response)) as messages,
        ):
            async for message in messages:
                match message:
                    case {"result": dict(result)}:
                        return result
                    case {"error": {"data": {"code": str()} as error}}:
                        raise self._failure(dict(error))
                    case {"error": {"code": int(code), "message": str(text)}}:
                        if code == _INVALID_PARAMS:
                            raise UsageError(text)
                        raise CallFailed("not_allowed", text)
                    case {"params": {"message": str(text)}} if on_progress:
                        on_progress(text)
                    case {"method": str()}:
                        pass
                    case _:
                        raise self._not_mcp(response)
            raise ConnectionError("no answer came")

    def _failure(self, error: Json, cause: str = "") -> CallFailed:
        if error["code"] == "missing_credential" and not self.token:
            message = "Set APPIUM_MCP_TOKEN to your key, or run `appium-mcp-auth login`."
            return CallFailed.from_json({**error, "message": message})
        failed = CallFailed.from_json(error)
        failed.cause = cause or failed.cause
        return failed

    def _not_mcp(self, response: Exchange) -> CallFailed:
        return CallFailed(
            "unavailable",
            f"{self.url} answered HTTP {response.status}, and not in MCP. "
            "Check that APPIUM_MCP_URL is the URL that the server printed.",
        )


def _endpoint(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.username or not re.fullmatch(r"[!-~]+", url):
        raise UsageError(
            f"APPIUM_MCP_URL or --url must be a URL with no login, such as {DEFAULT_ORIGIN}/sse."
        )
    return parts._replace(path=parts.path.rstrip("/") or "/mcp").geturl()


async def _messages(response: Exchange) -> AsyncGenerator[object]:
    if not response.is_event_stream:
        yield _parsed(await response.read())
        return
    unfinished = bytearray()
    while chunk := await response.read_chunk():
        unfinished += chunk
        if b"\n" in chunk:
            *lines, unfinished = unfinished.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    yield _parsed(bytes(line.removeprefix(b"data:")))


def _parsed(content: bytes) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _error_in(content: bytes) -> Json | None:
    match _parsed(content):
        case {"error": {"code": str(), "message": str()} as error}:
            return dict(error)
    return None
