"""Start to /health, against a process that only imports the dependencies."""

import subprocess
import sys
import time
from urllib.request import urlopen

from benchmarks.rig import Rig, phone_names, ratios, row

DEPENDENCIES = (
    "aiohttp.web, appium.webdriver, cyclopts, dotenv, jwcrypto.jwe, jwt, limits, lxml.etree, "
    "mcp_types, orjson, PIL.Image, platformdirs, prometheus_client, pydantic, rich, structlog, "
    "uvloop"
)
ROUNDS = 7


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


if __name__ == "__main__":
    main()
