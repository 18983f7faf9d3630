"""A server process that is paused at a chosen step, and a peer that carries on without it."""

import asyncio
import json
import signal
import sys
from contextlib import asynccontextmanager

import aiohttp
import psutil

from appium_mcp_store import StoreUnavailable
from tests.support import programs
from tests.support.callers import Caller
from tests.support.faults import w3c_error
from tests.support.lab import Clock, inventory_for, simulated_appium, token, until
from tests.support.processes import environment
from tests.whole.faults.leftovers import leftovers
from tests.whole.faults.replicas import BareReplica, owner

PHONE = "ios-0"
HOOKS = ("set_proxy", "clear_proxy", "restart", "reset")
SILENT_HOOKS = {PHONE: 'hooks.clear_proxy = ["true"]'}
NEXT_HOLDER = owner("second")


class PausedLab:
    """A step is the number of a command to Appium, or the name of a hook. Only the hooks of the
    server that is paused leave a trace."""

    def __init__(self, folder, appium, process, peer, callers):
        self.appium, self.peer, self.caller, self.admin = appium, peer, *callers
        self.refuse = lambda received: False
        self._folder, self._process = folder, psutil.Process(process.pid)
        self._step, self._commands, self._paused = None, 0, asyncio.Event()
        appium.intercept = self._at_appium

    def at_the_phone(self):
        """Every command and hook so far."""
        probes = ("/status", "/timeouts")
        commands = [(r.method, r.path) for r in self.appium.requests if not r.path.endswith(probes)]
        return commands, (self._folder / "hooks").read_text().split()

    async def pause_at(self, step, work):
        """Starts the work. Its task, or None if it ended before that step."""
        self._step, self._commands = step, 0
        self._paused.clear()
        hooks_before, hold = len(self.at_the_phone()[1]), self._folder / f"hold-{step}"
        hold.touch()
        task = asyncio.create_task(work)

        def reached():
            return self._paused.is_set() or step in self.at_the_phone()[1][hooks_before:]

        await until(lambda: reached() or task.done())
        if not (paused := reached()):
            await task
        elif step in HOOKS:
            await self._pause()
        hold.unlink()
        self._step = None
        return task if paused else None

    async def lend_on(self):
        """The peer takes the device back and gives it to another caller. Returns the session."""

        async def lent():
            await self.peer.keep_house()
            task = await self.peer.tasks.finished(await self.peer.create(NEXT_HOLDER, "ios"))
            return task.data and await self.peer.lab.ownership.find(task.data["sessionId"])

        return await until(lent)

    def go_on(self):
        self._process.send_signal(signal.SIGCONT)

    async def resume(self, task):
        """The reply to the interrupted call. Nothing may reach the phone from here on."""
        before = self.at_the_phone()
        self.go_on()
        reply = await task
        await asyncio.sleep(0.1)  # Only time can show that its background work does nothing.
        assert self.at_the_phone() == before
        return reply

    async def assert_undisturbed(self, record, holder=NEXT_HOLDER):
        """The session is the phone's only one, and works. It is then given back."""
        assert list(self.appium.sessions) == [record.driver_id]
        async with self.peer.lab.use(holder, record) as session:
            await session.phone.info()
        assert await self.peer.lab.give_back(holder, record, detach=False)
        await self.until_free()

    async def until_free(self):
        async def clean():
            return not await leftovers(self.peer.store)

        await until(clean)

    async def _at_appium(self, received):
        if self._step is not None and not received.path.endswith(("/status", "/timeouts")):
            self._commands += 1
            if self._commands == self._step:
                await self._pause()  # The command still runs, and its answer waits.
        return w3c_error() if self.refuse(received) else None

    async def _pause(self):
        """Not inside a write to SQLite, which would stop the peer too."""
        while True:
            self._process.send_signal(signal.SIGSTOP)
            await until(lambda: self._process.status() == psutil.STATUS_STOPPED)
            try:
                await self.peer.store.sweep()
                return self._paused.set()
            except StoreUnavailable:
                self.go_on()
                await asyncio.sleep(0.01)


@asynccontextmanager
async def paused_lab(folder, store_url):
    script = 'echo "$1" >> hooks; while [ -e "hold-$1" ]; do sleep 0.01; done'
    hooks = ", ".join(f"{n} = {json.dumps(['sh', '-c', script, 'hook', n])}" for n in HOOKS)
    (folder / "hooks").touch()
    async with simulated_appium() as appium, aiohttp.ClientSession() as http:
        inventory, port = folder / "inventory.toml", programs.free_port()
        inventory.write_text(inventory_for(appium.url, extra={PHONE: f"hooks = {{ {hooks} }}"}))
        command = [sys.executable, "-m", "tests.whole.faults.hasty_server", "--port", port]
        variables = environment(inventory=inventory, store=store_url, PYTHONPATH=programs.ROOT)
        with programs.running(command, port=port, env=variables, cwd=folder) as process:
            url = f"http://127.0.0.1:{port}/sse"
            callers = [Caller(http, url, token(name)) for name in ("first", "admin")]
            await callers[0].call("auth_whoami")
            peer = await BareReplica.start(
                folder / "home", store_url, appium, Clock(), SILENT_HOOKS
            )
            try:
                yield PausedLab(folder, appium, process, peer, callers)
            finally:
                await peer.kill()
