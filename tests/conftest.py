import gc
import os
import signal
from dataclasses import dataclass

import pytest
import structlog

from appium_mcp_devices import verdicts
from tests.support.callers import Caller
from tests.support.lab import RunningLab, running_lab
from tests.support.programs import IN_A_FAST_TEST, NO_ADB_SERVER

pytest_plugins = ["tests.standins.fixtures", "tests.support.redis_server", "tests.support.tls"]


def pytest_configure():
    """A shell's background job ignores SIGINT, and `nohup` SIGHUP. The processes that tests start
    and then signal would inherit that, but they inherit no handler."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported lasts the whole run, so the collector need never look through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(5_000)
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A hook, since it must come before the fixtures that tests share."""
    is_fast = not any(map(item.get_closest_marker, ("real", "slow", "hardware")))
    os.environ[IN_A_FAST_TEST] = "1" if is_fast else ""


@pytest.fixture(autouse=True)
def _apart_from_this_machine(monkeypatch, tmp_path):
    """No test sees the developer's settings, state folder, `.env` or phones."""
    kept = ("APPIUM_MCP_SAMPLE_", "APPIUM_MCP_TEST_")
    for name in list(os.environ):
        if name.startswith(("APPIUM_MCP_", "CAPABILITIES_CONFIG", "OTEL_")) and not name.startswith(
            kept
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("APPIUM_MCP_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path))
    monkeypatch.setenv(*next(iter(NO_ADB_SERVER.items())))
    monkeypatch.chdir(tmp_path)
    structlog.reset_defaults()  # A server sets up the log only if no earlier test has.


@pytest.fixture(autouse=True)
def _brief_read_backs(monkeypatch):
    """A simulated phone obeys at once or never, so a fast test need not wait two seconds for it."""
    if os.environ[IN_A_FAST_TEST]:
        brief = [pause / 10 for pause in verdicts.READ_BACK_PAUSES]
        monkeypatch.setattr(verdicts, "READ_BACK_PAUSES", brief)


@pytest.fixture
async def lab(tmp_path):
    async with running_lab(tmp_path) as lab:
        yield lab


@pytest.fixture(params=["android", "ios"])
def platform(request):
    return request.param


@dataclass
class Driving:
    lab: RunningLab
    caller: Caller
    session_id: str
    phone: object


@pytest.fixture
async def driving(lab, platform):
    """A caller of kind `user` with one session, so that its calls need no sessionId."""
    caller = lab.caller("first")
    session_id = await caller.create(platform)
    lab.appium.requests.clear()
    return Driving(lab, caller, session_id, lab.appium.sessions[session_id].phone)
