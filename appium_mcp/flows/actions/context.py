"""What a command is given beside its options."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from appium_mcp.flows.flow import Step
from appium_mcp.flows.phone import FlowPhone
from appium_mcp.flows.variables import Variables
from appium_mcp_base.result import Image


@dataclass
class FlowFiles:
    """Only a flow that runs on its author's machine has these."""

    folder: Path
    """Where its screenshots and recordings go."""
    download: Callable[[str], Awaitable[bytes]]
    upload: Callable[[Path], Awaitable[str]]
    taken: set[str] = field(default_factory=set)
    """The paths that any flow of the run has written, in lower case."""
    saved: dict[Path, Path] = field(default_factory=dict)
    """Where this flow's files went, by the paths that it asked for."""
    recording: Path | None = None


@dataclass
class FlowContext:
    phone: FlowPhone
    variables: Variables
    files: FlowFiles | None = None
    pictures: list[tuple[str, Image]] = field(default_factory=list)
    """Those that the flow took, by name."""
    passwords: set[str] = field(default_factory=set, repr=False)
    """What it typed into a password field, or into what may have been one."""


Action = Callable[[FlowContext, Any, Step], Awaitable[str | None]]
"""It may return a remark for the report, and raises CallError."""
