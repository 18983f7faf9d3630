"""The keys of the inventory file's tables, and what each may hold."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)

from appium_mcp_base.identity import check_caller_label
from appium_mcp_base.urls import parse_http_url
from appium_mcp_devices.capabilities.allowed import APP_ID
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.system_apps import is_agent

HOST_NAME = r"[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?"
"""Of a joined host."""
MAX_SLOTS = 1000


def http_url(text: str) -> str:
    if parse_http_url(text) is None:
        raise ValueError("must be a URL that starts with http:// or https://")
    return text


def _command_name(text: str) -> str:
    """As a refusal spells it, from however it was typed."""
    if route := re.fullmatch(r"(?i)(GET|POST|DELETE)\s+/?([\w*./-]+)", text.strip()):
        return f"{route[1].upper()} {route[2].rstrip('/')}"
    if script := re.fullmatch(r"(\w+)\s*:\s*(\w+)", text.strip()):
        return f"{script[1].lower()}: {script[2]}"
    raise ValueError("must be like 'mobile: shell' or 'POST appium/execute_driver'")


def _app_id(text: str) -> str:
    if not APP_ID.fullmatch(text.replace("*", "x")) or is_agent(text):
        raise ValueError(
            "must be an app id such as com.example.app or a pattern such as com.example.*, "
            "and not one of Appium's own"
        )
    return text


def _on_a_host(name: str) -> str:
    if not re.fullmatch(rf"\w[\w.-]*@{HOST_NAME}", name):
        raise ValueError("must be a joined device's whole name, such as pixel-8@mac-1")
    return name


def _joined_host(name: str) -> str:
    if not re.fullmatch(HOST_NAME, name := name.removesuffix(".joined")):
        raise ValueError("must be one joined host's name, such as mac-1")
    return name


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Url = Annotated[str, AfterValidator(http_url)]
AppId = Annotated[str, AfterValidator(_app_id)]
Labels = list[Annotated[str, AfterValidator(check_caller_label)]]
Step = Annotated[
    Literal["apps", "clipboard", "location", "proxy", "screen"], BeforeValidator(_folded)
]
Hook = Literal[
    "boot", "shutdown", "restart", "is_on", "set_proxy", "clear_proxy", "get_proxy", "reset"
]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    capabilities: dict[str, JsonValue] = {}
    allow: Labels | None = None
    tags: list[str] = []
    allow_install: bool | None = None


class ServerTable(Table):
    url: Url
    host: Annotated[str, Field(min_length=1)] | None = None
    attach: bool = False
    slots: Annotated[int, Field(ge=0, le=MAX_SLOTS)] = 0
    ca_file: Path | None = None
    artifact_url: Url | None = None


class DeviceTable(Table):
    server: str
    platform: Platform
    udid: Annotated[str, Field(min_length=1)] | None = None
    model: str | None = None
    reset: list[Step] | None = None
    clear_data: list[AppId] = []
    keep_data: list[AppId] = []
    warm: bool | None = None
    allow_adb: bool | None = None
    hooks: dict[Hook, Annotated[list[str], Field(min_length=1)]] = {}


class AllowanceTable(BaseModel, extra="forbid", str_strip_whitespace=True):
    allow: Annotated[Labels, Field(min_length=1)]
    commands: list[Annotated[str, AfterValidator(_command_name)]] = []
    capabilities: list[Annotated[str, AfterValidator(lambda it: it.removeprefix("appium:"))]] = []


class JoinedRule(BaseModel, extra="forbid", str_strip_whitespace=True):
    """Who may use the joined devices that it names. Names are case folded."""

    allow: Labels
    devices: list[Annotated[str, BeforeValidator(_folded), AfterValidator(_on_a_host)]] = []
    hosts: list[Annotated[str, BeforeValidator(_folded), AfterValidator(_joined_host)]] = []
    tags: list[Annotated[str, BeforeValidator(_folded)]] = []

    @model_validator(mode="after")
    def _is_not_emptied(self) -> Self:
        """Taking the last name out of a table must not widen it to every device."""
        if self.model_fields_set - {"allow"} and not (self.devices or self.hosts or self.tags):
            raise ValueError("names nothing; remove the table, or the empty list to mean all")
        return self
