"""One hazard at a time, on a virtual clock, for agents and for flows."""

import asyncio
import random
import time

import pytest

from tests.devices.interaction.lively_app import SHOP, Traits
from tests.devices.interaction.simulation import lively_lab, play
from tests.support.lab import running_lab
from tests.support.virtual_time import run_in_virtual_time

pytestmark = pytest.mark.promise(40)


class Steady(random.Random):
    """Every reaction takes `delay`, with no spinner, and every slide half a second."""

    def __init__(self, delay):
        super().__init__(0)
        self.delay = delay

    def lognormvariate(self, *_):
        return self.delay

    def choice(self, _):
        return 0.5

    def random(self):
        return 0.99


def on_a_lively_phone(test):
    def run(tmp_path, platform):
        async def main():
            async with lively_lab(tmp_path, platform, 0) as (lab, phone):
                await test(lab, phone)

        run_in_virtual_time(main())

    return run


def flow(*lines):
    return f"appId: {SHOP}\n---\n" + "".join(f"- {line}\n" for line in ("launchApp", *lines))


async def opened(lab, phone, delay=0.15, **traits):
    caller = lab.caller()
    phone.begin(Steady(delay), Traits(**traits))
    await caller.create(phone.platform)
    await caller.call("appium_app_lifecycle", action="activate", id=SHOP)
    await caller.call("appium_wait", strategy="text", selector="Page 1")
    return caller


def tap(text):
    return {"action": "tap", "strategy": "text", "selector": text}


def look_for(text, **more):
    return {"strategy": "text", "selector": text, **more}


@on_a_lively_phone
async def test_a_crash_at_the_last_tap_fails_the_flow_at_once(lab, phone):
    for last in (["assertVisible: Basket"], [], ["stopApp"], ["tapOn: {text: No, optional: true}"]):
        began = time.monotonic()
        reply = await play(lab, phone, flow("tapOn: Add", *last), Traits(crash_at=1), Steady(0.15))
        assert reply.code == "app_crashed"
        assert SHOP in reply.error["message"]
        assert time.monotonic() - began < 12


@on_a_lively_phone
async def test_stopping_an_app_is_no_crash_and_an_earlier_crash_is_not_the_next_flows(lab, phone):
    caller = await opened(lab, phone, crash_at=1)
    await caller.call("appium_gesture", **tap("Add"))
    await asyncio.sleep(1)
    await caller.call("appium_flow", flow=flow("tapOn: Next", "stopApp", "launchApp", "tapOn: Add"))


@on_a_lively_phone
async def test_an_agent_is_told_of_a_crash_and_can_still_read_its_log(lab, phone):
    caller = await opened(lab, phone, crash_at=1)
    await caller.call("appium_gesture", **tap("Add"))
    assert f"{SHOP} has crashed" in (await caller.call("appium_snapshot")).text
    assert (await caller.refused("appium_wait", state="alive"))["code"] == "app_crashed"
    if phone.platform == "android":
        assert "NullPointerException" in (await caller.call("appium_logs")).text


@on_a_lively_phone
async def test_a_batch_taps_a_sliding_sheets_row_where_it_comes_to_rest(lab, phone):
    caller = await opened(lab, phone)
    steps = [{"tool": "appium_gesture", "arguments": tap(each)} for each in ("Options", "Rename")]
    await caller.call("appium_batch", steps=steps)
    assert phone.taps == [(1, "Options"), (1, "Rename")]


@on_a_lively_phone
async def test_a_second_tap_on_one_label_waits_for_the_next_page(lab, phone):
    caller = await opened(lab, phone, delay=1.5)
    for _ in range(2):
        await caller.call("appium_gesture", **tap("Next"))
    assert phone.taps == [(1, "Next"), (2, "Next")]


@on_a_lively_phone
async def test_a_point_is_not_tapped_while_a_sheet_slides_under_it(lab, phone):
    caller = await opened(lab, phone)
    await caller.call("appium_gesture", **tap("Options"))
    unit = phone.screen.scene.unit
    await caller.call("appium_gesture", action="tap", x=100 * unit, y=630 * unit)
    assert phone.taps[-1] == (1, "Rename")


@on_a_lively_phone
async def test_an_error_that_comes_late_is_not_called_absent(lab, phone):
    caller = await opened(lab, phone, delay=1.5, error_at=1)
    await caller.call("appium_gesture", **tap("Save"))
    await caller.refused("appium_wait", **look_for("Error", state="gone", timeoutMs=0))


@on_a_lively_phone
async def test_a_clock_a_marquee_and_a_spinner_cost_one_wait(lab, phone):
    caller = await opened(lab, phone, has_clock=True, has_marquee=True, spins_for_ever=True)
    for count in range(1, 4):
        began = time.monotonic()
        await caller.call("appium_gesture", **tap("Add"))
        await caller.call("appium_wait", **look_for(f"Items: {count}"))
    assert time.monotonic() - began < 3


@on_a_lively_phone
async def test_a_second_spinner_is_waited_for_beside_one_that_always_turns(lab, phone):
    draw = Steady(1)
    draw.random = lambda: 0.3  # Save spins, for six seconds.
    lines = ("tapOn: Add", "tapOn: Add", "tapOn: Add", "tapOn: Save", "assertNotVisible: Error")
    reply = await play(lab, phone, flow(*lines), Traits(spins_for_ever=True, error_at=4), draw)
    assert "assertNotVisible" in reply.error["message"]


@on_a_lively_phone
async def test_what_a_popup_covers_is_not_gone(lab, phone):
    lines = ("tapOn: Add", "assertNotVisible: Basket")
    assert (await play(lab, phone, flow(*lines), Traits(popup_at=1), Steady(0.1))).error
    lines = ("tapOn: Add", "runFlow: {when: {notVisible: Basket}, commands: [tapOn: OK]}")
    reply = await play(lab, phone, flow(*lines), Traits(popup_at=1), Steady(0.1))
    assert "Not read" in reply.error["message"]
    lines = (
        "tapOn: Add",
        "runFlow: {when: {visible: Allow}, commands: [tapOn: OK]}",
        "tapOn: Cancel",
    )
    assert not (await play(lab, phone, flow(*lines), Traits(popup_at=1), Steady(0.1))).error


def test_nothing_is_absent_from_the_app_behind_an_iphones_banner(tmp_path):
    async def main():
        async with lively_lab(tmp_path, "ios", 0) as (lab, phone):
            caller = await opened(lab, phone)
            for seconds, text, code in (
                (5, "Basket", "timeout"),
                (5, "Error", None),
                (99, "Error", "timeout"),
            ):
                await asyncio.sleep(1)
                phone.banner_until = time.monotonic() + seconds
                reply = await caller.attempt("appium_wait", **look_for(text, state="gone"))
                assert reply.code == code
            assert "banner" in reply.error["message"]

    run_in_virtual_time(main())


def test_a_replica_waits_for_an_action_that_went_through_another(tmp_path):
    async def main():
        async with (
            lively_lab(tmp_path, "android", 0) as (lab, phone),
            running_lab(tmp_path, appium=lab.appium, reaction_ms=2000) as other,
        ):
            await asyncio.sleep(3)
            caller = await opened(lab, phone, delay=1.5)
            await other.caller().call("appium_wait", **look_for("Next"))
            await caller.call("appium_gesture", **tap("Next"))
            await other.caller().call("appium_gesture", **tap("Next"))
            assert phone.taps == [(1, "Next"), (2, "Next")]

    run_in_virtual_time(main())
