import asyncio
import base64
import io
import threading
from contextlib import AsyncExitStack

import aiohttp
import pytest
from aiohttp import web
from PIL import Image

from appium_mcp.doors.web.live.feeds import (
    BUSY_REST_FACTOR,
    MAX_FRAME_BYTES,
    MAX_WATCHERS,
    MAX_WATCHERS_PER_SESSION,
    SCREENSHOT_SECONDS,
    Pace,
)
from appium_mcp_devices.commands import pictures
from tests.doors.web.phones import live_link
from tests.doors.web.watching import jpeg, mjpeg_server, part, watching
from tests.support.faults import Gate, answer_with, ends_with, w3c_error
from tests.support.lab import running_lab, simulated_appium, until
from tests.support.programs import free_port


def screenshots(lab):
    return sum(each.path.endswith("/screenshot") for each in lab.commands())


async def new_link(lab):
    await lab.caller().create()
    return await live_link(lab.caller())


async def test_a_frame_is_sent_when_the_screen_changes(driving):
    lab = driving.lab
    async with watching(lab.http, await live_link(driving.caller)) as watcher:
        assert (await watcher.next("view"))["view"]["control"] is False
        before = await watcher.frame()
        await until(lambda: screenshots(lab) >= 2)
        driving.phone.app.alert = True
        after = await watcher.frame()
    assert before["picture"] != after["picture"]
    assert (after["source"], after["type"]) == ("screenshots", "image/png")


@pytest.mark.parametrize(("noise", "sent"), [(0, ("PNG", 1206)), (60, ("JPEG", 603))])
async def test_only_a_large_screenshot_is_decoded_for_its_watchers(lab, noise, sent):
    link = await new_link(lab)
    Image.effect_noise((1206, 2622), noise).save(file := io.BytesIO(), "PNG", compress_level=1)
    reply = {"value": base64.b64encode(file.getvalue()).decode()}
    answer_with(lab.appium, ends_with("/screenshot"), lambda: web.json_response(reply))
    async with watching(lab.http, link) as watcher:
        frame = (await watcher.frame())["picture"]
    picture = Image.open(io.BytesIO(frame))
    assert ((picture.format, picture.width), frame == file.getvalue()) == (sent, not noise)


async def test_a_callers_screenshot_does_not_queue_behind_frames(lab, monkeypatch):
    await lab.caller().create()
    done = threading.Event()
    monkeypatch.setattr(pictures, "frame", lambda _: done.wait(60))
    frames = asyncio.gather(*(lab.services.image_workers.frame("") for _ in range(MAX_WATCHERS)))
    try:
        assert (await lab.caller().call("appium_screenshot")).image
        assert not frames.done()
    finally:
        done.set()
        await frames


@pytest.mark.promise(19)
async def test_watching_and_inspecting_neither_count_as_use_nor_enter_the_trace(lab):
    link = await new_link(lab)
    async with watching(lab.http, link) as watcher:
        await lab.pass_time(500)
        await watcher.frame()
        await lab.http.get(f"{link}/elements", raise_for_status=True)
        await live_link(lab.caller())
        assert (await lab.caller().call("appium_generate_tests", format="trace")).data[
            "steps"
        ] == []
        await lab.pass_time(101)
        assert await watcher.ending() == "session_ended"


async def test_watchers_share_one_source_up_to_a_limit(lab):
    link = await new_link(lab)
    gate = Gate(lab.appium, ends_with("/screenshot"))
    async with AsyncExitStack() as stack:
        watchers = [
            await stack.enter_async_context(watching(lab.http, link))
            for _ in range(MAX_WATCHERS_PER_SESSION)
        ]
        for _ in range(30):
            refused = await lab.http.get(f"{link}/frames")
            assert (refused.status, (await refused.json())["error"]["code"]) == (
                429,
                "rate_limited",
            )
        assert len(gate.held) == 1
        gate.open()
        assert len({(await each.frame())["picture"] for each in watchers}) == 1

    async def has_room():
        async with lab.http.get(f"{link}/frames") as response:
            return response.ok

    await until(has_room)


async def test_a_replica_has_only_so_many_watchers(tmp_path):
    full = MAX_WATCHERS // MAX_WATCHERS_PER_SESSION
    phones = {f"android-{number}": "android" for number in range(full + 1)}
    async with (
        simulated_appium(phones) as appium,
        running_lab(tmp_path, appium=appium) as lab,
        AsyncExitStack() as stack,
    ):
        stack.callback(Gate(appium, ends_with("/screenshot")).open)
        caller = lab.caller()
        *links, last = [await live_link(caller, sessionId=await caller.create()) for _ in phones]
        for link in links * MAX_WATCHERS_PER_SESSION:
            await stack.enter_async_context(watching(lab.http, link))
        assert (await lab.http.get(f"{last}/frames")).status == 429


@pytest.mark.promise(21)
async def test_asking_again_and_again_does_not_get_round_the_pace(lab):
    link, loop = await new_link(lab), asyncio.get_running_loop()
    began = loop.time()
    for _ in range(3):
        await lab.http.get(f"{link}/elements", raise_for_status=True)
    assert loop.time() - began >= 1.9 * SCREENSHOT_SECONDS


@pytest.mark.promise(21)
async def test_reads_give_way_to_a_busy_holder():
    pace, loop = Pace(holder_is_busy=lambda: True), asyncio.get_running_loop()
    async with pace.turn():
        await asyncio.sleep(0.3)
    ended = loop.time()
    async with pace.turn():
        assert loop.time() - ended >= 0.29 * BUSY_REST_FACTOR


async def test_a_failing_screenshot_is_reported_and_the_stream_recovers(lab):
    link = await new_link(lab)
    answer_with(lab.appium, ends_with("/screenshot"), lambda: w3c_error(message="A secure window"))
    async with watching(lab.http, link) as watcher:
        assert "A secure window" in (await watcher.next("problem"))["problem"]["message"]
        lab.appium.intercept = None
        await watcher.frame()


async def test_the_drivers_stream_is_used_while_it_lasts_and_somebody_watches(lab):
    async with mjpeg_server() as stream:
        lab.appium.mjpeg_port = stream.port
        link = await new_link(lab)
        async with watching(lab.http, link) as one, watching(lab.http, link) as two:
            assert (await one.frame())["picture"] == (await two.frame())["picture"] == jpeg("red")
            stream.repeated = part(jpeg("blue"))
            assert (await one.frame())["picture"] == jpeg("blue")
        assert (stream.connections, screenshots(lab)) == (1, 0)
        await until(lambda: not stream.open)

        async with watching(lab.http, link) as watcher:
            assert (await watcher.frame())["source"] == "mjpeg"
            stream.stopped = True
            assert (await watcher.frame())["source"] == "screenshots"


@pytest.mark.parametrize(
    "fault",
    [
        {"greeting": b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n"},
        {"greeting": b"not HTTP at all\r\n\r\n"},
        {"repeated": part(b"<svg onload=alert(1)>")},
        {"repeated": b"Content-Length: %d\r\n\r\n" % (MAX_FRAME_BYTES * 100)},
        {"repeated": b"Content-Length: many\r\n\r\n"},
        {"repeated": b"x" * 300_000},
        {"stopped": True},
    ],
    ids=["a page", "not http", "not jpeg", "huge", "no length", "endless line", "hangs up"],
)
async def test_anything_else_on_that_port_means_screenshots(lab, fault):
    async with mjpeg_server() as stream:
        vars(stream).update(fault)
        lab.appium.mjpeg_port = stream.port
        async with watching(lab.http, await new_link(lab)) as watcher:
            assert (await watcher.frame())["source"] == "screenshots"
        assert stream.connections


async def test_a_closed_port_means_screenshots(lab):
    lab.appium.mjpeg_port = free_port()
    async with watching(lab.http, await new_link(lab)) as watcher:
        assert (await watcher.frame())["source"] == "screenshots"


@pytest.mark.promise(7)
async def test_no_port_of_a_grids_host_is_opened(tmp_path):
    async with simulated_appium() as appium, mjpeg_server() as stream:
        appium.mjpeg_port = stream.port
        inventory = f'[servers.grid]\nurl = "{appium.url}"\nslots = 1\n'
        async with (
            running_lab(tmp_path, inventory=inventory) as lab,
            watching(lab.http, await new_link(lab)) as watcher,
        ):
            assert (await watcher.frame())["source"] == "screenshots"
        assert stream.connections == 0


async def test_streams_end_at_shutdown_and_their_links_outlive_it(tmp_path):
    async with (
        aiohttp.ClientSession() as http,
        simulated_appium() as appium,
        AsyncExitStack() as up,
    ):
        lab = await up.enter_async_context(running_lab(tmp_path, appium=appium))
        link, port = await new_link(lab), lab.server.settings.port
        async with watching(http, link) as watcher:
            await watcher.frame()
            await up.aclose()
            assert await watcher.ending() == "unavailable"
        async with running_lab(tmp_path, appium=appium, port=port), watching(http, link) as watcher:
            await watcher.frame()
