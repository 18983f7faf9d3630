import pytest
from appium import webdriver
from appium.options.common import AppiumOptions

from appium_mcp_devices.simulated import SimulatedAppium, SimulatedPhone
from tests.support.background import BackgroundLoop


@pytest.fixture
def served():
    appium = SimulatedAppium([SimulatedPhone("android", "android"), SimulatedPhone("ios", "ios")])
    with BackgroundLoop() as loop:
        yield appium, loop.run(appium.start())
        loop.run(appium.stop())


def connect(url, platform, **capabilities):
    options = AppiumOptions().load_capabilities({"platformName": platform, **capabilities})
    return webdriver.Remote(url, options=options)
