"""Refusing airplane mode, and switching Wi-Fi off, on a phone that adb reaches over the network."""

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers.sent_commands import SentCommand
from appium_mcp_devices.inventory.discovery.android import is_over_network
from appium_mcp_devices.inventory.entries import Device

_WITH_WIFI = (2, 6)


def refuse_going_offline(command: SentCommand, device: Device) -> None:
    if _may_go_offline(command) and is_over_network(device.udid or ""):
        raise CallError(
            ErrorCode.NOT_SUPPORTED,
            "adb reaches this phone over the network, so airplane mode or turning Wi-Fi off "
            "would cut it off. Use a phone on a cable, or an emulator.",
        )


def _may_go_offline(command: SentCommand) -> bool:
    """The driver takes any value for a flag, so only the plain ones are known to be harmless."""
    given = command.parameters
    if command.name == "setConnectivity":
        return given.get("wifi", True) is not True or given.get("airplaneMode", False) is not False
    if command.name == "network_connection":
        wrapped = given.get("parameters")
        return (wrapped if isinstance(wrapped, dict) else given).get("type") not in _WITH_WIFI
    return command.name in ("toggle_airplane_mode", "toggle_wifi")
