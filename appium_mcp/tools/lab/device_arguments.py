"""The arguments of appium_devices."""

import re
from typing import Annotated, Literal, TypeVar, get_args

from pydantic import AfterValidator, Field

from appium_mcp.toolkit import Arguments, CallError
from appium_mcp.tools.lab.session_arguments import Name
from appium_mcp_base.errors import ErrorCode
from appium_mcp_devices.lab.devices import State
from appium_mcp_devices.lab.sessions.power_and_proxy import PowerChange
from appium_mcp_devices.platforms import Platform

POWER_CHANGES: tuple[PowerChange, ...] = get_args(PowerChange)
DEVICE_STATES: tuple[State, ...] = get_args(State)

T = TypeVar("T", bound=str)


def _host_and_port(text: str) -> str:
    """It begins with a letter or a digit, so that a hook cannot take it for an option."""
    found = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]{0,252}:([1-9][0-9]{0,4})", text)
    if not found or int(found[1]) > 65535:
        raise ValueError("must be host:port, such as proxy.example.com:8888")
    return text


class DeviceArguments(Arguments):
    device: Name | None = None
    platform: Platform | None = None
    proxy: Annotated[str, AfterValidator(_host_and_port), Field(description="host:port")] = ""
    state: Literal[PowerChange, State] | None = None
    search: Name | None = None
    mine: bool = False
    limit: Annotated[int, Field(ge=0)] = 0
    offset: Annotated[int, Field(ge=0)] = 0
    caller: Annotated[str, Field(min_length=1, max_length=3000)] | None = None
    reason: Name | None = None
    force: Annotated[bool, Field(description="enable: skip the check")] = False
    share: Annotated[bool, Field(description="clean: accept, do not erase")] = False
    always: Annotated[bool, Field(description="clean: remember it for this device")] = False
    everywhere: Annotated[bool, Field(description="clean: and for all")] = False
    control: Annotated[bool, Field(description="live_view: allow input")] = False
    session_id: str | None = None

    def state_among(self, allowed: tuple[T, ...]) -> T | None:
        """`state` is a filter for list, and what to do for power."""
        found = next((each for each in allowed if each == self.state), None)
        if self.state and not found:
            problem = f"For this action 'state' is one of {', '.join(allowed)}."
            raise CallError(ErrorCode.INVALID_ARGUMENTS, f"{problem} Correct it and call again.")
        return found
