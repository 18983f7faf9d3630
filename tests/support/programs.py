"""Finding, starting and stopping the outside programs that tests run against."""

import atexit
import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from packaging.version import Version

ROOT = Path(__file__).parents[2]
NODE_PARTS = ROOT / "tests" / "node"
IN_A_FAST_TEST = "APPIUM_MCP_TEST_IS_FAST"

_NEVER_LISTENS = socket.socket()
_NEVER_LISTENS.bind(("127.0.0.1", 0))
atexit.register(_NEVER_LISTENS.close)
NO_ADB_SERVER = {"ANDROID_ADB_SERVER_PORT": str(_NEVER_LISTENS.getsockname()[1])}
"""Variables that keep a lab from asking this machine's adb about simulated phones."""


def missing(what):
    """Skip on a developer's machine; in CI a missing program is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, and CI skips nothing")
    pytest.skip(f"{what} is missing")


def _refuse_in_a_fast_test(name):
    """Where the program is installed too, or only a fresh machine would show the missing mark."""
    if os.environ.get(IN_A_FAST_TEST) and name not in ("bash", "cat", "sh"):
        pytest.fail(f"This test needs {name}, which `make test` may not. Mark it `real`.")


def program(name):
    _refuse_in_a_fast_test(name)
    return shutil.which(name) or missing(name)


def node(at_least="20.19"):
    """Appium 3 needs the default."""
    path = program("node")
    version = subprocess.check_output([path, "--version"], text=True).strip()
    if Version(version) < Version(str(at_least)):
        missing(f"Node {at_least} or later (this is {version})")
    return path


def node_for_webdriverio():
    node_package("webdriverio")
    return node(at_least=22)


def node_package(name):
    _refuse_in_a_fast_test(name)
    folder = NODE_PARTS / "node_modules" / name
    if not folder.is_dir():
        missing(f"npm's {name} (`make test-all` installs it where Node is present)")
    return folder


def _own_ports():
    """The system may give one port twice, or to a connection, before its taker listens on it. So
    each worker goes round a range of its own, below the system's and the drivers'."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    first = 11_000 + worker % 10 * _PORTS_A_WORKER
    return (first + number % _PORTS_A_WORKER for number in itertools.count(os.getpid() * 37))


_PORTS_A_WORKER = 1000
_PORTS = _own_ports()


def free_port():
    for port in itertools.islice(_PORTS, _PORTS_A_WORKER):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("No port of this worker's is free.")


def wait_for_port(port, process, seconds=90):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and process.poll() is None:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return
        time.sleep(0.02)
    raise RuntimeError(f"{process.args} did not listen on {port}; exit status {process.poll()}")


@contextlib.contextmanager
def running(command, *, port=None, log=os.devnull, **options):
    """Run a program until the block ends, then kill it with everything that it started."""
    with Path(log).open("ab") as output:
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **options}
        process = subprocess.Popen([str(part) for part in command], **options)
    try:
        if port:
            wait_for_port(port, process)
        yield process
    finally:
        kill(process)


def kill(process):
    if process.poll() is None:
        for child in psutil.Process(process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        process.kill()
    process.wait()
