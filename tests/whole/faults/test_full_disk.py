"""A running server can no longer write, and then it can again."""

import sys

import aiohttp
import psutil
import pytest

from tests.devices.lab.steps import SESSIONS, states
from tests.support.callers import Caller
from tests.support.lab import inventory_for, simulated_appium, token
from tests.support.processes import server_process
from tests.tools.device.conftest import upload

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit"),
    pytest.mark.promise(19, 25),
]
MB = 2**20


async def test_nothing_is_lost_or_half_kept(tmp_path):
    async with simulated_appium() as appium, aiohttp.ClientSession() as http:
        inventory = tmp_path / "inventory.toml"
        inventory.write_text(inventory_for(appium.url))
        with server_process(inventory=inventory) as server:

            def allow_files_of(size):
                limits = size, psutil.RLIM_INFINITY
                psutil.Process(server.pid).rlimit(psutil.RLIMIT_FSIZE, limits)

            async def readiness():
                async with http.get(f"http://127.0.0.1:{server.port}/ready") as response:
                    return response.status, (await response.json())["status"]

            caller = Caller(http, server.url, token("first"))
            session_id, kept = await caller.create(), await upload(caller, "kept.txt", b"kept")
            link = (await caller.call("appium_artifacts", action="upload", name="big.apk")).data

            allow_files_of(8 * MB)  # Room for the store, and not for the upload.
            async with http.put(link["uploadUrl"], data=bytes(8 * MB + 1)) as response:
                error = (await response.json())["error"]
            assert (response.status, error["retryable"]) == (503, True)
            assert "could not keep the file" in error["message"]
            files = [each.name for each in (tmp_path / "home" / "artifacts").iterdir()]
            assert files == [kept.removeprefix("artifact:")]

            allow_files_of(0)
            assert await readiness() == (503, "the state folder's disk is full")
            for arguments in ({"action": "create", "platform": "ios"}, {"action": "delete"}):
                error = await caller.refused(SESSIONS, **arguments)
                assert (error["code"], error["retryable"]) == ("unavailable", True)
            await caller.call("appium_gesture", action="back")
            assert list(appium.sessions) == [session_id]

            allow_files_of(psutil.RLIM_INFINITY)
            assert await readiness() == (200, "ready")
            async with http.put(link["uploadUrl"], data=b"app") as response:
                assert response.status == 201
            trace = await caller.call("appium_generate_tests", format="trace", sessionId=session_id)
            assert [step["action"] for step in trace.data["steps"]] == ["back"]
            await caller.delete(session_id)
            assert set((await states(caller)).values()) == {"free"}
