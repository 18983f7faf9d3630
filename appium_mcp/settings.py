"""The server's settings: APPIUM_MCP_* variables, and the flags that win over them."""

import re
import socket
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
)

from appium_mcp.receivers import check_receiver
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import ConfigError
from appium_mcp_base.extras import missing_extra

# BrowserStack, LambdaTest, TestingBot, Sauce Labs and Kobiton name the apps that they store so.
_CLOUD_APP = re.compile(r"(?:(?:bs|lt|tb)://|storage:|kobiton-store:)[\w .=+()-]{0,255}", re.ASCII)


def is_cloud_app(app: str) -> bool:
    """Whether it is a device cloud's name for a stored app, or the start of one."""
    return _CLOUD_APP.fullmatch(app.strip()) is not None


def _url(*schemes: str, unless: Callable[[str], bool] | None = None) -> AfterValidator:
    def check(text: str) -> str:
        if unless and unless(text):
            return text
        try:
            parts = urlsplit(text)
            usable = parts.scheme in schemes and (parts.hostname or parts.path) and parts.port != 0
        except ValueError:
            usable = False
        if not usable or (parts.scheme != "unix" and not parts.hostname):
            raise ValueError(f"must be a URL that starts with {schemes[0]}://")
        return text

    return AfterValidator(check)


def _origin(text: str) -> str:
    parts = urlsplit(text)
    if parts.path.strip("/") or parts.query or parts.username:
        raise ValueError("must be an origin, such as https://phones.example.com, with no path")
    return f"{parts.scheme}://{parts.netloc}"


def _comma_list(value: object) -> object:
    words = [value] if isinstance(value, str) else value
    if not isinstance(words, list | tuple):
        return value
    return [part.strip() for word in words for part in word.split(",") if part.strip()]


def _words(value: object) -> object:
    return value.split() if isinstance(value, str) else value


def _network(text: str) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise ValueError("must be an address or a network, such as 10.0.0.0/8") from None


def _bucket(url: str) -> str:
    if not re.fullmatch(r"s3://[\w.-]+(/[\w.=-]+)*/?", url):
        raise ValueError("must be like s3://bucket/prefix")
    if find_spec("obstore") is None:
        raise ValueError(f"needs {missing_extra('s3')}")
    return url.rstrip("/")


def _folder(path: Path) -> Path:
    if not path.is_dir():
        raise ValueError("must be a folder that exists")
    return path


def _endpoint(text: str) -> str:
    path = "/" + text.strip("/")
    if not path[1:].replace("/", "").replace("-", "").replace("_", "").isalnum():
        raise ValueError("must be a path of letters and digits, such as /sse")
    if path.split("/")[1] in ("health", "ready", "links", "static", "wd", "hosts"):
        raise ValueError("is a route that the server needs for itself")
    return path


HttpUrl = Annotated[str, _url("http", "https")]
AppPrefix = Annotated[str, _url("http", "https", unless=is_cloud_app)]
Origin = Annotated[HttpUrl, AfterValidator(_origin)]
Receiver = Annotated[str, AfterValidator(check_receiver)]
Port = Annotated[int, Field(ge=0, le=65535)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Commas = BeforeValidator(_comma_list)
Lowered = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    home: UserPath = Field(default_factory=lambda: user_data_path("appium-mcp-auth"))
    store: Annotated[str, _url("redis", "rediss", "unix")] | None = Field(None, repr=False)
    secrets_key: Annotated[str, Field(min_length=32)] | None = Field(None, repr=False)
    inventory: UserPath | None = None
    capabilities_config: UserPath | None = None
    appium_url: HttpUrl = Field("http://127.0.0.1:4723", repr=False)
    public_url: Origin | None = None
    replica_url: Origin | None = None
    idle_timeout_ms: PositiveInt = 600_000
    max_session_ms: PositiveInt = 4 * 3_600_000
    command_timeout_ms: PositiveInt = 120_000
    reaction_ms: PositiveInt = 2000
    start_timeout_ms: PositiveInt = 600_000
    app_urls: Annotated[tuple[AppPrefix, ...], Commas] = ()
    web_urls: Annotated[tuple[HttpUrl, ...], Commas] = ()
    chromedriver: Literal["download"] | UserPath | None = Field(None, union_mode="left_to_right")
    queue: Annotated[Literal["arrival", "fair"], Lowered] = "arrival"
    require_session_id: Annotated[Literal["services", "all", "none"], Lowered] = "services"
    artifact_store: Annotated[str, AfterValidator(_bucket)] | None = None
    artifact_max_mb: PositiveInt = 2048
    artifact_quota_mb: PositiveInt = 10_240
    artifact_ttl_ms: PositiveInt = 24 * 3_600_000
    history_days: Annotated[float, Field(gt=0, le=36_500)] = 90
    history_screens: Annotated[int, Field(ge=0, le=10_000)] = 200
    notify: Annotated[tuple[Receiver, ...], BeforeValidator(_words)] = Field((), repr=False)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Lowered] = "info"
    toolsets: Annotated[tuple[Annotated[str, Lowered], ...], Commas] = ()
    read_only: bool = False
    docs_enabled: bool = False
    docs_folder: Annotated[UserPath, AfterValidator(_folder)] | None = None
    allow_origin: Annotated[tuple[Origin, ...], Commas] = ()
    trust_proxy: Annotated[tuple[Annotated[str, AfterValidator(_network)], ...], Commas] = ()

    host: str = "127.0.0.1"
    port: Port = 8080
    endpoint: Annotated[str, AfterValidator(_endpoint)] = "/sse"
    tls_cert: UserPath | None = None
    tls_key: UserPath | None = None
    metrics_port: Port | None = None

    @property
    def replica_origin(self) -> str:
        """Where the other replicas reach this one, and no load balancer is in between."""
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        return self.replica_url or self.model_copy(update={"host": host, "public_url": None}).origin

    @property
    def origin(self) -> str:
        """Where clients reach this server."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        scheme = "https" if self.tls_cert else "http"
        return self.public_url or f"{scheme}://{f'[{host}]' if ':' in host else host}:{self.port}"


# Kubernetes sets APPIUM_MCP_PORT for a service of that name, so these are not read as variables.
_FLAGS_ONLY = ("host", "port", "endpoint", "tls_cert", "tls_key", "metrics_port")
VARIABLES = {
    field: field.upper() if field == "capabilities_config" else f"APPIUM_MCP_{field.upper()}"
    for field in Settings.model_fields
    if field not in _FLAGS_ONLY
}


def read_settings(environment: Mapping[str, str], **flags: Any) -> tuple[Settings, list[str]]:
    """What could be read, and a problem for everything else. A flag that is None was not given."""
    given = {
        field: (name, environment[name]) for field, name in VARIABLES.items() if name in environment
    }
    given |= {
        field: ("--" + field.replace("_", "-"), value)
        for field, value in flags.items()
        if value is not None
    }
    values, problems = {}, []
    for field, (name, value) in given.items():
        try:
            Settings.model_validate({field: value})
            values[field] = value
        except ValidationError as error:
            problems.append(f"{name}: {error.errors()[0]['msg'].removeprefix('Value error, ')}.")
    return Settings.model_validate(values), problems


def load_settings(**flags: Any) -> Settings:
    """From the environment over `./.env`. Raises ConfigError."""
    settings, problems = read_settings(read_environment(), **flags)
    if problems:
        raise ConfigError(problems)
    return settings
