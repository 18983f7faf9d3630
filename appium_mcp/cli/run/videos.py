"""`--video`: a recording of each attempt. One that fails costs the attempt nothing but a remark."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from appium_mcp.cli.run.lab_client import LabClient
from appium_mcp.cli.run.results import Attempt
from appium_mcp.client.terminal import note
from appium_mcp.flows.commands.command import FlowFiles
from appium_mcp.flows.commands.files import path_inside, save_file
from appium_mcp.flows.flow import Flow
from appium_mcp.flows.phone import FlowPhone
from appium_mcp_base.errors import CallError

VideoChoice = Literal["never", "on-failure", "always"]
_TOOL = "appium_screen_recording"
_OPTIONS = {"timeLimit": 1800, "videoType": "libx264", "pixelFormat": "yuv420p"}
"""No browser plays what iOS records by default."""


@dataclass
class Video:
    lab: LabClient
    phone: FlowPhone
    attempt: Attempt
    choice: VideoChoice
    _is_recording: bool = False

    async def start(self, flow: Flow) -> None:
        if self.choice == "never":
            return
        if any(step.command == "startRecording" for step in flow.every_step()):
            note(f"{flow.name} makes its own recording, so --video makes none of it.")
            return
        try:
            await self.phone.read(_TOOL, action="start", forceRestart=True, **_OPTIONS)
        except CallError as error:
            note(f"{self.attempt.device} records no video. {error.message}")
        else:
            self._is_recording = True
            self.attempt.video_at = round(time.monotonic() - self.attempt.began, 3)

    async def finish(self, files: FlowFiles, name: str) -> None:
        if not self._is_recording or self.attempt.ending == "lost":
            return
        try:
            kept = (await self.phone.read(_TOOL, action="stop")).data or {}
            if self.choice == "always" or self.attempt.ending != "passed":
                path = path_inside(files, name, ".mp4")
                save_file(files, path, await files.download(kept["url"]))
                self.attempt.video = files.saved[path]
        except CallError as error:
            note(f"The video of {name} on {self.attempt.device} was lost. {error.message}")
            return
        with suppress(CallError):  # Or a night's videos would fill the caller's space.
            delete = {"action": "delete", "artifactId": kept["artifactId"]}
            await self.lab.call("appium_artifacts", delete)
