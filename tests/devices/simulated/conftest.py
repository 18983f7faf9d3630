import pytest
from appium import webdriver
from appium.options.common import AppiumOptions

from tests.standins.simulated import StandInAppium, StandInPhone
from tests.support.background import BackgroundLoop


@pytest.fixture
def served():
    appium = StandInAppium([StandInPhone("android", "android"), StandInPhone("ios", "ios")])
    with BackgroundLoop() as loop:
        yield appium, loop.run(appium.start())
        loop.run(appium.stop())


def connect(url, platform, **capabilities):
    options = AppiumOptions().load_capabilities({"platformName": platform, **capabilities})
    return webdriver.Remote(url, options=options)
