"""What may lie between a host and its lab: NAT, an HTTP proxy, TLS, nginx and replicas."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.join.hosts import Wire, becomes
from tests.cli.shell import finish, start
from tests.deploy.test_nginx import deployed as deployed
from tests.support import processes, programs
from tests.support.lab import token

pytestmark = pytest.mark.real

# Loopback is never sent through a proxy, and these tests have no other address.
THROUGH_PROXY = """
from appium_mcp_devices.webdriver import proxies
from appium_mcp.cli import main
proxies._is_loopback = lambda host: False
main()
"""


@pytest.mark.timeout(200)
@pytest.mark.xdist_group("appium")
def test_a_host_behind_nat_lends_real_drivers_to_an_agent_and_a_suite():
    unshare, *_ = map(programs.program, ("unshare", "nsenter", "ip", "nft"))
    programs.node_package("appium")
    if subprocess.run([unshare, "--net", "true"], capture_output=True).returncode:
        pytest.skip("The kernel does not let this user make a network namespace.")
    command = [unshare, "--net", sys.executable, "-m", "tests.cli.join.behind_nat"]
    with programs.running(
        command, log="run.log", env=processes.environment(PYTHONPATH=programs.ROOT)
    ) as run:
        assert run.wait(180) == 0, [each.read_text()[-3000:] for each in Path().glob("*.log")]
    assert {"android-0 second", "ios-0 first"} <= {each.name for each in Path().iterdir()}
    audit = [
        json.loads(line) for line in Path("lab.log").read_text().splitlines() if '"join"' in line
    ]
    assert "10.1.0.2" in audit[0].values()


async def test_a_host_joins_replicas_through_a_proxy_and_nginx(deployed, certificate):
    tunnels = []

    class Proxy(Wire):
        async def _connect(self, reader, writer):
            tunnels.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await super()._connect(reader, writer)

    async with Proxy(deployed.origin.port) as proxy:
        joining = await start(
            *("join", deployed.origin, "--name=far", "--simulated"),
            command=[sys.executable, "-c", THROUGH_PROXY],
            APPIUM_MCP_TOKEN=token("admin"),
            HTTPS_PROXY=proxy.origin,
            SSL_CERT_FILE=certificate[0],
        )
        try:
            await becomes(deployed.caller("first"), "simulated-android@far", "free", 40)
            await deployed.caller("first").create(device="simulated-android@far", waitSeconds=10)
            for _ in range(20):
                assert "Sign in" in (await deployed.caller("first").call("appium_snapshot")).text
        finally:
            joining.terminate()
            await finish(joining)
    assert len(tunnels) > 3
    assert set(tunnels) == {f"127.0.0.1:{deployed.origin.port}"}
