"""What an app's file says of itself, since no driver says what it has installed."""

import plistlib
import re
import zipfile
from pathlib import Path
from typing import IO, NamedTuple

from appium_mcp_devices.capabilities.allowed import APP_ID

MAX_MANIFEST_BYTES = 2 * 2**20
MAX_ENTRIES = 200_000
"""In an app's zip file."""

_INFO_PLIST = re.compile(r"(Payload/)?[^/]+\.app/Info\.plist")
_BASE_APK = re.compile(r"(splits/)?(base(-master)?|universal)\.apk")
_ANDROID = "{http://schemas.android.com/apk/res/android}"
_LAUNCHED = (
    "application/*[not(@a:enabled='false')]"
    "[intent-filter/category/@a:name='android.intent.category.LAUNCHER']/@a:name"
)
_UNKNOWN = None, None, None
_ENTRY_MARK = b"PK\x01\x02"


class AppIdentity(NamedTuple):
    app_id: str | None = None
    version: str | None = None
    activity: str | None = None


def read_identity(path: Path) -> AppIdentity:
    try:
        with path.open("rb") as file:
            app_id, version, activity = _UNKNOWN if _has_too_many_entries(file) else _from_zip(file)
    except Exception:  # Its parsers raise all kinds of errors for a damaged file.
        return AppIdentity()
    if not (isinstance(app_id, str) and len(app_id) < 256 and APP_ID.fullmatch(app_id)):
        return AppIdentity()
    return AppIdentity(app_id, version and version[:100], activity and activity[:300])


def _has_too_many_entries(file: IO[bytes]) -> bool:
    """zipfile keeps an object for each entry, and believes any number of them."""
    chunks = iter(lambda: file.read(2**20), b"")
    return sum(chunk.count(_ENTRY_MARK) for chunk in chunks) > MAX_ENTRIES


def _from_zip(file: IO[bytes]) -> tuple[object, str | None, str | None]:
    with zipfile.ZipFile(file) as archive:

        def read(name: str) -> bytes:
            with archive.open(name) as entry:
                return entry.read(MAX_MANIFEST_BYTES)

        names = archive.namelist()
        if "AndroidManifest.xml" in names:
            from pyaxmlparser.axmlprinter import AXMLPrinter  # Slow to import.

            manifest = AXMLPrinter(read("AndroidManifest.xml")).get_xml_obj()
            versions = (manifest.get(_ANDROID + name) for name in ("versionName", "versionCode"))
            activity = next(iter(manifest.xpath(_LAUNCHED, namespaces={"a": _ANDROID[1:-1]})), None)
            if activity and "." not in activity:
                activity = f".{activity}"
            return manifest.get("package"), _version(*versions), activity and str(activity)
        if name := next(filter(_INFO_PLIST.fullmatch, names), None):
            info = plistlib.loads(read(name))
            version = _version(info.get("CFBundleShortVersionString"), info.get("CFBundleVersion"))
            return info.get("CFBundleIdentifier"), version, None
        name = next(filter(_BASE_APK.fullmatch, names), None)
        # A bundle stores its packages as they are, so no small file unpacks into a huge one.
        if name and archive.getinfo(name).compress_type == zipfile.ZIP_STORED:
            with archive.open(name) as base:
                return _from_zip(base)
    return _UNKNOWN


def _version(name: object, number: object) -> str | None:
    """As app stores write it: 2.1 (345)."""
    if name and number and name != number:
        return f"{name} ({number})"
    return str(name or number or "") or None
