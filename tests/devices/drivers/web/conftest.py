import pytest_asyncio

from tests.devices.drivers.web.site import kit_site
from tests.support.chromium import browsing


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def page(tmp_path_factory):
    async with browsing(tmp_path_factory.mktemp("chromium")) as page:
        yield page


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def site(tmp_path_factory):
    async with kit_site(tmp_path_factory.mktemp("bundles")) as url:
        yield url
