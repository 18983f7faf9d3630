"""`certify`: take a device, try every tool on it, put things back, and give the device back."""

import json
import signal
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from appium_mcp.cli.certify import cheap_reads, device_steps, screen_steps, timing
from appium_mcp.cli.certify.device_steps import SESSIONS, why_not_tried
from appium_mcp.cli.certify.phone import (
    APPS,
    Phone,
    Step,
    StepEnded,
    ToolFailed,
    Verdict,
    operation,
    require,
)
from appium_mcp.cli.flags import Flag, LabUrl
from appium_mcp.client.connection import EXCHANGES_KEY, Json, McpClient
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.terminal import note, print_table
from appium_mcp.version import VERSION
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import ErrorCode

TOOL_STEPS = (*device_steps.APP_STEPS, *screen_steps.STEPS, *device_steps.STEPS)
STEPS = (*TOOL_STEPS, *cheap_reads.STEPS, *timing.STEPS)
PATIENCE_SECONDS = 8
_CREATE, _DELETE = f"{SESSIONS} create", f"{SESSIONS} delete"
_ACTIONS_IN_A_ROW = 3  # The longest row sets the width of the table's first column.
_COLD = {"appium:printPageSourceOnFindFailure": False}
"""It is the drivers' default, and no warm session was asked for it."""
_OUT_OF_REACH = frozenset(
    {ErrorCode.SESSION_ENDED, ErrorCode.UNAVAILABLE, ErrorCode.APPIUM_UNREACHABLE}
)


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    verdict: Verdict
    detail: str = ""
    exchanges: Sequence[Any] = ()


def has_step(tool: str, action: str | None) -> bool:
    name = operation(tool, action)
    return name in (_CREATE, _DELETE) or any(name in step.operations for step in STEPS)


class Certification:
    def __init__(
        self, connection: McpClient, patience: float = PATIENCE_SECONDS, *, cold: bool = False
    ) -> None:
        self.findings: list[Finding] = []
        self.phone = Phone(connection, patience)
        self._cold = cold
        self._lost = False

    def run(self, device: str | None, platform: str | None, steps: Sequence[Step] = STEPS) -> None:
        """Raises CallFailed if it gets no device. Whatever happens later is in `findings`."""
        waiting = list(steps)
        self._take(device, platform)
        try:
            if self.phone.platform not in {"android", "ios"}:
                raise UsageError(f"{self.phone.device} is no phone. Name an Android or iOS device.")
            self._add(_CREATE, Verdict.WORKS)
            while waiting and not self._lost:
                note(f"Trying {waiting[0].name}")
                self._try(waiting[0])
                del waiting[0]
        finally:
            try:
                self._put_back()
                self._close_settings()
            finally:
                self._give_back()
                self._list_untried(waiting)

    def _take(self, device: str | None, platform: str | None) -> None:
        phone = self.phone
        try:
            if not (device or platform):
                listed = phone.data("appium_devices", "list")["devices"]
                phones = [each for each in listed if each["platform"] in {"android", "ios"}]
                free = [each for each in phones if each["state"] == "free"]
                platform = next((each["platform"] for each in free or phones), "android")
            wanted: Json = {"device": device, "platform": platform, "label": "certify"}
            wanted["capabilities"] = _COLD if self._cold else None
            note("Taking a device. A first start on an iPhone can take minutes.")
            with phone.timed("new session", "Cold" if self._cold else "Warm, if one waited"):
                created = phone.data(SESSIONS, "create", **{k: v for k, v in wanted.items() if v})
        except StepEnded as ended:
            raise CallFailed("not_allowed", f"{ended} Use a key that has appium:use.") from None
        if "sessionId" not in created:
            raise CallFailed("unavailable", f"The create named no session: {created!s:.300}")
        phone.session_id, phone.device = created["sessionId"], created["device"]
        phone.platform = created["platform"]
        note(f"Holding {phone.device}. Keep it unlocked, and do not touch it.")

    def _try(self, step: Step) -> None:
        verdict, detail = self._outcome(step.run, step.operations)
        self._add(step.name, verdict, detail)
        self._put_back(after_failure=verdict in {Verdict.FAILS, Verdict.UNSUPPORTED})
        if verdict is Verdict.FAILS:
            self.phone.failed.update(step.operations)

    def _outcome(self, run: Callable[[Phone], object], own: Sequence[str]) -> tuple[Verdict, str]:
        try:
            run(self.phone)
        except StepEnded as ended:
            return ended.verdict, str(ended)
        except ToolFailed as failed:
            self._lost = failed.code in _OUT_OF_REACH
            source = "" if [failed.operation] == own else f"{failed.operation} answered "
            verdict: dict[str, Verdict] = {
                ErrorCode.NOT_SUPPORTED: Verdict.UNSUPPORTED,
                ErrorCode.NOT_ALLOWED: Verdict.NOT_TRIED,
            }
            return verdict.get(failed.code, Verdict.FAILS), source + str(failed)
        return Verdict.WORKS, ""

    def _put_back(self, *, after_failure: bool = False) -> None:
        """Undoing a change that the phone refused may be refused too, which is no new failure."""
        undoings, failed = self.phone.undoings, self.phone.failed
        self.phone.failed = set()  # A tool that has failed may still be the only way back.
        while undoings:
            verdict, detail = self._outcome(lambda phone: undoings[-1](), ())
            undoings.pop()
            if verdict is not Verdict.WORKS:
                verdict = Verdict.UNCHECKED if after_failure else Verdict.FAILS
                self._add("putting it back", verdict, f"Check the phone: {detail}")
        self.phone.failed = failed

    def _close_settings(self) -> None:
        if self.findings and not self._lost:
            self._outcome(lambda phone: phone.text(APPS, "terminate", id=phone.settings_id), ())

    def _give_back(self) -> None:
        def delete(phone: Phone) -> None:
            reply = phone.result(SESSIONS, "delete")
            require(not reply.facts["is_unchecked"], "a device that is free again", reply.text)

        outcome = self._outcome(delete, [_DELETE])
        if self.findings:
            self._add(_DELETE, *outcome)

    def _list_untried(self, steps: Sequence[Step]) -> None:
        if not self.findings:
            return
        for step in steps:
            self._add(step.name, Verdict.NOT_TRIED, "The run ended before it was judged.")
        grouped: dict[tuple[str, str], list[str]] = defaultdict(list)
        for tool, action in self.phone.offered:
            if not has_step(tool, action):
                reason = (
                    why_not_tried(tool, action) or "This version of certify has no step for it."
                )
                grouped[tool, reason].append(action or "")
        for (tool, reason), actions in grouped.items():
            for start in range(0, len(actions), _ACTIONS_IN_A_ROW):
                named = ", ".join(actions[start : start + _ACTIONS_IN_A_ROW])
                self._add(operation(tool, named), Verdict.NOT_TRIED, reason)

    def _add(self, name: str, verdict: Verdict, detail: str = "") -> None:
        exchanges = self.phone.connection.take_exchanges()
        self.findings.append(Finding(name, verdict, " ".join(detail.split()), exchanges))


def certify(
    device: str | None = None,
    /,
    *,
    platform: Literal["android", "ios"] | None = None,
    cold: Flag = False,
    record: Path | None = None,
    url: LabUrl = None,
) -> None:
    """Try every tool on a device's Settings app, and print what works and how fast.

    Reads APPIUM_MCP_URL and APPIUM_MCP_TOKEN. It changes nothing that it cannot put back. Exits
    with 0, with 1 if anything fails, or with 2 if the command line is wrong.

    Example: `appium-mcp-auth certify pixel-8-04f2 --record certify.json`

    Args:
        device: A name, udid or tag. By default, the first free phone.
        platform: Take a phone of this platform.
        cold: Start a driver session even if a warm one waits, so that its start is timed.
        record: Write the exchanges with Appium to this file, with serials and text masked.
    """
    # A CI job that is stopped gets the same tidying as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if record and (record.is_dir() or not record.parent.is_dir()):
        raise UsageError(f"--record: {record} is not a file in a folder that exists.")
    connection = McpClient(read_environment(), url, *([EXCHANGES_KEY] if record else []))
    certification = Certification(connection, cold=cold)
    try:
        certification.run(device, platform)
    finally:
        if certification.findings:
            _print(certification)
            if record:
                _write_record(record, certification)
    if any(finding.verdict is Verdict.FAILS for finding in certification.findings):
        raise SystemExit(1)


def _print(certification: Certification) -> None:
    rows = ((each.name, each.verdict.value, each.detail) for each in certification.findings)
    print_table(("tool", "result", "detail"), rows)
    counts = Counter(finding.verdict for finding in certification.findings)
    print("\n" + ", ".join(f"{verdict.value}: {counts[verdict]}" for verdict in Verdict) + "\n")
    times = (
        (command, f"{statistics.median(ms):.0f}", f"{min(ms)} to {max(ms)}" * (len(ms) > 1), about)
        for (command, about), ms in certification.phone.timings.items()
    )
    print_table(("command", "ms", "range", "about"), times)


def _write_record(path: Path, certification: Certification) -> None:
    """The table's details stay out, since they quote the screen."""
    steps = [
        {"step": each.name, "result": each.verdict.value, "exchanges": each.exchanges}
        for each in certification.findings
    ]
    content: Json = {"version": VERSION, "platform": certification.phone.platform, "steps": steps}
    timings = certification.phone.timings.items()
    content["timings"] = [
        {"command": name, "ms": ms, "about": about} for (name, about), ms in timings
    ]
    try:
        path.write_text(json.dumps(content, indent=1) + "\n")
    except OSError as error:
        raise CallFailed("not_saved", f"{path} cannot be written: {error.strerror}.") from None
    note(f"Saved {path}. Look through it before you share it.")
