import re

import pytest

from appium_mcp import build_authenticated_server, create_server
from appium_mcp.settings import VARIABLES, read_settings
from appium_mcp_auth import AuthConfig, ConfigError
from appium_mcp_auth.config import read_config, variable
from appium_mcp_base.environment import read_environment
from tests.support import processes
from tests.support.programs import ROOT


@pytest.mark.slow
@pytest.mark.promise(26)
def test_every_problem_is_listed_at_once_and_no_secret(tmp_path):
    (tmp_path / "inventory.toml").write_text(
        '[servers.a]\nurl = "ftp://user:hunter2@host"\n'
        '[devices.b]\nserver = "none"\nplatform = "ios"\n'
    )
    ran = processes.run(
        *("--host", "0.0.0.0", "--inventory=inventory.toml", "--toolsets=nope", "--tls-cert=none"),
        idle_timeout_ms="soon",
        store="mysql://user:hunter2@host",
        CAPABILITIES_CONFIG="missing.json",
        auth_api_keys='[{"id": "ci", "secret": "hunter2", "subject": "ci", "scopes": []}]',
        auth_rate_limit="fast",
        auth_tool_scopes='{"appium_nothing": "x"}',
        auth_public_tools="appium_gesture",
    )
    assert ran.returncode == 2
    for name in (
        *("servers.a.url", "devices.b.server", "devices.b.udid", "--toolsets", "--tls-cert"),
        *("IDLE_TIMEOUT_MS", "APPIUM_MCP_STORE", "CAPABILITIES_CONFIG", "API_KEYS", "RATE_LIMIT"),
        *("TOOL_SCOPES", "PUBLIC_TOOLS"),
    ):
        assert name in ran.stderr
    assert not re.search("hunter2|Traceback", ran.stderr)


def test_a_server_cannot_be_built_without_the_auth_plugin():
    with pytest.raises(ConfigError, match="auth plugin"):
        create_server(plugins=[])


@pytest.mark.promise(10)
def test_a_short_secret_cannot_be_taken_off_loopback_by_run(monkeypatch):
    keys = '[{"id": "ci", "secret": "short", "subject": "ci", "scopes": []}]'
    monkeypatch.setenv("APPIUM_MCP_AUTH_API_KEYS", keys)
    with pytest.raises(ConfigError, match="API_KEYS"):
        build_authenticated_server().reconfigure(host="0.0.0.0")


def test_a_flag_wins_over_the_environment_which_wins_over_the_file(tmp_path, monkeypatch):
    lines = [
        "export APPIUM_MCP_TOOLSETS = 'files'",
        "APPIUM_MCP_LOG_LEVEL=DEBUG",
        "APPIUM_MCP_STORE=",
    ]
    lines += ['APPIUM_MCP_REQUIRE_SESSION_ID="all"', "APPIUM_MCP_APP_URLS=http://a/ , http://b/,"]
    (tmp_path / ".env").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    monkeypatch.setenv("APPIUM_MCP_REQUIRE_SESSION_ID", "None")
    monkeypatch.setenv("APPIUM_MCP_TOOLSETS", "lab")
    settings = build_authenticated_server(toolsets="core").settings
    assert (settings.toolsets, settings.require_session_id) == (("core",), "none")
    assert (settings.log_level, settings.store) == ("debug", None)
    assert settings.app_urls == ("http://a/", "http://b/")


def test_the_example_env_has_every_variable_and_each_value_works(tmp_path):
    example = (ROOT / ".env.example").read_text()
    (tmp_path / ".env").write_text(re.sub(r"^# ?(?=[A-Z_]+=)", "", example, flags=re.MULTILINE))
    environment = read_environment()
    assert {*VARIABLES.values(), *map(variable, AuthConfig.model_fields)} <= environment.keys()
    assert read_settings(environment)[1] == read_config(environment)[1] == []
