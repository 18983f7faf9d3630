from pathlib import Path

import pytest

from tests.cli import shell
from tests.support.lab import token

HEADER = "appId: com.example.demo\n---\n"
SIGN_IN = """\
- launchApp
- tapOn: Username
- inputText: ci-bot
- tapOn: Password
- inputText: "007"
- tapOn: Sign in
- assertVisible: Welcome, ci-bot
"""


def write(name, commands, header=HEADER):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(header + commands)
    return path


def signed_in(lab, who="bot"):
    return {"APPIUM_MCP_URL": lab.url, "APPIUM_MCP_TOKEN": token(who)}


async def run(lab, *arguments, who="bot"):
    return await shell.run("run", *arguments, **signed_in(lab, who))


@pytest.fixture
def play(driving):
    async def play(flow, **arguments):
        return await driving.caller.attempt("appium_flow", flow=HEADER + flow, **arguments)

    return play
