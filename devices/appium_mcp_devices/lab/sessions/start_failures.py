"""Whose fault it is that a session did not start, by the words of the drivers and the systems."""

import re
from enum import Enum, auto

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.webdriver import Refused


class Blame(Enum):
    STORAGE = auto()
    PHONE = auto()
    MISMATCH = auto()
    """Nothing is wrong with either, but the build cannot run on this phone."""
    BUILD = auto()
    UNKNOWN = auto()


_SIGNS = {
    # The first is how Node says that the host's disk is full. The second comes from an agent that
    # runs, and is what an app that crashes at launch or is not installed gets.
    Blame.UNKNOWN: r"ENOSPC: |Unable to start WebDriverAgent session",
    Blame.STORAGE: r"INSUFFICIENT_STORAGE|No space left on device|not enough (space|storage)",
    Blame.MISMATCH: r"NO_MATCHING_ABIS|OLDER_SDK|MISSING_FEATURE|MISSING_SHARED_LIBRARY"
    r"|DeviceOSVersionTooLow|DeviceFamilyNotSupported",
    Blame.BUILD: r"INSTALL_PARSE_FAILED|INSTALL_FAILED_(INVALID_APK|TEST_ONLY|DEPRECATED_SDK)"
    r"|ApplicationVerificationFailed|Cannot download the app|Cannot start the '.*' application",
    Blame.PHONE: r"device (offline|unauthorized|'.*' not found)|instrumentation process"
    r"|not in the list of connected devices|Could not find a connected Android device"
    r"|Unknown device or simulator UDID|Unable to launch WebDriverAgent",
}


def blame_for(refusal: Refused) -> Blame:
    found = (blame for blame, sign in _SIGNS.items() if re.search(sign, refusal.said, re.I))
    return next(found, Blame.UNKNOWN)


class TryAnother(CallError):
    """The create may well work on another phone. If there is none, this is its error."""

    def __init__(self, device: Device, message: str) -> None:
        super().__init__(ErrorCode.DEVICE_ERROR, message)
        self.device = device
