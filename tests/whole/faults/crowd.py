"""Many sessions at once, so that the waits of thousands of calls overlap."""

import asyncio
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from tests.support.callers import Caller
from tests.support.lab import RunningLab, inventory_for, running_lab, simulated_appium
from tests.tools.device.conftest import upload_app

SESSIONS_AT_ONCE = 40
PATIENCE_SECONDS = 1.5
PLATFORMS = ["android", "ios", "general"]


@dataclass
class Crowd:
    lab: RunningLab
    caller: Caller
    platform: str
    app: str

    async def share(self, cases, run):
        """`run(case, session_id)` for every case, each on a phone that is as new."""
        cases = iter(cases)

        async def work(phone):
            session_id = None
            for case in cases:
                if session_id not in self.lab.appium.sessions:
                    session_id = await self.caller.create(None, device=phone.udid, waitSeconds=60)
                phone.wipe()
                await run(case, session_id)

        await asyncio.gather(*map(work, list(self.lab.phones.values())[:SESSIONS_AT_ONCE]))

    async def attempt(self, tool, arguments):
        """None for a call that waits, as for an element that never comes; leaving cancels it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await self.caller.attempt(tool, **arguments)


@asynccontextmanager
async def crowd_on(folder, platform, spare=0):
    """A `general` session is a simulated Android phone that the inventory does not call one."""
    dress = "ios" if platform == "ios" else "android"
    names = [f"phone-{n}" for n in range(SESSIONS_AT_ONCE + spare)]
    extra = dict.fromkeys(names, f'capabilities = {{ platformName = "{dress}" }}')
    async with simulated_appium(dict.fromkeys(names, dress)) as appium:
        inventory = inventory_for(
            appium.url, dict.fromkeys(names, platform), extra if platform == "general" else None
        )
        async with running_lab(folder, appium=appium, inventory=inventory) as lab:
            caller = lab.caller("admin")
            yield Crowd(lab, caller, platform, await upload_app(caller, dress))


def assert_nothing_failed_unseen(capsys):
    """A fault in a task or in the background reaches only the log."""
    log = capsys.readouterr().err
    assert not [line for line in log.splitlines() if "Traceback" in line]
