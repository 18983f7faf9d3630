"""Whatever a developer's end sends, the bridge answers in packets or ends with a sentence."""

import asyncio
import contextlib
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appium_mcp_devices.adb.bridge import Bridge
from appium_mcp_devices.adb.leftovers import Pushes
from appium_mcp_devices.adb.packets import MAX_PAYLOAD, VERSION, Command, Malformed, StreamPipe
from appium_mcp_devices.adb.server import AdbFailed

pytestmark = pytest.mark.promise(44)
quickly = settings(max_examples=300, derandomize=True, deadline=None, database=None)
FORBIDDEN = ("host:", "host-serial:", "root:", "tcpip:", "usb:", "remount:", "reboot:", "dev:")


def packet(name, first=0, second=0, payload=b"", length=None):
    length, magic = len(payload) if length is None else length, bytes(~each & 255 for each in name)
    return struct.pack("<4s4I4s", name, first, second, length, 0, magic) + payload


class RecordingServer:
    def __init__(self):
        self.asked = []

    async def ask(self, service):
        self.asked.append(service)
        return b"OKAY"

    async def open(self, service):
        self.asked.append(service)
        raise AdbFailed("closed")


class Fed(StreamPipe):
    def __init__(self, data):
        super().__init__(reader := asyncio.StreamReader(), None)
        reader.feed_data(data)
        reader.feed_eof()
        self.written = []

    async def read(self):
        await asyncio.sleep(0)
        return await super().read()

    async def write(self, packet):
        self.written.append(packet)


async def bridged(data):
    pipe, server = Fed(packet(b"CNXN", VERSION, MAX_PAYLOAD) + data), RecordingServer()
    await Bridge(pipe, server).run()
    return pipe.written, server.asked[1:]


starts = [*FORBIDDEN, "shell:", "sync:", "reverse:", "reverse:forward:tcp:1;", "tcp:5037:"]
services = st.tuples(st.sampled_from(starts), st.text(max_size=9)).map(lambda it: "".join(it))
packets = st.builds(
    packet,
    st.sampled_from([*(each.value for each in Command), b"AUTH", b"STLS"]),
    st.integers(0, 3),
    st.integers(0, 3),
    services.map(str.encode) | st.binary(max_size=20),
    st.none() | st.none() | st.integers(0, 2**32 - 1),
)
openings = st.builds(
    packet, st.just(b"OPEN"), st.integers(1, 3), st.just(0), services.map(str.encode)
)


@quickly
@given(st.lists(openings | packets | st.binary(max_size=30), max_size=6).map(b"".join))
def test_nothing_crashes_it_or_reaches_the_hosts_own_services(data):
    written, asked = asyncio.run(bridged(data))
    assert written[0].command is Command.CONNECT
    assert [each for each in asked if each.startswith((*FORBIDDEN, "tcp:5037:"))] == []
    assert all(";tcp:" in each for each in asked if each.startswith("reverse:forward"))


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (bytes(24), "no packet of adb's"),
        (packet(b"WRTE", 1, 1, length=2**31), "more than 1,048,576 bytes"),
        (packet(b"CNXN", VERSION, 1), "CNXN out of turn"),
    ],
)
async def test_a_malformed_packet_is_named(data, said):
    last = (await bridged(data))[0][-1]
    assert (last.command, bool(last.ours), said in last.text) == (Command.TELL, True, True)


@quickly
@given(st.lists(st.text(min_size=1, max_size=20), max_size=4), st.integers(1, 40), st.binary())
def test_every_push_is_seen_however_the_stream_is_cut(paths, piece, content):
    def request(kind, body):
        return struct.pack("<4sI", kind, len(body)) + body

    stream = b"".join(
        request(b"SEND", f"{path},420".encode()) + request(b"DATA", content) + b"DONE\1\2\3\4"
        for path in paths
    )
    pushes = Pushes()
    cuts = range(0, len(stream), piece)
    assert [path for at in cuts for path in pushes.paths_in(stream[at : at + piece])] == paths
    with contextlib.suppress(Malformed):
        pushes.paths_in(content)
