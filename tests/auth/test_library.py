"""examples/plugin.py, run as its reader would run it, and the names that the library exports."""

import asyncio
import json
import os
import sys

import aiohttp
import pytest

import appium_mcp_auth
from appium_mcp import create_server
from tests.auth.guarded import variables
from tests.support.callers import Caller
from tests.support.lab import KEYS, inventory_for, simulated_appium, token, until
from tests.support.programs import ROOT, free_port, running, wait_for_port

EXAMPLE = ROOT / "examples" / "plugin.py"


def test_every_exported_name_is_there():
    for name in appium_mcp_auth.__all__:
        assert getattr(appium_mcp_auth, name).__name__ == name
    assert not hasattr(appium_mcp_auth, "other")


def test_a_server_is_not_built_without_the_auth_plugin():
    with pytest.raises(appium_mcp_auth.ConfigError, match="auth plugin"):
        create_server(plugins=[])


@pytest.mark.slow
@pytest.mark.promise(1, 14)
async def test_the_example_plugins_hooks_and_tool_are_guarded_like_our_own(tmp_path):
    port, log, inventory = free_port(), tmp_path / "stderr", tmp_path / "inventory.toml"
    env = {**os.environ, **variables(api_keys=KEYS), "APPIUM_MCP_INVENTORY": str(inventory)}
    async with simulated_appium() as appium, aiohttp.ClientSession() as http:
        inventory.write_text(inventory_for(appium.url))
        with running([sys.executable, EXAMPLE, port], log=log, env=env) as server:
            await asyncio.to_thread(wait_for_port, port, server)

            def caller(name):
                return Caller(http, f"http://127.0.0.1:{port}/sse", name and token(name))

            create = {"action": "create", "platform": "android"}
            unlabelled = await caller("bot").refused("appium_session_management", **create)
            assert "name of your CI job" in unlabelled["message"]
            session_id = await caller("bot").create(label="nightly")

            form = {"username": "first", "password": "typed-marker", "sessionId": session_id}
            for name, code in [
                (None, "missing_credential"),
                ("reader", "insufficient_scope"),
                ("second", "not_session_owner"),
            ]:
                assert (await caller(name).refused("demo_sign_in", **form))["code"] == code
            app = appium.sessions[session_id].phone.app
            assert app.username == ""
            assert "Welcome, first" in (await caller("bot").call("demo_sign_in", **form)).text
            assert app.signed_in
            await until(lambda: log.read_text().count('"tool":"demo_sign_in"') == 4)

    written = log.read_text()
    lines = [json.loads(line) for line in written.splitlines() if '"event":"audit"' in line]
    assert [line["decision"] for line in lines[:5]] == ["deny", "allow", "deny", "deny", "deny"]
    assert lines[1]["notes"]["job"] == "nightly"
    assert "typed-marker" not in written
    assert "secret-of-ample-length" not in written
