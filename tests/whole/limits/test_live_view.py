"""Frames, input and the inspector. A wait that is slow to reach is lowered."""

import asyncio
import json
import socket

import pytest
from yarl import URL

from appium_mcp.doors.web.live import feeds, routes
from appium_mcp.doors.web.live.feeds import MAX_WATCHERS_PER_SESSION
from appium_mcp.doors.web.live.inspector import MAX_ELEMENTS
from tests.devices.screen.sources import android, view
from tests.doors.web.phones import live_link
from tests.doors.web.watching import jpeg, mjpeg_server, part, watching
from tests.support.faults import Gate, ends_with
from tests.support.lab import until
from tests.tools.screen.flows import answering

pytestmark = pytest.mark.promise(24)


@pytest.fixture
async def stream(lab):
    async with mjpeg_server() as stream:
        lab.appium.mjpeg_port = stream.port
        await lab.caller().create()
        yield stream


@pytest.mark.parametrize(
    ("size", "source"),
    [(feeds.MAX_FRAME_BYTES, "mjpeg"), (4 * feeds.MAX_FRAME_BYTES, "screenshots")],
)
async def test_a_frame_of_the_drivers_stream(lab, stream, size, source):
    stream.repeated = part(jpeg("red").ljust(size))
    async with watching(lab.http, await live_link(lab.caller())) as watcher:
        assert (await watcher.frame())["source"] == source


async def test_silence_on_the_drivers_stream(lab, stream, monkeypatch):
    monkeypatch.setattr(feeds, "MJPEG_SILENCE_SECONDS", 0.1)
    stream.repeated = b""
    async with watching(lab.http, await live_link(lab.caller())) as watcher:
        assert (await watcher.frame())["source"] == "screenshots"
    assert stream.connections == 1


async def test_a_watcher_that_does_not_read_is_dropped(lab, stream, monkeypatch):
    monkeypatch.setattr(routes, "MAX_WRITE_SECONDS", 0.1)
    stream.repeated = b"".join(part(jpeg(each).ljust(2**20)) for each in ("red", "blue"))
    url = URL(await live_link(lab.caller())) / "frames"
    with socket.create_connection((url.host, url.port)) as watcher:
        watcher.sendall(f"GET {url.raw_path} HTTP/1.1\r\nHost: {url.authority}\r\n\r\n".encode())
        # The driver's stream is read only while somebody watches.
        await until(lambda: stream.connections and not stream.open)


async def test_the_bytes_of_an_input(driving):
    link = await live_link(driving.caller, control=True)
    for size, status in ((routes.MAX_INPUT_BYTES - 1, 200), (30 * routes.MAX_INPUT_BYTES, 413)):
        body = json.dumps({"kind": "home"}).ljust(size)
        async with driving.lab.http.post(f"{link}/input", data=body) as response:
            assert response.status == status


async def test_an_input_waits_for_a_command_that_ends_in_time(driving):
    lab, link = driving.lab, await live_link(driving.caller, control=True)
    gate = Gate(lab.appium, ends_with("/source"))
    command = asyncio.create_task(driving.caller.call("appium_get_page_source"))
    await gate.reached.wait()
    sending = asyncio.ensure_future(lab.http.post(f"{link}/input", json={"kind": "home"}))
    assert not (await asyncio.wait([sending], timeout=0.2))[0]
    gate.open()
    await command
    async with await sending as response:
        assert response.status == 200


@pytest.mark.parametrize("count", [MAX_ELEMENTS, 5 * MAX_ELEMENTS])
async def test_elements_in_the_inspector(driving, count):
    corners = ((n % 100 * 10, n // 100 * 20) for n in range(count))
    tiles = (
        view("Button", (x, y, x + 10, y + 20), text=f"Tile {x} {y}", clickable=True)
        for x, y in corners
    )
    answering(driving.lab, "/source", android(*tiles))
    async with driving.lab.http.get(f"{await live_link(driving.caller)}/elements") as response:
        assert len((await response.json())["elements"]) == MAX_ELEMENTS


async def test_inspectors_of_one_session(driving):
    lab, link = driving.lab, await live_link(driving.caller)
    gate = Gate(lab.appium, ends_with("/source"))

    async def status():
        async with lab.http.get(f"{link}/elements") as response:
            return response.status

    asking = [asyncio.create_task(status()) for _ in range(10 * MAX_WATCHERS_PER_SESSION)]
    try:
        await until(lambda: sum(not each.done() for each in asking) <= MAX_WATCHERS_PER_SESSION)
    finally:
        gate.open()
    statuses = await asyncio.gather(*asking)
    assert (statuses.count(200), set(statuses)) == (MAX_WATCHERS_PER_SESSION, {200, 429})
