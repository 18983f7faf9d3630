"""Appium and its drivers, installed by npm under the state folder, and what they need of this host.

Each check raises ConfigError with the remedy.
"""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import MappingProxyType
from typing import Literal

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from appium_mcp_base.errors import ConfigError
from appium_mcp_base.waiting import within
from appium_mcp_devices.inventory.discovery.android import android_sdk
from appium_mcp_devices.inventory.discovery.programs import ProgramFailed, output_of
from appium_mcp_devices.platforms import Platform

VERSIONS = MappingProxyType(
    {"appium": "3.9.0", "appium-uiautomator2-driver": "8.7.0", "appium-xcuitest-driver": "12.13.1"}
)
DRIVERS = MappingProxyType(
    {Platform.ANDROID: "appium-uiautomator2-driver", Platform.IOS: "appium-xcuitest-driver"}
)
SIMULATOR_ADDON = "@appium/coresim"
INSTALL_SECONDS = 20 * 60
STOP_SECONDS = 10
LINES_QUOTED = 8
_GET_NODE = "Install Node.js 20.19+, 22.12+ or 24+, with npm, from nodejs.org."
_NODE_TARGET = "process.platform + '-' + process.arch"
"""What Node's native addons must be built for, such as darwin-arm64."""
ChromedriverSource = Literal["download"] | Path | None


class Installation:
    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self.folder, self._environment = folder, environment
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        # Written last, so that an install that was cut short is done again.
        self._receipt = folder / "installed.json"

    @property
    def platforms(self) -> frozenset[Platform]:
        installed = self._installed()
        return frozenset(each for each, driver in DRIVERS.items() if driver in installed)

    async def ensure(self, platforms: Collection[Platform]) -> None:
        """A driver that is there stays, though its phone may be unplugged today."""
        names = ["appium", *(DRIVERS[each] for each in sorted({*platforms, *self.platforms}))]
        wanted = {name: VERSIONS[name] for name in names}
        if wanted != self._installed():
            await self._install(wanted)
        if await self._lacks_simulator_addon():
            self._console.print(
                f"Compiling {SIMULATOR_ADDON}, which comes built for Apple silicon only."
            )
            remedy = "Check that Xcode is installed and selected (`xcode-select -p`)"
            rebuild = ("rebuild", SIMULATOR_ADDON, "--ignore-scripts=false")
            await self._run_npm(rebuild, remedy)

    async def _lacks_simulator_addon(self) -> bool:
        """Only its install script builds it for an Intel Mac, and the install runs no scripts."""
        modules = self.folder / "node_modules"
        homes = (modules, modules / DRIVERS[Platform.IOS] / "node_modules")
        addon = next(filter(Path.is_dir, (home / SIMULATOR_ADDON for home in homes)), None)
        if addon is None or any(addon.glob("build/Release/*.node")):
            return False
        # Node's own architecture counts: under Rosetta it differs from the Mac's.
        target = await _ask_node(self._environment, "--print", _NODE_TARGET)
        return target.startswith("darwin-") and not (addon / "prebuilds" / target).is_dir()

    async def _install(self, wanted: dict[str, str]) -> None:
        _on_path("npm", self._environment)
        self._receipt.unlink(missing_ok=True)
        manifest = {"private": True, "dependencies": wanted}
        (self.folder / "package.json").write_text(json.dumps(manifest, indent=2))
        listed = " and ".join(f"{name} {version}" for name, version in wanted.items())
        self._console.print(f"Installing {listed} into {self.folder}. This happens once.")
        started = time.monotonic()
        # npm gets the user's registry and proxy settings, and so runs no package's scripts.
        install = ("install", "--ignore-scripts", "--no-audit", "--no-fund")
        remedy = "Check the network and npm's registry and proxy settings"
        await self._run_npm(install, remedy)
        self._receipt.write_text(json.dumps(wanted))
        self._console.print(f"Installed in {time.monotonic() - started:.0f} s.")

    def _installed(self) -> dict[str, str]:
        try:
            receipt = dict(json.loads(self._receipt.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}
        modules = self.folder / "node_modules"
        return {name: version for name, version in receipt.items() if (modules / name).is_dir()}

    async def _run_npm(self, arguments: Sequence[str], remedy: str) -> None:
        log = self.folder / "npm.log"
        log.write_bytes(b"")
        npm = _on_path("npm", self._environment)
        command = [str(npm), *arguments, "--loglevel=http", "--color=false"]
        passed_on = {k: v for k, v in self._environment.items() if not k.startswith("APPIUM_")}
        async with child_process(command, self.folder, passed_on, log) as process:
            with suppress(TimeoutError):
                await within(_show_progress(process, log, self._console), INSTALL_SECONDS)
            status = process.returncode
        if status != 0:
            how = f"took over {INSTALL_SECONDS // 60} minutes" if status is None else "failed"
            problem = f"`npm {arguments[0]}` {how}. {remedy}, and run `up` again."
            raise ConfigError([f"{problem} The end of {log}:{end_of(log)}"])


async def _show_progress(process: asyncio.subprocess.Process, log: Path, console: Console) -> None:
    """npm knows no total, so this counts its downloads. A log gets a line every ten seconds."""
    columns = SpinnerColumn(), TextColumn("{task.completed} downloads"), TimeElapsedColumn()
    live = console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=not live) as progress:
        task = progress.add_task("npm", total=None)
        while process.returncode is None:
            with suppress(TimeoutError):
                await within(process.wait(), 0.5 if live else 10)
            downloads = (await asyncio.to_thread(log.read_bytes)).count(b"npm http ")
            progress.update(task, completed=downloads)
            if not live:
                console.print(f"  {downloads} downloads")


@asynccontextmanager
async def child_process(
    command: Sequence[str | Path], folder: Path, environment: Mapping[str, str], log: Path
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Its stdin is a pipe that closes when this process ends, however that comes about."""
    try:
        with await asyncio.to_thread(log.open, "ab") as output:
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                # Ctrl-C must reach only `up`, which first finishes the calls in flight.
                start_new_session=True,
            )
    except OSError as error:
        raise ConfigError([f"{command[0]} cannot be started: {error}."]) from None
    try:
        yield process
    finally:
        try:
            with suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                await within(process.wait(), STOP_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    process.kill()
                else:
                    os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


def end_of(log: Path) -> str:
    """The last lines, indented to stand under a problem."""
    lines = log.read_text(errors="replace").strip().splitlines()[-LINES_QUOTED:]
    return "".join(f"\n      {line[:300]}" for line in lines)


async def require_node(environment: Mapping[str, str]) -> Path:
    node = _on_path("node", environment)
    version = await _ask_node(environment, "--version")
    if not runs_appium(version):
        raise ConfigError([f"Appium does not run on Node.js {version[:20]} ({node}). {_GET_NODE}"])
    return node


async def _ask_node(environment: Mapping[str, str], *arguments: str) -> str:
    try:
        said = await output_of(_on_path("node", environment), *arguments, environment=environment)
    except ProgramFailed as error:
        raise ConfigError([f"Node.js does not run: {error}. {_GET_NODE}"]) from None
    return said.strip()


def require_android_sdk(environment: Mapping[str, str]) -> Path:
    if sdk := android_sdk(environment):
        return sdk
    raise ConfigError(
        [
            "Appium needs the Android SDK, and only a lone adb was found. Install the SDK's "
            "platform-tools and build-tools, and set ANDROID_HOME to the folder that holds them."
        ]
    )


def runs_appium(node_version: str) -> bool:
    """As the `engines` of Appium and its drivers say."""
    found = re.match(r"v(\d+)\.(\d+)", node_version)
    major, minor = (int(found[1]), int(found[2])) if found else (0, 0)
    return major >= 24 or (major == 22 and minor >= 12) or (major == 20 and minor >= 19)


def _on_path(name: str, environment: Mapping[str, str]) -> Path:
    if found := shutil.which(name, path=environment.get("PATH", "")):
        return Path(found)
    raise ConfigError([f"Appium needs `{name}`, which is not on PATH. {_GET_NODE}"])


def chromedriver_flags(source: ChromedriverSource) -> list[str]:
    if source is None:
        return []
    if not isinstance(source, Path):
        return ["--allow-insecure=uiautomator2:chromedriver_autodownload"]
    if not source.is_dir() or not any(each.is_file() for each in source.iterdir()):
        raise ConfigError(
            [
                f"APPIUM_MCP_CHROMEDRIVER is {source}, which is not a folder with files in it. "
                "Name a folder of chromedriver programs, or set it to download."
            ]
        )
    folder = {"appium:chromedriverExecutableDir": str(source.resolve())}
    return [f"--default-capabilities={json.dumps(folder)}"]
