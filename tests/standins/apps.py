"""App files that the simulated phone and the stand-ins both install."""

import io
import plistlib
import zipfile


def app_file(platform, app_id="com.example.shop"):
    """A file name and its contents. The id must start with com.example."""
    if platform == "android":
        return "shop.apk", app_id.encode()
    info = {"CFBundleIdentifier": app_id, "CFBundleSupportedPlatforms": ["iPhoneOS"]}
    info |= {"CFBundleExecutable": "App", "CFBundleVersion": "1"}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as ipa:
        ipa.writestr(zipfile.ZipInfo("Payload/App.app/Info.plist"), plistlib.dumps(info))
    return "shop.ipa", file.getvalue()
