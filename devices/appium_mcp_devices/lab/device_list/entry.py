"""A device as the store lists it.

Logins, hooks, certificates and most capabilities stay out of the store, which would otherwise hold
the operator's secrets and decide what programs a server runs. Each replica has its own.
"""

from dataclasses import replace

from pydantic import BaseModel
from yarl import URL

from appium_mcp_devices.inventory.entries import RESET_STEPS, AppiumServer, Device
from appium_mcp_devices.platforms import Platform
from appium_mcp_store import key_part

_PUBLIC_CAPABILITIES = ("platformVersion", "deviceName")
_NOT_HERE = "This replica's inventory does not have its login, hooks or capabilities yet."


def entry_id(device: Device) -> str:
    return f"{device.key}/{key_part(device.name)}"


class _SharedFields(BaseModel):
    """Those that a Device has under the same names."""

    name: str
    platform: Platform | None = None
    udid: str | None = None
    tags: list[str] = []
    allow: list[str] | None = None
    host_allow: list[str] | None = None
    reset: list[str] = list(RESET_STEPS)
    allow_install: bool | None = None
    problem: str | None = None
    dedicated: bool = True
    clear_data: list[str] = []
    keep_data: list[str] = []
    model: str | None = None
    hardware_serial: str | None = None
    other_udids: list[str] = []


_SETS = ("tags", "allow", "host_allow", "other_udids")


class DeviceEntry(_SharedFields):
    host: str
    server: str
    url: str
    attach: bool = False
    artifact_url: str | None = None
    simulated: bool = False
    capabilities: dict[str, str] = {}
    has_private_parts: bool = False

    @classmethod
    def text_of(cls, device: Device) -> str:
        """The same on every replica, so that an unchanged device is no difference."""
        server, fields = device.server, {n: getattr(device, n) for n in _SharedFields.model_fields}
        fields |= {name: sorted(fields[name]) for name in _SETS if fields[name]}
        public = {
            name: str(device.capabilities[name])
            for name in _PUBLIC_CAPABILITIES
            if name in device.capabilities
        }
        private = (
            device.hooks
            or server.ca_file
            or server.public_url != str(server.url)
            or len(public) < len(device.capabilities)
        )
        return cls(
            **fields,
            host=server.host,
            server=server.name,
            url=server.public_url,
            attach=server.attach,
            artifact_url=server.artifact_url,
            simulated=server.simulated,
            capabilities=public,
            has_private_parts=bool(private),
        ).model_dump_json(exclude_defaults=True)

    def as_device(self, own: Device | None) -> Device:
        """`own` is what this replica's inventory has under the same id, which is not the same."""
        fields = {name: getattr(self, name) for name in _SharedFields.model_fields}
        for name, value in fields.items():
            if isinstance(value, list):
                fields[name] = frozenset(value) if name in _SETS else tuple(value)
        if own and own.server.public_url == self.url:
            private = {n: v for n, v in own.capabilities.items() if n not in _PUBLIC_CAPABILITIES}
            return replace(own, **fields, capabilities=private | self.capabilities)
        if self.has_private_parts:
            fields["problem"] = self.problem or _NOT_HERE
        server = AppiumServer(
            self.server,
            URL(self.url),
            self.attach,
            artifact_url=self.artifact_url,
            simulated=self.simulated,
            host_name=self.host,
        )
        return Device(server=server, capabilities=self.capabilities, **fields)
