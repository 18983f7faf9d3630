"""One zip of a session for a bug report. It has what its owner could fetch piece by piece."""

import asyncio
import base64
import io
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import orjson

from appium_mcp.artifacts.ledger import Artifact, new_id
from appium_mcp.toolkit import CallError, Context, Result
from appium_mcp_base.errors import ErrorCode

_MOST_STEPS, _MOST_LOG_LINES, _CHUNK_BYTES = 2000, 500, 2**20


async def bundle_of(context: Context, session_id: str | None) -> tuple[Artifact, list[str]]:
    """The zip, and the names in it. What the caller may not read, or the phone does not give, is
    left out and named in about.json."""
    services, owner = context.services, context.owner
    if not session_id:
        session_id = (await services.lab.ownership.resolve(owner, None)).id
    named = {"sessionId": session_id}
    is_live = (now := await services.lab.ownership.find(session_id)) and now.owner == owner.id
    entry = await services.history.of_session(owner.id, session_id)
    if entry is None:
        await services.lab.ownership.resolve(owner, session_id)  # It says why not.
        raise CallError(ErrorCode.NOT_FOUND, "The lab keeps no history, so it has no steps to zip.")
    with tempfile.TemporaryFile() as file:
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            zipping = _Zipping(context, archive)
            if is_live:
                await zipping.add_call(
                    "log.txt", "appium_logs", named | {"maxLines": _MOST_LOG_LINES}
                )
                await zipping.add_call("screen.txt", "appium_snapshot", named)
                await zipping.add_call("screen", "appium_screenshot", named)
            told = (await context.call_tool("appium_history", named | {"limit": _MOST_STEPS})).data
            assert told
            archive.writestr("steps.json", _pretty(told["steps"]))
            for screen in filter(None, (step.get("screen") for step in told["steps"])):
                await zipping.add_call(
                    f"failures/{screen}", "appium_history", named | {"screen": screen}
                )
            for number, each in enumerate(told["files"], 1):
                await zipping.add_file(f"files/{number}-{each['name']}", each["artifactId"])
            phone = await zipping.call(
                "the phone", "appium_devices", {"action": "get", "device": entry.session.device}
            )
            about = {
                "session": told["session"],
                "phone": _only(
                    phone.data if phone else None,
                    "name",
                    "model",
                    "platform",
                    "platformVersion",
                    "udid",
                ),
                "build": await _build_of(
                    context, entry.session.app_id, entry.session.started_with.get("app")
                ),
                "leftOut": zipping.left_out,
            }
            archive.writestr("about.json", _pretty(about))
            names = archive.namelist()
        size, name = file.seek(0, io.SEEK_END), f"bundle-{entry.id}.zip"
        files = services.artifacts.files
        return await files.receive(owner.id, new_id(), name, size, _chunks(file)), names


class _Zipping:
    def __init__(self, context: Context, archive: ZipFile) -> None:
        self.left_out: dict[str, str] = {}
        self._context, self._archive = context, archive

    async def call(self, what: str, tool: str, arguments: dict[str, Any]) -> Result | None:
        try:
            return await self._context.call_tool(tool, arguments)
        except CallError as error:
            self.left_out[what] = error.cause
            return None

    async def add_call(self, name: str, tool: str, arguments: dict[str, Any]) -> None:
        """A name with no extension is for a picture, with its snapshot beside it."""
        if (result := await self.call(name, tool, arguments)) is None:
            return
        if image := result.image:
            self._archive.writestr(
                f"{name}.{image.mime_type.partition('/')[2]}",
                base64.b64decode(image.base64),
                ZIP_STORED,
            )
        if snapshot := (result.data or {}).get("snapshot"):
            self._archive.writestr(f"{name}.txt", snapshot)
        elif name.endswith(".txt"):
            self._archive.writestr(name, result.text)

    async def add_file(self, name: str, artifact_id: str) -> None:
        """As it is, since most are videos and pictures."""
        artifacts = self._context.services.artifacts
        with suppress(CallError):  # It has just expired.
            chunks = await artifacts.files.open(
                await artifacts.find(self._context.owner.id, artifact_id)
            )
            with self._archive.open(ZipInfo(name), "w", force_zip64=True) as entry:
                async for chunk in chunks:
                    await asyncio.to_thread(entry.write, chunk)


async def _build_of(context: Context, app_id: str | None, source: object) -> dict[str, Any]:
    builds = context.services.builds
    with suppress(CallError):
        artifact = await builds.find(context.owner, str(source))
        version = (await builds.identity_of(artifact)).version
        return {
            "appId": app_id,
            "version": version,
            "file": artifact.name,
            "sha256": artifact.sha256,
        }
    return {"appId": app_id}


def _only(facts: Mapping[str, Any] | None, *names: str) -> dict[str, Any]:
    return {name: value for name, value in (facts or {}).items() if name in names}


def _pretty(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2)


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    file.seek(0)
    while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
        yield chunk
