"""A run outlasts a restart, a wait for a person, and the token that it began with."""

import asyncio
import signal
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import pytest

from appium_mcp.client import Lab
from appium_mcp_base.waiting import within
from tests.auth.issuer import running_issuer
from tests.cli import shell
from tests.cli.run.verdicts import QUICK, REPORTS, agreed, history
from tests.doors.webdriver.client import Suite
from tests.flows.conftest import run, signed_in, write
from tests.rules.guard_rails.conftest import RULES, decide, waiting
from tests.rules.history.reading import rows
from tests.support import programs
from tests.support.callers import Caller
from tests.support.faults import Gate, ends_with
from tests.support.lab import Clock, inventory_for, running_lab, simulated_appium, token, until
from tests.support.processes import server_process

pytestmark = pytest.mark.slow


class Restartable:
    """A server process, which comes back on the same port and store."""

    def __init__(self, stack, http, appium, store_url):
        Path("inventory.toml").write_text(inventory_for(appium.url))
        self._settings = {"inventory": Path("inventory.toml").absolute(), "store": store_url}
        self._stack, self._port = stack, programs.free_port()
        self.appium, self.http, self.origin = appium, http, f"http://127.0.0.1:{self._port}"
        self.url = f"{self.origin}/sse"

    async def start(self):
        starting = server_process(port=self._port, **self._settings)
        self.process = await asyncio.to_thread(self._stack.enter_context, starting)

    def caller(self, name):
        return Caller(self.http, self.url, token(name))


@pytest.fixture
async def server(store_url):
    async with simulated_appium() as appium, aiohttp.ClientSession() as http:
        with ExitStack() as stack:
            server = Restartable(stack, http, appium, store_url)
            await server.start()
            yield server


async def held_at(server, command):
    """A run of two flows, the first of which waits for the answer to this command."""
    write("w/a.yaml", "- launchApp\n- tapOn: Sign in\n- assertVisible: Enter a .*")
    write("w/b.yaml", QUICK)
    gate = Gate(server.appium, ends_with(command))
    variables = {"APPIUM_MCP_URL": server.url, "APPIUM_MCP_TOKEN": token("bot")}
    process = await shell.start("run", "w", "--device=android-0", *REPORTS, **variables)
    await within(gate.reached.wait(), 30)
    return gate, process


async def hears_of_the_outage(process):
    assert b"The lab is unavailable" in await within(process.stderr.readline(), 40)


async def ends_well_in_one_session(server, process):
    ran = await shell.finish(process)
    assert (ran.status, set(agreed(ran).values())) == (0, {"passed"})
    flows = {"a": "passed", "b": "passed"}
    assert await history(server.caller("bot")) == [("android-0", "passed", flows)]


@pytest.mark.promise(20)
async def test_a_run_goes_on_when_the_server_is_killed_during_a_tap(server):
    gate, process = await held_at(server, "/click")
    programs.kill(server.process)
    gate.open()
    await hears_of_the_outage(process)
    await server.start()
    await ends_well_in_one_session(server, process)


@pytest.mark.real
@pytest.mark.promise(20)
@pytest.mark.parametrize("store_url", ["redis"], indirect=True)
async def test_a_run_goes_on_when_redis_restarts(server, redis_server):
    gate, process = await held_at(server, "/click")
    redis_server.kill()
    gate.open()
    await hears_of_the_outage(process)
    await asyncio.to_thread(redis_server.start)
    await ends_well_in_one_session(server, process)


@pytest.mark.promise(41)
async def test_a_result_that_was_acknowledged_survives_a_kill(server):
    suite = Suite.of(server, "bot")
    url = (await suite.start(run="nightly"))["lab:runUrl"]
    assert (await suite.script("lab: result", status="passed")).status == 200
    assert (await suite.script("lab: result", status="failed", name="pay")).status == 200
    programs.kill(server.process)
    await server.start()
    await suite.attempt("DELETE", "")
    assert await history(server.caller("bot")) == [("android-0", "failed", {"pay": "failed"})]
    run = (await server.caller("bot").call("appium_history", runId=url)).data["run"]
    assert run["counts"] == {"failed": 1, "passed": 1}


@pytest.mark.promise(34)
async def test_a_run_keeps_its_phone_while_it_waits_for_an_approval(tmp_path):
    def asked():
        return sum(
            (each["tool"], each.get("action")) == ("appium_task", "get") for each in lab.audit
        )

    async with running_lab(tmp_path, auth=RULES, idle_timeout_ms=15_000) as lab:
        write("a.yaml", "- clearState")
        running = asyncio.create_task(run(lab, "a.yaml", "--device=android-0", *REPORTS))
        (request,) = await until(lambda: waiting(lab))
        for _ in range(2):
            lab.clock.offset += 8
            before = asked()
            await until(lambda before=before: asked() > before)
            await lab.pass_time()
        await decide(lab, request["confirmationId"])
        ran = await running
        assert (ran.status, "must approve appium_app_lifecycle.clear" in ran.err) == (0, True)
        (row,) = await rows(lab.caller("bot"))
        assert (row["outcome"], row["failures"]) == ("passed", 0)
        assert str(lab.audit).count("confirmation_required") == 1


@pytest.fixture
async def ci(tmp_path):
    """A lab, and a job's token for it that lasts five minutes."""
    async with running_issuer(clock := Clock()) as issuer:
        auth = {"oauth": [issuer.entry(kind="service")]}
        async with running_lab(tmp_path, auth=auth, clock=clock) as lab:
            yield lab, issuer.token(exp=int(clock()) + 300)


@pytest.mark.promise(11)
async def test_a_run_keeps_its_place_past_its_token_and_leaves_no_credential(ci):
    lab, short = ci
    other = await lab.caller().create("ios")
    write("a.yaml", QUICK)
    variables = {"APPIUM_MCP_URL": lab.url, "APPIUM_MCP_TOKEN": short}
    process = await shell.start("run", "a.yaml", "--device=ios-0", **variables)
    await until(lambda: lab.services.lab.queue.waiters)
    lab.services.lab.replica.lapses += (
        1  # So that the jump of the clock is no silence of the run's.
    )
    lab.clock.offset += 301
    await lab.caller().delete(other)
    ran = await shell.finish(process)
    assert ran.status == 0, ran
    assert not await lab.services.store.scan("auth/job-tokens")
    assert (await shell.run("run", "a.yaml", "--device=ios-0", **variables)).status == 1


@pytest.mark.promise(11)
async def test_a_python_suite_outlasts_its_token(ci):
    def suite():
        with Lab(lab.url, short).for_job() as job, job.device("ios-0") as phone:
            lab.clock.offset += 301
            phone.mark("passed")

    lab, short = ci
    await asyncio.to_thread(suite)
    assert [row["outcome"] for row in await rows(lab.caller("admin"))] == ["passed"]
    assert not await lab.services.store.scan("auth/job-tokens")


@pytest.mark.promise(11)
async def test_a_jobs_script_exchanges_its_token_and_ends_the_new_one(ci):
    async def call(credential, *words):
        return await shell.run("call", *words, APPIUM_MCP_URL=lab.url, APPIUM_MCP_TOKEN=credential)

    lab, short = ci
    words = ("auth_login", "--from-env", "apiKey=APPIUM_MCP_TOKEN", "--field", "sessionToken")
    lasting = (await call(short, *words)).out.strip()
    lab.clock.offset += 301
    assert (await call(lasting, "auth_logout")).status == 0
    assert (await lab.caller_with(lasting).refused("auth_whoami"))["code"] == "invalid_credential"


async def test_ctrl_c_ends_a_run_whose_create_awaits_an_approval(tmp_path):
    rules = RULES | {"confirm": "appium_session_management.create"}
    async with running_lab(tmp_path, auth=rules) as lab:
        write("a.yaml", QUICK)
        process = await shell.start("run", "a.yaml", "--device=ios-0", *REPORTS, **signed_in(lab))
        await until(lambda: waiting(lab))
        process.send_signal(signal.SIGINT)
        ran = await shell.finish(process)
        assert (ran.status, agreed(ran)) == (130, {("a", "ios-0"): "not run"})
