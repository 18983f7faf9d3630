"""How busy the phones are and how long callers wait in a simulated week, and in another release.

The times are the simulation's, so they do not depend on this machine. It needs redis-server.
"""

import asyncio
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.programs import free_port, program, running

SIMULATION = Path(__file__).parents[1] / "tests/whole/properties/week.py"
SEED = 2


def measure(*, is_plain: bool) -> None:
    port, simulate = free_port(), runpy.run_path(str(SIMULATION))["simulate"]
    redis = [program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", ""]
    with tempfile.TemporaryDirectory() as folder, running(redis, port=port, cwd=folder):
        store = f"redis://127.0.0.1:{port}"
        week = asyncio.run(simulate(Path(folder), store, seed=SEED, is_plain=is_plain))
    print(f"  phones busy in working hours  {week.busy_minutes / week.open_minutes:.0%}")
    for kind in ("person", "pair", "reserved"):
        waits = week.waits[kind]
        print(
            f"  {kind:<8} waited {statistics.mean(waits):4.1f} min on average, {max(waits)} max;"
            f" {len(waits)} served, {week.gave_up.count(kind)} gave up after an hour"
        )
    print(f"  sessions on a flat phone      {week.lent_while_flat}", flush=True)


def main(baseline: str | None) -> None:
    print("A simulated week")
    measure(is_plain=False)
    if baseline:
        print("The same week in the baseline", flush=True)
        folders = ("", "auth", "base", "devices", "gateway", "store")
        path = os.pathsep.join(str(Path(baseline, each).resolve()) for each in folders)
        environment = os.environ | {"PYTHONPATH": path}
        subprocess.run([sys.executable, "-P", __file__], env=environment, check=True)


if __name__ == "__main__":
    measure(is_plain=True)
