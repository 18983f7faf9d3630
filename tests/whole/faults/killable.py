"""An Appium process, simulated or real, that can be made to hang and be started again."""

import sys
import threading
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.standins.appium import RealAppium
from tests.support import programs
from tests.support.background import BackgroundLoop
from tests.support.lab import inventory_for
from tests.whole.faults.shift import PHONES


@dataclass
class Killable:
    inventory: str
    run: Callable
    """A block, at the end of which it is killed."""
    hang: Callable
    received: Callable
    """How many commands have come since `hang`."""
    resume: Callable


@contextmanager
def simulated_process(folder):
    port, held = programs.free_port(), folder / "held"
    command = [sys.executable, "-m", "tests.whole.faults.appium_process", port, held]
    yield Killable(
        inventory_for(f"http://127.0.0.1:{port}", PHONES),
        run=lambda: programs.running(command, port=port, cwd=programs.ROOT),
        hang=held.touch,
        received=lambda: len(held.read_text().splitlines()),
        resume=held.unlink,
    )


@contextmanager
def real_process(folder):
    """The phones hang, so that Appium is killed in the middle of talking to them."""
    node, main = programs.node(), programs.node_package("appium") / "index.js"
    with TemporaryDirectory(prefix="stand-ins-") as short, BackgroundLoop() as loop:
        appium, log, resumed = RealAppium(Path(short)), folder / "appium.log", threading.Event()
        command = [node, main, "--address=127.0.0.1", f"--port={appium.port}", "--log-no-colors"]
        command.append("--use-drivers=uiautomator2")

        async def freeze():
            resumed.wait(60)

        def hang():
            log.write_text("")
            threading.Thread(target=loop.run, args=[freeze()]).start()

        loop.run(appium.start_stand_ins())
        try:
            yield Killable(
                appium.inventory.partition("[devices.ios-0]")[0],
                run=lambda: programs.running(
                    command, port=appium.port, log=log, env=appium.environment
                ),
                hang=hang,
                received=lambda: log.read_text().count("--> POST /session"),
                resume=resumed.set,
            )
        finally:
            resumed.set()
            loop.run(appium.stop_stand_ins())
