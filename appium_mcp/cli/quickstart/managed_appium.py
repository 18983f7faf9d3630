"""The Appium that `up` runs where none answers."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import structlog

from appium_mcp.cli.appium_status import ask_status
from appium_mcp.cli.quickstart.installation import (
    STOP_SECONDS,
    ChromedriverSource,
    Installation,
    child_process,
    chromedriver_flags,
    end_of,
    require_android_sdk,
    require_node,
)
from appium_mcp_base.errors import ConfigError
from appium_mcp_base.waiting import in_seconds, poll, within
from appium_mcp_devices.inventory.discovery.android import android_sdk
from appium_mcp_devices.inventory.discovery.programs import toolchain_environment
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.platforms import Platform

START_SECONDS = 120
MAX_PAUSE_SECONDS = 60
MAX_LOG_BYTES = 10 * 2**20
LOG_CHECK_SECONDS = 60

log = structlog.get_logger()


@asynccontextmanager
async def appium_at(
    server: AppiumServer,
    home: Path,
    platforms: Collection[Platform],
    environment: Mapping[str, str],
    chromedriver: ChromedriverSource = None,
) -> AsyncIterator["ManagedAppium | None"]:
    """An Appium answers at `server` within the block. None means that somebody else runs it."""
    folder = home / "appium"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    appium = ManagedAppium(server, folder, environment)
    with _sole_use_of(folder) as ours:
        if ours:
            await appium.outlast_predecessor()
        status = await ask_status(server)
        if status.problem is None:
            yield None
        elif status.listening or server.url.scheme != "http":
            raise ConfigError([f"{status.problem} {status.remedy}"])
        elif not ours:
            raise ConfigError([f"Another `up` is using {folder}. Stop it, or set APPIUM_MCP_HOME."])
        else:
            async with appium.running(platforms, chromedriver):
                yield appium


@contextmanager
def _sole_use_of(folder: Path) -> Iterator[bool]:
    """SQLite's lock works on every system, and ends with the process that holds it."""
    with closing(sqlite3.connect(folder / "up.lock", timeout=0)) as database:
        with suppress(sqlite3.OperationalError):
            database.execute("BEGIN EXCLUSIVE")
        yield database.in_transaction


class ManagedAppium:
    def __init__(self, server: AppiumServer, folder: Path, environment: Mapping[str, str]) -> None:
        self.installation = Installation(folder, environment)
        self.log = folder / "appium.log"
        self._server = server
        self._environment = environment
        self._running_mark = folder / "running"

    async def outlast_predecessor(self) -> None:
        """The Appium of an `up` that was killed is ending itself, and must not be adopted."""
        if self._running_mark.exists():
            # If it outlasts the wait, it is somebody else's after all.
            ask, deadline = partial(ask_status, self._server), in_seconds(STOP_SECONDS)
            await poll(ask, lambda status: not status.listening, pause=0.1, deadline=deadline)
            self._running_mark.unlink()

    @asynccontextmanager
    async def running(
        self, platforms: Collection[Platform], chromedriver: ChromedriverSource = None
    ) -> AsyncIterator[None]:
        folder = self.installation.folder
        environment = toolchain_environment(self._environment) | {"APPIUM_HOME": str(folder)}
        if Platform.ANDROID in platforms or android_sdk(self._environment):
            environment["ANDROID_HOME"] = str(require_android_sdk(self._environment))
        command = self._command(await require_node(self._environment))
        command += chromedriver_flags(chromedriver)
        await self.installation.ensure(platforms)
        async with AsyncExitStack() as stack:
            self._running_mark.touch()
            stack.callback(self._running_mark.unlink, missing_ok=True)
            self.log.write_bytes(b"")
            first_start = asyncio.get_running_loop().create_future()
            keeper = asyncio.create_task(self._keep_running(command, environment, first_start))
            stack.push_async_callback(asyncio.wait, [keeper])
            stack.callback(keeper.cancel)
            await asyncio.wait([first_start, keeper], return_when=asyncio.FIRST_COMPLETED)
            if keeper.done():
                keeper.result()
            yield

    def _command(self, node: Path) -> list[str]:
        # Without a file of its own, Appium obeys any .appiumrc above it, insecure features and all.
        config, url = self.installation.folder / "empty-config.json", self._server.url
        config.write_text("{}")
        return [
            str(node),
            str(Path(__file__).with_name("launcher.cjs")),
            f"--config={config}",
            f"--address={'127.0.0.1' if url.host == 'localhost' else url.host}",
            f"--port={url.port}",
            *([f"--base-path={path}"] if (path := url.path.rstrip("/")) else []),
            "--log-level=warn",  # Below this, Appium logs what callers type, passwords included.
            "--log-no-colors",
            "--log-timestamp",
        ]

    async def _keep_running(
        self, command: list[str], environment: dict[str, str], first_start: asyncio.Future[None]
    ) -> None:
        pause = 0.5
        while True:
            started = time.monotonic()
            try:
                async with child_process(
                    command, self.installation.folder, environment, self.log
                ) as process:
                    await self._until_it_answers(process)
                    if not first_start.done():
                        first_start.set_result(None)
                    cause = f"It exited with status {await self._until_it_exits(process)}."
            except ConfigError as error:
                if not first_start.done():
                    raise
                cause = str(error)
            steady = time.monotonic() - started > START_SECONDS + MAX_PAUSE_SECONDS
            pause = 1 if steady else min(2 * pause, MAX_PAUSE_SECONDS)
            log.warning("restarting appium", inSeconds=pause, cause=cause, log=str(self.log))
            await asyncio.sleep(pause)

    async def _until_it_answers(self, process: asyncio.subprocess.Process) -> None:
        status = await poll(
            partial(ask_status, self._server),
            lambda status: not status.problem or process.returncode is not None,
            pause=0.1,
            deadline=in_seconds(START_SECONDS),
        )
        if status.problem:
            advice = f"Appium did not start. To install it afresh, delete {self.log.parent}."
            raise ConfigError([f"{advice} The end of {self.log}:{end_of(self.log)}"])

    async def _until_it_exits(self, process: asyncio.subprocess.Process) -> int:
        while True:
            with suppress(TimeoutError):
                return await within(process.wait(), LOG_CHECK_SECONDS)
            with suppress(OSError):
                if self.log.stat().st_size > MAX_LOG_BYTES:
                    self.log.write_bytes(b"")
