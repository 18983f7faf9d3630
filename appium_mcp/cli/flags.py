"""Flags that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

Flag = Annotated[bool, Parameter(negative=())]
AsJson = Annotated[bool, Parameter(name="--json", negative=())]
Words = Annotated[list[str] | None, Parameter(negative=())]
LabUrl = Annotated[str | None, Parameter(help="The server's URL, in place of APPIUM_MCP_URL.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Listening:
    host: str | None = None
    """Address to listen on. Default: 127.0.0.1."""
    port: int | None = None
    """Default: 8080."""
    endpoint: str | None = None
    """Path of the MCP endpoint; /mcp answers too. Default: /sse."""
    allow_origin: Words = None
    """Web origins that may call from a browser, with commas between."""
    trust_proxy: Words = None
    """Addresses or networks of the proxies whose X-Forwarded-For is believed."""
    tls_cert: Path | None = None
    """PEM certificate chain, to serve HTTPS."""
    tls_key: Path | None = None
    """Its private key."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Offering:
    inventory: Path | None = None
    """The file that lists Appium servers and devices."""
    read_only: Annotated[bool | None, Parameter(negative=())] = None
    """Serve only the calls that change nothing."""
    toolsets: Words = None
    """Offer only these toolsets, such as core,files."""
    metrics_port: int | None = None
    """Serve Prometheus metrics on this port."""
