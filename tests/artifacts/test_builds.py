"""What an app's file says of itself."""

import plistlib
import zipfile

import pytest

from appium_mcp import app_files
from appium_mcp.app_files import read_identity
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
    assert read_identity(zipped(tmp_path / "app", entries)) == ("com.shop", "2.1 (7)", None)


@pytest.mark.real
def test_a_real_android_package_and_a_bundle_of_it(tmp_path):
    driver = programs.node_package("appium-uiautomator2-driver")
    (apk,) = driver.rglob("appium-uiautomator2-server-v*.apk")
    app_id, version, _ = read_identity(apk)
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
    assert read_identity(zipped(tmp_path / "app", entries)) == (None, None, None)
