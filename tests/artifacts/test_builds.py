"""What an app's file says of itself."""

import io
import plistlib
import struct
import zipfile
import zlib

import pytest
from PIL import Image

from appium_mcp import app_files
from appium_mcp.app_files import ICON_PIXELS, read_icon, read_identity
from tests.support import programs

INFO = {
    "CFBundleIdentifier": "com.shop",
    "CFBundleShortVersionString": "2.1",
    "CFBundleVersion": "7",
}


def zipped(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("folder", ["Payload/Shop.app", "Shop.app"])
@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
def test_an_iphone_app_is_not_taken_for_one_of_its_extensions(tmp_path, folder, form):
    entries = {
        f"{folder}/Watch/Face.app/Info.plist": plistlib.dumps({"CFBundleIdentifier": "com.face"}),
        f"{folder}/Info.plist": plistlib.dumps(INFO, fmt=form),
    }
    assert read_identity(zipped(tmp_path / "app", entries)) == ("com.shop", "2.1 (7)", None, "ios")


@pytest.mark.real
def test_a_real_android_package_and_a_bundle_of_it(tmp_path):
    driver = programs.node_package("appium-uiautomator2-driver")
    (apk,) = driver.rglob("appium-uiautomator2-server-v*.apk")
    app_id, version, *_ = read_identity(apk)
    assert app_id == "io.appium.uiautomator2.server"
    assert version.startswith(apk.stem.rpartition("-v")[2] + " (")
    bundle = zipped(tmp_path / "app.apks", {"splits/base-master.apk": apk.read_bytes()})
    assert read_identity(bundle) == read_identity(apk)


@pytest.mark.parametrize(
    "entries",
    [
        {},
        {"AndroidManifest.xml": b"\x03\x00\x08\x00" + b"\xff" * 200},
        {"Shop.app/Info.plist": b"not a plist"},
        {"Shop.app/Info.plist": plistlib.dumps({"CFBundleIdentifier": "a; rm -rf /"})},
        {"Shop.app/Info.plist": plistlib.dumps(INFO)} | dict.fromkeys(map(str, range(60)), b""),
    ],
)
def test_a_file_that_is_no_app_names_none(tmp_path, entries, monkeypatch):
    monkeypatch.setattr(app_files, "MAX_ENTRIES", 50)
    assert read_identity(zipped(tmp_path / "app", entries))[:3] == (None, None, None)


def test_an_icon_that_xcode_has_optimised_keeps_its_colours(tmp_path):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    blue_first = zlib.compress(b"\0" + bytes([30, 20, 200, 255]), wbits=-15)
    header = chunk(b"CgBI", bytes(4)) + chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 6, 0, 0, 0))
    icons = {"CFBundleIcons": {"CFBundlePrimaryIcon": {"CFBundleIconFiles": ["AppIcon60x60"]}}}
    entries = {
        "Payload/Shop.app/Info.plist": plistlib.dumps(INFO | icons),
        "Payload/Shop.app/AppIcon60x60@2x.png": b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", blue_first),
    }
    icon = Image.open(io.BytesIO(read_icon(zipped(tmp_path / "app", entries))))
    assert icon.getpixel((9, 9)) == (200, 20, 30, 255)


@pytest.mark.real
def test_a_real_android_packages_icon():
    apk = next(programs.NODE_PARTS.rglob("settings_apk-debug.apk"))
    assert Image.open(io.BytesIO(read_icon(apk))).size == (ICON_PIXELS, ICON_PIXELS)
