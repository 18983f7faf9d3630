"""Appium's reply is slow, cut short or not JSON."""

import asyncio

import pytest
from aiohttp import web

from tests.devices.lab.steps import create_error, states
from tests.support.faults import ends_with, is_create, is_delete
from tests.support.lab import running_lab
from tests.whole.faults.leftovers import leftovers
from tests.whole.faults.shift import is_command


class Broken(web.StreamResponse):
    """Promises a hundred bytes, and sends a few before it hangs up, or one now and then."""

    def __init__(self, *, trickle):
        super().__init__(headers={"Content-Length": "100", "Content-Type": "application/json"})
        self._trickle = trickle

    async def prepare(self, request):
        writer = await super().prepare(request)
        await self.write(b'{"value": ')
        while self._trickle:
            await asyncio.sleep(0.2)
            await self.write(b" ")
        request.transport.close()
        return writer


FAULTS = {
    "trickle": (lambda: Broken(trickle=True), "timeout"),
    "cut short": (lambda: Broken(trickle=False), "appium_unreachable"),
    "half of the JSON": (lambda: web.Response(text='{"value": {"sess'), "device_error"),
    "a proxy's page": (lambda: web.Response(status=502, text="<h1>Oops</h1>"), "device_error"),
    "not text": (lambda: web.Response(body=b"\xff\x00\xfe"), "device_error"),
    "empty": (web.Response, "device_error"),
}


def once(appium, matches, respond):
    async def intercept(received):
        if matches(received):
            appium.intercept = None
            return respond()
        return None

    appium.intercept = intercept


@pytest.mark.promise(9, 19, 22)
@pytest.mark.parametrize("fault", FAULTS)
async def test_the_caller_is_told_the_truth_and_the_devices_return(tmp_path, fault):
    respond, code = FAULTS[fault]
    # Short only where it has to run out, and long enough even then for a busy machine.
    limit = 2000 if fault == "trickle" else 60_000
    async with running_lab(tmp_path, command_timeout_ms=limit, start_timeout_ms=limit) as lab:
        caller = lab.caller()
        once(lab.appium, is_create, respond)
        error = await create_error(caller, "ios")
        assert (error["code"], error["retryable"]) == (code, True)
        assert (await states(caller))["ios-0"] == "quarantined"

        session_id = await caller.create("android")
        once(lab.appium, is_command, respond)
        error = await caller.refused("appium_gesture", action="back")
        assert (error["code"], error["retryable"]) == (code, False)
        assert "may have run" in error["message"]
        assert sum(map(is_command, lab.appium.requests)) == 1

        once(lab.appium, is_delete, respond)
        assert "not confirmed clean" in (await caller.delete(session_id)).text
        await lab.pass_time(6)
        await lab.pass_time()
        assert (await leftovers(lab.services.store), lab.appium.sessions) == ([], {})


@pytest.mark.promise(22)
async def test_a_read_that_fails_after_a_change_invites_no_repeat(driving):
    read = "appium_get_window_size"
    once(driving.lab.appium, ends_with("/rect"), web.Response)
    assert (await driving.caller.refused(read))["retryable"]

    once(driving.lab.appium, ends_with("/rect"), web.Response)
    steps = [{"tool": "appium_mobile_press_key", "arguments": {"key": "HOME"}}, {"tool": read}]
    error = await driving.caller.refused("appium_batch", steps=steps)
    assert not error["retryable"]
