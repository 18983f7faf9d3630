"""`adb`: a lab's Android phone as one of the developer's own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from typing import Annotated

import aiohttp
from cyclopts import Parameter, validators

from appium_mcp.cli.flags import LabUrl
from appium_mcp.cli.join.link import LabAddress
from appium_mcp.cli.run.lab_client import OUTAGE_SECONDS, LabClient
from appium_mcp.client.connection import McpClient
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.terminal import note
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.host_link import ADB_PATH, NO_SESSION, carry, until_one_ends
from appium_mcp_base.urls import parse_http_url
from appium_mcp_base.waiting import in_seconds, retry
from appium_mcp_devices.adb.bridge import REVERSE
from appium_mcp_devices.adb.packets import (
    MAX_PAYLOAD,
    Command,
    Malformed,
    Packet,
    StreamPipe,
    relay,
    stream_protocol,
)
from appium_mcp_devices.webdriver.proxies import proxy_for

_QUEUE_SECONDS = 900


def adb(
    device: Annotated[str | None, Parameter(name="DEVICE")] = None,
    /,
    *,
    session: str | None = None,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 0,
    url: LabUrl = None,
) -> None:
    """Use a lab's Android phone from your own adb and Android Studio, until you press Ctrl-C.

    Reads APPIUM_MCP_URL and APPIUM_MCP_TOKEN, which needs the scope appium:adb. It prints the
    `adb connect` to run, and exits with 1 if it is refused or the session ends.

    ```
    appium-mcp-auth adb pixel-8 --port 7555
    ```

    Args:
        device: A phone's name, udid or tag. By default, any Android phone.
        session: A session of yours to use, in place of taking a phone. It stays open afterwards.
        port: Where to listen on 127.0.0.1. By default, any free port.
    """
    if device and session:
        raise UsageError("Give a DEVICE to take or a --session to use, not both.")
    asyncio.run(_serve(LabClient(read_environment(), url), device, session, port))


async def _serve(lab: LabClient, device: str | None, session_id: str | None, port: int) -> None:
    lab.stop_at_signals("Closing the tunnel.")
    async with AsyncExitStack() as stack:
        stack.enter_context(suppress(asyncio.CancelledError))
        http = await stack.enter_async_context(aiohttp.ClientSession())
        tunnels = _Tunnels(lab, http, session_id or NO_SESSION)
        try:
            listening = asyncio.start_server(
                tunnels.serve, "127.0.0.1", port, limit=MAX_PAYLOAD, start_serving=False
            )
            listener = stack.enter_context(closing(await listening))
        except OSError as error:
            raise UsageError(f"Port {port} cannot be used: {error.strerror}.") from None
        async with tunnels.opened():  # A refusal comes before any wait for a phone.
            pass
        if session_id is None:
            wanted = {"label": "adb"} | ({"device": device} if device else {"platform": "android"})
            taking = lab.phone(
                wanted, _QUEUE_SECONDS, lambda at: note(f"Number {at} in the queue.")
            )
            tunnels.session_id = (await stack.enter_async_context(taking)).session_id
            stack.enter_context(suppress(asyncio.CancelledError))  # Ctrl-C is its usual end.
        async with tunnels.opened() as (name, _):
            await listener.start_serving()
        note(f"{name} is yours in session {tunnels.session_id}. Press Ctrl-C when you are done.")
        print(f"adb connect 127.0.0.1:{listener.sockets[0].getsockname()[1]}", flush=True)
        await tunnels.watch()


@dataclass
class _Tunnels:
    lab: LabClient
    http: aiohttp.ClientSession
    session_id: str

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """One connection of the developer's adb, which dials again by itself if it breaks."""
        developer, reversed_to = StreamPipe(reader, writer), set[str]()

        async def outwards(packet: Packet) -> bool:
            if packet.command is Command.OPEN and (asked := REVERSE.fullmatch(packet.text)):
                reversed_to.add(asked[3])
            return True

        async def back(packet: Packet) -> bool:
            """An older adb would open any port of this machine that the far end named."""
            if packet.command is Command.TELL:
                note(packet.text)
            elif packet.command is Command.OPEN and packet.text not in reversed_to:
                raise Malformed("a request for a port that you did not reverse")
            return packet.command is not Command.TELL

        with closing(writer), suppress(asyncio.CancelledError):
            try:
                async with self.opened() as (_, lab):
                    await relay(developer, lab, outwards, back)
            except (CallError, Malformed) as error:
                note(str(error))

    async def watch(self) -> None:
        """An idle tunnel ends with the session, and opening the next one tells why."""

        async def hold_one() -> None:
            async with self.opened() as (_, lab):
                while (packet := await lab.read()) and packet.command is not Command.TELL:
                    pass

        while True:
            deadline = in_seconds(OUTAGE_SECONDS)
            await retry(hold_one, CallError, lambda e: e.retryable, pause=1, deadline=deadline)
            await asyncio.sleep(0.5)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[tuple[str | None, StreamPipe]]:
        """The phone's name, and the pipe to it. Raises CallError."""
        lab = await self.lab.connection.send(_address_of, repeatable=True)
        path = ADB_PATH + self.session_id
        async with AsyncExitStack() as stack:
            try:
                socket = await stack.enter_async_context(lab.dial(self.http, path))
                answer = await socket.receive_json()
            except (aiohttp.ClientError, OSError, TypeError) as error:
                raise CallError(ErrorCode.UNAVAILABLE, lab.explain(error), retryable=True) from None
            if "refused" in answer:
                raise CallFailed.from_json(answer["refused"])
            ends: asyncio.Queue[StreamPipe] = asyncio.Queue()
            carrying = asyncio.create_task(
                until_one_ends(carry(socket, stream_protocol(ends.put_nowait)))
            )
            stack.callback(carrying.cancel)
            yield answer["device"], await ends.get()


async def _address_of(client: McpClient) -> LabAddress:
    url = parse_http_url(client.origin)
    return LabAddress(client.origin, await client.fresh_token(), url and proxy_for(url))
