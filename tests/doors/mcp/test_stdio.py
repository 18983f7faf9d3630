import json
import subprocess
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import urlopen

import pytest

from appium_mcp_base.http.bodies import MAX_BODY_BYTES
from tests.support import processes
from tests.support.background import BackgroundLoop
from tests.support.lab import simulated_appium, token


@pytest.mark.slow
def test_stdout_holds_nothing_but_json_rpc_whatever_is_sent():
    def call(request_id, name, **arguments):
        params = {"name": name, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}
        return json.dumps(message)

    serving = simulated_appium()
    with BackgroundLoop() as loop:
        appium = loop.run(serving.__aenter__())
        variables = {"appium_url": appium.url, "token": token("first"), "log_level": "debug"}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command, environment = [*processes.COMMAND, "--stdio"], processes.environment(**variables)
        with subprocess.Popen(command, env=environment, text=True, **pipes) as server:
            server.stdin.write(
                call(1, "appium_session_management", action="create", platform="ios")
            )
            server.stdin.write("\r\n")
            server.stdin.flush()
            lines = [server.stdout.readline()]
            server.stdin.write(call(5, "appium_devices", action="live_view") + "\n")
            server.stdin.flush()
            link = json.loads(server.stdout.readline())["result"]["structuredContent"]["url"]
            with urlopen(link) as page:
                assert page.status == 200
            with pytest.raises(HTTPError, match="404") as no_mcp:
                urlopen(urljoin(link, "/mcp"), b"{}")
            no_mcp.value.close()
            rest = [
                "",
                "not json",
                '{"jsonrpc": "2.0", "method": "notifications/initialized", "params": [1]}',
                "x" * (MAX_BODY_BYTES * 3),
                call(2, "appium_get_page_source"),
                call(3, "appium_find_element", strategy="id", selector="nothing"),
                call(4, "auth_whoami", authToken=token("second")),
            ]
            output, log = server.communicate("\n".join(rest), timeout=60)
        loop.run(serving.__aexit__(None, None, None))

    replies = [json.loads(line) for line in lines + output.splitlines()]
    assert all(each["jsonrpc"] == "2.0" for each in replies)
    assert [each["error"]["code"] for each in replies if "error" in each] == [-32700, -32600]
    results = {each["id"]: each["result"] for each in replies if "result" in each}
    assert [results[n].get("isError", False) for n in (1, 2, 3)] == [False, False, True]
    assert results[4]["structuredContent"]["subject"] == "second"
    assert '"audit"' in log
    assert server.returncode == 0
