"""The capabilities and driver settings that a caller may set.

Drivers accept undeclared capabilities and hand several of these to a device shell unescaped, so
both the names and the form of each value are listed.
"""

import re
from collections.abc import Mapping

from appium_mcp_devices.capabilities.rules import (
    FLAG,
    INTENT_ARGUMENTS,
    MILLISECONDS,
    PROCESS_ARGUMENTS,
    SECONDS,
    Rule,
    each,
    number,
    one_of,
    refuse,
    text,
)

APP_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]*(?:\.[A-Za-z0-9_-]+)*")

ANY_PHONE = "auto"
"""To XCUITest, this udid means whichever phone is plugged in, so it names none."""

# A `$` belongs in the name of an inner class, and the driver escapes it there.
_ACTIVITY = r"[\w.][\w.$/]*"

ALLOWED = {
    **each(
        FLAG,
        """appWaitForLaunch autoAcceptAlerts autoDismissAlerts autoGrantPermissions autoLaunch
        autoWebview allowTestPackages disableSuppressAccessibilityService disableWindowAnimation
        dontStopAppOnReset enableWebviewDetailsCollection enforceAppInstall ensureWebviewsHavePages
        eventTimings forceAppLaunch fullContextList hideKeyboard ignoreHiddenApiPolicyError
        ignoreUnimportantViews includeSafariInWebviews nativeWebScreenshot nativeWebTap noReset
        noSign printPageSourceOnFindFailure recreateChromeDriverSessions reduceMotion
        safariAllowPopups shouldTerminateApp skipUnlock useJSONSource""",
    ),
    **each(
        MILLISECONDS,
        """adbExecTimeout androidInstallTimeout appPushTimeout appWaitDuration autoWebviewTimeout
        uiautomator2ServerInstallTimeout uiautomator2ServerLaunchTimeout
        uiautomator2ServerReadTimeout wdaConnectionTimeout wdaLaunchTimeout
        webviewConnectTimeout""",
    ),
    **each(SECONDS, "appLaunchStateTimeoutSec waitForIdleTimeout"),
    **each(text(APP_ID, "an app id such as com.example.app"), "appPackage bundleId"),
    **each(text(r"\w[\w.]*", "an intent name"), "intentAction intentCategory"),
    **each(text(r"[A-Za-z]\w{1,9}([-_]\w{2,8}){0,2}", "a code such as en"), "language locale"),
    **each(text(r"\w[\w+/-]*", "a zone such as Europe/Paris"), "appTimeZone timeZone"),
    "appActivity": text(_ACTIVITY, "an activity name"),
    "appWaitActivity": text(r"[\w.*][\w.$/*, ]*", "a comma list of activity names"),
    "appWaitPackage": text(r"[\w*][\w.*, ]*", "a comma list of package names"),
    "browserName": text(r"(?i:chrome|safari|)", "Chrome or Safari"),
    "intentFlags": text(r"0x[0-9a-fA-F]{1,8}|\d{1,10}", "a number such as 0x10200000"),
    "localeScript": text(r"[A-Za-z]{4}", "a code such as Hans"),
    "maxTypingFrequency": number(1000, 1),
    "optionalIntentArguments": INTENT_ARGUMENTS,
    "orientation": one_of("PORTRAIT", "LANDSCAPE"),
    "pageLoadStrategy": one_of("normal", "eager", "none"),
    "processArguments": PROCESS_ARGUMENTS,
    "webviewConnectRetries": number(100),
}

CHOOSING = {
    "app": Rule("an artifact id or a URL", lambda value: isinstance(value, str)),
    "automationName": text(r"\w+", "a driver's name"),
    "deviceName": text(re.compile(r"[\w(][\w ().,'\u2019+:#-]*"), "a device's name"),
    "platformName": text(r"\w+", "a platform's name"),
    "platformVersion": text(r"\d[\w.]*", "a version such as '17.5'"),
    # Whatever an inventory or adb calls a phone. It is only compared with theirs: see `is_udid`.
    "udid": text(re.compile(r"[^\x00-\x1f\x7f]{1,200}"), "a udid"),
}
"""These say what the caller wants; the server decides what Appium is told."""

OVERRIDDEN = frozenset(
    ("chromedriverPort", "mjpegServerPort", "newCommandTimeout", "systemPort", "wdaLocalPort")
)
"""Scripts that ran in parallel by themselves set these. The server's own values replace them."""

DROPPED = {
    **dict.fromkeys(
        ("unicodeKeyboard", "resetKeyboard"), "obsolete, as any text can be typed without it"
    ),
    **dict.fromkeys(
        (
            "androidDeviceReadyTimeout",
            "deviceReadyTimeout",
            "launchTimeout",
            "sendKeyStrategy",
            "startIWDP",
            "waitForQuiescence",
        ),
        "obsolete",
    ),
    **dict.fromkeys(
        (
            "mjpegScreenshotUrl",
            "skipDeviceInitialization",
            "skipServerInstallation",
            "usePrebuiltWDA",
            "wdaStartupRetries",
            "wdaStartupRetryInterval",
        ),
        "the server's to set",
    ),
}
"""Common in existing scripts, and a session does the same without them. Each has its reason."""

_UDID = re.compile(r"\w[\w.:\[\]-]{0,199}", re.ASCII)

# Of the driver. None names a port, a path or a URL.
SETTINGS = {
    **each(
        FLAG,
        """allowInvisibleElements boundElementsByIndex disableIdLocatorAutocompletion
        enableMultiWindows enableNotificationListener enableTopmostWindowFromActivePackage
        enforceXPath1 ignoreUnimportantViews includeA11yActionsInPageSource
        includeExtrasInPageSource includeHittableInPageSource includeMinMaxValueInPageSource
        includeNativeFrameInPageSource includeNonModalElements keyboardAutocorrection
        keyboardPrediction limitXPathContextScope mapTestTagToResourceId mjpegBilinearFiltering
        mjpegFixOrientation nativeWebTap nativeWebTapStrict normalizeTagNames reduceMotion
        respectSystemAlerts shouldUseCompactResponses shutdownOnPowerDisconnect
        simpleBoundsCalculation trackScrollEvents useClearTextShortcut useFirstMatch useJSONSource
        useResourcesForOrientationDetection""",
    ),
    **each(
        MILLISECONDS,
        """actionAcknowledgmentTimeout keyInjectionDelay scrollAcknowledgmentTimeout
        waitForIdleTimeout waitForSelectorTimeout""",
    ),
    **each(SECONDS, "animationCoolOffTimeout customSnapshotTimeout"),
    **each(number(100, 1), "mjpegScalingFactor mjpegServerScreenshotQuality"),
    **each(
        text(r"[\w,./ -]*", "a comma list of names"),
        "elementResponseAttributes pageSourceExcludedAttributes alwaysTraversableViewClasses",
    ),
    **each(
        text(r"[^\x00-\x1f]*", "one line of text"),
        "acceptAlertButtonSelector autoClickAlertSelector dismissAlertButtonSelector",
    ),
    # The images plugin's.
    **each(
        FLAG,
        """autoUpdateImageElementPosition checkForImageElementStaleness fixImageFindScreenshotDims
        fixImageTemplateScale fixImageTemplateSize getMatchedImageResult""",
    ),
    **each(text(r"\w*", "a plain name"), "imageElementTapStrategy imageMatchMethod"),
    "defaultImageTemplateScale": number(100),
    "imageMatchThreshold": number(1),
    "currentDisplayId": number(1000),
    "defaultActiveApplication": text(r"[\w.-]+", "a bundle id or auto"),
    "defaultAlertAction": one_of("accept", "dismiss", ""),
    "maxTypingFrequency": number(1000, 1),
    "mjpegServerFramerate": number(60, 1),
    "screenshotOrientation": text(r"[A-Za-z]+", "an orientation"),
    "screenshotQuality": number(3),
    "snapshotMaxDepth": number(500, 1),
    "wakeLockTimeout": number(24 * 3_600_000),
}


def check_settings(settings: Mapping[str, object]) -> None:
    if unknown := [name for name in settings if name not in SETTINGS]:
        raise refuse("driver setting", unknown)
    for name, value in settings.items():
        SETTINGS[name].check(name, value)


def is_udid(value: str) -> bool:
    """Whether a caller's own text may go to Appium as a udid, where no device is listed."""
    return bool(_UDID.fullmatch(value)) and value.lower() != ANY_PHONE
