import pytest

from tests.support.lab import running_lab


@pytest.fixture
async def stored_lab(tmp_path, store_url):
    """A lab on each kind of store."""
    async with running_lab(tmp_path, store=store_url) as lab:
        yield lab
