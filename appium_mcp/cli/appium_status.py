"""Asking an Appium server how it is, and telling its ways of failing apart."""

import socket
import ssl
from dataclasses import dataclass
from typing import Any

from appium_mcp_base.errors import CallError
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.webdriver import AppiumConnection, NotSent, Timeouts
from appium_mcp_devices.webdriver.http_client import HttpClient, ProxyRefused, Stream
from appium_mcp_devices.webdriver.proxies import proxy_for

TIMEOUT_SECONDS = 3
_GRID_PATH = "/wd/hub"
_MEND_PROXY = "Correct HTTPS_PROXY or HTTP_PROXY, or add this host to NO_PROXY."


@dataclass(frozen=True, slots=True)
class AppiumStatus:
    listening: bool
    problem: str | None = None
    remedy: str | None = None
    version: str | None = None


class _NotingStatus(AppiumConnection):
    """A caller's error leaves out the HTTP status, which is what an operator needs."""

    status: int | None = None

    async def request(
        self, method: str, path: str, data: bytes | None, take: Any, **options: Any
    ) -> Any:
        async def noting(response: Stream) -> Any:
            self.status = response.status
            return await take(response)

        return await super().request(method, path, data, noting, **options)


async def ask_status(server: AppiumServer) -> AppiumStatus:
    async with HttpClient() as http:
        connection = _NotingStatus(server, http, Timeouts())
        try:
            return AppiumStatus(listening=True, version=await _version(connection))
        except CallError as error:
            if (status := connection.status) is None:
                return _silent(server, error)
        if status == 404 and (path := await _other_path(server, http)) is not None:
            return AppiumStatus(
                True,
                f"Appium at {server.address} serves another path than that.",
                f"End its URL in {path}." if path else f"Take {server.url.path} off its URL.",
            )
    if status in (401, 403):
        return AppiumStatus(
            True,
            f"{server.address} refuses the login (HTTP {status}).",
            "Correct the user and password in its URL.",
        )
    return AppiumStatus(
        True,
        f"What answers at {server.address} is not a working Appium (HTTP {status}).",
        "Stop that program, or correct the URL (APPIUM_MCP_APPIUM_URL, or the inventory's).",
    )


async def _version(connection: AppiumConnection) -> str | None:
    match await connection.send("GET", "/status", timeout=TIMEOUT_SECONDS, read=True):
        case {"build": {"version": str(version)}}:
            return version[:40]
    return None


async def _other_path(server: AppiumServer, http: HttpClient) -> str | None:
    """Appium 1 and Selenium Grid serve /wd/hub; later Appiums serve the root."""
    path = "" if server.url.path.strip("/") else _GRID_PATH
    other = AppiumServer(server.name, server.url.with_path(path), ca_file=server.ca_file)
    try:
        await _version(AppiumConnection(other, http, Timeouts()))
    except CallError:
        return None
    return path


def _silent(server: AppiumServer, error: CallError) -> AppiumStatus:
    where = server.address
    match error.__cause__:
        case ssl.SSLCertVerificationError() as cause:
            problem = f"The certificate of {where} is not trusted ({cause.verify_message})."
            return AppiumStatus(True, problem, "Name its authority with ca_file in the inventory.")
        case ProxyRefused() as cause:
            problem = f"The proxy refuses to connect to {where} (HTTP {cause.status})."
            return AppiumStatus(False, problem, _MEND_PROXY)
        case _ if isinstance(error, NotSent) and proxy_for(server.url):
            return AppiumStatus(False, f"{where} cannot be reached through the proxy.", _MEND_PROXY)
        case ssl.SSLError():
            return AppiumStatus(True, f"{where} does not speak TLS.", "Use http:// in its URL.")
        case socket.gaierror():
            problem = f"The name {server.url.host} does not resolve."
            return AppiumStatus(False, problem, "Correct the host in its URL.")
        case TimeoutError():
            problem = f"{where} gave no answer in {TIMEOUT_SECONDS} s."
            return AppiumStatus(True, problem, "Restart Appium, and check any firewall between.")
        case _ if isinstance(error, NotSent):
            remedy = (
                "Start Appium, or let `appium-mcp-auth up` run one for the attached phones."
                if server.is_on_this_host
                else "Start Appium there, on an --address that this host can reach."
            )
            return AppiumStatus(False, f"Nothing listens at {where}.", remedy)
    problem = f"{where} closed the connection without an answer."
    return AppiumStatus(True, problem, "Check that it is Appium, and whether it needs https://.")
