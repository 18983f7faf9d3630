import asyncio
import sys

import pytest

from tests.support import processes
from tests.support.lab import token
from tests.support.programs import ROOT


@pytest.mark.slow
async def test_the_ci_bot(lab, platform, tmp_path):
    bot = await asyncio.create_subprocess_exec(
        *(sys.executable, ROOT / "examples" / "ci_bot.py", platform),
        env=processes.environment(url=lab.url, token=token("bot")),
        stdout=asyncio.subprocess.PIPE,
    )
    output, _ = await bot.communicate()
    assert (bot.returncode, b"Welcome, ci-bot" in output) == (0, True)
    assert list(tmp_path.glob("signed-in.*"))
    assert not lab.appium.sessions
