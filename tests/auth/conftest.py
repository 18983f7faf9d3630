import pytest

from appium_mcp_store import open_store
from tests.auth.guarded import Clock, Guarded
from tests.auth.issuer import running_issuer


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def store(tmp_path, clock):
    store = await open_store(tmp_path, clock=clock)
    yield store
    await store.close()


@pytest.fixture
async def guard(store, clock):
    """Starts the plugin with these APPIUM_MCP_AUTH_* settings, and the key `ci` by default."""
    started = []

    async def start(redis_url=None, **settings):
        started.append(await Guarded(store, clock, settings).start(redis_url))
        return started[-1]

    yield start
    for each in started:
        await each.plugin.stop()


@pytest.fixture
async def issuer(clock):
    async with running_issuer(clock) as issuer:
        yield issuer
