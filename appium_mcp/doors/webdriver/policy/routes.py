"""The decision on each route below a session, from the drivers' own method maps.

A `*` stands for one segment of a path: an element's id, or an attribute's name.
"""

from appium_mcp.doors.webdriver.policy import checks
from appium_mcp.doors.webdriver.policy.decision import (
    HOST_FILES,
    HOST_SHELL,
    READ,
    USE,
    Decision,
    passed,
    refused,
)

EXECUTE = ("POST execute/sync", "POST execute/async")
"""These are decided by the script that they carry."""
CAPABILITIES = ("GET", "GET appium/capabilities")
"""The lab answers these itself, since the driver's answer names its host's ports and paths."""
QUIT = "DELETE"
RESULT = "lab: result"
"""By which a suite says whether its test passed."""

_APP = "appium_app_lifecycle"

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
    **passed("appium_gesture.tap", "POST element/*/click, POST element/*/submit"),
    **passed("appium_gesture.back", "POST back"),
    **passed("appium_set_value", "POST element/*/clear"),
    **passed(
        "appium_set_value",
        """POST element/*/value, POST appium/element/*/value, POST appium/element/*/replace_value
        POST keys, POST alert/text""",
        is_private=True,
    ),
    **passed("appium_perform_actions", "POST actions, DELETE actions", is_private=True),
}
_SCREEN = {
    **passed("appium_get_page_source", "GET source"),
    **passed("appium_screenshot", "GET screenshot, GET element/*/screenshot, POST print"),
    **passed("appium_get_window_size", "GET window/rect, GET window/*/size"),
    **passed("appium_alert.get_text", "GET alert/text"),
    **passed("appium_alert.accept", "POST alert/accept"),
    **passed("appium_alert.dismiss", "POST alert/dismiss"),
    **passed(
        "appium_orientation.get",
        "GET orientation, GET rotation, GET appium/device/orientation, GET appium/device/rotation",
    ),
    **passed(
        "appium_orientation.set",
        """POST orientation, POST rotation, POST appium/device/orientation
        POST appium/device/rotation""",
    ),
    **passed(
        "appium_context.list", "GET context, GET contexts, GET appium/context, GET appium/contexts"
    ),
    **passed(
        "appium_context.switch",
        "POST context, POST appium/context, POST window",
        checks.switches_context,
    ),
    **passed("appium_mobile_keyboard.is_shown", "GET appium/device/is_keyboard_shown"),
    **passed("appium_mobile_keyboard.hide", "POST appium/device/hide_keyboard"),
    **passed(
        "appium_screen_recording.start",
        "POST appium/start_recording_screen",
        checks.starts_recording,
    ),
    **passed(
        "appium_screen_recording.stop",
        "POST appium/stop_recording_screen",
        checks.stops_recording,
        is_slow=True,
    ),
}
_APPS = {
    **passed(f"{_APP}.deep_link", "POST url", checks.navigates),
    **passed(
        f"{_APP}.activate",
        """POST appium/device/activate_app, POST appium/device/start_activity
        POST appium/app/launch""",
        checks.opens_app,
    ),
    **passed(
        f"{_APP}.terminate",
        "POST appium/device/terminate_app, POST appium/app/close",
        checks.changes_app,
    ),
    **passed(f"{_APP}.clear", "POST appium/app/reset"),
    **passed(f"{_APP}.uninstall", "POST appium/device/remove_app", checks.changes_app),
    **passed(
        f"{_APP}.install", "POST appium/device/install_app", checks.installs_app, installs=True
    ),
    **passed(f"{_APP}.query_state", "POST appium/device/app_state", checks.names_app),
    **passed(f"{_APP}.is_installed", "POST appium/device/app_installed", checks.names_app),
    **passed(f"{_APP}.background", "POST appium/app/background", checks.plain_words, is_slow=True),
    **passed(READ, "POST appium/app/strings", checks.app_strings),
}
_DEVICE = {
    **passed(
        "appium_mobile_file.push", "POST appium/device/push_file", checks.changes_file, is_slow=True
    ),
    **passed(
        "appium_mobile_file.pull", "POST appium/device/pull_file", checks.reads_file, is_slow=True
    ),
    **passed(
        "appium_mobile_file.pull",
        "POST appium/device/pull_folder",
        checks.names_folder,
        is_slow=True,
    ),
    **passed("appium_mobile_clipboard.get", "POST appium/device/get_clipboard", checks.plain_words),
    **passed("appium_mobile_clipboard.set", "POST appium/device/set_clipboard", is_private=True),
    **passed("appium_geolocation.get", "GET location"),
    **passed("appium_geolocation.set", "POST location", checks.plain_words),
    **passed(
        "appium_mobile_press_key",
        """POST appium/device/press_keycode, POST appium/device/long_press_keycode
        POST appium/device/keyevent""",
        checks.plain_words,
    ),
    **passed(
        "appium_mobile_device_control.lock",
        "POST appium/device/lock",
        checks.plain_words,
        is_slow=True,
    ),
    **passed("appium_mobile_device_control.unlock", "POST appium/device/unlock"),
    **passed("appium_mobile_device_control.shake", "POST appium/device/shake"),
    **passed(
        "appium_mobile_device_control.open_notifications", "POST appium/device/open_notifications"
    ),
    **passed(
        "appium_mobile_device_info.time",
        "GET appium/device/system_time, POST appium/device/system_time",
    ),
    **passed("appium_driver_settings.get", "GET appium/settings"),
    **passed("appium_driver_settings.update", "POST appium/settings", checks.allowed_settings),
    **passed("appium_logs", "GET se/log/types, GET log/types"),
    **passed("appium_logs", "POST se/log, POST log", checks.device_log),
    **passed(
        READ,
        """GET ime/available_engines, GET ime/active_engine, GET ime/activated
        GET network_connection, POST appium/device/is_locked, POST appium/performanceData/types
        GET appium/device/current_activity, GET appium/device/current_package
        GET appium/device/system_bars, GET appium/device/display_density""",
    ),
    **passed(READ, "POST appium/getPerformanceData", checks.names_app),
    **passed(
        "appium_mobile_device_control.set_airplane_mode",
        "POST network_connection, POST appium/device/toggle_airplane_mode",
        checks.plain_words,
    ),
    **passed(USE, "POST appium/device/send_sms", checks.one_line),
    **passed(
        USE,
        """POST ime/activate, POST ime/deactivate
        POST appium/device/finger_print, POST appium/device/gsm_call, POST appium/device/gsm_signal
        POST appium/device/gsm_voice, POST appium/device/power_capacity, POST appium/device/power_ac
        POST appium/device/network_speed
        POST appium/device/toggle_data, POST appium/device/toggle_wifi
        POST appium/device/toggle_location_services, POST appium/simulator/touch_id
        POST appium/simulator/toggle_touch_id_enrollment""",
        checks.plain_words,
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
    **refused(HOST_SHELL, "POST */cdp/execute, POST appium/execute_driver"),
    **refused(HOST_FILES, "POST se/file, GET se/files, POST se/files, DELETE se/files"),
    **refused("only a page on the device sends it, to the driver", "POST receive_async_response"),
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

ROUTES: dict[str, Decision] = _ELEMENTS | _SCREEN | _APPS | _DEVICE | _SESSION | _WEB_VIEWS
PAGE_SCRIPT = Decision(USE, checks.page_script, is_private=True, is_slow=True)
