"""`run`: flows on the lab's phones."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from appium_mcp.cli.calls import reporting_errors
from appium_mcp.cli.flags import Flag, Words
from appium_mcp.cli.run.attempts import OWN_VARIABLES, RunSettings
from appium_mcp.cli.run.builds import IN_THE_LAB, Build, builds_by_platform, with_builds_named
from appium_mcp.cli.run.journal import Journal, Sharing
from appium_mcp.cli.run.lab_client import LabClient
from appium_mcp.cli.run.lanes import LaneRun, PhoneChoice, plan_lanes
from appium_mcp.cli.run.progress import RunProgress
from appium_mcp.cli.run.reports import junit_xml, report_html
from appium_mcp.cli.run.reruns import unpassed_in
from appium_mcp.cli.run.results import RunResults, hide_passwords
from appium_mcp.cli.run.videos import VideoChoice
from appium_mcp.cli.run.watching import Watch
from appium_mcp.client.ci import ci_facts
from appium_mcp.client.errors import UsageError
from appium_mcp.client.terminal import inert, note
from appium_mcp.flows import javascript
from appium_mcp.flows.flow import Flow
from appium_mcp.flows.phone import FIND_SECONDS
from appium_mcp.flows.variables import unset_variables, uses_javascript
from appium_mcp.flows.workspace import Workspace, read_workspace
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import CallError

_NotNegative = Parameter(validator=validators.Number(gte=0))


def run(
    *flows: Annotated[Path, Parameter(name="FLOW")],
    check: Flag = False,
    watch: Flag = False,
    platform: Literal["android", "ios"] | None = None,
    device: Words = None,
    all_devices: Flag = False,
    allow_missing_devices: Flag = False,
    shards: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=500))] = None,
    app: Words = None,
    env: Annotated[Words, Parameter(name=("--env", "-e"))] = None,
    config: Path | None = None,
    include_tags: Words = None,
    exclude_tags: Words = None,
    retries: Annotated[int, _NotNegative] = 0,
    rerun_failed: str | None = None,
    hold_on_failure: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=3600))] = 0,
    team: str | None = None,
    junit: Path | None = None,
    report: Path | None = None,
    video: VideoChoice = "never",
    find_seconds: Annotated[float, _NotNegative] = FIND_SECONDS,
    wait_seconds: Annotated[float, _NotNegative] = 900,
    label: str = "flows",
    token_command: str | None = None,
    url: str | None = None,
) -> None:
    """Run flows on the lab's phones, and report what broke.

    Reads APPIUM_MCP_URL and APPIUM_MCP_TOKEN. Exits with 0, with 1 if a flow failed or got no
    phone, or with 2 if the command line is wrong or a flow cannot be read.

    ```
    appium-mcp-auth run --check flows/
    appium-mcp-auth run flows/ --app shop.apk --all-devices --junit junit.xml --report report/
    ```

    Args:
        flows: Files in Maestro's YAML, or folders of them.
        check: Only read the flows. It needs no server, and no values for variables.
        watch: Keep one phone, and play a flow again whenever its file is saved.
        platform: Use only phones of this platform.
        device: A phone's name, udid or tag. Repeat it to run every flow on each.
        all_devices: Run every flow on every phone, or on all with the tags in --device.
        allow_missing_devices: Skip the flows of a phone that is out of service, and do not fail the
            run for them.
        shards: Run each flow once, sharing the flows among this many phones.
        app: An app to upload once and install on each phone, or build:APP_ID@TAG. Repeat it for the
            other platform.
        env: NAME=VALUE sets a variable.
        config: A file to use in place of the folder's config.yaml.
        include_tags: Run only flows with one of these tags, with commas between.
        exclude_tags: Leave out flows with one of these tags.
        retries: How often to try a failed flow again. One that then passes is called flaky.
        rerun_failed: An earlier run's id or URL. Run only the flows that it did not pass.
        hold_on_failure: Keep a failed flow's phone as it stands for this many seconds, for a
            teammate to take over.
        team: The team whose run this is, if you are in several.
        junit: A file to write JUnit XML to.
        report: A folder for index.html, and for the flows' screenshots and recordings.
        video: Record each attempt, and keep the video always or only on a failure.
        find_seconds: How long a step waits for its element.
        wait_seconds: How long to queue for each phone.
        label: What the lab calls this run, and shows beside the phones that it holds.
        token_command: A shell command that prints a token, for those that expire. It runs again
            when needed.
        url: The server's URL, in place of APPIUM_MCP_URL.
    """
    with reporting_errors(as_json=False):
        read = partial(_read, flows, _tags(include_tags), _tags(exclude_tags), config)
        workspace = read()
        for remark in workspace.remarks:
            note(remark)
        if check:
            print(f"{len(workspace.flows)} of {len(workspace.flows)} flows can be run.")
            return
        variables = _variables(env or ())
        _playable(workspace, variables)
        if watch:
            _refuse_beside_watch(
                all_devices=all_devices,
                shards=shards,
                retries=retries,
                rerun_failed=rerun_failed,
                hold_on_failure=hold_on_failure,
                junit=junit,
                report=report,
            )
        named = [each for each in app or () if each.startswith(IN_THE_LAB)]
        files = [Path(each) for each in app or () if each not in named]
        builds, page = builds_by_platform(files), report and report / "index.html"
        for path in filter(None, (junit, page)):  # No earlier run's verdict may outlive this one.
            _write(path, None)
        lab = LabClient(read_environment(), url, token_command)
        choice = PhoneChoice(platform, device or (), all_devices, shards, allow_missing_devices)
        folder = report or workspace.output_folder or Path("flow-output")
        settings = RunSettings(
            variables,
            folder,
            retries,
            find_seconds,
            wait_seconds,
            label,
            workspace.capabilities,
            video,
        )
        sharing = Sharing(label, team, hold_on_failure, ci_facts(os.environ))
        plan, results = _Plan(workspace, choice, builds, named, rerun_failed), RunResults()
        try:
            if watch:
                watching = Watch(lab, flows, lambda: _playable(read(), variables), settings)
                asyncio.run(_watch(watching, plan, team))
            else:
                asyncio.run(_run_lanes(lab, plan, settings, sharing, results))
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None
        finally:
            _report(results, junit, page)
            asyncio.run(lab.connection.sign_out())
        if rerun_failed and not results.cases:
            print("That run passed, so there is nothing to run again.")
        elif not results.is_green:
            raise SystemExit(1)


@dataclass(frozen=True)
class _Plan:
    workspace: Workspace
    choice: PhoneChoice
    builds: Mapping[str, Build]
    named_builds: Sequence[str]
    rerun_failed: str | None


def _stop_at_signals(lab: LabClient) -> None:
    this = asyncio.current_task()
    assert this

    def interrupt() -> None:
        """`timeout` and CI systems send several signals, and the phones must still go back."""
        if not this.cancelling():
            this.cancel()
            lab.connection.stop_waiting()
            with suppress(OSError):  # The same Ctrl-C ends a `tee` that reads this.
                note("Giving the phones back.")

    endings = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        endings.append(signal.SIGHUP)
    for number in endings:
        with suppress(NotImplementedError):  # On Windows, asyncio cancels at Ctrl-C by itself.
            asyncio.get_running_loop().add_signal_handler(number, interrupt)


async def _run_lanes(
    lab: LabClient, plan: _Plan, settings: RunSettings, sharing: Sharing, results: RunResults
) -> None:
    _stop_at_signals(lab)
    sequences, progress = plan.workspace.sequences, RunProgress()
    unpassed = plan.rerun_failed and await unpassed_in(lab, plan.rerun_failed, sequences)
    if unpassed and not unpassed.cases:
        return
    builds = await with_builds_named(lab, plan.builds, plan.named_builds, sharing.team)
    lanes, journal = await plan_lanes(lab, plan.choice, builds), Journal(lab, sharing, progress)
    runs = []
    for lane in lanes:
        names = [each.name for each in lanes]
        its_own = unpassed.among(sequences, lane.name, names) if unpassed else sequences
        runs.append(LaneRun(lab, lane, its_own, settings, progress, journal))
    results.cases = [case for each in runs for case in each.cases]
    platforms = {each.platform for lane in lanes for each in lane.phones if not each.missing}
    used = {platform: build for platform, build in builds.items() if platform in platforms}
    results.builds, why_unfinished = list(used.values()), "The run was interrupted."
    journal.open(results.cases, may_grow=bool(plan.choice.shards))
    try:
        for build in results.builds:
            build.artifact_id = build.artifact_id or await lab.upload(
                build.file, build.sha256, sharing.team
            )
        with progress.live:
            await _play(runs, used, journal)
    except UsageError as error:
        why_unfinished = str(error)
        raise
    except CallError as error:
        why_unfinished = f"The app could not be uploaded. {error.message}"
        raise
    finally:
        hide_passwords([attempt for case in results.cases for attempt in case.attempts])
        for each in runs:
            each.leave_out_the_rest(why_unfinished)
        results.cases += [case for each in runs for case in each.missed_shares()]
        await journal.close()
        results.url = journal.url


async def _watch(watch: Watch, plan: _Plan, team: str | None) -> None:
    _stop_at_signals(lab := watch.lab)
    builds = await with_builds_named(lab, plan.builds, plan.named_builds, team)
    lane, *others = await plan_lanes(lab, plan.choice, builds)
    if others:
        raise UsageError("--watch keeps one phone. Give one --device.")
    if build := builds.get(lane.phones[0].platform):
        build.artifact_id = build.artifact_id or await lab.upload(build.file, build.sha256, team)
    await watch.run(lane.phones[0], build)


def _refuse_beside_watch(**flags: object) -> None:
    if given := ", ".join("--" + name.replace("_", "-") for name, value in flags.items() if value):
        raise UsageError(f"--watch keeps one phone and writes no report. Leave out {given}.")


async def _play(runs: Sequence[LaneRun], builds: Mapping[str, Build], journal: Journal) -> None:
    """The lab starts the run while the phones start, and may still refuse it."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in runs:
                group.create_task(each.run(builds))
            await asyncio.shield(journal.started)
    except* UsageError as refused:
        raise refused.exceptions[0] from None


def _read(
    paths: Sequence[Path], include_tags: list[str], exclude_tags: list[str], config: Path | None
) -> Workspace:
    if not paths:
        raise UsageError("Name a flow's file, or a folder of flows.")
    workspace = read_workspace(paths, include_tags, exclude_tags, config)
    good, bad = len(workspace.flows), workspace.refused_flows
    if workspace.unreadable:
        problems = dict.fromkeys(each for error in workspace.unreadable for each in error.problems)
        count = [f"{good} of {good + bad} flows can be run."] if bad else []
        raise UsageError("\n".join([*problems, *count]))
    if not good:
        raise UsageError("The tags leave no flow to run. Check --include-tags and --exclude-tags.")
    return workspace


def _tags(given: Sequence[str] | None) -> list[str]:
    return [tag.strip() for each in given or () for tag in each.split(",") if tag.strip()]


def _variables(pairs: Sequence[str]) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name.startswith("MAESTRO_")}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not name or not equals:
            raise UsageError("-e takes NAME=VALUE.")
        variables[name] = value
    return variables


def _playable(workspace: Workspace, variables: Mapping[str, str]) -> list[Flow]:
    if problems := [each for flow in workspace.flows for each in _unmet(flow, variables)]:
        raise UsageError("\n".join(dict.fromkeys(problems)))
    return list(workspace.flows)


def _unmet(flow: Flow, variables: Mapping[str, str]) -> Iterator[str]:
    if not uses_javascript(flow):
        yield from unset_variables(flow, {*variables, *OWN_VARIABLES})
    elif not javascript.is_installed():
        yield f"{flow.file}: {javascript.not_installed()}"


def _report(results: RunResults, junit: Path | None, page: Path | None) -> None:
    if not results.cases:
        return
    results.seconds = time.time() - results.started_at
    if junit:
        _write(junit, junit_xml(results, page))
    if page:
        _write(page, report_html(results, page.parent))
    for build in results.builds:
        print(inert(f"Build {build}"))
    print(f"{results.summary}." + (f" The report is {page}." if page else ""))
    if results.url:
        print(inert(f"The run is at {results.url}"))


def _write(path: Path, content: bytes | None) -> None:
    """With no content, it only makes sure that it could."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content or b"")
        if content is None and path.is_file() and not path.is_symlink():
            path.unlink()
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
