"""The adb server beside a phone, asked only ever about that one phone."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.adb.packets import MAX_PAYLOAD
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.platforms import Platform

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_ANSWER_SECONDS = 20


class AdbFailed(Exception):
    """With a sentence for the developer."""


def require_adb(device: Device) -> None:
    """Raises CallError where a tunnel cannot, or may not, reach it."""
    server, code = device.server, ErrorCode.NOT_SUPPORTED
    if device.platform is Platform.IOS:
        why = "iOS has no such thing as adb. Use the session's page, or the tools"
    elif device.platform is not Platform.ANDROID or not device.udid or server.simulated:
        why = "adb reaches only an Android phone that is attached to one of the lab's hosts"
    elif not (server.is_joined or (server.is_on_this_host and not server.host_name)):
        why = "its adb is on another machine. The operator can lend it with `appium-mcp-auth join`"
    elif not device.may_have_adb:
        code = ErrorCode.NOT_ALLOWED
        why = (
            "the operator has not set allow_adb = true for it. An emulator needs that, since its "
            "shell reaches its host. A joined host may also need an upgrade"
        )
    else:
        return
    raise CallError(code, f"There is no adb for '{device.name}': {why}.")


@dataclass(frozen=True, slots=True)
class AdbServer:
    port: int
    serial: str

    @classmethod
    def of(cls, device: Device, environment: Mapping[str, str]) -> Self:
        """The one that the phone's Appium uses."""
        usual = environment.get("ANDROID_ADB_SERVER_PORT") or 5037
        return cls(int(device.capabilities.get("adbPort") or usual), str(device.udid))

    async def open(self, service: str) -> Connection:
        """A stream to one of the phone's services. Raises AdbFailed."""
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                ends = await asyncio.open_connection("127.0.0.1", self.port, limit=MAX_PAYLOAD)
                try:
                    for request in (f"host:transport:{self.serial}", service):
                        ends[1].write(counted(request))
                        await _require_okay(ends[0])
                except BaseException:
                    ends[1].close()
                    raise
                return ends
        except (OSError, EOFError, ValueError):
            raise AdbFailed("The adb server beside the phone does not answer.") from None

    async def ask(self, service: str) -> bytes:
        """All that a service says before it closes."""
        reader, writer = await self.open(service)
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await reader.read()
        except OSError:
            raise AdbFailed("The phone did not answer adb.") from None
        finally:
            writer.close()


def counted(text: str) -> bytes:
    """As adb's server writes a string: its length in four hexadecimal digits, and then it."""
    data = text.encode(errors="surrogateescape")
    return b"%04x%s" % (len(data), data)


async def _require_okay(reader: asyncio.StreamReader) -> None:
    if await reader.readexactly(4) != b"OKAY":
        said = await reader.readexactly(int(await reader.readexactly(4), 16))
        raise AdbFailed(f"The adb server beside the phone says: {said.decode(errors='replace')}.")
