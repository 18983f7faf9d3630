"""What each command leaves on a phone, declared once for every door.

A command is named as `SentCommand` names it: a `mobile:` method, or a route less its `appium/` or
`appium/device/`, with `*` for an id. Those that change a setting are in its record, in `settings`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from appium_mcp_devices.capabilities.allowed import each
from appium_mcp_devices.drivers.sent_commands import SentCommand
from appium_mcp_devices.drivers.settings import CHANGED_BY, Parameters


class Kind(Enum):
    NOTHING = auto()
    """It reads, lasts only as long as the session, or takes away what the holder asked it to."""
    TOUCH = auto()
    """It acts in the app in front. While the keyboard is up that may be typing."""
    TEXT = auto()
    """It enters text into the app in front."""
    OPENS_APP = auto()
    SENDS_TO_APP = auto()
    """It hands the holder's text to an app, as a link that signs in does."""
    ERASES_APP = auto()
    INSTALLS = auto()
    PUSHES_FILE = auto()
    DELETES_FILE = auto()


@dataclass(frozen=True, slots=True)
class Sets:
    """It is undone by putting these entries of `settings` back."""

    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Lasting:
    """No driver can undo it."""

    what: str


Effect = Kind | Sets | Lasting

_ID_IN_ROUTE = re.compile(
    r"(?:(?<=^element/)|(?<=^cookie/)|(?<=^sensor/)|(?<=^pressuresource/)"
    r"|(?<=authenticator/)|(?<=credentials/))[^/]+"
)
_POWER_KEYS = frozenset({26, 223})
# Home, Back, the pad, volume, Tab, Enter, Menu, Escape, Mute, recent apps, brightness and wake.
_KEYS_WITHOUT_TEXT = frozenset(
    {3, 4, *range(19, 26), 61, 66, 82, 111, 160, 164, 187, 220, 221, 224}
)


def _of_actions(given: Parameters) -> Effect:
    sources = given.get("actions")
    kinds = [s.get("type") for s in sources if isinstance(s, dict)] if type(sources) is list else []
    return Kind.TEXT if "key" in kinds else Kind.TOUCH if kinds else Kind.NOTHING


def _of_key(given: Parameters) -> Effect:
    code = int(code) if (code := str(given.get("keycode"))[:9]).isdecimal() else None
    if code in _POWER_KEYS:
        return Sets(("locked",))
    return Kind.NOTHING if code in _KEYS_WITHOUT_TEXT else Kind.TEXT


def _of_launch(given: Parameters) -> Effect:
    carried = ("extras", "uri", "arguments", "environment", "optionalIntentArguments")
    return Kind.SENDS_TO_APP if any(map(given.get, carried)) else Kind.OPENS_APP


DECLARED: dict[str, Effect | Callable[[Parameters], Effect]] = {
    **dict.fromkeys(CHANGED_BY, Kind.NOTHING),  # In a use that changes no setting.
    **each(
        Kind.NOTHING,
        """back app/background backgroundApp hideKeyboard hide_keyboard pressButton
        openNotifications open_notifications statusBar unlock shake fingerprint finger_print
        sendBiometricMatch simulator/touch_id sendTrimMemory sendMemoryWarning refreshGpsCache
        resetAccessibilityCache calibrateWebToRealCoordinatesTranslation voiceOverMove
        terminateApp terminate_app killApp app/close stopService resetPermission clearKeychains
        resetGeolocation resetSimulatedLocation resetLocationService disableConditionInducer
        context window window/new window/rect window/maximize window/minimize
        window/fullscreen frame frame/parent forward refresh cookie/* unscheduleAction
        startAutomationSession stopAutomationSession""",
    ),
    **each(Kind.NOTHING, "pullFile pullFolder pull_file pull_folder"),
    # Every reset empties the clipboard, and saves and ends a recording.
    **each(
        Kind.NOTHING,
        """setClipboard setPasteboard set_clipboard startScreenRecording stopScreenRecording
        start_recording_screen stop_recording_screen startMediaProjectionRecording
        stopMediaProjectionRecording""",
    ),
    # The browser keeps these only while it is being driven.
    **each(
        Kind.NOTHING,
        """permissions deviceposture sensor sensor/* webauthn/authenticator
        webauthn/authenticator/* webauthn/authenticator/*/credential
        webauthn/authenticator/*/credentials webauthn/authenticator/*/credentials/*
        webauthn/authenticator/*/uv secure-payment-confirmation/set-mode fedcm/canceldialog
        fedcm/setdelayenabled fedcm/resetcooldown pressuresource pressuresource/* privacy
        reporting/generate_test_report custom-handlers/set-mode storageaccess""",
    ),
    **each(
        Kind.TOUCH,
        """element/*/click element/*/submit tap clickGesture twoFingerTap tapWithNumberOfTaps
        doubleTap doubleClickGesture touchAndHold longClickGesture forcePress scroll scrollGesture
        flingGesture scrollToElement scrollBackTo swipe swipeGesture pinch pinchOpenGesture
        pinchCloseGesture rotateElement dragGesture dragFromToForDuration dragFromToWithVelocity
        rotateDigitalCrown performHandGesture selectPickerWheelValue performEditorAction
        element/*/clear alert acceptAlert dismissAlert alert/accept alert/dismiss""",
    ),
    **each(
        Kind.TEXT,
        """element/*/value element/*/replace_value replaceElementValue keys type alert/text
        performIoHidEvent performIndigoHidEvent scheduleAction execute/sync execute/async cookie
        fedcm/selectaccount fedcm/clickdialogbutton""",
    ),
    "actions": _of_actions,
    **each(_of_key, "pressKey press_keycode long_press_keycode keyevent"),
    **each(Kind.OPENS_APP, "activateApp activate_app app/launch"),
    **each(_of_launch, "launchApp startActivity start_activity startService broadcast"),
    **each(Kind.SENDS_TO_APP, "deepLink url pushNotification"),
    **each(Kind.ERASES_APP, "clearApp removeApp remove_app app/reset"),
    **each(Kind.INSTALLS, "installApp install_app"),
    **each(Kind.PUSHES_FILE, "pushFile push_file"),
    "deleteFile": Kind.DELETES_FILE,
    "deleteFolder": Kind.NOTHING,
    **each(Sets(("location",)), "setGeolocation setSimulatedLocation location"),
    **each(Sets(("orientation",)), "orientation rotation"),
    "setUiMode": Lasting("a change of UI mode"),
    "changePermissions": Lasting("a change of an app's operations"),
    **each(Lasting("a text message"), "sendSms send_sms"),
    **each(Lasting("a call in the call log"), "gsmCall gsm_call"),
    "nfc": Lasting("a change of NFC"),
    "deviceidle": Lasting("a change of battery optimisation"),
    "setStylusHandwriting": Lasting("a change of stylus handwriting"),
    "sensorSet": Lasting("a sensor's value"),
    "configureLocalization": Lasting("a change of language or keyboard"),
    "updateSafariPreferences": Lasting("a change of Safari's preferences"),
    "siriCommand": Lasting("whatever Siri was asked to do"),
}


def declared_name(name: str) -> str:
    return _ID_IN_ROUTE.sub("*", name) if "/" in name else name


def spares_data(command: SentCommand) -> bool:
    """Of an uninstall. The older route has its options in an object of their own."""
    options = command.parameters.get("options")
    kept = command.parameters.get("keepData") or (type(options) is dict and options.get("keepData"))
    return command.name in ("removeApp", "remove_app") and bool(kept)


def effect_of(command: SentCommand) -> Effect:
    """Only what the operator has allowed beyond the policy, such as a shell, is not declared."""
    for_it = CHANGED_BY.get(command.name, ())
    if names := [n for one in for_it for n in one.changes(command.name, command.parameters)]:
        return Sets(tuple(names))
    declared = DECLARED.get(declared_name(command.name), Kind.NOTHING)
    return declared(command.parameters) if callable(declared) else declared
