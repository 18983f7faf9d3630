"""One zip of a session for a bug report. It has what its owner could fetch piece by piece."""

import asyncio
import base64
import io
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import orjson

from appium_mcp.artifacts.ledger import Artifact, new_id
from appium_mcp.toolkit import CallError, Context, Result
from appium_mcp_base.errors import ErrorCode
from appium_mcp_devices.session_record import SessionRecord

_MOST_STEPS, _MOST_LOG_LINES, _CHUNK_BYTES = 2000, 500, 2**20
_OF_THE_PHONE = ("name", "model", "platform", "platformVersion", "udid")


async def bundle_of(context: Context, session_id: str | None) -> tuple[Artifact, list[str]]:
    """The zip, and the names in it. What the caller may not read, or the phone does not give, is
    left out and named in about.json."""
    services, owner = context.services, context.owner
    if not session_id:
        session_id = (await services.lab.ownership.resolve(owner, None)).id
    entry = await services.history.of_session(owner.id, session_id)
    if entry is None:
        await services.lab.ownership.resolve(owner, session_id)  # It says why not.
        raise CallError(ErrorCode.NOT_FOUND, "The lab keeps no history, so it has no steps to zip.")
    with tempfile.TemporaryFile() as file:
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            await _Zipping(context, archive, entry.session).fill()
        size, name = file.seek(0, io.SEEK_END), f"bundle-{entry.id}.zip"
        kept = await services.artifacts.files.receive(owner.id, new_id(), name, size, _chunks(file))
        return kept, archive.namelist()


@dataclass
class _Zipping:
    context: Context
    archive: ZipFile
    session: SessionRecord
    left_out: dict[str, str] = field(default_factory=dict)

    async def fill(self) -> None:
        context, session = self.context, self.session
        now = await context.services.lab.ownership.find(session.id)
        if now and now.owner == context.owner.id:
            await self.add_call("log.txt", "appium_logs", maxLines=_MOST_LOG_LINES)
            await self.add_call("screen.txt", "appium_snapshot")
            await self.add_call("screen", "appium_screenshot")
        asked = {"sessionId": session.id, "limit": _MOST_STEPS}
        told = (await context.call_tool("appium_history", asked)).data or {}
        self.archive.writestr("steps.json", _pretty(told["steps"]))
        for screen in filter(None, (step.get("screen") for step in told["steps"])):
            await self.add_call(f"failures/{screen}", "appium_history", screen=screen)
        for number, each in enumerate(told["files"], 1):
            await self.add_file(f"files/{number}-{each['name']}", each["artifactId"])
        phone = await self.call("the phone", "appium_devices", action="get", device=session.device)
        facts = (phone.data if phone else None) or {}
        about = {
            "session": told["session"],
            "phone": {name: facts[name] for name in _OF_THE_PHONE if name in facts},
            "build": {"appId": session.app_id} | await self.build(),
            "leftOut": self.left_out,
        }
        self.archive.writestr("about.json", _pretty(about))

    async def build(self) -> dict[str, str | None]:
        builds, source = self.context.services.builds, self.session.started_with.get("app")
        with suppress(CallError):
            artifact = await builds.find(self.context.owner, str(source))
            version = (await builds.identity_of(artifact)).version
            return {"version": version, "file": artifact.name, "sha256": artifact.sha256}
        return {}

    async def call(self, what: str, tool: str, **arguments: object) -> Result | None:
        try:
            return await self.context.call_tool(tool, arguments)
        except CallError as error:
            self.left_out[what] = error.cause
            return None

    async def add_call(self, name: str, tool: str, **arguments: object) -> None:
        """A name with no extension is for a picture, with its snapshot beside it."""
        if (result := await self.call(name, tool, sessionId=self.session.id, **arguments)) is None:
            return
        if image := result.image:
            picture = f"{name}.{image.mime_type.partition('/')[2]}"
            self.archive.writestr(picture, base64.b64decode(image.base64), ZIP_STORED)
        if snapshot := (result.data or {}).get("snapshot"):
            self.archive.writestr(f"{name}.txt", snapshot)
        elif name.endswith(".txt"):
            self.archive.writestr(name, result.text)

    async def add_file(self, name: str, artifact_id: str) -> None:
        """As it is, since most are videos and pictures."""
        artifacts = self.context.services.artifacts
        with suppress(CallError):  # It has just expired.
            artifact = await artifacts.find(self.context.owner.id, artifact_id)
            chunks = await artifacts.files.open(artifact)
            with self.archive.open(ZipInfo(name), "w", force_zip64=True) as entry:
                async for chunk in chunks:
                    await asyncio.to_thread(entry.write, chunk)


def _pretty(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2)


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    file.seek(0)
    while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
        yield chunk
