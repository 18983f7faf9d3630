"""The operator's programs for what Appium has no command for."""

import asyncio
import os
import re
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import structlog

from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.inventory.entries import Device

MAX_OUTPUT_BYTES = 4096

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class HookRun:
    status: int
    output: str


def require_hook(device: Device, hook: str) -> None:
    if hook not in device.hooks:
        raise DeviceError(
            "not_supported",
            f"'{device.name}' has no {hook} hook. Ask the operator to add one to the inventory.",
        )


async def run_hook(device: Device, hook: str, timeout: float, **values: str) -> str:
    """What it printed goes to the log if it fails: callers are not shown the host."""
    run = await try_hook(device, hook, timeout, **values)
    if run.status:
        log.error(
            "hook failed", device=device.name, hook=hook, status=run.status, output=run.output
        )
        raise DeviceError(
            "device_error",
            f"The {hook} hook of '{device.name}' exited with status {run.status}. "
            "The operator's log has its output.",
        )
    return run.output


async def try_hook(device: Device, hook: str, timeout: float, **values: str) -> HookRun:
    """No shell is involved, and a value never becomes more than part of one argument."""
    require_hook(device, hook)
    values |= {"udid": device.udid or "", "name": device.name}
    command = [_PLACEHOLDER.sub(lambda name: values[name[1]], word) for word in device.hooks[hook]]
    with ExitStack() as stack:
        try:
            # Not a pipe, which a daemon that the hook starts (adb's, say) would hold open.
            output = stack.enter_context(tempfile.TemporaryFile())
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={k: v for k, v in os.environ.items() if not k.startswith("APPIUM_MCP_")},
                start_new_session=True,
            )
        except OSError as error:
            return HookRun(127, f"{command[0]}: {error.strerror}")
        try:
            async with asyncio.timeout(timeout):
                status = await process.wait()
        except TimeoutError:
            raise DeviceError(
                "timeout",
                f"The {hook} hook of '{device.name}' was ended after {timeout:g} s. "
                "Check the device before you try again.",
            ) from None
        finally:
            if process.returncode is None:
                _kill_group(process)
                await process.wait()
        output.seek(0)
        return HookRun(status, output.read(MAX_OUTPUT_BYTES).decode(errors="replace").strip())


def _kill_group(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
