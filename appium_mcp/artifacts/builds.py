"""The build that a caller names: where a driver gets it, and which app it is."""

import asyncio
import json
import re
import tempfile
from pathlib import Path

from appium_mcp.app_files import AppIdentity, read_identity
from appium_mcp.artifacts.ledger import ID_PREFIX, Artifact
from appium_mcp.artifacts.service import Artifacts
from appium_mcp.artifacts.sharing import NOT_SHARED
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.commands.installs import Build
from appium_mcp_devices.inventory.entries import Device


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
