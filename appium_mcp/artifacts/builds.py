"""What an app's file says of itself, since no driver says what it has installed."""

import asyncio
import json
import plistlib
import re
import tempfile
import zipfile
from pathlib import Path
from typing import IO, NamedTuple

from appium_mcp.artifacts.ledger import ID_PREFIX, Artifact
from appium_mcp.artifacts.service import Artifacts
from appium_mcp.artifacts.sharing import NOT_SHARED
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.allowed import APP_ID
from appium_mcp_devices.commands.installs import Build
from appium_mcp_devices.inventory.entries import Device

MAX_MANIFEST_BYTES = 2 * 2**20
MAX_ENTRIES = 200_000
"""In an app's zip file."""

_INFO_PLIST = re.compile(r"(Payload/)?[^/]+\.app/Info\.plist")
_BASE_APK = re.compile(r"(splits/)?(base(-master)?|universal)\.apk")
_ANDROID = "{http://schemas.android.com/apk/res/android}"
_ENTRY_MARK = b"PK\x01\x02"


class AppIdentity(NamedTuple):
    app_id: str | None = None
    version: str | None = None


async def build_for(artifacts: Artifacts, owner_id: str, app: str, device: Device) -> Build:
    """`app` is what a caller gave: an artifact's id or a URL, which the lab does not fetch."""
    url = await artifacts.app_url(owner_id, app, device.server.artifact_url, on_slot=device.is_slot)
    if not app.strip().startswith(ID_PREFIX):
        return Build(url, source=None if re.search("[?@]", app) else app.strip())
    artifact = await artifacts.find(owner_id, app)
    return Build(url, *await identity_of(artifacts, artifact), artifact.sha256, artifact.id)


async def identity_of(artifacts: Artifacts, artifact: Artifact) -> AppIdentity:
    """Nones for a file that is no app, which the phone will then say."""
    key = f"app-identity/{artifact.sha256}"
    if stored := await artifacts.store.get(key):
        return AppIdentity(*json.loads(stored))
    identity = await _read(artifacts, artifact)
    await artifacts.store.commit({key: json.dumps(identity)}, ttl=artifacts.limits.ttl_seconds)
    return identity


async def _read(artifacts: Artifacts, artifact: Artifact) -> AppIdentity:
    if await artifacts.files.is_on_disk(artifact):
        return await asyncio.to_thread(read_identity, artifacts.files.path(artifact))
    if artifacts.files.bucket is None:
        raise CallError(ErrorCode.ARTIFACT_NOT_FOUND, f"This replica lacks the file. {NOT_SHARED}")
    with tempfile.TemporaryDirectory() as folder, (copy := Path(folder, "app")).open("wb") as file:
        async for chunk in await artifacts.files.open(artifact):
            await asyncio.to_thread(file.write, chunk)
        file.flush()
        return await asyncio.to_thread(read_identity, copy)


def read_identity(path: Path) -> AppIdentity:
    try:
        with path.open("rb") as file:
            app_id, version = (None, None) if _has_too_many_entries(file) else _from_zip(file)
    except Exception:  # Its parsers raise all kinds of errors for a damaged file.
        return AppIdentity()
    if not (isinstance(app_id, str) and len(app_id) < 256 and APP_ID.fullmatch(app_id)):
        return AppIdentity()
    return AppIdentity(app_id, version and version[:100])


def _has_too_many_entries(file: IO[bytes]) -> bool:
    """zipfile keeps an object for each entry, and believes any number of them."""
    chunks = iter(lambda: file.read(2**20), b"")
    return sum(chunk.count(_ENTRY_MARK) for chunk in chunks) > MAX_ENTRIES


def _from_zip(file: IO[bytes]) -> tuple[object, str | None]:
    with zipfile.ZipFile(file) as archive:

        def read(name: str) -> bytes:
            with archive.open(name) as entry:
                return entry.read(MAX_MANIFEST_BYTES)

        names = archive.namelist()
        if "AndroidManifest.xml" in names:
            from pyaxmlparser.axmlprinter import AXMLPrinter  # Slow to import.

            manifest = AXMLPrinter(read("AndroidManifest.xml")).get_xml_obj()
            versions = (manifest.get(_ANDROID + name) for name in ("versionName", "versionCode"))
            return manifest.get("package"), _version(*versions)
        if name := next(filter(_INFO_PLIST.fullmatch, names), None):
            info = plistlib.loads(read(name))
            version = _version(info.get("CFBundleShortVersionString"), info.get("CFBundleVersion"))
            return info.get("CFBundleIdentifier"), version
        name = next(filter(_BASE_APK.fullmatch, names), None)
        # A bundle stores its packages as they are, so no small file unpacks into a huge one.
        if name and archive.getinfo(name).compress_type == zipfile.ZIP_STORED:
            with archive.open(name) as base:
                return _from_zip(base)
    return None, None


def _version(name: object, number: object) -> str | None:
    """As app stores write it: 2.1 (345)."""
    if name and number and name != number:
        return f"{name} ({number})"
    return str(name or number or "") or None
