"""The decision on each `mobile:` command of the UiAutomator2 and XCUITest drivers.

What goes to the on-device agent as JSON is passed. What the Android driver puts into a shell, or
the iOS driver into `simctl`, has its parameters checked.
"""

from appium_mcp.doors.webdriver.policy import checks
from appium_mcp.doors.webdriver.policy.decision import (
    DEVICE_SHELL,
    HOST_FILES,
    HOST_SHELL,
    READ,
    USE,
    Decision,
    passed,
    refused,
)

_APP = "appium_app_lifecycle"
_CONTROL = "appium_mobile_device_control"

_TOUCH = {
    **passed("appium_gesture.tap", "tap, clickGesture, twoFingerTap, tapWithNumberOfTaps"),
    **passed("appium_gesture.double_tap", "doubleTap, doubleClickGesture"),
    **passed("appium_gesture.long_press", "touchAndHold, longClickGesture, forcePress"),
    **passed("appium_gesture.scroll", "scroll, scrollGesture, flingGesture"),
    **passed("appium_gesture.scroll_to_element", "scrollToElement, scrollBackTo"),
    **passed("appium_gesture.swipe", "swipe, swipeGesture"),
    **passed(
        "appium_gesture.pinch_zoom", "pinch, pinchOpenGesture, pinchCloseGesture, rotateElement"
    ),
    **passed("appium_drag_and_drop", "dragGesture, dragFromToForDuration, dragFromToWithVelocity"),
    **passed(
        "appium_perform_actions",
        """scheduleAction, unscheduleAction, rotateDigitalCrown, performHandGesture
        performIoHidEvent, performIndigoHidEvent""",
    ),
    **passed("appium_set_value", "replaceElementValue, keys", is_private=True),
    **passed("appium_set_value", "type", checks.shell_typed_text, is_private=True),
    **passed("appium_set_value", "selectPickerWheelValue"),
    **passed(
        "appium_mobile_press_key", "pressKey, pressButton, performEditorAction", checks.plain_words
    ),
    **passed("appium_mobile_keyboard.hide", "hideKeyboard"),
    **passed("appium_mobile_keyboard.is_shown", "isKeyboardShown"),
    **passed("appium_alert.accept", "acceptAlert, alert"),
    **passed("appium_alert.dismiss", "dismissAlert"),
}
_SCREEN = {
    **passed("appium_get_page_source", "source, listWindows, performAccessibilityAudit"),
    **passed("appium_screenshot", "viewportScreenshot, screenshots", checks.plain_words),
    **passed(
        "appium_get_window_size",
        """viewportRect, viewportElementRect, deviceScreenInfo, getDisplayDensity, getSystemBars
        listDisplays""",
    ),
    **passed("appium_orientation.get", "getDeclaredOrientation"),
    **passed("appium_context.list", "getContexts"),
    **passed("appium_screen_recording.start", "startScreenRecording", checks.starts_recording),
    **passed(
        "appium_screen_recording.stop", "stopScreenRecording", checks.stops_recording, is_slow=True
    ),
    **passed("appium_screen_recording.start", "startMediaProjectionRecording", checks.plain_words),
    **passed(
        "appium_screen_recording.stop",
        "stopMediaProjectionRecording",
        checks.no_upload,
        is_slow=True,
    ),
}
_APPS = {
    **passed(f"{_APP}.activate", "activateApp, launchApp, startActivity", checks.opens_app),
    **passed(f"{_APP}.terminate", "terminateApp, killApp", checks.changes_app),
    **passed(f"{_APP}.clear", "clearApp", checks.changes_app),
    **passed(f"{_CONTROL}.clear_keychain", "clearKeychains"),
    **passed(f"{_APP}.uninstall", "removeApp", checks.changes_app),
    **passed(f"{_APP}.install", "installApp", checks.installs_app, installs=True),
    **passed(f"{_APP}.is_installed", "isAppInstalled", checks.names_app),
    **passed(f"{_APP}.query_state", "queryAppState", checks.names_app),
    **passed(f"{_APP}.query_state", "activeAppInfo, getCurrentPackage, getCurrentActivity"),
    **passed(f"{_APP}.list", "listApps", checks.plain_words),
    **passed(f"{_APP}.background", "backgroundApp", checks.plain_words, is_slow=True),
    **passed(f"{_APP}.deep_link", "deepLink", checks.opens_link),
    **passed("appium_mobile_permissions.get", "getPermissions, getPermission", checks.names_app),
    **passed(
        "appium_mobile_permissions.update", "changePermissions, setPermission", checks.changes_app
    ),
    **passed("appium_mobile_permissions.reset", "resetPermission"),
    **passed(
        USE,
        """startService, stopService, broadcast, sendTrimMemory, sendMemoryWarning
        pushNotification""",
        checks.changes_app,
    ),
    **passed(READ, "getPerformanceData", checks.names_app),
    **passed(READ, "getAppStrings", checks.app_strings),
}
_DEVICE = {
    **passed("appium_mobile_file.push", "pushFile, deleteFile", checks.changes_file, is_slow=True),
    **passed("appium_mobile_file.push", "deleteFolder", checks.names_folder),
    **passed("appium_mobile_file.pull", "pullFile", checks.reads_file, is_slow=True),
    **passed("appium_mobile_file.pull", "pullFolder", checks.names_folder, is_slow=True),
    **passed("appium_mobile_clipboard.get", "getClipboard, getPasteboard", checks.plain_words),
    **passed("appium_mobile_clipboard.set", "setClipboard, setPasteboard", is_private=True),
    **passed("appium_geolocation.get", "getGeolocation, getSimulatedLocation"),
    **passed("appium_geolocation.set", "setGeolocation, setSimulatedLocation", checks.plain_words),
    **passed(
        "appium_geolocation.reset",
        "resetGeolocation, resetSimulatedLocation, resetLocationService, refreshGpsCache",
        checks.plain_words,
    ),
    **passed(f"{_CONTROL}.lock", "lock", checks.plain_words, is_slow=True),
    **passed(f"{_CONTROL}.unlock", "unlock", checks.plain_words, is_private=True),
    **passed(f"{_CONTROL}.shake", "shake"),
    **passed(f"{_CONTROL}.open_notifications", "openNotifications, statusBar", checks.plain_words),
    **passed(f"{_CONTROL}.set_dark_mode", "setAppearance", checks.plain_words),
    **passed("appium_mobile_device_info.info", "deviceInfo"),
    **passed("appium_mobile_device_info.battery", "batteryInfo"),
    **passed("appium_mobile_device_info.time", "getDeviceTime"),
    **passed(
        READ,
        """isLocked, isGpsEnabled, getConnectivity, getUiMode, getNotifications, listSms
        getPerformanceDataTypes, isMediaProjectionRecordingRunning, getActionHistory
        isBiometricEnrolled, getAppearance, getIncreaseContrast, contentSize, isVoiceOverEnabled
        voiceOverCurrentSpeech, listConditionInducers""",
        checks.plain_words,
    ),
    **passed(READ, "expectNotification", is_slow=True),
    **passed(USE, "sendSms", checks.one_line),
    **passed(
        USE,
        """setConnectivity, toggleGps, bluetooth, nfc, deviceidle, setUiMode, setStylusHandwriting
        fingerprint, gsmCall, gsmSignal, gsmVoice, powerAc, powerCapacity, networkSpeed, sensorSet
        enrollBiometric, sendBiometricMatch, setIncreaseContrast, setContentSize
        configureLocalization, enableConditionInducer, disableConditionInducer, enableVoiceOver
        disableVoiceOver, voiceOverMove, updateSafariPreferences""",
        checks.plain_words,
    ),
    **passed(
        USE,
        """siriCommand, resetAccessibilityCache, calibrateWebToRealCoordinatesTranslation
        startAutomationSession, stopAutomationSession""",
    ),
}
_BEYOND_THE_DEVICE = {
    **refused(DEVICE_SHELL, "shell"),
    **refused(
        HOST_SHELL,
        """execEmuConsoleCommand, simctl, runXCTest, listXCTestBundles, startScreenStreaming
        stopScreenStreaming, startLogsBroadcast, stopLogsBroadcast, startPerfRecord, stopPerfRecord
        startAudioRecording, stopAudioRecording, installCertificate, removeCertificate
        listCertificates, startNetworkMonitor, stopNetworkMonitor, startSystemMonitor
        stopSystemMonitor""",
    ),
    **refused(
        HOST_FILES,
        """installMultipleApks, installXCTestBundle, injectEmulatorCameraImage
        startXCTestScreenRecording, getXCTestScreenRecordingInfo, stopXCTestScreenRecording""",
    ),
    **refused("its answer names the Appium host's ports and folders", "getChromeCapabilities"),
}

MOBILE_COMMANDS: dict[str, Decision] = _TOUCH | _SCREEN | _APPS | _DEVICE | _BEYOND_THE_DEVICE


def like_by_parameters(name: str, parameters: object) -> str | None:
    """For the commands that do the work of one tool or another, by what they are given."""
    match name, parameters:
        case "mobile: alert", {"action": "dismiss"}:
            return "appium_alert.dismiss"
        case "mobile: setConnectivity", {"airplaneMode": _}:
            return f"{_CONTROL}.set_airplane_mode"
        case "mobile: setUiMode", {"mode": str(mode)} if "night" in mode.lower():
            return f"{_CONTROL}.set_dark_mode"
    return None
