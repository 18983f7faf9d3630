"""The inventory file."""

import re
import ssl
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError
from yarl import URL

from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.capabilities.requested import flatten
from appium_mcp_devices.inventory.entries import (
    RESET_STEPS,
    AppiumServer,
    Device,
    Inventory,
)
from appium_mcp_devices.inventory.tables import (
    AllowanceTable,
    DeviceTable,
    JoinedRule,
    ServerTable,
    Table,
)
from appium_mcp_devices.platforms import Platform

MAX_FILE_BYTES = 4 * 2**20

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_all_fields = attrgetter(*(each.name for each in fields(Device)))
_OFTEN_ALIKE = ("tags", "allow", "capabilities", "hooks")

Entry = TypeVar("Entry", bound=BaseModel)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError([f"{path} cannot be read: {error.strerror}."]) from error
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError([f"{path} is over {MAX_FILE_BYTES >> 20} MB. Is it the inventory?"])
    return content


def parse_inventory(
    content: bytes, path: Path, environment: Mapping[str, str], before: Inventory | None = None
) -> Inventory:
    """Raises ConfigError with every problem. None quotes a value, which might be a secret.

    What is as it was `before` stays the same object, and so is no difference.
    """
    try:
        tables = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigError([f"{path} is not UTF-8. Save it as UTF-8."]) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError([f"{path} is not valid TOML: {error}."]) from None
    reader = _Reader(
        path, environment, {each.name: each for each in before.devices} if before else {}
    )
    inventory = reader.read(tables)
    if reader.problems:
        raise ConfigError(reader.problems)
    return inventory


@dataclass
class _Reader:
    path: Path
    environment: Mapping[str, str]
    before: Mapping[str, Device]
    problems: list[str] = field(default_factory=list)
    _values: dict[str, Any] = field(default_factory=dict)

    def read(self, tables: dict[str, Any]) -> Inventory:
        for name in tables.keys() - {"servers", "devices", "webdriver", "joined"}:
            known = "[servers.NAME], [devices.NAME], [webdriver.NAME] and [joined.NAME]"
            self._note(name, f"is unknown; the tables are {known}")
        entries = dict(self._entries(tables, "servers", ServerTable))
        servers = {name: self._server(name, entry) for name, entry in entries.items()}
        devices = [
            self._reused(_slot(servers[name], entry, number + 1))
            for name, entry in entries.items()
            for number in range(entry.slots)
        ]
        for name, entry in self._entries(tables, "devices", DeviceTable):
            self._check_device(f"devices.{name}", entry, tables.get("servers"))
            if entry.server in servers:
                device = _device(name, entry, servers[entry.server], entries[entry.server])
                devices.append(self._reused(device))
        first_at: dict[tuple[str, str], Device] = {}
        for device in devices:
            if device.clear_data and device.platform is Platform.GENERAL:
                self._note(f"devices.{device.name}.clear_data", "works only on Android and iOS")
            first = first_at.setdefault((device.server.address, device.key), device)
            if first is not device:
                self._note(f"devices.{device.name}", f"is the same phone as '{first.name}'")
        restricted = {each.key: each.name for each in devices if each.allow is not None}
        for device in devices:
            if device.allow is None and (other := restricted.get(device.key)):
                opens = f"is missing, which would open '{other}', the same phone, to every caller"
                self._note(f"devices.{device.name}.allow", opens)
        joined = tuple(rule for _, rule in self._entries(tables, "joined", JoinedRule))
        if not (devices or joined or self.problems):
            self._note("devices", "is empty; add a [devices.NAME] table, or slots to a server")
        webdriver = tuple(rule for _, rule in self._entries(tables, "webdriver", AllowanceTable))
        return Inventory(tuple(servers.values()), tuple(devices), None, webdriver, joined)

    def _reused(self, read: Device) -> Device:
        """An unchanged device stays the same object. New ones share their equal values."""
        old = self.before.get(read.name)
        # Python takes 0 for false, and Appium does not.
        same_types = old and repr(old.capabilities) == repr(read.capabilities)
        if old and same_types and _all_fields(old) == _all_fields(read):
            return old
        values = {name: getattr(read, name) for name in _OFTEN_ALIKE}
        return replace(read, **{n: self._values.setdefault(repr(v), v) for n, v in values.items()})

    def _entries(
        self, tables: dict[str, Any], section: str, model: type[Entry]
    ) -> Iterator[tuple[str, Entry]]:
        named = tables.get(section, {})
        if not isinstance(named, dict):
            self._note(section, f"must be tables named [{section}.NAME]")
            return
        for name, table in named.items():
            where = f"{section}.{name}"
            try:
                yield name.strip(), model.model_validate(self._expanded(table, where))
            except ValidationError as error:
                known = f"is unknown; the keys are {', '.join(model.model_fields)}"
                for each in error.errors():
                    self._note(
                        ".".join((where, *map(str, each["loc"]))),
                        known
                        if each["type"] == "extra_forbidden"
                        else each["msg"].removeprefix("Value error, "),
                    )

    def _expanded(self, value: Any, where: str) -> Any:
        if isinstance(value, dict):
            return {key: self._expanded(each, f"{where}.{key}") for key, each in value.items()}
        if isinstance(value, list):
            return [self._expanded(each, where) for each in value]
        if not isinstance(value, str):
            return value

        def variable(found: re.Match[str]) -> str:
            if found[1] not in self.environment:
                self._note(where, f"uses ${{{found[1]}}}, which is not set")
            text = self.environment.get(found[1], "unset")
            # A password may hold characters that would end the login part of a URL.
            in_login = where.endswith(".url") and "@" in value[found.end() :]
            return quote(text, safe="") if in_login else text

        return _VARIABLE.sub(variable, value)

    def _server(self, name: str, entry: ServerTable) -> AppiumServer:
        ca_file = entry.ca_file and self.path.parent / entry.ca_file.expanduser()
        if ca_file:
            try:
                ssl.create_default_context(cafile=ca_file)
            except OSError:
                self._note(f"servers.{name}.ca_file", "is not a readable PEM certificate file")
        self._check_capabilities(f"servers.{name}", entry)
        return AppiumServer(
            name, URL(entry.url), entry.attach, ca_file, entry.artifact_url, host_name=entry.host
        )

    def _check_device(self, where: str, entry: DeviceTable, servers: object) -> None:
        if not isinstance(servers, dict) or entry.server not in servers:
            self._note(f"{where}.server", f"names no table [servers.{entry.server}]")
        if entry.udid is None and entry.platform is not Platform.GENERAL:
            self._note(f"{where}.udid", "is required; `appium-mcp-auth discover` prints it")
        self._check_capabilities(where, entry)
        for shared in entry.keep_data:
            if any(fnmatchcase(cleared, shared) for cleared in entry.clear_data):
                self._note(f"{where}.keep_data", f"shares {shared}, which clear_data erases")
        for hook, command in entry.hooks.items():
            known = {"udid", "name"} | ({"host", "port", "proxy"} if hook == "set_proxy" else set())
            for name in set(_PLACEHOLDER.findall(" ".join(command))) - known:
                self._note(f"{where}.hooks.{hook}", f"has {{{name}}}, which nothing fills in")
        if "set_proxy" in entry.hooks and "clear_proxy" not in entry.hooks:
            self._note(f"{where}.hooks", "has set_proxy without clear_proxy, which a reset needs")

    def _check_capabilities(self, where: str, entry: Table) -> None:
        if "udid" in flatten(entry.capabilities):
            self._note(f"{where}.capabilities", "sets the udid; use the device's own `udid` key")

    def _note(self, where: str, problem: str) -> None:
        self.problems.append(f"{self.path}: {where}: {problem}.")


def _slot(server: AppiumServer, entry: ServerTable, number: int) -> Device:
    return Device(
        name=f"{server.name}#{number}",
        server=server,
        platform=None,
        tags=frozenset(entry.tags),
        allow=None if entry.allow is None else frozenset(entry.allow),
        capabilities=flatten(entry.capabilities),
        reset=(),
        dedicated=True,
        allow_install=entry.allow_install,
    )


def _device(name: str, entry: DeviceTable, server: AppiumServer, inherited: ServerTable) -> Device:
    allow = inherited.allow if entry.allow is None else entry.allow
    may_install = inherited.allow_install if entry.allow_install is None else entry.allow_install
    is_a_phone = entry.udid is not None and entry.platform is not Platform.GENERAL
    return Device(
        name=name,
        server=server,
        platform=entry.platform,
        udid=entry.udid,
        model=entry.model,
        tags=frozenset((*inherited.tags, *entry.tags)),
        allow=None if allow is None else frozenset(allow),
        capabilities=flatten(inherited.capabilities) | flatten(entry.capabilities),
        reset=RESET_STEPS if entry.reset is None else tuple(entry.reset),
        dedicated=True,
        allow_adb=entry.allow_adb,
        warm=is_a_phone and (not server.attach if entry.warm is None else entry.warm),
        clear_data=tuple(entry.clear_data),
        keep_data=tuple(entry.keep_data),
        hooks={hook: tuple(command) for hook, command in entry.hooks.items()},
        allow_install=may_install,
    )
