"""The record that declares a flow's command, and what its action is given.

Options are validated twice: when the flow is read, leaving out what holds `${…}`, and again
with the values in place, just before the command runs.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from appium_mcp.flows.checking import Keys
from appium_mcp.flows.flow import ParsedCommand
from appium_mcp.flows.phone import FlowPhone
from appium_mcp.flows.variables import Variables
from appium_mcp_base.result import Image
from appium_mcp_devices.screen.flow_selectors import FlowSelector


class Options(Keys):
    short: ClassVar[str | None] = None
    """The option that a bare value stands for, as in `inputText: hello`."""

    label: str | None = None
    optional: bool = False


class OnElement(FlowSelector, Options):
    short = "text"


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
    last_picture: Image | None = None
    passwords: set[str] = field(default_factory=set, repr=False)
    """What it typed into a password field, or into what may have been one."""
    step: ParsedCommand = field(init=False, repr=False)
    """The command that is being played, as it was written."""


Action = Callable[[FlowContext, Any], Awaitable[str | None]]
"""It may return a remark for the report, and raises CallError."""
Written = Mapping[str, Any]
"""A step's options as its author wrote them, `${…}` included."""


@dataclass(frozen=True)
class Command:
    options: type[Options]
    action: Action | None
    """None for one that holds other commands or a script, which the engine plays."""
    calls: Sequence[str] = ()
    """The changes that it may make, each as `tool` or `tool.action`. An approver sees them."""
    may_also_call: Callable[[Written], Iterable[str]] = lambda _: ()
    """Those that depend on its options."""
    needs_files: bool = False
    repeats: Mapping[type, Callable[[Any], object]] = field(default_factory=dict)
    """By a typed step's class, the options with which an exported flow repeats it, if it does.

    The exporter itself writes the commands that need a selector, a variable or the flow's app.
    """
