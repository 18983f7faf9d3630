"""Commands that run no server must not pay for importing one."""

import sys
from pathlib import Path

import pytest

from appium_mcp.cli import build_app
from appium_mcp.version import VERSION
from tests.cli.shell import run
from tests.support.lab import token

SHOWING_MODULES = [
    sys.executable,
    "-c",
    "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
    "from appium_mcp.cli import main; main()",
]
SERVER_CODE = {"appium_mcp.server", "appium_mcp.tools", "appium_mcp_devices", "appium_mcp_gateway"}
SERVER_CODE |= {"aiohttp", "selenium", "mcp_types", "jwt", "PIL", "lxml"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "shown", "also_absent"),
    [
        ("--help", "doctor", {"pydantic"}),
        ("--version", VERSION, {"pydantic"}),
        ("keygen --id ci --subject ci-bot", "Bearer ak_ci_", set()),
        ("call auth_whoami", "subject: bot", {"pydantic", "rich"}),
    ],
)
async def test_no_server_code_is_imported(arguments, shown, also_absent, lab):
    variables = {"APPIUM_MCP_URL": lab.url, "APPIUM_MCP_TOKEN": token("bot")}
    ran = await run(*arguments.split(), command=SHOWING_MODULES, **variables)
    assert (ran.status, shown in ran.out) == (0, True)
    modules = set(ran.err.split())
    assert "appium_mcp.cli" in modules
    assert not modules & (SERVER_CODE | also_absent)


@pytest.mark.slow
async def test_run_imports_only_what_playing_a_flow_needs():
    Path("flow.yaml").write_text("appId: com.example.demo\n---\n- launchApp\n")
    ran = await run("run", "--check", "flow.yaml", command=SHOWING_MODULES)
    assert ran.status == 0
    assert not set(ran.err.split()) & (SERVER_CODE - {"appium_mcp_devices", "lxml"} | {"jinja2"})


@pytest.mark.slow
async def test_doctor_and_the_server_that_it_builds_import_nothing_for_what_is_not_in_use():
    modules = set((await run("doctor", "--offline", command=SHOWING_MODULES)).err.split())
    assert "appium_mcp.server.server" in modules
    assert not modules & {"jinja2", "jwt", "jwcrypto", "PIL", "redis"}


@pytest.mark.slow
async def test_run_builds_the_validators_of_only_the_commands_in_its_flows():
    Path("flow.yaml").write_text("appId: com.example.demo\n---\n- inputText: hello\n")
    script = (
        "from appium_mcp.cli import build_app; from appium_mcp.flows.commands import COMMANDS;"
        "build_app()(result_action='return_value');"
        "print(*(name for name, each in COMMANDS.items() if each.options.__pydantic_complete__))"
    )
    ran = await run("run", "--check", "flow.yaml", command=[sys.executable, "-c", script])
    assert ran.out.splitlines()[-1] == "inputText"


@pytest.mark.parametrize("command", ["up", "call", "tools", "upload", "discover", "doctor"])
def test_help_has_an_example(command, capsys):
    build_app([command]).help_print([command])
    assert capsys.readouterr().out.count(f"appium-mcp-auth {command}") >= 2
