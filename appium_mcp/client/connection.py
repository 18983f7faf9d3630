"""MCP requests over HTTP, in the revision that has no handshake and cancels on a disconnect."""

import base64
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from ssl import SSLCertVerificationError
from typing import Any, Self
from urllib import request
from urllib.error import URLError
from urllib.parse import quote, urlsplit

from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.saved_logins import SavedLogins
from appium_mcp_base.result import FACTS_KEY, Facts
from appium_mcp_base.urls import is_loopback

DEFAULT_ORIGIN = "http://127.0.0.1:8080"
REVISION = "2026-07-28"
SILENCE_SECONDS = 120
"""The server sends a keep-alive every ten seconds, however long a call takes."""
MAX_REPLY_BYTES = 256 * 2**20

Json = dict[str, Any]

_INVALID_PARAMS = -32602
_RATE_LIMIT_TRIES = 20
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
            raise CallFailed.of("not_supported", message)
        return self.told_facts


class McpClient:
    """The credential goes in the header and in the message, so that either port accepts it."""

    def __init__(
        self,
        environment: Mapping[str, str],
        url: str | None = None,
        *,
        keep_exchanges: bool = False,
    ) -> None:
        self._keep_exchanges = keep_exchanges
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
        # No handler for redirects, which would carry the credential elsewhere.
        self._opener = request.OpenerDirector()
        secure = self.url.startswith("https:")
        self._opener.add_handler(request.HTTPSHandler() if secure else request.HTTPHandler())
        if secure and not is_loopback(urlsplit(self.url).hostname):
            self._opener.add_handler(request.ProxyHandler())

    @property
    def origin(self) -> str:
        return urlsplit(self.url)._replace(path="", query="", fragment="").geturl()

    @property
    def token(self) -> str:
        """APPIUM_MCP_TOKEN, or else the token from `login` at this origin, renewed if it is due."""
        return self._logins.token_for(self.origin) if self._logins else self._given

    def exchange_job_token(self) -> float | None:
        """Swaps a CI job's token for one that outlasts it, and gives that one's life in seconds.

        Any other credential stays as it is, and so does one that the lab will not exchange.
        """
        if not self._given or self._given.startswith(("ak_", "st_")):
            return None
        try:
            if self.call_within_rate("auth_whoami", {}).data["kind"] != "service":
                return None
            issued = self.call_within_rate("auth_login", {"apiKey": self._given})
        except (CallFailed, UsageError) as error:
            if isinstance(error, CallFailed) and error.code == "unavailable":
                raise
            return None
        self._given, self._has_job_token = issued.data["sessionToken"], True
        return datetime.fromisoformat(issued.data["expiresAt"]).timestamp() - time.time()

    def end_job_token(self) -> None:
        if self._has_job_token:
            with suppress(CallFailed):  # It expires in any case.
                self.call("auth_logout", {})

    def tools(self) -> list[Json]:
        return list(self._request("tools/list", {})["tools"])

    def call(
        self, tool: str, arguments: Json, on_progress: Callable[[str], None] | None = None
    ) -> Reply:
        """Raises CallFailed with the tool's error."""
        if not re.fullmatch(r"[\w.-]+", tool, re.ASCII):
            raise UsageError("The tool's name comes first. `appium-mcp-auth tools` lists them.")
        result = self._request("tools/call", {"name": tool, "arguments": arguments}, on_progress)
        if exchanges := result.get("_meta", {}).get("appiumExchanges"):
            self._exchanges += [{"tool": tool, **each} for each in exchanges]
        reply = Reply.of(result)
        if result.get("isError"):
            error = _error_in(reply.text.encode()) or {"code": "internal", "message": reply.text}
            raise self._failure(error, (reply.told_facts or {}).get("cause", ""))
        return reply

    def call_within_rate(self, tool: str, arguments: Json) -> Reply:
        """A call that is refused for its rate has not run, so it is safe to send again."""
        for _ in range(_RATE_LIMIT_TRIES):
            try:
                return self.call(tool, arguments)
            except CallFailed as failed:
                if failed.code != "rate_limited" or not failed.error.get("retryable"):
                    raise
                time.sleep(failed.error.get("retryAfterMs", 1000) / 1000)
        return self.call(tool, arguments)

    def mark_result(self, session_id: str, status: str, reason: str, name: str = "") -> None:
        """As a suite does, through the WebDriver endpoint."""
        url = self._here(f"/wd/hub/session/{quote(session_id, safe='')}/execute/sync")
        result = {"status": status, "reason": reason, "name": name}
        script = {"script": "lab: result", "args": [result]}
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"}
        for _ in range(_RATE_LIMIT_TRIES):
            with self._open(request.Request(url, json.dumps(script).encode(), headers)) as response:
                if response.status != HTTPStatus.TOO_MANY_REQUESTS:
                    break
            time.sleep(1)
        if response.status != HTTPStatus.OK:
            code = "unavailable" if response.status in _LAB_IS_AWAY else "not_allowed"
            raise CallFailed.of(code, f"The server answered HTTP {response.status}.")

    def take_exchanges(self) -> list[Json]:
        """What the calls since the last time sent to Appium and got back, masked by the server."""
        taken, self._exchanges = self._exchanges, []
        return taken

    def put(self, link: str, chunks: Iterable[bytes], size: int) -> Json:
        headers = {"Content-Length": str(size), "Content-Type": "application/octet-stream"}
        prepared = request.Request(self._here(link), chunks, headers, method="PUT")
        return dict(json.loads(self._transfer(prepared)))

    def get(self, link: str) -> bytes:
        return self._transfer(request.Request(self._here(link)))

    def post(self, path: str, document: Json) -> bytes:
        body, headers = json.dumps(document).encode(), {"Content-Type": "application/json"}
        return self._transfer(request.Request(self._here(path), body, headers))

    def _here(self, link: str) -> str:
        """At the address that is known to work from here, whatever origin the link names."""
        return urlsplit(self.url)._replace(path=urlsplit(link).path, query="").geturl()

    def _transfer(self, prepared: request.Request) -> bytes:
        with self._open(prepared) as response:
            body = response.read(MAX_REPLY_BYTES)
            if response.status >= 300:
                raise CallFailed(_error_in(body) or self._not_mcp(response).error)
            return body

    def _request(
        self, method: str, params: Json, on_progress: Callable[[str], None] | None = None
    ) -> Json:
        meta: Json = {
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientCapabilities": {},
            FACTS_KEY: True,
        }
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": REVISION,
            "Mcp-Method": method,
        }
        if "name" in params:
            headers["Mcp-Name"] = params["name"]
        if token := self.token:
            meta[self._argument], headers[self._header] = token, f"Bearer {token}"
        if self._keep_exchanges:
            meta["appiumExchanges"] = True
        if on_progress:
            meta["progressToken"] = 1
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": meta}}
        with self._open(request.Request(self.url, json.dumps(body).encode(), headers)) as response:
            for message in _messages(response):
                match message:
                    case {"result": dict(result)}:
                        return result
                    case {"error": {"data": {"code": str()} as error}}:
                        raise self._failure(dict(error))
                    case {"error": {"code": int(code), "message": str(text)}}:
                        if code == _INVALID_PARAMS:
                            raise UsageError(text)
                        raise CallFailed.of("not_allowed", text)
                    case {"params": {"message": str(text)}} if on_progress:
                        on_progress(text)
                    case {"method": str()}:
                        pass
                    case _:
                        raise self._not_mcp(response)
            raise ConnectionError("no answer came")

    @contextmanager
    def _open(self, prepared: request.Request) -> Iterator[HTTPResponse]:
        try:
            with self._opener.open(prepared, timeout=SILENCE_SECONDS) as response:
                yield response
        except URLError as error:
            if isinstance(error.reason, SSLCertVerificationError):
                raise CallFailed.of(
                    "unavailable",
                    f"The certificate of {self.url} is not trusted ({error.reason.verify_message})."
                    " For a private authority, set SSL_CERT_FILE to its certificate.",
                ) from None
            cause = getattr(error.reason, "strerror", None) or error.reason
            raise CallFailed.of(
                "unavailable",
                f"Cannot reach {self.url} ({cause}). Start the server with `appium-mcp-auth up`, "
                "or set APPIUM_MCP_URL to its URL.",
                retryable=True,
            ) from None
        except (OSError, HTTPException) as error:
            raise CallFailed.of(
                "unavailable",
                f"The connection to {self.url} broke ({error}). "
                "The call may have run: check before you repeat it.",
            ) from None

    def _failure(self, error: Json, cause: str = "") -> CallFailed:
        if error["code"] == "missing_credential" and not self.token:
            message = "Set APPIUM_MCP_TOKEN to your key, or run `appium-mcp-auth login`."
            return CallFailed({**error, "message": message})
        return CallFailed(error, cause)

    def _not_mcp(self, response: HTTPResponse) -> CallFailed:
        return CallFailed.of(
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


def _messages(response: HTTPResponse) -> Iterator[object]:
    if response.headers.get_content_type() != "text/event-stream":
        yield _parsed(response.read(MAX_REPLY_BYTES))
        return
    while line := response.readline(MAX_REPLY_BYTES):
        if line.startswith(b"data:"):
            yield _parsed(line.removeprefix(b"data:"))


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
