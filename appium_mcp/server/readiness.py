"""`/ready`: whether this replica could keep what a caller gave it.

Appium is left out: every replica would fail at once, and callers would lose their errors.
"""

import asyncio
import errno
import tempfile
from pathlib import Path

from aiohttp import web

from appium_mcp.artifacts.sharing import NOT_SHARED, is_shared
from appium_mcp.rules.services import Services
from appium_mcp_store import StoreUnavailable

_PROBE_BYTES = 64 * 1024
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Readiness:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._probing = asyncio.Lock()
        """Anyone may ask, and a crowd of them must not take every thread."""

    async def answer(self, _: web.Request) -> web.Response:
        services = self._services
        async with self._probing:
            if await asyncio.to_thread(_is_full, services.settings.home):
                return _not_ready("the state folder's disk is full")
        try:
            # A store may answer reads and refuse writes. A recent heartbeat shows that it does not.
            shared = await services.lab.replica.read_while_alive(lambda: is_shared(services.store))
        except StoreUnavailable:
            return _not_ready("the store does not answer")
        return web.json_response({"status": "ready"} | ({} if shared else {"warning": NOT_SHARED}))


def _is_full(folder: Path) -> bool:
    """By a write, since a quota does not show in the free space."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_PROBE_BYTES))
    except OSError as error:
        return error.errno in _NO_ROOM
    return False


def _not_ready(why: str) -> web.Response:
    return web.json_response({"status": why}, status=503)
