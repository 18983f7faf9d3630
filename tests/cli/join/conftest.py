import pytest

from tests.cli.join.hosts import AUTH
from tests.support.lab import running_lab


@pytest.fixture
async def lab(tmp_path):
    async with running_lab(tmp_path, auth=AUTH) as lab:
        yield lab
