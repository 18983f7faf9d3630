"""Asking an issuer for a JSON document, such as what it publishes about itself."""

import asyncio
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import orjson

from appium_mcp_auth.oauth.issuer import check_secure_url
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.urls import is_loopback

TIMEOUT_SECONDS = 5
RETRY_SECONDS = 2
MAX_DOCUMENT_BYTES = 1024 * 1024
Metadata = dict[str, Any]


class IssuerFault(Exception):
    """The issuer gave no usable answer. The message is for the log."""

    def __init__(self, message: str, status: int | None = None, body: bytes = b"") -> None:
        super().__init__(message)
        self.status = status
        self.body = body
        """Of a refusal. It may quote a token, so it is not for the log."""


def issuer_unavailable() -> CallError:
    return CallError(
        ErrorCode.UNAVAILABLE,
        "The token's issuer cannot be reached to verify it. Try again shortly with the same token.",
        retry_after_ms=RETRY_SECONDS * 1000,
    )


async def ask_issuer(
    url: str,
    *,
    form: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    ignore_answer: bool = False,
) -> dict[str, Any]:
    """GET, or POST a form. A redirect is a fault, since it could lead away from https."""
    body = bytearray()
    try:
        async with (
            aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
                proxy=await _proxy_for(url),
                headers={"Accept": "application/json", **(headers or {})},
            ) as client,
            client.request("POST" if form else "GET", url, data=form, allow_redirects=False) as got,
        ):
            async for chunk in got.content.iter_any():
                body += chunk
                if len(body) > MAX_DOCUMENT_BYTES:
                    raise IssuerFault(f"{url} sent more than {MAX_DOCUMENT_BYTES} bytes")
            if got.status != 200:
                raise IssuerFault(f"{url} answered HTTP {got.status}", got.status, bytes(body))
        document = {} if ignore_answer else orjson.loads(body)
    except aiohttp.ClientConnectorError as error:
        raise IssuerFault(f"{url}: {error}") from None
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        # Only the kind: these errors may quote an answer, and that may quote the token.
        raise IssuerFault(f"{url}: {type(error).__name__}") from None
    if not isinstance(document, dict):
        raise IssuerFault(f"{url} did not send a JSON object")
    return document


def client_login(client_id: str, secret: str) -> dict[str, str]:
    """RFC 6749, section 2.3.1: both halves are form-encoded first."""
    halves = (quote(half, safe="") for half in (client_id, secret))
    return {"Authorization": aiohttp.encode_basic_auth(*halves)}


async def _proxy_for(url: str) -> str | None:
    """aiohttp's `trust_env` would also put a login from ~/.netrc in the place of ours."""
    host = urlsplit(url).hostname or ""
    proxy = None if is_loopback(host) else getproxies().get("https")
    return None if not proxy or await asyncio.to_thread(proxy_bypass, host) else proxy


async def fetch_metadata(issuer: str) -> Metadata:
    """Raises IssuerFault."""
    metadata = await _document(issuer)
    if metadata.get("issuer") != issuer:
        raise IssuerFault(
            f"{issuer} calls itself {metadata.get('issuer')!r:.200}; `issuer` must be exactly that"
        )
    return metadata


def published_url(metadata: Metadata, name: str) -> str:
    try:
        return check_secure_url(str(metadata.get(name)))
    except ValueError as error:
        raise IssuerFault(f"the {name} that {metadata['issuer']} publishes: {error}") from None


async def _document(issuer: str) -> Metadata:
    """From where OpenID Connect puts it, or else RFC 8414 (sections 3.1 and 5)."""
    parts = urlsplit(issuer.rstrip("/"))
    paths = (
        f"{parts.path}/.well-known/openid-configuration",
        f"/.well-known/oauth-authorization-server{parts.path}",
        f"/.well-known/openid-configuration{parts.path}",
    )
    faults = []
    for path in dict.fromkeys(paths):
        try:
            return await ask_issuer(parts._replace(path=path).geturl())
        except IssuerFault as fault:
            faults.append(fault)
    raise faults[0]
