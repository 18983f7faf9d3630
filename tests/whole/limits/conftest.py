import resource
import sys

import psutil
import pytest

ROOM_BYTES = 3 * 2**30
"""It counts address space, and orjson reserves many times a document's size to parse it."""


@pytest.fixture(autouse=True)
def _capped_memory():
    """A limit that is not enforced then fails its test, and not the machine.

    The cap on time is the timeout that every test has.
    """
    if sys.platform != "linux":
        yield
        return
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    most = psutil.Process().memory_info().data + ROOM_BYTES
    if hard != resource.RLIM_INFINITY:
        most = min(most, hard)
    resource.setrlimit(resource.RLIMIT_DATA, (most, hard))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


@pytest.fixture
def platform():
    """A limit that differs by platform names its own."""
    return "android"
