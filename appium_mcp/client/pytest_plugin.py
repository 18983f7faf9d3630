"""The fixtures `phone` and `appium_driver`. pytest loads this in every run, so it imports late."""

import re
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from appium.webdriver import Remote

    from appium_mcp.client import Lab, Phone

_PHONE = pytest.StashKey["Phone"]()
_HOLD = pytest.StashKey[ExitStack]()
_LONGEST_NAME = 150


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("lab", "phones from appium-mcp-auth").addoption
    add("--lab-device", help="A device's name, udid or tag.")
    platforms = ("android", "ios", "general")
    add("--lab-platform", type=str.lower, choices=platforms, help="Default: android.")
    add("--lab-app", help="A file to upload once, and to install and launch for each test.")
    add("--lab-failures", default="lab-failures", help="Folder for failed tests' pictures.")


@pytest.fixture(scope="session")
def appium_lab(pytestconfig: pytest.Config) -> "Lab":
    from appium_mcp.client import Lab

    return _until_the_run_ends(pytestconfig).enter_context(Lab().for_job())


def _until_the_run_ends(config: pytest.Config) -> ExitStack:
    """That is after the last test's teardown has been reported, and also after Ctrl-C."""
    config.add_cleanup((stack := ExitStack()).close)
    return stack


@pytest.fixture
def phone(appium_lab: "Lab", request: pytest.FixtureRequest) -> "Phone":
    """A device for this test alone, labelled with the test's name."""
    option = request.config.option
    asked = appium_lab.device(
        option.lab_device,
        platform=option.lab_platform or (None if option.lab_device else "android"),
        app=option.lab_app,
        label=request.node.nodeid[-_LONGEST_NAME:],
    )
    # It is held past the teardown, since another fixture may still fail the test there.
    hold = request.node.stash[_HOLD] = _until_the_run_ends(request.config)
    held = request.node.stash[_PHONE] = hold.enter_context(asked)
    return held


@pytest.fixture
def appium_driver(phone: "Phone") -> "Remote":
    """The official client, on the same session as `phone`."""
    return phone.driver


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report: pytest.TestReport = (yield).get_result()
    if (held := item.stash.get(_PHONE, None)) is None:
        return
    if report.failed or (report.when == "call" and report.passed):
        _tell_the_lab(item, call, report, held)
    if report.when == "teardown":
        del item.stash[_PHONE]
        try:
            item.stash[_HOLD].close()
        except Exception as error:  # One that left a hook would end the whole run.
            report.outcome = "failed"
            report.longrepr = report.longrepr or f"The phone could not be given back: {error}"


def _tell_the_lab(
    item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport, held: "Phone"
) -> None:
    facts = {"device": held.device, "trace": held.trace_url}
    try:
        # Only its type: an assertion's text may quote a password.
        reason = f"{item.name}: {call.excinfo.typename}" if call.excinfo else ""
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
