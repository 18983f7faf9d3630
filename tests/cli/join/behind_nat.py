"""A lab, a router and a host, each in a network namespace. Run it under `unshare --net`.

    lab 10.1.0.1 ── 10.1.0.2 router 10.2.0.1 ── 10.2.0.2 host

The router translates the host's address, and the host drops every connection to it. None of the
three has a way to any other network.
"""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import aiohttp

from tests.cli.join.hosts import AUTH, becomes
from tests.doors.web.phones import live_link
from tests.doors.web.watching import watching
from tests.doors.webdriver.client import Suite
from tests.standins.appium import running_appium
from tests.support import processes, programs
from tests.support.callers import Caller
from tests.support.lab import token

ORIGIN = "http://10.1.0.1:8080"
ROUTER = """
ip link set lo up; ip addr add 10.1.0.2/24 dev to-lab; ip link set to-lab up
ip link add to-host type veth peer name uplink netns {host}
ip addr add 10.2.0.1/24 dev to-host; ip link set to-host up
echo 1 > /proc/sys/net/ipv4/ip_forward
nft add table ip nat
nft add chain ip nat out '{{ type nat hook postrouting priority 100; }}'
nft add rule ip nat out oifname to-lab masquerade
"""
HOST = """
ip link set lo up; ip addr add 10.2.0.2/24 dev uplink; ip link set uplink up
ip route add default via 10.2.0.1
nft add table ip guard
nft add chain ip guard in '{ type filter hook input priority 0; }'
nft add rule ip guard in iifname uplink 'tcp flags & (syn | ack) == syn' drop
"""
LAB = """
ip link set lo up; ip link add to-router type veth peer name to-lab netns {router}
ip addr add 10.1.0.1/24 dev to-router; ip link set to-router up
"""


def within(process, *command):
    return ["nsenter", f"--target={process.pid}", "--net", *command]


def new_namespace(stack):
    process = stack.enter_context(programs.running(["unshare", "--net", "sleep", "200"]))
    while Path(f"/proc/{process.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
        time.sleep(0.01)
    return process


def be_the_host():
    """Real Appium over the stand-ins, and `join`. It says on a file who has signed in."""
    with running_appium() as appium:
        Path("host.toml").write_text(appium.inventory)
        command = [*processes.COMMAND, "join", ORIGIN, "--name=office", "--inventory=host.toml"]
        environment = processes.environment(token=token("host"), home=Path("host").absolute())
        with programs.running(command, log="join.log", env=environment) as joining:
            while joining.poll() is None:
                for udid, phone in appium.phones.items():
                    if phone.app.signed_in:
                        Path(f"{udid} {phone.app.username}").touch()
                time.sleep(0.1)


async def use_the_lab():
    async with aiohttp.ClientSession() as http:
        agent = Caller(http, f"{ORIGIN}/sse", token("second"), by_header=True)
        suite = Suite(http, ORIGIN, {"Authorization": f"Bearer {token('first')}"})
        await becomes(agent, "android-0@office", "free", 90)
        await agent.create(device="android-0@office")
        await suite.start("iOS")
        async with watching(http, await live_link(agent)) as watcher:
            before = (await watcher.frame())["picture"]
            await suite.sign_in()
            for label, text in (("Username", "second"), ("Password", "open sesame")):
                await agent.call("appium_set_value", strategy="text", selector=label, text=text)
            await agent.call("appium_gesture", action="tap", strategy="text", selector="Sign in")
            assert (await watcher.frame())["picture"] != before
        await asyncio.sleep(0.5)


def be_the_lab():
    routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
    assert not routes, "This would change a real network. Run it under `unshare --net`."
    with ExitStack() as stack:
        router, host = new_namespace(stack), new_namespace(stack)
        subprocess.run(["sh", "-ec", LAB.format(router=router.pid)], check=True)
        subprocess.run(within(router, "sh", "-ec", ROUTER.format(host=host.pid)), check=True)
        subprocess.run(within(host, "sh", "-ec", HOST), check=True)
        flags = ("serve", "--gateway", "--host=0.0.0.0", "--upstream-port=0")
        settings = {"public_url": ORIGIN, "auth_api_keys": json.dumps(AUTH["api_keys"])}
        stack.enter_context(processes.server_process(*flags, port=8080, log="lab.log", **settings))
        as_host = within(host, sys.executable, "-m", __spec__.name, "host")
        stack.enter_context(programs.running(as_host, log="host.log"))
        asyncio.run(use_the_lab())


if __name__ == "__main__":
    be_the_host() if sys.argv[1:] else be_the_lab()
