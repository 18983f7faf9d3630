"""Start to /health, and two commands, against a process that only imports their dependencies."""

import os
import subprocess
import sys
import time
from urllib.request import urlopen

from benchmarks.rig import Rig, phone_names, ratios, row
from tests.support.programs import ROOT

DEPENDENCIES = (
    "aiohttp.web, appium.webdriver, cyclopts, dotenv, jwcrypto.jwe, jwt, limits, lxml.etree, "
    "mcp_types, orjson, PIL.Image, platformdirs, prometheus_client, pydantic, rich, structlog, "
    "uvloop"
)
RUNS_DEPENDENCIES = "asyncio, cyclopts, dotenv, h11, lxml.etree, pydantic.fields, rich.live, yaml"
ROUNDS = 7


def cpu_seconds(rig: Rig, *arguments: str) -> float:
    """With compiled modules kept, as an installed program has them."""
    variables = {"PYTHONPYCACHEPREFIX": str(rig.folder), "APPIUM_MCP_HOME": str(rig.folder)}
    environment = os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""}
    before = sum(os.times()[2:4])
    subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=False)
    return sum(os.times()[2:4]) - before


def command(name: str, dependencies: str, *arguments: str) -> None:
    ours = "-m", "appium_mcp", *name.split(), *arguments
    imports = "-c", f"import os, {dependencies}; os._exit(0)"
    with Rig() as rig:
        _, *rounds = [
            [cpu_seconds(rig, *each) for each in (ours, imports)] for _ in range(ROUNDS + 1)
        ]
    costs, floors = map(list, zip(*rounds, strict=True))
    note = f"{sorted(costs)[ROUNDS // 2]:.2f} s"
    row(f"CPU of `{name}` / imports alone", ratios(costs, floors), note=note)


def main() -> None:
    ours, imports = [], []
    with Rig() as outer:
        appium = outer.phones(2)
        for _ in range(ROUNDS):
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", f"import os, {DEPENDENCIES}; os._exit(0)"], check=True
            )
            imports.append(time.perf_counter() - began)
            with Rig() as rig:
                began = time.perf_counter()
                with urlopen(rig.server(appium, phone_names(2)).origin + "/health"):
                    ours.append(time.perf_counter() - began)
    print("Start to /health (target: 2x)")
    row("server / imports alone", ratios(ours, imports), note=f"{sorted(ours)[ROUNDS // 2]:.2f} s")
    command("run --check", RUNS_DEPENDENCIES, str(ROOT / "benchmarks/phone_time/flows"))
    command("doctor --offline", DEPENDENCIES)


if __name__ == "__main__":
    main()
