"""What cannot be run here is at least held against its validator."""

import plistlib
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from appium_mcp.server.sockets import GRACE_SECONDS
from tests.support import programs
from tests.support.lab import inventory_for
from tests.support.processes import run, server_process

pytestmark = pytest.mark.real

DEPLOY = programs.ROOT / "deploy"
UNIT = DEPLOY / "appium-mcp-auth.service"
INSTALLED = "/opt/appium-mcp-auth/bin"


def complaints(*command):
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stderr


def unit_setting(name):
    (line,) = (each for each in UNIT.read_text().splitlines() if each.startswith(f"{name}="))
    return line.partition("=")[2]


@pytest.mark.parametrize(
    ("schema", "name"),
    [
        ("github-workflows", "ci/github.yml"),
        ("github-workflows", "../examples/pull-request.yml"),
        ("gitlab-ci", "ci/gitlab.yml"),
        ("compose-spec", "compose.yaml"),
    ],
)
def test_each_yaml_file_fits_its_schema(schema, name):
    if find_spec("check_jsonschema") is None:
        programs.missing("check-jsonschema")
    command = sys.executable, "-m", "check_jsonschema", f"--builtin-schema=vendor.{schema}"
    complaints(*command, DEPLOY / name)


def test_the_unit_is_valid_and_confined(tmp_path):
    analyze, unit = programs.program("systemd-analyze"), tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace(INSTALLED, str(Path(sys.executable).parent)))
    assert UNIT.name not in complaints(analyze, "verify", unit)
    complaints(analyze, "security", "--offline=true", "--threshold=20", unit)
    assert int(unit_setting("TimeoutStopSec")) > 2 * GRACE_SECONDS


def test_the_units_command_line_starts_a_server(tmp_path):
    (tmp_path / "inventory.toml").write_text(
        inventory_for(f"http://127.0.0.1:{programs.free_port()}")
    )
    _, *arguments = shlex.split(unit_setting("ExecStart"))
    with server_process(*arguments, "--upstream-port=0") as server:
        assert server.poll() is None


def test_a_hosts_unit_and_launchd_file_are_valid_and_run_the_same_command(tmp_path):
    unit = tmp_path / "host.service"
    text = (DEPLOY / "appium-mcp-auth-host.service").read_text()
    unit.write_text(text.replace(INSTALLED, str(Path(sys.executable).parent)))
    assert unit.name not in complaints(programs.program("systemd-analyze"), "verify", unit)
    words = plistlib.loads((DEPLOY / "appium-mcp-auth-host.plist").read_bytes())["ProgramArguments"]
    assert f"ExecStart={shlex.join(words)}\n" in text
    assert "Set APPIUM_MCP_TOKEN" in run(*words[1:]).stderr
