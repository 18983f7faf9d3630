"""What a host says of itself. It names no URL and no program, and can only narrow access."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from appium_mcp_base.identity import check_caller_label
from appium_mcp_devices.health import Health
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.inventory.tables import HOST_NAME, AppId, Hook, Step
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.wording import one_line

MAX_DEVICES = 500
BOOT_SECONDS = 180
DEVICE_CAPABILITY = "joinedDevice"
"""Tells the host whose capabilities to add. They may be secrets, and stay there."""

TAKEN_AS_TOLD = ("model", "reset", "clear_data", "keep_data", "allow_install", "dedicated")
"""The fields that the lab's device gets just as the host's has them."""
_PUBLIC_CAPABILITIES = ("platformVersion", "automationName", "browserName")

# A count in the pattern would repeat Unicode's tables that often, which takes 28 MB.
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=80)]
_Udid = Annotated[str, Field(pattern=r"^\w[\w.:() \[\]-]*$", max_length=200)]
_Text = Annotated[str, Field(max_length=500), AfterValidator(one_line)]
_Label = Annotated[str, Field(max_length=1100), AfterValidator(check_caller_label)]
_Tag = Annotated[str, Field(pattern=r"^\w[\w .:=+-]*$", max_length=80)]


class Offered(BaseModel, frozen=True):
    name: Name
    server: Annotated[int, Field(ge=0, lt=MAX_DEVICES)]
    """Which of the host's Appium servers has it."""
    platform: Platform
    udid: _Udid | None = None
    hardware_serial: _Udid | None = None
    model: _Text | None = None
    tags: Annotated[tuple[_Tag, ...], Field(max_length=50)] = ()
    allow: Annotated[tuple[_Label, ...], Field(max_length=200)] | None = None
    capabilities: dict[Literal["platformVersion", "automationName", "browserName"], _Tag] = {}
    hooks: Annotated[tuple[Hook, ...], Field(max_length=20)] = ()
    reset: Annotated[tuple[Step, ...], Field(max_length=20)] = ()
    clear_data: Annotated[tuple[AppId, ...], Field(max_length=100)] = ()
    keep_data: Annotated[tuple[AppId, ...], Field(max_length=100)] = ()
    allow_install: bool | None = None
    allow_adb: bool = False
    dedicated: bool = False
    warm: bool = False
    simulated: bool = False
    problem: _Text | None = None

    @classmethod
    def of(cls, device: Device, server: int) -> Self:
        same = ("name", "platform", "udid", "hardware_serial", *TAKEN_AS_TOLD)
        public = device.capabilities.keys() & _PUBLIC_CAPABILITIES
        return cls.model_validate(
            {
                **{name: getattr(device, name) for name in same},
                "server": server,
                "allow_adb": device.may_have_adb,
                "warm": device.warm or not (device.dedicated or device.server.attach),
                "tags": sorted(device.tags),
                "allow": None if device.allow is None else sorted(device.allow),
                "capabilities": {name: str(device.capabilities[name]) for name in sorted(public)},
                "hooks": sorted(device.hooks),
                "simulated": device.server.simulated,
                "problem": device.problem and device.problem[:500],
            }
        )


class Report(BaseModel, frozen=True, hide_input_in_errors=True):
    name: Annotated[str, Field(pattern=f"^{HOST_NAME}$")]
    process: Name
    """Random for each run, which tells a host that dials again from a second one of its name."""
    version: _Tag
    system: _Tag
    has_xcode: bool = False
    apps_port: Annotated[int, Field(ge=1, le=65535)]
    """On the host's loopback, where its Appium fetches apps."""
    devices: Annotated[tuple[Offered, ...], Field(max_length=MAX_DEVICES)] = ()
    health: Annotated[dict[Name, Health], Field(max_length=MAX_DEVICES)] = {}

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({each.name.casefold() for each in self.devices}) < len(self.devices):
            raise ValueError("two devices have one name")
        return self


class Profile(BaseModel, frozen=True):
    """One of a Mac's provisioning profiles."""

    uuid: _Text
    name: _Text
    team_name: _Text
    team_id: _Text
    bundle_id: _Text
    expires_at: _Text
