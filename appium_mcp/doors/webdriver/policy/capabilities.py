"""Capabilities as suites write them, beyond those that the tools' own allow-list takes."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from appium_mcp.doors.webdriver.policy.checks import require_no_local_path
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.allowed import (
    ALLOWED,
    FLAG,
    MILLISECONDS,
    OVERRIDDEN,
    Rule,
    each,
    number,
    one_of,
    text,
)
from appium_mcp_devices.capabilities.requested import Requested, flatten, is_known
from appium_mcp_devices.session import Opened

_W3C_CHROME_OPTIONS = "goog:chromeOptions"
_WORD = text(r"[\w.*:/ -]*", "a plain name")


def _words(value: object) -> bool:
    return all(map(_WORD.accepts, value if isinstance(value, list) else [value]))


def _timeouts(value: object) -> bool:
    return isinstance(value, dict) and value.keys() <= {"implicit", "pageLoad", "script"}


_CHROME_SWITCHES = tuple(
    """disable-fre disable-notifications disable-popup-blocking disable-translate
    ignore-certificate-errors incognito no-default-browser-check no-first-run""".split()  # noqa: SIM905
)


def _chrome_options(value: object) -> bool:
    """The others can name a program, a file or a debugger on the host."""
    if not isinstance(value, dict) or not value.keys() <= {"args", "w3c"}:
        return False
    switches = value.get("args", [])
    return (
        isinstance(value.get("w3c", True), bool)
        and isinstance(switches, list)
        and all(str(switch).removeprefix("--") in _CHROME_SWITCHES for switch in switches)
    )


FOR_SUITES = {
    "chromeOptions": Rule(
        f"only `w3c`, and `args` among {', '.join(_CHROME_SWITCHES)}", _chrome_options
    ),
    **each(
        FLAG,
        """absoluteWebLocations acceptInsecureCerts autoFillPasswords chromedriverGrantPermissions
        disableAutomaticScreenshots enablePerformanceLogging
        extractChromeAndroidPackageFromContextName
        gpsEnabled ignoreAboutBlankUrl nativeTyping nativeWebTapStrict reduceTransparency
        safariGarbageCollect safariIgnoreFraudWarning safariOpenLinksInBackground setWindowRect
        showSafariConsoleLog showSafariNetworkLog skipSyncUiDialogTranslation
        skipTriggerInputEventAfterSendkeys strictFileInteractability useNativeCachingStrategy""",
    ),
    **each(MILLISECONDS, "unlockSuccessTimeout webviewAtomWaitTimeout"),
    **each(
        Rule("a name or a list of names", _words),
        "additionalWebviewBundleIds ignoredWebviewBundleIds logcatFilterSpecs",
    ),
    **each(text(r"[\w.,-]*", "a plain name"), "autoWebviewName calendarFormat logcatFormat"),
    **each(text(r"\w*", "letters and digits"), "unlockKey unlockStrategy unlockType"),
    "safariIgnoreWebHostnames": text(r"[\w.,: -]*", "a comma list of host names"),
    "safariInitialUrl": text(r"(https?://|about:)[^\s]*", "an http or https URL"),
    "screenshotQuality": number(3),
    "timeouts": Rule("an object of W3C timeouts", _timeouts),
    "unhandledPromptBehavior": one_of(
        "accept", "accept and notify", "dismiss", "dismiss and notify", "ignore"
    ),
    "wdaEventloopIdleDelay": number(60),
}

_OBSOLETE = frozenset(
    """appInstallStrategy autoWebView calendarAccessAuthorized includeDeviceCapsToSessionInfo
    launchWithIDB simpleIsVisibleCheck useSimpleBuildTest webkitResponseTimeout""".split()  # noqa: SIM905
)
"""The Python client has options for these, which neither driver declares."""

LEFT_OUT = _OBSOLETE | frozenset(
    """adbListenAllNetwork adbPort agentPath allowDelayAdb allowOfflineDevices
    allowProvisioningDeviceRegistration androidDeviceSocket avd avdArgs avdEnv avdLaunchTimeout
    avdReadyTimeout bootstrapPath buildToolsVersion chromeLoggingPrefs chromedriverAutodownload
    chromedriverChromeMappingFile chromedriverDisableBuildCheck chromedriverExecutable
    chromedriverExecutableDir chromedriverForwardBiDi chromedriverPorts
    chromedriverUseSystemExecutable clearDeviceLogsOnStart clearSystemFiles commandTimeouts
    connectHardwareKeyboard derivedDataPath enforceFreshSimulatorCreation
    forceSimulatorSoftwareKeyboardPresence forceTurnOnSoftwareKeyboardSimulator fullReset
    iosInstallPause iosSimulatorLogsPredicate iosSyslogFile isHeadless keepKeyChains keyAlias
    keyPassword keychainPassword keychainPath keychainsExcludePatterns keystorePassword keystorePath
    mockLocationApp networkSpeed prebuildWDA prebuiltWDAPath remoteAdbHost remoteAppsCacheLimit
    resetLocationService resetOnSessionStartOnly resultBundlePath resultBundleVersion
    safariLogAllCommunication safariLogAllCommunicationHexDump safariShowFullResponse
    safariSocketChunkSize safariWebInspectorMaxFrameLength scaleFactor shouldUseSingletonTestManager
    showChromedriverLog showIOSLog showXcodeLog shutdownOtherSimulators simulatorDevicesSetPath
    simulatorLogLevel simulatorPasteboardAutomaticSync simulatorStartupTimeout simulatorTracePointer
    simulatorWindowCenter skipLogCapture skipLogcatCapture skipSettingsAppReinstall
    suppressKillServer updatedWDABundleId updatedWDABundleIdSuffix useKeystore useNewWDA
    usePreinstalledWDA useXctestrunFile wdaBaseUrl wdaBindingIP wdaRemotePort webDriverAgentUrl
    webSocketUrl webviewDevtoolsPort xcodeConfigFile xcodeOrgId xcodeSigningId""".split()  # noqa: SIM905
)
"""They set up the author's own machine, which is the operator's job here. The reply lists them."""

REFUSED = frozenset(
    """chromedriverArgs customSSLCert enableAsyncExecuteFromHttps initialDeeplinkUrl
    injectedImageProperties localizableStringsDir otherApps permissions
    remoteDebugProxy safariGlobalPreferences uninstallOtherPackages userProfile""".split()  # noqa: SIM905
)
"""They reach a host or outlast the session, and a test would mean something else without them."""

_DESCRIBING = frozenset(
    """automationName browserName browserVersion deviceApiLevel deviceManufacturer deviceModel
    deviceName deviceScreenDensity deviceScreenSize deviceUDID events pixelRatio platformName
    platformVersion sdkVersion statBarHeight takesScreenshot udid viewportRect warnings""".split()  # noqa: SIM905
)
_ANSWERED = _DESCRIBING.union(ALLOWED, FOR_SUITES) - {"unlockKey", "processArguments"}
_OF_A_HOST = re.compile(r"(?i):|port|path|ur[il]|host|address|dir|file|key|pass|token|secret|user")
_PLAIN_TEXT = re.compile(r"[\w .-]*")


@dataclass(frozen=True, slots=True)
class SuiteCapabilities:
    written: Mapping[str, Any]
    """As the suite gave them, flattened."""
    requested: Requested

    @classmethod
    def read(cls, sent: Mapping[str, Any], permitted: Collection[str]) -> Self:
        """The operator has `permitted` some for this caller."""
        written = {name: value for name, value in flatten(sent).items() if value is not None}
        if _W3C_CHROME_OPTIONS in written and _W3C_CHROME_OPTIONS not in permitted:
            written.setdefault("chromeOptions", written.pop(_W3C_CHROME_OPTIONS))
        flat = dict(written)
        unchecked = (flat.keys() & permitted) - {*OVERRIDDEN, "udid"}
        extra = {name: flat.pop(name) for name in unchecked}
        if refused := sorted(flat.keys() & REFUSED):
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                f"The capability '{refused[0]}' is refused: it reaches the Appium host or outlasts "
                "the session. The operator can allow it under [webdriver.NAME] in the inventory.",
            )
        for name in flat.keys() & FOR_SUITES:
            extra[name] = FOR_SUITES[name].read(name, flat[name])
        if app := flat.get("app"):
            require_no_local_path(str(app))
        requested = Requested.from_caller({name: flat[name] for name in flat if is_known(name)})
        passed_on = {**requested.passed_on, **extra}
        return cls(written, replace(requested, passed_on=passed_on, by_suite=True))

    def reply(self, opened: Opened) -> dict[str, Any]:
        """What Appium answered, and the names of all that it was asked differently."""
        asked, meant = opened.asked, {**self.requested.choices, **self.requested.passed_on}
        left_out = self.written.keys() - asked.keys()
        overridden = [name for name in asked if not _is_same(name, asked[name], meant.get(name))]
        # Appium repeats what it does not know, such as a build's number, and a reporter reads it.
        repeated = {
            name: value
            for name, value in self.written.items()
            if name in ("app", "processArguments", "optionalIntentArguments")
            or not (is_known(name) or name in LEFT_OUT or name in asked or ":" in name)
        }
        drivers_own = {
            name: value
            for name, value in opened.answered.items()
            if name not in asked and _tells_nothing_of_a_host(name, value)
        }
        answered = drivers_own | answered_capabilities(opened.answered) | repeated
        if isinstance(desired := opened.answered.get("desired"), dict):
            answered["desired"] = answered_capabilities(desired) | repeated
        return answered | {"lab:leftOut": sorted(left_out), "lab:overridden": sorted(overridden)}


def _is_same(name: str, asked: object, meant: object) -> bool:
    if name == "platformName":
        return str(asked).lower() == str(meant).lower()
    return asked == meant


def _tells_nothing_of_a_host(name: str, value: object) -> bool:
    is_plain = _PLAIN_TEXT.fullmatch(value) if isinstance(value, str) else isinstance(value, bool)
    return bool(is_plain) and name not in LEFT_OUT and not _OF_A_HOST.search(name)


def answered_capabilities(drivers: Mapping[str, Any]) -> dict[str, Any]:
    """Without the host's ports, paths and addresses, and so without BiDi's and direct connect's."""
    return {name: value for name, value in flatten(drivers).items() if name in _ANSWERED}
