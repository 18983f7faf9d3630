"""The decision on each of the drivers' routes below a session, and each `mobile:` command.

In a route a `*` stands for one segment of a path: an element's id, or an attribute's name. A
name with no method before it is a `mobile:` command's.

What goes to the on-device agent as JSON is passed. What the Android driver puts into a shell, or
the iOS driver into `simctl`, has its parameters checked.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from appium_mcp.doors.webdriver.policy import checks
from appium_mcp_devices.drivers.settings import MODES

READ = "webdriver.read"
USE = "webdriver.use"
"""Scopes and the audit log know a command by these names when no tool does the same."""
EXECUTE = ("POST execute/sync", "POST execute/async")
"""These are decided by the script that they carry."""
CAPABILITIES = ("GET", "GET appium/capabilities")
"""The lab answers these itself, since the driver's answer names its host's ports and paths."""
QUIT = "DELETE"
RESULT = "lab: result"
"""By which a suite says whether its test passed."""

HOST_SHELL = "it runs a program or opens a port on the Appium host"
HOST_FILES = "it reads or writes files on the Appium host"
DEVICE_SHELL = "it opens a shell on the device, whose effects no reset undoes"

_APP = "appium_app_lifecycle"
_CONTROL = "appium_mobile_device_control"

Check = Callable[[checks.Command], Awaitable[None]]
"""Raises CallError to refuse."""


@dataclass(frozen=True, slots=True)
class Decision:
    like: str = USE
    """The `tool` or `tool.action` that does the same, and whose scopes therefore apply."""
    check: Check | None = None
    refused_because: str | None = None
    is_private: bool = False
    """It may carry a password, which a driver's error would quote."""
    is_slow: bool = False
    installs: bool = False


def passed(like: str, names: str, check: Check | None = None, **more: bool) -> dict[str, Decision]:
    """`names` are separated by commas or line breaks."""
    return dict.fromkeys(_split(names), Decision(like, check, None, **more))


def refused(because: str, names: str) -> dict[str, Decision]:
    return dict.fromkeys(_split(names), Decision(refused_because=because))


def _split(names: str) -> list[str]:
    return [name for each in names.replace("\n", ",").split(",") if (name := each.strip())]


_ELEMENTS = {
    **passed(
        "appium_find_element",
        """POST element, POST elements, POST element/*/element, POST element/*/elements
        GET element/*/shadow, POST shadow/*/element, POST shadow/*/elements""",
    ),
    **passed("appium_get_active_element", "GET element/active"),
    **passed("appium_get_text", "GET element/*/text"),
    **passed(
        "appium_get_element_attribute",
        """GET element/*, GET element/*/attribute/*, GET element/*/property/*, GET element/*/css/*
        GET element/*/selected, GET element/*/displayed, GET element/*/enabled, GET element/*/name
        GET element/*/rect, GET element/*/size, GET element/*/location
        GET element/*/location_in_view, GET element/*/computedrole, GET element/*/computedlabel""",
    ),
    **passed(
        "appium_gesture.tap",
        """POST element/*/click, POST element/*/submit, tap, clickGesture, twoFingerTap
        tapWithNumberOfTaps""",
    ),
    **passed("appium_gesture.back", "POST back"),
    **passed("appium_set_value", "POST element/*/clear, selectPickerWheelValue"),
    **passed(
        "appium_set_value",
        """POST element/*/value, POST appium/element/*/value, POST appium/element/*/replace_value
        POST keys, POST alert/text, replaceElementValue, keys""",
        is_private=True,
    ),
    **passed("appium_set_value", "type", checks.shell_typed_text, is_private=True),
    **passed("appium_perform_actions", "POST actions, DELETE actions", is_private=True),
    **passed(
        "appium_perform_actions",
        """scheduleAction, unscheduleAction, rotateDigitalCrown, performHandGesture
        performIoHidEvent, performIndigoHidEvent""",
    ),
    **passed("appium_gesture.double_tap", "doubleTap, doubleClickGesture"),
    **passed("appium_gesture.long_press", "touchAndHold, longClickGesture, forcePress"),
    **passed("appium_gesture.scroll", "scroll, scrollGesture, flingGesture"),
    **passed("appium_gesture.scroll_to_element", "scrollToElement, scrollBackTo"),
    **passed("appium_gesture.swipe", "swipe, swipeGesture"),
    **passed(
        "appium_gesture.pinch_zoom", "pinch, pinchOpenGesture, pinchCloseGesture, rotateElement"
    ),
    **passed("appium_drag_and_drop", "dragGesture, dragFromToForDuration, dragFromToWithVelocity"),
}
_SCREEN = {
    **passed(
        "appium_get_page_source", "GET source, source, listWindows, performAccessibilityAudit"
    ),
    **passed("appium_screenshot", "GET screenshot, GET element/*/screenshot, POST print"),
    **passed("appium_screenshot", "viewportScreenshot, screenshots", checks.plain_words),
    **passed(
        "appium_get_window_size",
        """GET window/rect, GET window/*/size, viewportRect, viewportElementRect, deviceScreenInfo
        getDisplayDensity, getSystemBars, listDisplays""",
    ),
    **passed("appium_alert.get_text", "GET alert/text"),
    **passed("appium_alert.accept", "POST alert/accept, acceptAlert, alert"),
    **passed("appium_alert.dismiss", "POST alert/dismiss, dismissAlert"),
    **passed(
        "appium_orientation.get",
        """GET orientation, GET rotation, GET appium/device/orientation, GET appium/device/rotation
        getDeclaredOrientation""",
    ),
    **passed(
        "appium_orientation.set",
        """POST orientation, POST rotation, POST appium/device/orientation
        POST appium/device/rotation""",
    ),
    **passed(
        "appium_context.list",
        "GET context, GET contexts, GET appium/context, GET appium/contexts, getContexts",
    ),
    **passed(
        "appium_context.switch",
        "POST context, POST appium/context, POST window",
        checks.switches_context,
    ),
    **passed(
        "appium_mobile_keyboard.is_shown", "GET appium/device/is_keyboard_shown, isKeyboardShown"
    ),
    **passed("appium_mobile_keyboard.hide", "POST appium/device/hide_keyboard, hideKeyboard"),
    **passed(
        "appium_screen_recording.start",
        "POST appium/start_recording_screen, startScreenRecording",
        checks.starts_recording,
    ),
    **passed("appium_screen_recording.start", "startMediaProjectionRecording", checks.plain_words),
    **passed(
        "appium_screen_recording.stop",
        "POST appium/stop_recording_screen, stopScreenRecording",
        checks.stops_recording,
        is_slow=True,
    ),
    **passed(
        "appium_screen_recording.stop",
        "stopMediaProjectionRecording",
        checks.no_upload,
        is_slow=True,
    ),
}
_APPS = {
    **passed(f"{_APP}.deep_link", "POST url", checks.navigates),
    **passed(f"{_APP}.deep_link", "deepLink", checks.opens_link),
    **passed(
        f"{_APP}.activate",
        """POST appium/device/activate_app, POST appium/device/start_activity
        POST appium/app/launch, activateApp, launchApp, startActivity""",
        checks.opens_app,
    ),
    **passed(
        f"{_APP}.terminate",
        "POST appium/device/terminate_app, POST appium/app/close, terminateApp, killApp",
        checks.changes_app,
    ),
    **passed(f"{_APP}.clear", "POST appium/app/reset"),
    **passed(f"{_APP}.clear", "clearApp", checks.changes_app),
    **passed(f"{_APP}.uninstall", "POST appium/device/remove_app, removeApp", checks.changes_app),
    **passed(
        f"{_APP}.install",
        "POST appium/device/install_app, installApp",
        checks.installs_app,
        installs=True,
    ),
    **passed(
        f"{_APP}.query_state", "POST appium/device/app_state, queryAppState", checks.names_app
    ),
    **passed(f"{_APP}.query_state", "activeAppInfo, getCurrentPackage, getCurrentActivity"),
    **passed(
        f"{_APP}.is_installed", "POST appium/device/app_installed, isAppInstalled", checks.names_app
    ),
    **passed(
        f"{_APP}.background",
        "POST appium/app/background, backgroundApp",
        checks.plain_words,
        is_slow=True,
    ),
    **passed(f"{_CONTROL}.clear_keychain", "clearKeychains"),
    **passed(f"{_APP}.list", "listApps", checks.plain_words),
    **passed("appium_mobile_permissions.get", "getPermissions, getPermission", checks.names_app),
    **passed(
        "appium_mobile_permissions.update", "changePermissions, setPermission", checks.changes_app
    ),
    **passed("appium_mobile_permissions.reset", "resetPermission"),
    **passed(READ, "POST appium/app/strings, getAppStrings", checks.app_strings),
    **passed(
        USE,
        "startService, stopService, broadcast, sendTrimMemory, sendMemoryWarning, pushNotification",
        checks.changes_app,
    ),
    **passed(READ, "getPerformanceData", checks.names_app),
}
_DEVICE = {
    **passed(
        "appium_mobile_file.push",
        "POST appium/device/push_file, pushFile, deleteFile",
        checks.changes_file,
        is_slow=True,
    ),
    **passed("appium_mobile_file.push", "deleteFolder", checks.names_folder),
    **passed(
        "appium_mobile_file.pull",
        "POST appium/device/pull_file, pullFile",
        checks.reads_file,
        is_slow=True,
    ),
    **passed(
        "appium_mobile_file.pull",
        "POST appium/device/pull_folder, pullFolder",
        checks.names_folder,
        is_slow=True,
    ),
    **passed(
        "appium_mobile_clipboard.get",
        "POST appium/device/get_clipboard, getClipboard, getPasteboard",
        checks.plain_words,
    ),
    **passed(
        "appium_mobile_clipboard.set",
        "POST appium/device/set_clipboard, setClipboard, setPasteboard",
        is_private=True,
    ),
    **passed("appium_geolocation.get", "GET location, getGeolocation, getSimulatedLocation"),
    **passed(
        "appium_geolocation.set",
        "POST location, setGeolocation, setSimulatedLocation",
        checks.plain_words,
    ),
    **passed(
        "appium_mobile_press_key",
        """POST appium/device/press_keycode, POST appium/device/long_press_keycode
        POST appium/device/keyevent, pressKey, pressButton, performEditorAction""",
        checks.plain_words,
    ),
    **passed(f"{_CONTROL}.lock", "POST appium/device/lock, lock", checks.plain_words, is_slow=True),
    **passed(f"{_CONTROL}.unlock", "POST appium/device/unlock"),
    **passed(f"{_CONTROL}.unlock", "unlock", checks.plain_words, is_private=True),
    **passed(f"{_CONTROL}.shake", "POST appium/device/shake, shake"),
    **passed(f"{_CONTROL}.open_notifications", "POST appium/device/open_notifications"),
    **passed(f"{_CONTROL}.open_notifications", "openNotifications, statusBar", checks.plain_words),
    **passed(
        "appium_mobile_device_info.time",
        "GET appium/device/system_time, POST appium/device/system_time, getDeviceTime",
    ),
    **passed("appium_driver_settings.get", "GET appium/settings"),
    **passed("appium_driver_settings.update", "POST appium/settings", checks.allowed_settings),
    **passed("appium_logs", "GET se/log/types, GET log/types"),
    **passed("appium_logs", "POST se/log, POST log", checks.device_log),
    **passed(
        f"{_CONTROL}.set_airplane_mode",
        "POST network_connection, POST appium/device/toggle_airplane_mode",
        checks.plain_words,
    ),
    **passed(
        "appium_geolocation.reset",
        "resetGeolocation, resetSimulatedLocation, resetLocationService, refreshGpsCache",
        checks.plain_words,
    ),
    **passed("appium_mobile_device_info.info", "deviceInfo"),
    **passed("appium_mobile_device_info.battery", "batteryInfo"),
    **passed(
        READ,
        """GET ime/available_engines, GET ime/active_engine, GET ime/activated
        GET network_connection, POST appium/device/is_locked, POST appium/performanceData/types
        GET appium/device/current_activity, GET appium/device/current_package
        GET appium/device/system_bars, GET appium/device/display_density""",
    ),
    **passed(READ, "POST appium/getPerformanceData", checks.names_app),
    **passed(USE, "POST appium/device/send_sms, sendSms", checks.one_line),
    **passed(
        USE,
        """POST ime/activate, POST ime/deactivate, POST appium/device/finger_print
        POST appium/device/gsm_call, POST appium/device/gsm_signal, POST appium/device/gsm_voice
        POST appium/device/power_capacity, POST appium/device/power_ac
        POST appium/device/network_speed, POST appium/device/toggle_data
        POST appium/device/toggle_wifi, POST appium/device/toggle_location_services
        POST appium/simulator/touch_id, POST appium/simulator/toggle_touch_id_enrollment
        setConnectivity, toggleGps, bluetooth, nfc, deviceidle, setUiMode, setAppearance
        fingerprint, gsmCall, gsmSignal, gsmVoice, powerAc, powerCapacity, networkSpeed, sensorSet
        enrollBiometric, sendBiometricMatch, setIncreaseContrast, setContentSize
        setStylusHandwriting
        configureLocalization, enableConditionInducer, disableConditionInducer, enableVoiceOver
        disableVoiceOver, voiceOverMove, updateSafariPreferences""",
        checks.plain_words,
    ),
    **passed(
        READ,
        """isLocked, isGpsEnabled, getConnectivity, getUiMode, getNotifications, listSms
        getPerformanceDataTypes, isMediaProjectionRecordingRunning, getActionHistory
        isBiometricEnrolled, getAppearance, getIncreaseContrast, contentSize, isVoiceOverEnabled
        voiceOverCurrentSpeech, listConditionInducers""",
        checks.plain_words,
    ),
    **passed(READ, "expectNotification", is_slow=True),
    **passed(
        USE,
        """siriCommand, resetAccessibilityCache, calibrateWebToRealCoordinatesTranslation
        startAutomationSession, stopAutomationSession""",
    ),
}
_SESSION = {
    **passed(
        READ,
        """GET timeouts, GET appium/commands, GET appium/extensions, POST appium/events
        POST appium/log_event, POST timeouts/implicit_wait, POST timeouts/async_script""",
    ),
    **passed(READ, "POST timeouts", checks.own_timeouts),
    # The images plugin's. It is given both pictures, and reads nothing else.
    **passed(READ, "POST appium/compare_images", is_slow=True),
}
# These go to the browser engine on the device.
_WEB_VIEWS = {
    **passed(
        READ,
        """GET url, GET title, GET window, GET window/handles, GET cookie, GET cookie/*, GET privacy
        GET sensor/*, GET webauthn/authenticator/*/credentials, GET fedcm/accountlist
        GET fedcm/gettitle, GET fedcm/getdialogtype""",
    ),
    **passed(
        USE,
        """POST forward, POST refresh, DELETE window, POST window/new, POST window/rect
        POST window/maximize, POST window/minimize, POST window/fullscreen, POST frame
        POST frame/parent, POST cookie, DELETE cookie, DELETE cookie/*, POST permissions
        POST deviceposture, DELETE deviceposture, POST sensor, POST sensor/*, DELETE sensor/*
        POST webauthn/authenticator, DELETE webauthn/authenticator/*
        POST webauthn/authenticator/*/credential, DELETE webauthn/authenticator/*/credentials
        DELETE webauthn/authenticator/*/credentials/*, POST webauthn/authenticator/*/uv
        POST secure-payment-confirmation/set-mode, POST fedcm/canceldialog, POST fedcm/selectaccount
        POST fedcm/clickdialogbutton, POST fedcm/setdelayenabled, POST fedcm/resetcooldown
        POST pressuresource, POST pressuresource/*, DELETE pressuresource/*, POST privacy
        POST reporting/generate_test_report, POST custom-handlers/set-mode, POST storageaccess""",
        is_private=True,
    ),
}
_BEYOND_THE_DEVICE = {
    **refused(
        HOST_SHELL,
        """POST */cdp/execute, POST appium/execute_driver, execEmuConsoleCommand, simctl, runXCTest
        listXCTestBundles, startScreenStreaming, stopScreenStreaming, startLogsBroadcast
        stopLogsBroadcast, startPerfRecord, stopPerfRecord, startAudioRecording, stopAudioRecording
        installCertificate, removeCertificate, listCertificates, startNetworkMonitor
        stopNetworkMonitor, startSystemMonitor, stopSystemMonitor""",
    ),
    **refused(
        HOST_FILES,
        """POST se/file, GET se/files, POST se/files, DELETE se/files, installMultipleApks
        installXCTestBundle, injectEmulatorCameraImage, startXCTestScreenRecording
        getXCTestScreenRecordingInfo, stopXCTestScreenRecording""",
    ),
    **refused("only a page on the device sends it, to the driver", "POST receive_async_response"),
    **refused(DEVICE_SHELL, "shell"),
    **refused("its answer names the Appium host's ports and folders", "getChromeCapabilities"),
}

_ALL = _ELEMENTS | _SCREEN | _APPS | _DEVICE | _SESSION | _WEB_VIEWS | _BEYOND_THE_DEVICE
ROUTES = {name: decision for name, decision in _ALL.items() if " " in name}
MOBILE_COMMANDS = {name: decision for name, decision in _ALL.items() if " " not in name}
PAGE_SCRIPT = Decision(USE, checks.page_script, is_private=True, is_slow=True)


def like_by_parameters(name: str, parameters: object) -> str | None:
    """For the commands that do the work of one tool or another, by what they are given."""
    if not isinstance(parameters, dict):
        return None
    if (name, parameters.get("action")) == ("mobile: alert", "dismiss"):
        return "appium_alert.dismiss"
    for mode in MODES:
        if any(switch.is_used_by(name, parameters) for switch in mode.switches.values()):
            return f"{_CONTROL}.set_{mode.name}_mode"
    return None
