"""The product as a process of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from tests.support.lab import KEYS, REACTION_MS
from tests.support.programs import free_port, running

COMMAND = [sys.executable, "-m", "appium_mcp"]


def environment(**variables):
    """With the test keys; a name such as `idle_timeout_ms` means its APPIUM_MCP_ variable."""
    named = {
        name if name.isupper() else f"APPIUM_MCP_{name.upper()}": str(value)
        for name, value in ({"reaction_ms": REACTION_MS} | variables).items()
        if value is not None
    }
    return {**os.environ, "APPIUM_MCP_AUTH_API_KEYS": json.dumps(KEYS), **named}


def run(*arguments, **variables):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


@contextmanager
def server_process(*arguments, port=None, log=os.devnull, **variables):
    """The process, with its `port` and `url`."""
    port = port or free_port()
    command = [*COMMAND, *arguments, "--port", port]
    with running(command, port=port, log=log, env=environment(**variables)) as process:
        process.port, process.url = port, f"http://127.0.0.1:{port}/sse"
        yield process
