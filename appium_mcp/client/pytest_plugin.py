"""The fixtures `phone` and `appium_driver`. pytest loads this in every run, so it imports late."""

import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from appium.webdriver import Remote

    from appium_mcp.client import Lab, Phone

_PHONE = pytest.StashKey["Phone"]()
_LONGEST_NAME = 150


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("lab", "phones from appium-mcp-auth").addoption
    add("--lab-device", help="A device's name, udid or tag.")
    platforms = ("android", "ios", "general")
    add("--lab-platform", type=str.lower, choices=platforms, help="Default: android.")
    add("--lab-app", help="A file to upload once, and to install and launch for each test.")
    add("--lab-failures", default="lab-failures", help="Folder for failed tests' pictures.")


@pytest.fixture(scope="session")
def appium_lab() -> "Iterator[Lab]":
    from appium_mcp.client import Lab

    with Lab().for_job() as lab:
        yield lab


@pytest.fixture
def phone(appium_lab: "Lab", request: pytest.FixtureRequest) -> "Iterator[Phone]":
    """A device for this test alone, labelled with the test's name."""
    option = request.config.option
    with appium_lab.device(
        option.lab_device,
        platform=option.lab_platform or (None if option.lab_device else "android"),
        app=option.lab_app,
        label=request.node.nodeid[-_LONGEST_NAME:],
    ) as held:
        request.node.stash[_PHONE] = held
        yield held


@pytest.fixture
def appium_driver(phone: "Phone") -> "Remote":
    """The official client, on the same session as `phone`."""
    return phone.driver


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report: pytest.TestReport = (yield).get_result()
    held = item.stash.get(_PHONE, None)
    if held is None or not (report.failed or (report.when == "call" and report.passed)):
        return
    facts = {"device": held.device, "trace": held.trace_url}
    try:
        if report.when != "teardown":
            # Only its type: an assertion's text may quote a password.
            reason = f"{item.name}: {call.excinfo.typename}" if call.excinfo else ""
            try:
                if report.failed:
                    facts["picture"] = _save_picture(item, held)
            finally:  # A phone that gives no picture must not cost the verdict.
                held.mark("failed" if report.failed else "passed", reason)
    except Exception as error:  # Whatever the phone does now, the test's own outcome stands.
        facts["note"] = f"The session could not be reached after the test: {error}"
    if report.failed:
        item.user_properties += facts.items()
        report.sections.append(
            ("lab", "\n".join(f"{name}: {each}" for name, each in facts.items()))
        )


def _save_picture(item: pytest.Item, held: "Phone") -> str:
    folder: Path = item.config.invocation_params.dir / item.config.option.lab_failures
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w.-]+", "-", f"{item.name[:50]}-{held.session_id[:8]}")
    held.screenshot(path := folder / f"{stem}.png")
    return str(path)
