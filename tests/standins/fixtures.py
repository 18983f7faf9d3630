"""Tests that use `real_appium` are marked `real` and `xdist_group("appium")`."""

import pytest

from tests.standins.adb import StandInAdb
from tests.standins.appium import running_appium
from tests.standins.simulated import StandInPhone
from tests.support.background import BackgroundLoop


@pytest.fixture(scope="session")
def booted_appium():
    with running_appium() as appium:
        yield appium


@pytest.fixture
def real_appium(booted_appium):
    """Appium boots once; each test finds it with no sessions and with phones as new."""
    booted_appium.reset()
    yield booted_appium
    booted_appium.reset()  # An open session keeps its driver port, which another Appium may want.


@pytest.fixture
def stand_in_adb(tmp_path):
    """An Android SDK of its own, with two phones and no Appium."""
    adb = StandInAdb(tmp_path, [StandInPhone("android", f"android-{n}") for n in range(2)])
    with BackgroundLoop() as loop:
        loop.run(adb.start())
        yield adb
        loop.run(adb.stop())
