"""What has been decided about one command, and the command as its check sees it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from appium_mcp_devices.commands.installs import Build
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.session import Session

READ = "webdriver.read"
USE = "webdriver.use"
"""Scopes and the audit log know a command by these names when no tool does the same."""


@dataclass(frozen=True, slots=True)
class Command:
    session: Session
    parameters: dict[str, Any]
    """A check may change them. They are what is sent."""
    find_build: Callable[[str, Device], Awaitable[Build]]
    builds: list[Build] = field(default_factory=list)
    """Those that a check has found it to install."""


Check = Callable[[Command], Awaitable[None]]
"""Raises CallError to refuse."""


@dataclass(frozen=True, slots=True)
class Decision:
    like: str = USE
    """The `tool` or `tool.action` that does the same, and whose scopes therefore apply."""
    check: Check | None = None
    refused_because: str | None = None
    is_private: bool = False
    """It may carry a password, which a driver's error would quote."""
    is_slow: bool = False
    installs: bool = False


def passed(like: str, names: str, check: Check | None = None, **more: bool) -> dict[str, Decision]:
    """`names` are separated by commas or line breaks."""
    return dict.fromkeys(_split(names), Decision(like, check, None, **more))


def refused(because: str, names: str) -> dict[str, Decision]:
    return dict.fromkeys(_split(names), Decision(refused_because=because))


def _split(names: str) -> list[str]:
    return [name for each in names.replace("\n", ",").split(",") if (name := each.strip())]
