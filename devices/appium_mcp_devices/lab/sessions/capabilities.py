"""What Appium is asked for: defaults, then the caller's, then the server's, then the operator's."""

from collections.abc import Mapping
from typing import Any

from appium.options.android import UiAutomator2Options
from appium.options.common import AppiumOptions
from appium.options.ios import XCUITestOptions

from appium_mcp_devices.capabilities.allowed import OVERRIDDEN, SETTINGS
from appium_mcp_devices.capabilities.requested import Defaults, Requested, flatten
from appium_mcp_devices.commands.installs import needs_allow_install
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.pool.records import FIRST_AGENT_PORT, FIRST_MJPEG_PORT, Lease
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.webdriver import Timeouts

RESTART_ALLOWANCE_SECONDS = 600
"""How long this server may be down, beyond the idle limit, before Appium drops its sessions."""

_AGENT_PORT = {Platform.ANDROID: "systemPort", Platform.IOS: "wdaLocalPort"}
_STARTING_FLAGS = ("disableSuppressAccessibilityService", "noSign", "skipUnlock")
_UNLOCKING = ("unlockKey", "unlockStrategy", "unlockType")
# The drivers' own limits in milliseconds. A holder's shorter one would only fail the check.
_STARTING_LIMITS = {
    "adbExecTimeout": 20_000,
    "uiautomator2ServerInstallTimeout": 20_000,
    "uiautomator2ServerLaunchTimeout": 30_000,
    "wdaConnectionTimeout": 240_000,
}
_NAMING_THE_APP = ("appActivity", "appPackage", "appWaitActivity", "appWaitPackage", "bundleId")
_REPLAYED = (
    *("autoAcceptAlerts", "autoDismissAlerts", "autoGrantPermissions", "autoWebview"),
    *("browserName", "language", "locale", "noReset", "orientation"),
)
_LONGEST_REPLAYED = 300
_BUILT_IN: Defaults = {
    Platform.ANDROID: {
        **flatten(UiAutomator2Options().to_capabilities()),
        # Otherwise logcat replays to a new holder all that the last one did.
        "clearDeviceLogsOnStart": True,
        # Some makers' phones refuse the change of policy, and work without it.
        "ignoreHiddenApiPolicyError": True,
    },
    Platform.IOS: flatten(XCUITestOptions().to_capabilities()),
}
_FOR_TOOLS: Defaults = {
    Platform.ANDROID: {
        "autoGrantPermissions": True,
        # Otherwise a popup that takes no focus, such as a list of suggestions, is not read.
        "settings[enableMultiWindows]": True,
        # Waiting is done by this server, and only where a caller asks for it.
        "settings[actionAcknowledgmentTimeout]": 0,
        "settings[waitForIdleTimeout]": 0,
        "settings[waitForSelectorTimeout]": 0,
    },
    Platform.IOS: {
        "settings[animationCoolOffTimeout]": 0,
        "settings[waitForIdleTimeout]": 0,
        "settings[maxTypingFrequency]": 45,
        # Otherwise WebDriverAgent reads the session's app even while a system prompt covers it.
        "settings[respectSystemAlerts]": True,
    },
    # Otherwise a browser dismisses its dialog as soon as the page behind it is read.
    Platform.GENERAL: {"unhandledPromptBehavior": "ignore"},
}


def compose(
    lease: Lease, device: Device, requested: Requested, defaults: Defaults, timeouts: Timeouts
) -> dict[str, Any]:
    platform = lease.platform
    for_tools = {} if requested.by_suite else _FOR_TOOLS.get(platform, {})
    capabilities = {**_BUILT_IN.get(platform, {}), **for_tools, **defaults.get(platform, {})}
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
    names_a_driver = "automationName" in capabilities or "automationName" in device.capabilities
    if platform is not Platform.GENERAL or names_a_driver:
        capabilities["newCommandTimeout"] = int(timeouts.idle) + RESTART_ALLOWANCE_SECONDS
    if platform in _AGENT_PORT and not device.is_slot:
        capabilities[_AGENT_PORT[platform]] = FIRST_AGENT_PORT + lease.port_slot
        capabilities["mjpegServerPort"] = FIRST_MJPEG_PORT + lease.port_slot
    if platform is Platform.IOS and not device.is_slot:
        # The first start builds WebDriverAgent, which takes far longer than the driver's minute.
        capabilities.setdefault("wdaLaunchTimeout", int(timeouts.start * 1000))
    capabilities |= device.capabilities
    if "automationName" in requested.passed_on:  # The operator has allowed this caller to choose.
        capabilities["automationName"] = requested.passed_on["automationName"]
    if platform is not Platform.GENERAL and not device.dedicated:
        capabilities |= _keeping_app_data(capabilities, platform)

    for name in ("platformName", "automationName"):
        requested.require(name, str(capabilities.get(name, "unset")))
    if requested.by_suite and "automationName" in requested.choices:
        capabilities["automationName"] = requested.choices["automationName"]  # As it is spelt.
    if not device.may_install_on(platform):
        _require_no_code(device, requested.passed_on)
    return capabilities


def _require_no_code(device: Device, asked: Mapping[str, Any]) -> None:
    """On a simulator an app is a process of the Mac, and its environment can load a library."""
    launch = asked.get("processArguments")
    if "app" in asked:
        raise needs_allow_install("Apps may not be installed", device)
    if isinstance(launch, dict) and launch.get("env"):
        raise needs_allow_install("'processArguments.env' may not be set", device)


def _keeping_app_data(capabilities: dict[str, Any], platform: Platform) -> dict[str, Any]:
    """Unless told not to, a driver erases the data of the app or browser that a session names."""
    names_an_app = any(map(capabilities.get, ("app", "appPackage", "bundleId", "browserName")))
    erasing_is_meant = capabilities.get("fullReset") or capabilities.get("noReset") is False
    if not names_an_app or erasing_is_meant:
        return {}
    keeping: dict[str, Any] = {"noReset": True}
    if "noReset" not in capabilities and not capabilities.get("dontStopAppOnReset"):
        # The app still starts afresh, which noReset alone would prevent.
        keeping["forceAppLaunch"] = capabilities.get("forceAppLaunch", True)
    if platform is Platform.ANDROID and capabilities.get("browserName"):
        # chromedriver erases it too.
        given = capabilities.get("chromeOptions") or {}
        keeping["chromeOptions"] = {"androidKeepAppDataDir": True, **given}
    return keeping


def for_replay(capabilities: Mapping[str, Any], app: str | None) -> dict[str, Any]:
    """Those that shape what a test meets. None of them is a secret, or names a host."""
    names = _REPLAYED if capabilities.get("browserName") else (*_REPLAYED, *_NAMING_THE_APP)
    settings = (f"settings[{name}]" for name in SETTINGS)
    given = {name: capabilities.get(name) for name in (*names, *settings)} | {"app": app}
    return {
        name: value
        for name, value in given.items()
        if isinstance(value, str | int | float) and 0 < len(str(value)) <= _LONGEST_REPLAYED
    }


def for_check(last_holders: Mapping[str, Any]) -> Requested:
    """A check's session must start wherever a holder's did, however slow or fussy the phone."""
    flags = {name: True for name in _STARTING_FLAGS if last_holders.get(name) is True}
    limits = {
        name: last_holders[name]
        for name, default in _STARTING_LIMITS.items()
        if last_holders.get(name, 0) > default
    }
    unlocking = {name: last_holders[name] for name in _UNLOCKING if name in last_holders}
    return Requested(flags | limits | unlocking)


def new_session_body(capabilities: dict[str, Any]) -> dict[str, Any]:
    return AppiumOptions.as_w3c(capabilities)
