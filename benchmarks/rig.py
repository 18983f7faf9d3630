"""The processes that a benchmark runs, all on loopback, and how its figures are printed."""

import json
import os
import statistics
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.lab import REACTION_MS, inventory_for
from tests.support.programs import NO_ADB_SERVER, ROOT, free_port, running
from tests.support.redis_server import RedisServer


@dataclass(frozen=True)
class Service:
    origin: str
    process: psutil.Process

    @property
    def url(self) -> str:
        return f"{self.origin}/mcp"

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 2**20


def key(number: int) -> str:
    return f"ak_k{number}_secret-of-ample-length"


class Rig(ExitStack):
    def __enter__(self) -> "Rig":
        super().__enter__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        return self

    def module(
        self, name: str, *arguments: object, port: int | None = None, **variables
    ) -> Service:
        """`{port}` among the arguments stands for a free port, which it must listen on."""
        port = port or free_port()
        command = [sys.executable, "-m", name, *(str(each).format(port=port) for each in arguments)]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("APPIUM_MCP_")}
        environment = inherited | {"PYTHONPATH": str(ROOT)} | NO_ADB_SERVER | variables
        log = self.folder / f"{port}.log"
        process = self.enter_context(
            running(command, port=port, log=log, env=environment, cwd=self.folder)
        )
        return Service(f"http://127.0.0.1:{port}", psutil.Process(process.pid))

    def phones(self, count: int, *, large_screens: bool = False) -> Service:
        return self.module("benchmarks.references.phones", "{port}", count, int(large_screens))

    def redis(self) -> RedisServer:
        server = RedisServer(self.folder / f"redis-{free_port()}")
        server.start()
        self.callback(server.kill)
        return server

    def server(
        self,
        appium: Service,
        phones: list[str],
        *,
        keys: int = 32,
        home: str = "",
        more_inventory: str = "",
        **variables,
    ) -> Service:
        """The product over simulated phones, whose apps react at once."""
        inventory = inventory_for(appium.origin, dict.fromkeys(phones, "android")) + more_inventory
        variables = {"APPIUM_MCP_REACTION_MS": str(REACTION_MS), **variables}
        return self.server_for(inventory, keys=keys, home=home, **variables)

    def server_for(
        self, inventory: str, checkout: str | None = None, *, keys=32, home="", **variables
    ) -> Service:
        """With its audit on and written to a file. `checkout` has another release's source."""
        folder = self.folder / (home or f"server-{free_port()}")
        folder.mkdir(exist_ok=True)
        (folder / "inventory.toml").write_text(inventory)
        if checkout:
            packages = (".", "auth", "base", "devices", "gateway", "store")
            paths = (str(Path(checkout, each).resolve()) for each in packages)
            variables["PYTHONPATH"] = os.pathsep.join(paths)
        records = [
            {
                "id": f"k{n}",
                "secret": key(n).split("_")[2],
                "subject": f"s{n}",
                "scopes": "appium:use,appium:host",
            }
            for n in range(keys)
        ]
        return self.module(
            *("appium_mcp", "serve", "--port={port}", f"--inventory={folder}/inventory.toml"),
            APPIUM_MCP_HOME=str(folder),
            APPIUM_MCP_AUTH_API_KEYS=json.dumps(records),
            **variables,
        )


def phone_names(count: int, first: int = 0) -> list[str]:
    return [f"phone-{number}" for number in range(first, first + count)]


def row(name: str, values: list[float], unit: str = "x", note: str = "") -> None:
    """The median, with the range over the rounds."""
    digits = 2 if statistics.median(values) < 20 else 0
    median, least, most = (
        f"{each:.{digits}f}" for each in (statistics.median(values), min(values), max(values))
    )
    spread = f"({least} to {most})" if len(values) > 1 else ""
    print(f"  {name:<52} {median + unit:>9} {spread:<16} {note}".rstrip(), flush=True)


def ratios(values: list[float], references: list[float]) -> list[float]:
    return [value / reference for value, reference in zip(values, references, strict=True)]
