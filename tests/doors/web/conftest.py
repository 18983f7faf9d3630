import pytest

from tests.doors.web.browser import running_browser


@pytest.fixture(scope="package")
def chromium():
    with running_browser() as browser:
        yield browser


@pytest.fixture
async def browser(chromium):
    """Every test ends with a clean console, so no page breaches its security policy."""
    await chromium.set_window()
    await chromium.console()
    yield chromium
    said = await chromium.console()
    await chromium.run("try { sessionStorage.clear() } catch {}")
    await chromium.visit("about:blank")
    # Chromium itself logs each refused request, and those to a server that a test has stopped.
    expected = ("net::ERR_CONNECTION_REFUSED", "status of 401", "status of 404 (Not Found)")
    assert [
        line for line in said if not any(each in line for each in expected) or ".js " in line
    ] == []
