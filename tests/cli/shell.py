"""The command line as a user runs it, on a host with only the programs that a test gives it."""

import asyncio
import json
import os
import re
import subprocess
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from appium_mcp_base.waiting import within
from tests.support.lab import REACTION_MS, until
from tests.support.processes import COMMAND
from tests.support.programs import free_port, running


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def bare_host(**variables):
    """No adb, no Xcode, and an Appium URL at which nothing listens, unless `variables` say so."""
    base = {
        "PATH": str(Path("no-programs").absolute()),
        "HOME": str(Path.cwd()),
        "APPIUM_MCP_HOME": os.environ["APPIUM_MCP_HOME"],
        "APPIUM_MCP_APPIUM_URL": f"http://127.0.0.1:{free_port()}",
        "APPIUM_MCP_REACTION_MS": REACTION_MS,
    }
    return {name: str(value) for name, value in (base | variables).items() if value is not None}


async def start(*arguments, command=COMMAND, **variables):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    words = [*command, *map(str, arguments)]
    return await asyncio.create_subprocess_exec(*words, env=bare_host(**variables), **pipes)


async def finish(process, stdin=b""):
    try:
        out, err = await within(process.communicate(stdin), 60)
    finally:
        if process.returncode is None:
            process.kill()
    return Ran(process.returncode, out.decode(), err.decode())


async def run(*arguments, stdin=b"", **variables):
    return await finish(await start(*arguments, **variables), stdin)


class Up:
    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def output(self):
        return self._log.read_text()

    @property
    def client(self):
        """The variables of the `export` line that it printed."""
        return dict(re.findall(r"(APPIUM_MCP_URL|APPIUM_MCP_TOKEN)=(\S+)", self.output))

    async def stop(self):
        self.process.terminate()
        return await asyncio.to_thread(self.process.wait, 40)


@asynccontextmanager
async def running_up(*flags, seconds=30, **variables):
    """Entered once it has printed its welcome."""
    log = Path(f"up-{len(list(Path().glob('up-*')))}.log")
    command = [*COMMAND, "up", "--port=0", *flags]
    with running(command, log=log, env=bare_host(**variables)) as process:
        up = Up(process, log)
        await until(lambda: "mcpServers" in up.output or process.poll() is not None, seconds)
        assert process.poll() is None, up.output
        yield up
