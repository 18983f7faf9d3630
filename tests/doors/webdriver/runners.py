"""Running the suites in suites/ with their own runners, connected as `config` prints it."""

import asyncio
import json
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from yarl import URL

from appium_mcp.cli.clients import suite_setup
from tests.support.programs import NODE_PARTS, missing, node_for_webdriverio, node_package

SETUP_FILES = {"python": "lab.py", "webdriverio": "lab.mjs", "robot": "lab.resource"}


def prepare(folder, client, url):
    shutil.copytree(Path(__file__).parent / "suites", folder)
    (folder / SETUP_FILES[client]).write_text(suite_setup(client, URL(url)))
    (folder / "conftest.py").write_text('pytest_plugins = ["lab"]\n')
    (folder / "node_modules").symlink_to(NODE_PARTS / "node_modules")


async def output_of(command, folder, **variables):
    process = await asyncio.create_subprocess_exec(
        *command,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables},
        cwd=folder,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    return (await process.communicate())[0].decode()


async def run_suite(folder, client, url, credential, phones):
    """Whether each test passed, by its name. The runner's output is printed."""
    prepare(folder, client, url)
    variables = {"APPIUM_MCP_TOKEN": credential, "PHONES": json.dumps(phones)}
    print(await output_of(_command(client, folder), folder, **variables))
    if client == "webdriverio":
        return dict(map(json.loads, (folder / "results.jsonl").read_text().splitlines()))
    cases = ElementTree.parse(folder / "results.xml").iter("testcase")
    return {case.get("name"): len(case) == 0 for case in cases}


def _command(client, folder):
    if client == "webdriverio":
        runner = node_package("@wdio/cli") / "bin/wdio.js"
        return [node_for_webdriverio(), runner, "run", "wdio.conf.mjs"]
    if client == "robot":
        find_spec("AppiumLibrary") or missing("robotframework-appiumlibrary")
        return [sys.executable, "-m", "robot", "--xunit=results.xml", "suite.robot"]
    apart = ["-c", os.devnull, f"--rootdir={folder}", "-p", "no:cacheprovider", "--tb=short"]
    return [sys.executable, "-m", "pytest", *apart, "--junit-xml=results.xml", "pytest_suite.py"]
