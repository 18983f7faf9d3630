"""What an app's file says of itself, since no driver says what it has installed."""

import io
import plistlib
import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from appium_mcp_devices.capabilities.allowed import APP_ID

APP_EXTENSIONS = (".apk", ".apks", ".ipa", ".zip")
ICON_PIXELS = 64
MAX_RESOURCES_BYTES = 8 * 2**20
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
_MANIFEST = "AndroidManifest.xml"
_LARGEST_ICON = 1024
_ENTRY_MARK = b"PK\x01\x02"


class AppIdentity(NamedTuple):
    app_id: str | None = None
    version: str | None = None
    activity: str | None = None
    platform: str | None = None
    """None for a file that is no app. A damaged app may have this and nothing else."""


def read_identity(path: Path) -> AppIdentity:
    platform = None
    with suppress(Exception), _opened(path) as archive:  # Its parsers raise all kinds of errors.
        names = archive.namelist()
        if any(name == _MANIFEST or name.endswith(".apk") for name in names):
            platform = "android"
            app_id, version, activity = _of_android(archive)
        else:
            name = next(filter(_INFO_PLIST.fullmatch, names))
            platform, activity = "ios", None
            info = plistlib.loads(_read(archive, name))
            version = _version(info.get("CFBundleShortVersionString"), info.get("CFBundleVersion"))
            app_id = info.get("CFBundleIdentifier")
        if isinstance(app_id, str) and len(app_id) < 256 and APP_ID.fullmatch(app_id):
            return AppIdentity(app_id, version and version[:100], activity, platform)
    return AppIdentity(platform=platform)


def read_icon(path: Path) -> bytes:
    """A small PNG. It is empty where the app has none, or only one that is drawn from vectors."""
    from PIL import Image  # Slow to import.

    with suppress(Exception), _opened(path) as archive:
        is_android = _MANIFEST in archive.namelist()
        picture = _android_icon(archive) if is_android else _ios_icon(archive)
        is_apples = picture[12:16] == b"CgBI"
        file = io.BytesIO(_as_plain_png(picture) if is_apples else picture)
        with Image.open(file, formats=("PNG", "WEBP")) as image:
            if max(image.size) <= _LARGEST_ICON:
                bands = image.convert("RGBA").resize((ICON_PIXELS, ICON_PIXELS)).split()
                order = (2, 1, 0, 3) if is_apples else range(4)
                Image.merge("RGBA", [bands[n] for n in order]).save(small := io.BytesIO(), "PNG")
                return small.getvalue()
    return b""


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    """Of a bundle, its base package. That is stored as it is, so it unpacks into nothing huge."""
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if _has_too_many_entries(file):
            raise zipfile.LargeZipFile
        archive = stack.enter_context(zipfile.ZipFile(file))
        base = next(filter(_BASE_APK.fullmatch, archive.namelist()), None)
        if base and archive.getinfo(base).compress_type == zipfile.ZIP_STORED:
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(archive.open(base))))
        yield archive


def _read(archive: zipfile.ZipFile, name: str, most: int = MAX_MANIFEST_BYTES) -> bytes:
    with archive.open(name) as entry:
        return entry.read(most)


def _has_too_many_entries(file: IO[bytes]) -> bool:
    """zipfile keeps an object for each entry, and believes any number of them."""
    chunks = iter(lambda: file.read(2**20), b"")
    return sum(chunk.count(_ENTRY_MARK) for chunk in chunks) > MAX_ENTRIES


def _manifest(archive: zipfile.ZipFile) -> Any:
    from pyaxmlparser.axmlprinter import AXMLPrinter  # Slow to import.

    return AXMLPrinter(_read(archive, _MANIFEST)).get_xml_obj()


def _of_android(archive: zipfile.ZipFile) -> tuple[object, str | None, str | None]:
    manifest = _manifest(archive)
    versions = (manifest.get(_ANDROID + name) for name in ("versionName", "versionCode"))
    activity = str(next(iter(manifest.xpath(_LAUNCHED, namespaces={"a": _ANDROID[1:-1]})), ""))
    activity = f".{activity}" if activity and "." not in activity else activity
    return manifest.get("package"), _version(*versions), activity[:300] or None


def _android_icon(archive: zipfile.ZipFile) -> bytes:
    from pyaxmlparser.arscparser import ARSCParser

    resource = int(_manifest(archive).find("application").get(_ANDROID + "icon")[1:], 16)
    table = ARSCParser(_read(archive, "resources.arsc", MAX_RESOURCES_BYTES))
    names = [name for _, name in table.get_resolved_res_configs(resource)]
    return _largest(archive, [name for name in names if not name.endswith(".xml")])


def _ios_icon(archive: zipfile.ZipFile) -> bytes:
    plist = next(filter(_INFO_PLIST.fullmatch, archive.namelist()))
    icons = plistlib.loads(_read(archive, plist))["CFBundleIcons"]["CFBundlePrimaryIcon"]
    starts = tuple(plist.removesuffix("Info.plist") + each for each in icons["CFBundleIconFiles"])
    return _largest(archive, [name for name in archive.namelist() if name.startswith(starts)])


def _largest(archive: zipfile.ZipFile, names: list[str]) -> bytes:
    return _read(archive, max(names, key=lambda name: archive.getinfo(name).file_size))


def _as_plain_png(picture: bytes) -> bytes:
    """Xcode adds a chunk and drops zlib's header. It also swaps red with blue, which stays."""
    bodies, at = defaultdict[bytes, bytes](bytes), 8
    while at < len(picture):
        length, kind = struct.unpack_from(">I4s", picture, at)
        bodies[kind] += picture[at + 8 : at + 8 + length]
        at += length + 12
    pixels = zlib.decompressobj(-zlib.MAX_WBITS).decompress(bodies[b"IDAT"], 5 * _LARGEST_ICON**2)
    chunks = b"IHDR" + bodies[b"IHDR"], b"IDAT" + zlib.compress(pixels, 1), b"IEND"
    return picture[:8] + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each))
        for each in chunks
    )


def _version(name: object, number: object) -> str | None:
    """As app stores write it: 2.1 (345)."""
    if name and number and name != number:
        return f"{name} ({number})"
    return str(name or number or "") or None
