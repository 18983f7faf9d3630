"""The driver settings that a caller may change: none names a port, a path or a URL."""

from collections.abc import Mapping

from appium_mcp_devices.capabilities.rules import (
    FLAG,
    MILLISECONDS,
    SECONDS,
    each,
    number,
    one_of,
    refuse,
    text,
)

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
