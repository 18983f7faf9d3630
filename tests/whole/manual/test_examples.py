"""The manual's examples, run where that takes no phone or provider, and otherwise parsed."""

import asyncio
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from appium_mcp import Plugin, create_server
from appium_mcp.cli import build_app
from appium_mcp.settings import read_settings
from appium_mcp_auth import load_config
from appium_mcp_devices.inventory.file import parse_inventory
from tests.cli import shell
from tests.standins.apps import unreadable_apk
from tests.support import processes
from tests.support.lab import running_lab, token
from tests.whole.manual.test_pages import PAGES

COMMAND = re.compile(r"(?:^|[(/ ])appium-mcp-auth +((?:\w+\b)(?![./-])[^)<>\n]*)", re.MULTILINE)


def blocks(language, page=None):
    """Each with the name of its page."""
    return [
        (path.name, block.replace("\\\n", " "))
        for path in PAGES
        if page in (None, path.name)
        for block in re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.S | re.M)
    ]


def block_with(text, language, page):
    (found,) = [block for _, block in blocks(language, page) if text in block]
    return found


async def run_script(script, **variables):
    """With this environment's commands on the PATH, and no URL or key but those given."""
    kept = re.sub(r"^(source |export APPIUM_MCP_(URL|TOKEN)=).*", "", script, flags=re.MULTILINE)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = processes.environment(PATH=path, **variables)
    ran = await asyncio.to_thread(
        subprocess.run, ["bash", "-ec", kept], env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def test_every_command_line_is_one_that_the_program_takes():
    lines = [line for _, block in blocks("sh") for line in COMMAND.findall(block)]
    assert len(lines) > 30
    for line in lines:
        words = shlex.split(line, comments=True)
        build_app(words).parse_args(words, exit_on_error=False)


def test_every_setting_is_one_that_the_server_takes():
    shown = "\n".join(block for _, block in blocks("sh")).replace("<64 hex digits>", "0" * 64)
    lines = re.findall(r"^APPIUM_MCP_(?!SESSION|TEST)\w+=.*", shown, re.MULTILINE)
    assert len(lines) > 5
    for line in lines:
        name, value = shlex.split(line)[0].split("=", 1)
        settings, problems = read_settings({name: value})
        taken = settings.model_fields_set | load_config({name: value}).model_fields_set
        assert (len(taken), problems) == (1, []), line


@pytest.mark.parametrize(("page", "inventory"), blocks("toml"), ids=lambda each: each[:20])
def test_every_inventory_is_read(page, inventory):
    server = (
        ""
        if "[servers" in inventory
        else '[servers.one]\nurl = "http://127.0.0.1:4723"\nslots = 1\n'
    )
    assert parse_inventory((server + inventory).encode(), Path(page), {}).servers


@pytest.mark.slow
async def test_the_readme_drives_a_phone_after_up():
    async with shell.running_up("--simulated") as up:
        printed = await run_script(block_with("snapshot", "sh", "README.md"), **up.client)
    assert "button Sign in" in printed and "verified" in printed


@pytest.mark.slow
async def test_a_script_types_from_the_environment_and_saves_a_picture(lab):
    script = block_with("text=PASSWORD", "sh", "ci.md")
    printed = await run_script(script, url=lab.url, token=token("bot"), PASSWORD="open sesame")
    assert "length verified" in printed
    assert Path("home.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
async def test_the_flow_and_the_python_client_sign_in_with_a_named_secret(tmp_path):
    Path("shop.apk").write_bytes(unreadable_apk(b"an app"))
    Path("sign_in.py").write_text(block_with("Lab()", "python", "appium-suites.md"))
    Path("sign-in.yaml").write_text(block_with("launchApp", "yaml", "flows.md"))
    script = """echo open-sesame | appium-mcp-auth secrets set DEMO_PASSWORD --allow key:bot
    appium-mcp-auth run sign-in.yaml --device android-0 -e USER_NAME=ci-bot
    python sign_in.py"""
    async with running_lab(tmp_path) as lab:
        home = lab.services.settings.home
        assert "passed" in await run_script(script, url=lab.url, token=token("bot"), home=home)


def test_the_library_builds_a_server_with_a_key_from_code():
    names = {"secret": "a secret of ample length", "MyPlugin": Plugin}
    exec(block_with("create_server", "python", "library.md").replace("server.run", "#"), names)
    exec(block_with("AuthConfig", "python", "library.md"), names)
    assert names["server"].app and create_server(plugins=[names["auth"]]).app
