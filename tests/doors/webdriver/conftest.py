import pytest

from tests.doors.webdriver.client import Suite


@pytest.fixture
async def suite(lab):
    """With a session on android-0."""
    suite = Suite.of(lab)
    await suite.start(device="android-0")
    lab.appium.requests.clear()
    return suite
