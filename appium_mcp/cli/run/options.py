"""The flags of `run`, and what all parts of one run share."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from appium_mcp.cli.flags import Flag, LabUrl, Words
from appium_mcp.cli.run.builds import Build
from appium_mcp.cli.run.lab_client import LabClient
from appium_mcp.cli.run.progress import RunProgress
from appium_mcp.client.errors import UsageError
from appium_mcp.flows.phone import FIND_SECONDS

_NotNegative = Parameter(validator=validators.Number(gte=0))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    check: Flag = False
    """Only read the flows. It needs no server, and no values for variables."""
    watch: Flag = False
    """Keep one phone, and play a flow again whenever its file is saved."""
    platform: Literal["android", "ios"] | None = None
    """Use only phones of this platform."""
    device: Words = None
    """A phone's name, udid or tag. Repeat it to run every flow on each."""
    all_devices: Flag = False
    """Run every flow on every phone, or on all with the tags in --device."""
    allow_missing_devices: Flag = False
    """Skip the flows of a phone that is out of service, and do not fail the run for them."""
    shards: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=500))] = None
    """Run each flow once, sharing the flows among this many phones."""
    app: Words = None
    """An app to upload once and install on each phone, or build:APP_ID@TAG. Repeat it for the
    other platform."""
    env: Annotated[Words, Parameter(name=("--env", "-e"))] = None
    """NAME=VALUE sets a variable."""
    config: Path | None = None
    """A file to use in place of the folder's config.yaml."""
    include_tags: Words = None
    """Run only flows with one of these tags, with commas between."""
    exclude_tags: Words = None
    """Leave out flows with one of these tags."""
    retries: Annotated[int, _NotNegative] = 0
    """How often to try a failed flow again. One that then passes is called flaky."""
    rerun_failed: str | None = None
    """An earlier run's id or URL. Run only the flows that it did not pass."""
    hold_on_failure: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=3600))] = 0
    """Keep a failed flow's phone as it stands for this many seconds, for a teammate to take
    over."""
    team: str | None = None
    """The team whose run this is, if you are in several."""
    junit: Path | None = None
    """A file to write JUnit XML to."""
    report: Path | None = None
    """A folder for index.html, and for the flows' screenshots and recordings."""
    video: Literal["never", "on-failure", "always"] = "never"
    """Record each attempt, and keep the video always or only on a failure."""
    find_seconds: Annotated[float, _NotNegative] = FIND_SECONDS
    """How long a step waits for its element."""
    wait_seconds: Annotated[float, _NotNegative] = 900
    """How long to queue for each phone."""
    label: str = "flows"
    """What the lab calls this run, and shows beside the phones that it holds."""
    token_command: str | None = None
    """A shell command that prints a token, for those that expire. It runs again when needed."""
    url: LabUrl = None

    @property
    def page(self) -> Path | None:
        return self.report and self.report / "index.html"

    @cached_property
    def variables(self) -> dict[str, str]:
        found = {name: value for name, value in os.environ.items() if name.startswith("MAESTRO_")}
        for name, equals, value in (pair.partition("=") for pair in self.env or ()):
            if not name or not equals:
                raise UsageError("-e takes NAME=VALUE.")
            found[name] = value
        return found


@dataclass
class RunContext:
    options: RunOptions
    lab: LabClient
    builds: dict[str, Build]
    """By platform."""
    folder: Path
    capabilities: Mapping[str, bool]
    progress: RunProgress = field(default_factory=RunProgress)
    files_taken: set[str] = field(default_factory=set)
    passwords: set[str] = field(default_factory=set, repr=False)
    """Of the flows that have ended, since an attempt is sent to the lab before the run ends."""
