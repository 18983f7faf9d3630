"""`run`: flows on the lab's phones."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from appium_mcp.cli.run.attempts import OWN_VARIABLES
from appium_mcp.cli.run.builds import IN_THE_LAB, builds_by_platform
from appium_mcp.cli.run.journal import Journal
from appium_mcp.cli.run.lab_client import LabClient
from appium_mcp.cli.run.lanes import LaneRun
from appium_mcp.cli.run.options import RunContext, RunOptions
from appium_mcp.cli.run.planning import plan_lanes, unpassed_in
from appium_mcp.cli.run.reports import junit_xml, report_html
from appium_mcp.cli.run.results import RunResults, hide_passwords
from appium_mcp.cli.run.watching import Watch
from appium_mcp.client.errors import UsageError
from appium_mcp.client.terminal import inert, note
from appium_mcp.flows import javascript
from appium_mcp.flows.flow import Flow
from appium_mcp.flows.variables import unset_variables, uses_javascript
from appium_mcp.flows.workspace import FlowSequence, Workspace, read_workspace
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import CallError

_NOT_WITH_WATCH = "all_devices shards retries rerun_failed hold_on_failure junit report"


def run(*flows: Annotated[Path, Parameter(name="FLOW")], options: RunOptions | None = None) -> None:
    """Run flows on the lab's phones, and report what broke.

    Reads APPIUM_MCP_URL and APPIUM_MCP_TOKEN. Exits with 0, with 1 if a flow failed or got no
    phone, or with 2 if the command line is wrong or a flow cannot be read.

    ```
    appium-mcp-auth run --check flows/
    appium-mcp-auth run flows/ --app shop.apk --all-devices --junit junit.xml --report report/
    ```

    Args:
        flows: Files in Maestro's YAML, or folders of them.
    """
    options = options or RunOptions()
    workspace = _read(flows, options)
    for remark in workspace.remarks:
        note(remark)
    if options.check:
        print(f"{len(workspace.flows)} of {len(workspace.flows)} flows can be run.")
        return
    _playable(workspace, options)
    context, results = _prepared(workspace, options), RunResults()
    try:
        if options.watch:
            watch = Watch(context, flows, lambda: _playable(_read(flows, options), options))
            asyncio.run(watch.until_stopped())
        else:
            asyncio.run(_run_lanes(context, workspace.sequences, results))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    finally:
        _report(results, options)
        asyncio.run(context.lab.connection.sign_out())
    if options.rerun_failed and not results.cases:
        print("That run passed, so there is nothing to run again.")
    elif not results.is_green:
        raise SystemExit(1)


def _prepared(workspace: Workspace, options: RunOptions) -> RunContext:
    """Whatever can be refused without the lab is refused here."""
    unwanted = [name for name in _NOT_WITH_WATCH.split() if getattr(options, name)]
    if options.watch and unwanted:
        given = ", ".join("--" + name.replace("_", "-") for name in unwanted)
        raise UsageError(f"--watch keeps one phone and writes no report. Leave out {given}.")
    files = [Path(each) for each in options.app or () if not each.startswith(IN_THE_LAB)]
    builds = builds_by_platform(files)
    for path in filter(None, (options.junit, options.page)):
        _write(path, None)  # No earlier run's verdict may outlive this one.
    lab = LabClient(read_environment(), options.url, options.token_command)
    folder = options.report or workspace.output_folder or Path("flow-output")
    return RunContext(options, lab, builds, folder, workspace.capabilities)


async def _run_lanes(run: RunContext, sequences: list[FlowSequence], results: RunResults) -> None:
    run.lab.stop_at_signals()
    earlier = run.options.rerun_failed
    unpassed = earlier and await unpassed_in(run.lab, earlier, sequences)
    if unpassed and not unpassed.cases:
        return
    lanes, journal = await plan_lanes(run), Journal(run)
    runs = [
        LaneRun(
            run, journal, lane, unpassed.among(sequences, lane, lanes) if unpassed else sequences
        )
        for lane in lanes
    ]
    results.cases = [case for each in runs for case in each.cases]
    platforms = {each.platform for lane in lanes for each in lane.phones if not each.missing}
    results.builds = [build for platform, build in run.builds.items() if platform in platforms]
    why_unfinished = "The run was interrupted."
    journal.open(results.cases)
    try:
        for build in results.builds:
            await build.upload(run.lab, run.options.team)
        with run.progress.live:
            await _play(runs, journal)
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


async def _play(runs: Sequence[LaneRun], journal: Journal) -> None:
    """The lab starts the run while the phones start, and may still refuse it."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in runs:
                group.create_task(each.play())
            await asyncio.shield(journal.started)
    except* UsageError as refused:
        raise refused.exceptions[0] from None


def _read(paths: Sequence[Path], options: RunOptions) -> Workspace:
    if not paths:
        raise UsageError("Name a flow's file, or a folder of flows.")
    include_tags, exclude_tags = _tags(options.include_tags), _tags(options.exclude_tags)
    workspace = read_workspace(paths, include_tags, exclude_tags, options.config)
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


def _playable(workspace: Workspace, options: RunOptions) -> list[Flow]:
    if problems := [each for flow in workspace.flows for each in _unmet(flow, options.variables)]:
        raise UsageError("\n".join(dict.fromkeys(problems)))
    return workspace.flows


def _unmet(flow: Flow, variables: Mapping[str, str]) -> Iterator[str]:
    if not uses_javascript(flow):
        yield from unset_variables(flow, {*variables, *OWN_VARIABLES})
    elif not javascript.is_installed():
        yield f"{flow.file}: {javascript.not_installed()}"


def _report(results: RunResults, options: RunOptions) -> None:
    if not results.cases:
        return
    junit, page = options.junit, options.page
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
