"""What Appium is asked for: defaults, then the caller's, then the server's, then the operator's."""

from typing import Any

from appium.options.android import UiAutomator2Options
from appium.options.common import AppiumOptions
from appium.options.ios import XCUITestOptions

from appium_mcp_devices.capabilities.allowed import OVERRIDDEN
from appium_mcp_devices.capabilities.defaults import Defaults
from appium_mcp_devices.capabilities.requested import Requested, flatten
from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.platforms import Platform

PORT_SLOTS = 3000
"""Sessions at once on one host. The ports lie below the range that Linux hands out by itself."""
FIRST_AGENT_PORT = 21000
FIRST_MJPEG_PORT = FIRST_AGENT_PORT + PORT_SLOTS

_AGENT_PORT = {Platform.ANDROID: "systemPort", Platform.IOS: "wdaLocalPort"}
_BUILT_IN: Defaults = {
    Platform.ANDROID: {
        **flatten(UiAutomator2Options().to_capabilities()),
        "autoGrantPermissions": True,
        # Otherwise logcat replays to a new holder all that the last one did.
        "clearDeviceLogsOnStart": True,
        # Waiting is done by this server, and only where a caller asks for it.
        "settings[actionAcknowledgmentTimeout]": 0,
        "settings[waitForIdleTimeout]": 0,
        "settings[waitForSelectorTimeout]": 0,
    },
    Platform.IOS: {
        **flatten(XCUITestOptions().to_capabilities()),
        "settings[animationCoolOffTimeout]": 0.5,
        "settings[maxTypingFrequency]": 45,
    },
}


def compose(
    device: Device,
    platform: Platform,
    requested: Requested,
    defaults: Defaults,
    *,
    port_slot: int,
    new_command_timeout: int,
) -> dict[str, Any]:
    capabilities = {**_BUILT_IN.get(platform, {}), **defaults.get(platform, {})}
    for name in ("udid", *OVERRIDDEN):
        capabilities.pop(name, None)
    capabilities |= requested.passed_on
    if device.udid is None:
        # The far end picks the device, by these.
        by = ("deviceName", "platformVersion")
        capabilities |= {name: requested.choices[name] for name in by if name in requested.choices}
    else:
        capabilities["udid"] = device.udid
        if "platformVersion" in requested.choices:
            capabilities["platformVersion"] = requested.choices["platformVersion"]
    if platform is not Platform.GENERAL or "automationName" in {
        *capabilities,
        *device.capabilities,
    }:
        capabilities["newCommandTimeout"] = new_command_timeout
    if platform in _AGENT_PORT and not device.is_slot:
        capabilities[_AGENT_PORT[platform]] = FIRST_AGENT_PORT + port_slot
        capabilities["mjpegServerPort"] = FIRST_MJPEG_PORT + port_slot
    capabilities |= device.capabilities

    for name in ("platformName", "automationName"):
        requested.require(name, str(capabilities.get(name, "unset")))
    if "app" in requested.passed_on and not device.may_install_on(platform):
        raise DeviceError(
            "not_allowed",
            f"Apps may not be installed on '{device.name}'. "
            "Ask the operator to set allow_install = true for it in the inventory.",
        )
    if (
        platform is Platform.IOS
        and "app" in requested.passed_on
        and capabilities.get("autoLaunch") is False
        and "bundleId" not in capabilities
    ):
        # XCUITest never says what it installed, so the reset would not know what to remove.
        raise DeviceError("invalid_arguments", "With `app` and autoLaunch off, give bundleId too.")
    return capabilities


def new_session_body(capabilities: dict[str, Any]) -> dict[str, Any]:
    return AppiumOptions.as_w3c(capabilities)
