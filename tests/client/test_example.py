import asyncio
import shutil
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


@pytest.mark.slow
async def test_the_test_on_two_phones(lab):
    shutil.copy(ROOT / "examples" / "test_two_phones.py", ".")
    environment = processes.environment(url=lab.url, token=token("bot"))
    tests = await asyncio.create_subprocess_exec(sys.executable, "-m", "pytest", env=environment)
    assert await tests.wait() == 0
    used = {each["device"] for each in lab.audit if each.get("tool") == "appium_set_value"}
    assert (used, lab.appium.sessions) == ({"android-0", "ios-0"}, {})
