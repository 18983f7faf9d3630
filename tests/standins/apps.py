"""App files that the simulated phone and the stand-ins both install."""

import io
import plistlib
import zipfile

from appium_mcp_devices.simulated.demo import binary_xml


def app_file(platform, app_id="com.example.shop"):
    """A file name and its contents. The id must start with com.example."""
    if platform == "android":
        return "shop.apk", unreadable_apk(app_id.encode())
    info = {"CFBundleIdentifier": app_id, "CFBundleSupportedPlatforms": ["iPhoneOS"]}
    info |= {"CFBundleExecutable": "App", "CFBundleVersion": "1"}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as ipa:
        ipa.writestr(zipfile.ZipInfo("Payload/App.app/Info.plist"), plistlib.dumps(info))
    return "shop.ipa", file.getvalue()


def unreadable_apk(manifest):
    """An app whose manifest the lab cannot read, so that only the phone tells which it is."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as apk:
        apk.writestr(zipfile.ZipInfo("AndroidManifest.xml"), manifest + b"\0")
    return file.getvalue()


def apk_with_manifest(app_id="com.example.shop", code=b""):
    """One that says which app it is, and that its launcher starts `.Splash`."""
    launched = ("category", "android.intent.category.LAUNCHER")
    tags = [("manifest", app_id), ("application", ""), ("activity", ".Splash")]
    tags += [("intent-filter", ""), launched]
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as apk:
        apk.writestr(zipfile.ZipInfo("AndroidManifest.xml"), binary_xml(tags))
        apk.writestr(zipfile.ZipInfo("classes.dex"), code)
    return "shop.apk", file.getvalue()
