"""Each attempt's bundle and video, in the artifact store.

They have a space of their own beside their shelf's. So they push out no build, and
`appium_artifacts` gives no way round the rule for who may watch a video.
"""

import asyncio
import base64
from contextlib import suppress
from dataclasses import dataclass

from appium_mcp.artifacts.ledger import Artifact
from appium_mcp.artifacts.service import Artifacts
from appium_mcp.evidence import Bundle, Failure, PlayedCommand, Trace, picture_name
from appium_mcp.rules.history.keys import DAY_SECONDS
from appium_mcp.rules.history.screens import FailureScreens
from appium_mcp.rules.runs.rows import Attempt, Run
from appium_mcp.rules.secrets import Secrets
from appium_mcp_base.errors import CallError
from appium_mcp_base.identity import Identity
from appium_mcp_base.run_limits import BUNDLE, VIDEO
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session_record import SessionRecord

MAX_BUNDLE_BYTES = 64 * 2**20
DAYS_OF_A_PASS, DAYS_OF_A_FAILURE = 7, 14


@dataclass
class RunEvidence:
    artifacts: Artifacts
    screens: FailureScreens
    secrets: Secrets
    most_days: float

    async def upload_links(self, maker: Identity, run: Run, attempt: Attempt) -> dict[str, str]:
        """By the name of each file that the attempt is to have."""
        where = {"shelf": run.shelf, "space": _space(run), "keep": str(self._seconds(attempt))}
        return {
            name: (
                await self.artifacts.sealed_upload(maker, where | {"id": each, "name": name})
            ).url
            for name, each in ((BUNDLE, attempt.evidence), (VIDEO, attempt.video))
            if each
        }

    async def with_screen(
        self, run: Run, test: str, attempt: Attempt, session: SessionRecord, screen_id: str | None
    ) -> Attempt:
        """For a test that sends no bundle, one is made of the screen that its failure left."""
        is_kept = screen_id and screen_id in await self.screens.ids_of(session)
        screen = await self.screens.read(session, str(screen_id)) if is_kept else None
        if screen is None:
            return attempt
        picture = base64.b64decode(screen.picture or "")
        name = picture_name(picture) if picture else None
        step = PlayedCommand(
            title=test, status="failed", at=0, seconds=attempt.seconds, picture=name
        )
        failure = Failure(
            message=attempt.reason,
            step=0,
            snapshot=screen.snapshot or "",
            picture_is_withheld=screen.withheld,
        )
        known = attempt.model_dump(include={"device", "ending", "seconds"})
        trace = Trace(test=test, steps=(step,), failure=failure, **known)
        packed = Bundle(trace, {name: picture} if name else {}).pack()
        with suppress(CallError):  # A full disk must not cost the verdict.
            seconds = self._seconds(attempt)
            kept = await self.artifacts.save_record(_space(run), BUNDLE, packed, seconds)
            return attempt.model_copy(update={"evidence": kept.id})
        return attempt

    async def trace_of(self, run: Run, attempt: Attempt) -> Trace | None:
        artifact = await self._find(run, attempt.evidence)
        if artifact and artifact.size <= MAX_BUNDLE_BYTES:
            with suppress(CallError, ValueError):  # It has just gone, or it is no bundle.
                packed = await self.artifacts.read(artifact)
                return (await asyncio.to_thread(Bundle.unpack, packed)).trace
        return None

    async def links(
        self, reader: Identity, owner: Owner, run: Run, attempt: Attempt
    ) -> dict[str, str | bool]:
        links: dict[str, str | bool] = {}
        if bundle := await self._find(run, attempt.evidence):
            links["evidenceUrl"] = await self.artifacts.link_to(reader, bundle, run.shelf)
        if video := await self._find(run, attempt.video):
            if await self._may_watch(owner, run, attempt):
                links["videoUrl"] = await self.artifacts.link_to(reader, video, run.shelf)
            else:
                links["videoWithheld"] = True
        return links

    async def _may_watch(self, reader: Owner, run: Run, attempt: Attempt) -> bool:
        if attempt.secrets is None:
            return reader.id == run.maker
        return await self.secrets.admit_all(attempt.secrets, reader)

    async def _find(self, run: Run, artifact_id: str | None) -> Artifact | None:
        with suppress(CallError):
            return await self.artifacts.find(_space(run), artifact_id) if artifact_id else None
        return None

    def _seconds(self, attempt: Attempt) -> float:
        days = DAYS_OF_A_PASS if attempt.ending == "passed" else DAYS_OF_A_FAILURE
        return min(days, self.most_days) * DAY_SECONDS


def _space(run: Run) -> str:
    return f"evidence:{run.shelf}"
