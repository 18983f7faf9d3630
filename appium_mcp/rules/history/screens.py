"""The picture and the snapshot at a failure.

They are taken within the failed call's turn, so they show what it met, but its caller does not wait
for them. The archive lists them, and the artifact store keeps them in a space of their own: they
take none of a caller's, and a full one does not stop them.
"""

import asyncio
import base64
from contextlib import suppress
from dataclasses import dataclass

import structlog
from pydantic import BaseModel

from appium_mcp.artifacts.ledger import ID_PREFIX
from appium_mcp.artifacts.service import Artifacts
from appium_mcp.rules.history import keys
from appium_mcp.rules.record.drawings import masked_screen
from appium_mcp.rules.record.hidden_text import HiddenText, SessionMask
from appium_mcp.settings import Settings
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.commands.pictures import ImageWorkers
from appium_mcp_devices.interaction.capture import capture, compute
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.screen import rendering
from appium_mcp_devices.screen.model import Screen
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import OutcomeUnknown
from appium_mcp_store import StoreUnavailable

MAX_SCREENS_OF_A_SESSION = 10
MAX_PICTURE_BYTES = 48 * 1024
MAX_PICTURE_SIDE = 960
CAPTURE_SECONDS = 4
"""The most that it delays the session's next call."""

_NAME = "screen.json"
_SHOWN_ON_SCREEN = frozenset(
    (
        ErrorCode.ELEMENT_NOT_FOUND,
        ErrorCode.AMBIGUOUS_ELEMENT,
        ErrorCode.STALE_ELEMENT,
        ErrorCode.ELEMENT_OBSCURED,
        ErrorCode.ELEMENT_DISABLED,
        ErrorCode.EFFECT_ABSENT,
        ErrorCode.TEST_FAILED,
        ErrorCode.TIMEOUT,
        ErrorCode.DEVICE_ERROR,
    )
)

log = structlog.get_logger()


class FailureScreen(BaseModel):
    snapshot: str | None = None
    picture: str | None = None
    """A JPEG, in base64."""
    withheld: bool = False
    """There is no picture, because it might show a secret."""


@dataclass
class FailureScreens:
    artifacts: Artifacts
    lab: Lab
    images: ImageWorkers
    hidden_text: HiddenText
    settings: Settings

    def __post_init__(self) -> None:
        self.store, self.per_caller = self.lab.store, self.settings.history_screens

    def take(self, session: Session, failure: CallError) -> str | None:
        """The id that the screen will have if it is got. None if it could tell nothing."""
        has_hung = isinstance(failure, OutcomeUnknown)
        if not self.per_caller or has_hung or failure.code not in _SHOWN_ON_SCREEN:
            return None
        screen_id = keys.time_part(self.lab.clock())
        self.lab.linger(session, self._take(session, screen_id))
        return screen_id

    async def _take(self, session: Session, screen_id: str) -> None:
        screen = FailureScreen()
        try:
            with suppress(CallError, TimeoutError):
                async with asyncio.timeout(CAPTURE_SECONDS):
                    await self._capture(session, screen)
            if screen.snapshot is not None or screen.picture:
                await self._keep(session.record, screen_id, screen)
        except (CallError, StoreUnavailable):
            pass
        except Exception:
            log.exception("a failure's screen was not kept", session=session.id)

    async def ids_of(self, session: SessionRecord) -> list[str]:
        """The newest first, and with one that is being taken."""
        if taking := self.lab.activity.lingering.get(session.id):
            await asyncio.wait([taking])
        folder = _folder(session)
        found = await self.store.archive_keys(
            folder, folder + keys.AFTER_ALL, MAX_SCREENS_OF_A_SESSION
        )
        return [key.removeprefix(folder) for key in found]

    async def read(self, session: SessionRecord, screen_id: str) -> FailureScreen | None:
        (stored,) = await self.store.archive_values([_folder(session) + screen_id])
        if stored and not stored.startswith(ID_PREFIX):  # Store format 2 had the screen itself.
            return FailureScreen.model_validate_json(stored)
        with suppress(CallError):
            artifact = await self.artifacts.find(_space(session), stored or "")
            return FailureScreen.model_validate_json(await self.artifacts.read(artifact))
        return None

    async def _capture(self, session: Session, kept: FailureScreen) -> None:
        """Fills `kept` as it goes, so that a slow picture does not cost the snapshot."""
        typed = await self.hidden_text.mask_for(session.record)
        has_secrets = await session.wire.has_secrets()
        kept.withheld = has_secrets or typed is not None  # Until the screen is known to have none.
        with suppress(CallError):
            screen = await capture(session)
            kept.snapshot, kept.withheld = await compute(
                screen.tree, lambda: _masked(screen, typed, has_secrets=has_secrets)
            )
        if kept.withheld:
            return
        encoded = await session.driver.screenshot()
        small = await self.images.thumbnail(encoded, MAX_PICTURE_SIDE, MAX_PICTURE_BYTES)
        kept.picture = base64.b64encode(small).decode()

    async def _keep(self, session: SessionRecord, screen_id: str, screen: FailureScreen) -> None:
        """The newest are kept, since the failure that ended a run is its last."""
        folder, callers = _folder(session), keys.screens_of(session.owner)
        # A few more than may be there, so that an allowance that was lowered is reached in time.
        kept = await self.store.archive_keys(
            callers, callers + keys.AFTER_ALL, self.per_caller + MAX_SCREENS_OF_A_SESSION
        )
        going = [key for key in kept if key.startswith(folder)][MAX_SCREENS_OF_A_SESSION - 1 :]
        going += [key for key in kept if key not in going][self.per_caller - 1 :]
        content, space = screen.model_dump_json().encode(), _space(session)
        seconds = self.settings.history_days * keys.DAY_SECONDS
        file = await self.artifacts.save_record(space, _NAME, content, seconds)
        their_files = await self.store.archive_values(going) if going else []
        await self.store.commit({**dict.fromkeys(going), folder + screen_id: file.id})
        for artifact_id in filter(None, their_files):
            with suppress(CallError):
                await self.artifacts.delete(space, artifact_id)


def _space(session: SessionRecord) -> str:
    return f"screens:{session.owner}"


def _folder(session: SessionRecord) -> str:
    return f"{keys.screens_of(session.owner)}{keys.entry_id(session)}/"


def _masked(screen: Screen, typed: SessionMask | None, *, has_secrets: bool) -> tuple[str, bool]:
    """The snapshot, and whether a picture might show what it hides."""
    masked, withheld = masked_screen(screen, typed, has_secrets=has_secrets)
    snapshot = rendering.without_refs(masked)
    return typed.text(snapshot) if typed else snapshot, withheld
