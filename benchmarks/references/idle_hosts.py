"""Appium hosts that only say that they are up, each on a loopback address of its own (Linux)."""

import asyncio
import sys

import uvloop
from aiohttp import web


def address(number: int) -> str:
    return f"127.1.{number // 250}.{number % 250 + 1}"


async def serve(port: int, count: int) -> None:
    async def status(_):
        return web.json_response({"value": {"ready": True}})

    runner = web.ServerRunner(web.Server(status, access_log=None))
    await runner.setup()
    for host in (*map(address, range(count)), "127.0.0.1"):
        await web.TCPSite(runner, host, port).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    from appium_mcp.server.sockets import raise_file_limit

    raise_file_limit()
    uvloop.run(serve(*map(int, sys.argv[1:])))
