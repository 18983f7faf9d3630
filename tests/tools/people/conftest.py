import pytest

from tests.auth.issuer import running_issuer
from tests.tools.people.signing_in import running_provider


@pytest.fixture
async def issuer():
    """It signs whatever claims a test gives it."""
    async with running_issuer() as issuer:
        yield issuer


@pytest.fixture(scope="package")
def provider():
    with running_provider() as url:
        yield url
