"""Files on a device."""

import asyncio
import base64

from appium_mcp_devices.commands.answers import decoded
from appium_mcp_devices.commands.mobile import require_mobile
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Outcome, Verdict, read_back

MAX_PUSH_BYTES = 64 * 2**20
MAX_READ_BACK_BYTES = 4 * 2**20
"""Above this, pulling a file back would double a wait that is long already."""


async def push(session: Session, path: str, data: bytes) -> Outcome[bytes]:
    check_path(session, path)
    payload = await asyncio.to_thread(lambda: base64.b64encode(data).decode())
    arguments = {"remotePath": path, "payload": payload}
    await session.driver.mobile("pushFile", arguments, timeout=session.driver.timeouts.start)
    if len(data) > MAX_READ_BACK_BYTES:
        return Outcome(Verdict.UNCHECKED)
    return await read_back(
        lambda: pull(session, path),
        lambda there: Verdict.of(there == data),
        lambda there: (
            f"{len(data)} bytes were pushed, and the file reads as {len(there)} bytes "
            "that differ. The device may be full, or the path may be a folder."
        ),
    )


async def pull(session: Session, path: str) -> bytes:
    check_path(session, path, pulling=True)
    return await pull_unchecked(session, path)


async def pull_unchecked(session: Session, path: str) -> bytes:
    payload = await session.driver.mobile(
        "pullFile", {"remotePath": path}, read=True, timeout=session.driver.timeouts.start
    )
    return await asyncio.to_thread(decoded, payload)


def check_path(session: Session, path: str, *, pulling: bool = False) -> None:
    require_mobile(session, "File transfer").check_path(path, pulling=pulling)
