"""The capabilities and driver settings that a caller may set.

Drivers accept undeclared capabilities and hand several of these to a device shell unescaped, so
both the names and the form of each value are listed.
"""

import json
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from appium_mcp_base.errors import CallError, ErrorCode

_T = TypeVar("_T")
_LONGEST = 4000
_TAKES_TWO = re.compile(r"-e|--e(?:[szilfdu]|cn|[silfd]al?)")
_TAKES_ONE = ("--esn", "-d", "-t")
_NOT_PLAIN = re.compile(r"[^\w.,:/@=+%]")


@dataclass(frozen=True, slots=True)
class Rule:
    wanted: str
    accepts: Callable[[object], bool]
    from_text: Callable[[str], object] = str
    """Appium takes a capability's flag or number as a string too, as CI variables give them."""

    def read(self, name: str, value: object) -> object:
        """The value in its proper type, once checked."""
        value = self.from_text(value) if isinstance(value, str) else value
        self.check(name, value)
        return value

    def check(self, name: str, value: object) -> None:
        if not self.accepts(value):
            raise CallError(ErrorCode.INVALID_ARGUMENTS, f"'{name}' must be {self.wanted}.")


def text(pattern: re.Pattern[str] | str, wanted: str) -> Rule:
    form = re.compile(pattern, re.ASCII) if isinstance(pattern, str) else pattern
    return Rule(
        wanted,
        lambda value: isinstance(value, str) and len(value) <= 1000 and bool(form.fullmatch(value)),
    )


def number(most: int, least: int = 0) -> Rule:
    return Rule(
        f"a number from {least} to {most}",
        lambda value: (
            isinstance(value, int | float)
            and not isinstance(value, bool)
            and least <= value <= most
        ),
        _number_in,
    )


def _number_in(said: str) -> object:
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,12})?", said.strip()):
        return said
    return float(said) if "." in said else int(said)


def _flag_in(said: str) -> object:
    return {"true": True, "false": False, "": False}.get(said.strip().lower(), said)


def one_of(*choices: str) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda value: value in choices)


def each(value: _T, names: str) -> dict[str, _T]:
    """For a table in which many names, with spaces between them, have one value."""
    return dict.fromkeys(names.split(), value)


FLAG = Rule("true or false", lambda value: isinstance(value, bool), _flag_in)
MILLISECONDS = number(600_000)
SECONDS = number(600)


def refuse(kind: str, names: list[str]) -> CallError:
    listed = ", ".join(f"'{name[:60]}'" for name in names[:10])
    return CallError(
        ErrorCode.NOT_ALLOWED,
        f"Callers may not set the {kind} {listed}. "
        "Leave it out, or ask the operator to set it in the inventory.",
    )


def _quoted(word: str) -> str:
    """One character at a time, because the driver first cuts the line wherever it sees a flag,
    even inside quotes. Here no space is followed by a hyphen, and no hyphen by a letter."""
    return _NOT_PLAIN.sub(lambda found: r"\'" if found[0] == "'" else f"'{found[0]}'", word) or "''"


def _intent_arguments(line: str) -> str | None:
    """The words that the phone's shell would make of the line, none of which it may act on."""
    if len(line) > _LONGEST or not line.isprintable():
        return None
    try:
        words = shlex.split(line)
    except ValueError:
        return None
    quoted = []
    while words:
        flag, *words = words
        count = 2 if _TAKES_TWO.fullmatch(flag) else 1 if flag in _TAKES_ONE else 0
        if not 0 < count <= len(words):
            return None
        quoted += [flag, *map(_quoted, words[:count])]
        words = words[count:]
    return " ".join(quoted)


def _from_json(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text[:_LONGEST])
    return None


def _are_process_arguments(value: object) -> bool:
    if not isinstance(value, dict) or not value.keys() <= {"args", "env"}:
        return False
    words, variables = value.get("args") or [], value.get("env") or {}
    return (
        isinstance(words, list)
        and isinstance(variables, dict)
        and all(isinstance(each, str | int | float) for each in (*words, *variables.values()))
    )


# What a session hands its app as it starts. It reaches the app as text, and nothing else.
INTENT_ARGUMENTS = Rule(
    """extras such as --es name "two words", or -d and -t, with their quotes closed""",
    lambda value: isinstance(value, str),
    _intent_arguments,
)
PROCESS_ARGUMENTS = Rule(
    '{"args": [strings], "env": {name: string}}', _are_process_arguments, _from_json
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
    **each("obsolete, as any text can be typed without it", "unicodeKeyboard resetKeyboard"),
    **each(
        "obsolete",
        """androidDeviceReadyTimeout deviceReadyTimeout launchTimeout sendKeyStrategy startIWDP
        waitForQuiescence""",
    ),
    **each(
        "the server's to set",
        """mjpegScreenshotUrl skipDeviceInitialization skipServerInstallation usePrebuiltWDA
        wdaStartupRetries wdaStartupRetryInterval""",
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
