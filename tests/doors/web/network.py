"""What lies between a browser and its servers: a load balancer on a network that can drop."""

import asyncio
import itertools
from contextlib import asynccontextmanager, suppress


class Network:
    """Each new connection goes to the next server."""

    def __init__(self, labs):
        self.route_to(*labs)
        self.is_up = True
        self._writers = set()

    def route_to(self, *labs):
        self._ports = itertools.cycle([lab.server.settings.port for lab in labs])

    def drop(self):
        self.is_up = False
        for writer in self._writers:
            writer.transport.abort()

    async def serve(self, reader, writer):
        if not self.is_up:
            writer.transport.abort()
            return
        answers, onward = await asyncio.open_connection("127.0.0.1", next(self._ports))
        self._writers |= {writer, onward}
        await asyncio.gather(_copy(reader, onward), _copy(answers, writer))


async def _copy(reader, writer):
    with suppress(ConnectionError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
            await writer.drain()
    writer.close()


@asynccontextmanager
async def network_to(*labs):
    """With its `origin`."""
    network = Network(labs)
    async with await asyncio.start_server(network.serve, "127.0.0.1", 0) as server:
        network.origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        try:
            yield network
        finally:
            network.drop()
