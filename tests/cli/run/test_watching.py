import asyncio
import signal

import pytest

from tests.cli import shell
from tests.cli.run.verdicts import QUICK
from tests.flows.conftest import run, signed_in, write

pytestmark = pytest.mark.slow


async def until_it_says(process, words):
    said = ""
    async with asyncio.timeout(60):
        while words not in said:
            line = (await process.stdout.readline()).decode()
            assert line, said
            said += line
    return said


async def test_a_saved_flow_is_played_again_on_the_same_session(lab):
    write("w/a.yaml", QUICK), write("w/b.yaml", QUICK)
    process = await shell.start("run", "w", "--watch", "--platform=android", **signed_in(lab))
    assert (await until_it_says(process, "Watching")).count("passed") == 2
    ((session_id, session),) = lab.appium.sessions.items()
    write("w/b.yaml", "- tapOnn: Username")
    await until_it_says(process, "tapOnn")
    write("w/b.yaml", "- launchApp\n- tapOn: Username\n- inputText: ann")
    said = await until_it_says(process, "Watching")
    assert ("[1/1] passed  b" in said, session.phone.app.username) == (True, "ann")
    assert list(lab.appium.sessions) == [session_id]
    process.send_signal(signal.SIGINT)
    assert (await shell.finish(process)).status == 130
    await lab.settle()
    assert lab.appium.sessions == {}


async def test_it_is_for_one_phone_and_no_report(lab):
    write("a.yaml", QUICK)
    ran = await run(lab, "a.yaml", "--watch", "--all-devices", "--junit=j.xml")
    assert (ran.status, "--all-devices, --junit" in ran.err) == (2, True)
