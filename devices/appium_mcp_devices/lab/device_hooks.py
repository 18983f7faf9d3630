"""The operator's programs for what Appium has no command for."""

import os
import re
import tempfile
from dataclasses import dataclass

import structlog

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.inventory.discovery.programs import run_to_end
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.joined_hosts import DEVICE_CAPABILITY
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Outcome, Verdict, read_back
from appium_mcp_devices.webdriver import AppiumConnection, parse_answer
from appium_mcp_devices.webdriver.driver import Guard

MAX_OUTPUT_BYTES = 4096

_LINK_SECONDS = 5
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_HOST_AND_PORT = re.compile(r"[\w.-]{1,253}:[1-9]\d{0,4}")
_NOT_RUN = (126, 127)
"""A shell's statuses for a program that cannot be run or found."""
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class HookRun:
    status: int
    output: str


@dataclass(frozen=True)
class DeviceHooks:
    device: Device
    guard: Guard
    connection: AppiumConnection

    @classmethod
    def of(cls, session: Session) -> "DeviceHooks":
        """They stop when the session's commands do."""
        return cls(session.device, session.wire.guard, session.wire.connection)

    def require(self, hook: str) -> None:
        if hook not in self.device.hooks:
            raise CallError(
                ErrorCode.NOT_SUPPORTED,
                f"'{self.device.name}' has no {hook} hook. "
                "Ask the operator to add one to the inventory.",
            )

    async def run(self, hook: str, timeout: float, **values: str) -> str:
        """What it printed goes to the log if it fails: callers are not shown the host."""
        run = await self._try(hook, timeout, **values)
        if run.status:
            raise self._failure(hook, run)
        return run.output

    async def is_on(self, timeout: float) -> bool | None:
        """What the `is_on` hook says, or None without one. A hook that cannot run says nothing."""
        if "is_on" not in self.device.hooks:
            return None
        run = await self._try("is_on", timeout)
        if run.status < 0 or run.status in _NOT_RUN:
            raise self._failure("is_on", run)
        return run.status == 0

    async def check_proxy(self, proxy: str, timeout: float, *, is_set: bool) -> Outcome[str]:
        """Read back, with the `get_proxy` hook, whether this host and port is in force."""
        if "get_proxy" not in self.device.hooks:
            return Outcome(Verdict.UNCHECKED)
        whole = re.compile(rf"(?<![\w.-]){re.escape(proxy)}(?!\d)", re.IGNORECASE)

        def explain(shown: str) -> str:
            # The rest of what a hook prints is the operator's business.
            reads = found[0] if (found := _HOST_AND_PORT.search(shown)) else "none"
            return f"The hook ran, and the device's proxy is {reads}. Try again."

        return await read_back(
            lambda: self.run("get_proxy", timeout),
            lambda shown: Verdict.of(bool(whole.search(shown)) == is_set),
            explain,
        )

    def _failure(self, hook: str, run: HookRun) -> CallError:
        log.error(
            "hook failed", device=self.device.name, hook=hook, status=run.status, output=run.output
        )
        return CallError(
            ErrorCode.DEVICE_ERROR,
            f"The {hook} hook of '{self.device.name}' exited with status {run.status}. "
            "The operator's log has its output.",
        )

    async def _try(self, hook: str, timeout: float, **values: str) -> HookRun:
        self.require(hook)
        await self.guard()
        if not self.device.server.is_joined:
            return await run_program(self.device, hook, timeout, values)
        name = self.device.capabilities[DEVICE_CAPABILITY]
        asked = {"device": name, "hook": hook, "timeout": timeout, "values": values}
        answer = await self.connection.send(
            "POST", "/hook", asked, timeout=timeout + _LINK_SECONDS, read=False
        )
        run = parse_answer(answer, HookRun)
        return HookRun(run.status, run.output[:MAX_OUTPUT_BYTES])


async def run_program(device: Device, hook: str, timeout: float, values: dict[str, str]) -> HookRun:
    """No shell is involved, and a value never becomes more than part of one argument."""
    values = values | {"udid": device.udid or "", "name": device.name}
    command = [_PLACEHOLDER.sub(lambda name: values[name[1]], word) for word in device.hooks[hook]]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("APPIUM_MCP_")}
    try:
        with tempfile.TemporaryFile() as output:
            status = await run_to_end(command, environment, timeout, output, output)
            output.seek(0)
            return HookRun(status, output.read(MAX_OUTPUT_BYTES).decode(errors="replace").strip())
    except TimeoutError:
        raise CallError(
            ErrorCode.TIMEOUT,
            f"The {hook} hook of '{device.name}' was ended after {timeout:g} s. "
            "Check the device before you try again.",
        ) from None
    except OSError as error:
        return HookRun(127, f"{command[0]}: {error.strerror}")
