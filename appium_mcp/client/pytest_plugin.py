"""The fixtures that give a test phones. pytest loads this in every run, so it imports late."""

import os
import re
import uuid
from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from appium.webdriver import Remote

    from appium_mcp.client import Lab, Phone
    from appium_mcp.client.pytest_run import LabRun  # noqa: F401 - for the stash's key

_PHONES = pytest.StashKey[list["Phone"]]()
_HOLD = pytest.StashKey[ExitStack]()
_RUN = pytest.StashKey["LabRun"]()
_UNTOLD = pytest.StashKey[dict[str, str]]()
_TRY = pytest.StashKey["_Try"]()
_STARTED = pytest.StashKey[dict[str, Any]]()
_LONGEST_NAME = 150
_WAIT_SECONDS, _LONGEST_SECONDS = 300, 3600


@dataclass
class _Try:
    """One test, from its setup to its teardown."""

    verdict: str = "not run"
    reason: str = ""
    seconds: float = 0


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("lab", "phones from appium-mcp-auth").addoption
    add("--lab-device", help="A device's name, udid or tag.")
    platforms = ("android", "ios", "general")
    add("--lab-platform", type=str.lower, choices=platforms, help="Default: android.")
    add(
        "--lab-app",
        action="append",
        default=[],
        help="A file to upload once, and to install and launch for each test.",
    )
    add("--lab-failures", default="lab-failures", help="Folder for failed tests' pictures.")
    add("--lab-run", default="pytest", help="What the lab calls this run.")
    add("--lab-team", help="The team whose run it is. Default: your only one.")
    add(
        "--lab-hold-on-failure",
        type=float,
        default=0,
        metavar="SECONDS",
        help="Keep a failed test's phone as it stands, for a teammate to take over.",
    )


def pytest_configure(config: pytest.Config) -> None:
    if not 0 <= config.option.lab_hold_on_failure <= _LONGEST_SECONDS:
        raise pytest.UsageError(f"--lab-hold-on-failure takes 0 to {_LONGEST_SECONDS} seconds.")
    if len(set(config.option.lab_app)) > 1:
        raise pytest.UsageError(
            "--lab-app takes one app. For both platforms, upload each file with one --tag, and "
            "give build:APP_ID@TAG."
        )
    config.stash[_UNTOLD], config.stash[_STARTED] = {}, {}


@pytest.fixture(scope="session")
def appium_lab(pytestconfig: pytest.Config) -> "Lab":
    from appium_mcp.client import Lab

    return _until_the_run_ends(pytestconfig).enter_context(Lab().for_job())


@pytest.fixture(scope="session")
def _appium_run(appium_lab: "Lab", request: pytest.FixtureRequest) -> None:
    """pytest-xdist's workers share one."""
    from appium_mcp.client.ci import ci_facts
    from appium_mcp.client.errors import CallFailed
    from appium_mcp.client.pytest_run import LabRun
    from appium_mcp.client.terminal import note

    config, option = request.config, request.config.option
    key = getattr(config, "workerinput", {}).get("testrunuid") or uuid.uuid4().hex
    asked = {"key": key, "label": option.lab_run, "team": option.lab_team, **ci_facts(os.environ)}
    try:
        started = appium_lab.call("appium_runs", action="start", **asked).data
    except CallFailed as failed:
        if failed.code == "invalid_arguments" or option.lab_team or option.lab_hold_on_failure:
            pytest.fail(f"The run could not be started. {failed.cause} See --lab-team.", False)
        if failed.code in ("insufficient_scope", "not_allowed"):  # Or the phone says what is wrong.
            note(f"The lab keeps no record of this run. {failed.message}")
        return
    run = config.stash[_RUN] = LabRun(appium_lab, _lane(config), started)
    config.add_cleanup(run.end)
    config.stash[_STARTED] = started
    planned = (item.nodeid for item in request.session.items if _wants_a_phone(item))
    run.tell(dict.fromkeys(planned, "pending") | config.stash[_UNTOLD])
    config.stash[_UNTOLD] = {}


def _lane(config: pytest.Config) -> str:
    return str(config.option.lab_device or config.option.lab_platform or "android")


def _wants_a_phone(item: pytest.Item) -> bool:
    return "_appium_run" in getattr(item, "fixturenames", ())


def _until_the_run_ends(config: pytest.Config) -> ExitStack:
    """That is after the last test's teardown has been reported, and also after Ctrl-C."""
    config.add_cleanup((stack := ExitStack()).close)
    return stack


@pytest.fixture
def phone(appium_lab: "Lab", _appium_run: None, request: pytest.FixtureRequest) -> "Phone":
    """A device for this test alone, labelled with the test's name."""
    option = request.config.option
    platform: Any = option.lab_platform or (None if option.lab_device else "android")
    asked = appium_lab.device(option.lab_device, platform=platform, **_for_a_test(request))
    held = _holding(request).enter_context(asked)
    request.node.stash.setdefault(_PHONES, []).append(held)
    return held


@pytest.fixture
def phones(
    appium_lab: "Lab", _appium_run: None, request: pytest.FixtureRequest
) -> Callable[..., list["Phone"]]:
    """`phones("android", "ios")` takes several at once, each by a platform, a name or a tag."""

    def take(*wanted: str) -> list["Phone"]:
        if (named := request.config.option.lab_device) and named not in wanted:
            pytest.fail(f"This test names its own phones, and not --lab-device {named}.", False)
        held = _holding(request).enter_context(appium_lab.devices(*wanted, **_for_a_test(request)))
        request.node.stash.setdefault(_PHONES, []).extend(held)
        return held

    return take


def _for_a_test(request: pytest.FixtureRequest) -> dict[str, Any]:
    option = request.config.option
    return {
        "app": next(iter(option.lab_app), None),
        "label": request.node.nodeid[-_LONGEST_NAME:],
        # The phone may be the one that an earlier failure holds.
        "wait_seconds": min(_WAIT_SECONDS + option.lab_hold_on_failure, _LONGEST_SECONDS),
        "team": option.lab_team,
    }


def _holding(request: pytest.FixtureRequest) -> ExitStack:
    """Phones are held past the teardown, since another fixture may still fail the test there."""
    holding: ExitStack = request.node.stash.setdefault(_HOLD, _until_the_run_ends(request.config))
    return holding


@pytest.fixture
def appium_driver(phone: "Phone") -> "Remote":
    """The official client, on the same session as `phone`."""
    return phone.driver


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report: pytest.TestReport = (yield).get_result()
    if not _wants_a_phone(item):
        if report.failed:  # Or the run's page would say "passed" of a command that failed.
            _tell_without_a_phone(item, "failed", f"{item.name}: {_kind_of(call.excinfo)}")
        return
    held, this = item.stash.get(_PHONES, []), _follow(item, call, report)
    for each in held if report.failed or (report.when == "call" and report.passed) else ():
        _tell_the_lab(item, report, each, this.reason)
    if report.when != "teardown":
        return
    _tell_the_run(item, this, held)
    if held:
        del item.stash[_PHONES]
        try:
            item.stash[_HOLD].close()
        except Exception as error:  # One that left a hook would end the whole run.
            report.outcome = "failed"
            report.longrepr = report.longrepr or f"The phone could not be given back: {error}"


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    started, untold = getattr(node, "workeroutput", {}).get("lab", ({}, {}))
    node.config.stash[_STARTED].update(started)
    node.config.stash[_UNTOLD].update(untold)


def pytest_sessionfinish(session: pytest.Session) -> None:
    """A worker that only skipped tests has not met the lab, so its controller speaks for it."""
    config = session.config
    started, untold = config.stash[_STARTED], config.stash[_UNTOLD]
    if hasattr(config, "workeroutput"):
        config.workeroutput["lab"] = started, untold
    elif started and untold:
        from appium_mcp.client import Lab
        from appium_mcp.client.pytest_run import LabRun

        with Lab().for_job() as lab:
            (run := LabRun(lab, _lane(config), started)).tell(untold)
            run.end()


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if url := config.stash[_STARTED].get("url"):
        terminalreporter.write_line(f"The run is at {url}")


def _follow(item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> _Try:
    if report.when == "setup":
        item.stash[_TRY] = _Try()
    this = item.stash[_TRY]
    this.seconds += report.duration if report.when == "call" else 0
    if report.failed:
        this.verdict = "failed"
        this.reason = f"{item.name}: {_kind_of(call.excinfo)}"
    elif this.verdict != "failed" and (report.skipped or report.when == "call"):
        this.verdict = report.outcome
    return this


def _kind_of(raised: pytest.ExceptionInfo[BaseException] | None) -> str:
    """Never its text, since an assertion's may quote a password."""
    from appium_mcp.client.errors import CallFailed

    if raised is None:
        return "it passed, and was expected to fail"
    code = f" ({raised.value.code})" if isinstance(raised.value, CallFailed) else ""
    return raised.typename + code


def _tell_the_run(item: pytest.Item, this: _Try, held: list["Phone"]) -> None:
    run, hold_seconds = item.config.stash.get(_RUN, None), item.config.option.lab_hold_on_failure
    if run and held and this.verdict in ("passed", "failed"):
        for each in held if this.verdict == "failed" and hold_seconds > 0 else ():
            run.hold(each, hold_seconds)
        run.tell_attempt(item.nodeid, held, this.verdict, this.reason, this.seconds)
    else:
        verdict = "skipped" if this.verdict == "skipped" else "not run"
        _tell_without_a_phone(item, verdict, this.reason)


def _tell_without_a_phone(item: pytest.Item, verdict: str, reason: str) -> None:
    if run := item.config.stash.get(_RUN, None):
        run.tell({item.nodeid: verdict}, reason)
    else:
        item.config.stash[_UNTOLD][item.nodeid] = verdict


def _tell_the_lab(item: pytest.Item, report: pytest.TestReport, held: "Phone", reason: str) -> None:
    facts = {"device": held.device, "trace": held.trace_url}
    if run := item.config.stash.get(_RUN, None):
        facts["run"] = run.url
    try:
        try:
            if report.failed:
                facts["picture"] = _save_picture(item, held, report.when)
        finally:  # A phone that gives no picture must not cost the verdict.
            held.mark("failed" if report.failed else "passed", reason)
    except Exception as error:  # Whatever the phone does now, the test's own outcome stands.
        facts["note"] = f"The session could not be reached after the test: {error}"
    if report.failed:
        item.user_properties += facts.items()
        report.sections.append(
            ("lab", "\n".join(f"{name}: {each}" for name, each in facts.items()))
        )


def _save_picture(item: pytest.Item, held: "Phone", phase: str | None) -> str:
    folder: Path = item.config.invocation_params.dir / item.config.option.lab_failures
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w.-]+", "-", f"{item.name[:50]}-{held.session_id[:8]}")
    ending = "-teardown" if phase == "teardown" else ""
    held.screenshot(path := folder / f"{stem}{ending}.png")
    return str(path)
