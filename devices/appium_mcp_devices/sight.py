"""What a session has seen of its screen since it last acted, and so what a look can be trusted for.

Two equal reads show that a screen is still, and not that the app has reacted: it may not have
begun. So whatever could have been read before the action counts only once the app has had its time.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from pydantic import BaseModel

from appium_mcp_devices.screen.glances import Glance, saying
from appium_mcp_devices.screen.locators import Locator
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.sources.nodes import Node
from appium_mcp_devices.session_record import Notes
from appium_mcp_devices.verdicts import AppCrashed

_NOTE = "last-action"
_WORTH_KEEPING_SECONDS = 0.01
_STILL, _BRIEF, _BUSY = 1 / 20, 1 / 4, 5
"""In times of the app's time to react: between two reads, after a small change, and a spinner."""


class Need(Enum):
    """What a screen is read for."""

    ACTION = auto()
    PRESENCE = auto()
    ABSENCE = auto()


class Stir(Enum):
    """What an action may do to the screen."""

    SCROLLS = auto()
    """It moves what is there, at once."""
    TYPES = auto()
    FOCUSES = auto()
    """A keyboard may slide in."""
    CHANGES = auto()
    """Anything, at a time of the app's choosing."""
    STARTS_AFRESH = auto()
    """The app is stopped or has just started, so nothing that it shows is from before."""


@dataclass(frozen=True, slots=True)
class Action:
    at: float
    stir: Stir
    shown: frozenset[int] | None = None
    known: frozenset[int] | None = None
    """These two are of the last glance before it, if there was one."""
    is_from_fresh_glance: bool = False


@dataclass(frozen=True, slots=True)
class Look:
    """One read of the screen."""

    began: float
    screen: Screen
    glance: Glance
    glanced_at: Screen
    """On iOS a glance is always of what a cheap read shows, so that any two can be compared."""
    displayed: dict[Node, tuple[str, Locator | None]] = field(default_factory=dict)
    """The views that the driver has since called displayed, each with its id and a locator."""

    def as_glanced(self, elements: Sequence[Element]) -> Sequence[Element]:
        if self.glanced_at is self.screen or not elements:
            return elements
        listed = {each.node.index: each for each in self.glanced_at.elements}
        return [listed.get(e.node.index) or self.screen.unlisted(e.node) for e in elements]


@dataclass(frozen=True, slots=True)
class TappedField:
    id: str
    screen: Screen
    element: Element


class _Told(BaseModel):
    token: str
    app_id: str | None
    action: Action


class Sight:
    def __init__(self, reaction_seconds: float, is_shared: Callable[[], Awaitable[bool]]) -> None:
        self.reaction_seconds = reaction_seconds
        self.app_id: str | None = None
        """The app that should still be running."""
        self.crash: AppCrashed | None = None
        """One that was seen, and that no wait for `alive` has told of yet."""
        self.tapped_field: TappedField | None = None
        """One that the last action should give the focus to."""
        self.still_look: Look | None = None
        """One that has only just shown the screen at rest, and may serve the next step too."""
        self._dropping: asyncio.TimerHandle | None = None
        self.is_native = False
        """The last read was of the native context, and no command has switched it since."""
        self.max_depth: int | None = None
        """The agent's snapshotMaxDepth, once it has been asked."""
        self.is_still = False
        """Nothing at all moved between the last two looks."""
        self._is_shared = is_shared
        self._token: str | None = None
        self._stir: Stir | None = None
        self._action: Action | None = None
        self._has_reacted = False
        self._glance: Glance | None = None
        self._glanced_at = self._still_since = 0.0
        self._moving_since: float | None = None
        self._restless: set[int] = set()

    @property
    def still_seconds(self) -> float:
        return self.reaction_seconds * _STILL

    @property
    def longest_wait(self) -> float:
        return self.reaction_seconds * _BUSY

    @property
    def reacted_by(self) -> float:
        """When the app has had its time."""
        return self._action.at + self.reaction_seconds if self._action else 0

    @property
    def has_glance(self) -> bool:
        """Without one, the next read cannot show that the screen is at rest."""
        return self._glance is not None

    def keep_for_a_moment(self, look: Look) -> None:
        """Again after each confirmation of one of its views, up to half the time to react."""
        if self._dropping:
            self._dropping.cancel()
        seconds = min(self.still_seconds, look.began + self.reaction_seconds / 2 - time.monotonic())
        self.still_look = look if seconds >= _WORTH_KEEPING_SECONDS else None
        loop = asyncio.get_running_loop()
        self._dropping = loop.call_later(seconds, setattr, self, "still_look", None)

    @property
    def may_be_changing(self) -> bool:
        """For an action that names nothing on the screen, and so would not look at it."""
        if self._action is None or self._action.stir is Stir.TYPES:
            return False
        is_busy = self._glance and self._is_busy(self._glance)
        return bool(is_busy) or time.monotonic() < self.reacted_by

    @contextmanager
    def stirring(self, stir: Stir) -> Iterator[None]:
        """For a caller that knows more of its commands than their names say."""
        self._stir = stir
        try:
            yield
        finally:
            self._stir = None

    async def acted(self, stir: Stir, notes: Notes) -> None:
        now, stir, glance = time.monotonic(), self._stir or stir, self._glance
        last = self._action or Action(0, stir)
        if stir is Stir.STARTS_AFRESH:
            self._action = Action(now, Stir.CHANGES, frozenset(), frozenset())
        elif stir is not Stir.SCROLLS and glance and self._glanced_at >= last.at:
            is_fresh = now - self._glanced_at < self.reaction_seconds
            self._action = Action(now, stir, glance.shown, glance.known, is_fresh)
        elif stir is not Stir.SCROLLS:
            self._action = Action(now, stir, last.shown, last.known)
        if stir is not Stir.SCROLLS:
            self._has_reacted, self.tapped_field = False, None
        if stir not in (Stir.TYPES, Stir.FOCUSES):  # These two often move nothing.
            self._glance = None
        self._moving_since = self.still_look = None
        if self._action and await self._is_shared():
            await self._tell_other_replicas(notes, self._action)

    def glanced(self, glance: Glance, began: float, targets: Sequence[Element]) -> bool:
        """Whether the screen is at rest. On one that never rests, only the targets have to be."""
        before, self._glance, self._glanced_at = self._glance, glance, began
        self.is_still = before is not None and not glance.moved_since(before)
        moved = set() if self.is_still or not before else glance.moved_since(before, self._restless)
        if self.is_still:
            self._restless.clear()
        if not moved:
            self._moving_since = None
        elif self._moving_since is None:
            self._moving_since = began
        elif began - self._moving_since > self.reaction_seconds:
            self._restless |= moved
            moved = set()
        if before is None or moved or not before.has_in_place(targets):
            self._still_since = began
            return False
        return began - self._still_since >= self.still_seconds

    def trusted_from(self, need: Need, glance: Glance, targets: Sequence[Element]) -> float:
        """When a screen that looks like this one, and is at rest, shows the action's outcome."""
        if (action := self._action) is None:
            return 0
        known, shown = action.known, action.shown
        is_news = known is not None and any(
            not each.is_unlisted and saying(each) not in known for each in targets
        )
        if is_news and need is not Need.ABSENCE:
            self._has_reacted = True
            return 0
        if self._is_busy(glance):
            return action.at + self.longest_wait
        if need is Need.ABSENCE:
            return self.reacted_by
        if (
            shown is not None
            and glance.shown
            and 2 * len(shown & glance.shown) < max(len(shown), 1)
        ):
            return 0  # It is another page.
        if need is Need.PRESENCE:
            return self.reacted_by
        if self._has_reacted or action.stir is Stir.TYPES:
            return 0
        has_changed = action.is_from_fresh_glance and glance.known != known
        if has_changed or action.stir is Stir.FOCUSES or not glance.known:
            return action.at + self.reaction_seconds * _BRIEF
        return self.reacted_by

    def _is_busy(self, glance: Glance) -> bool:
        action = self._action
        is_new = action and glance.spinners - (action.known or frozenset())
        return bool(action and is_new and time.monotonic() < action.at + self.longest_wait)

    async def _tell_other_replicas(self, notes: Notes, action: Action) -> None:
        self._token = secrets.token_hex(8)
        by_wall_clock = replace(action, at=action.at + time.time() - time.monotonic())
        told = _Told(token=self._token, app_id=self.app_id, action=by_wall_clock)
        await notes.put(_NOTE, told.model_dump(mode="json"))

    async def catch_up(self, notes: Notes) -> None:
        """The last action may have gone through another replica."""
        if (note := await notes.get(_NOTE)) and note["token"] != self._token:
            told, now = _Told.model_validate(note), time.monotonic()
            self._action = replace(told.action, at=min(now, told.action.at - time.time() + now))
            self._token, self.app_id, self._glance = told.token, told.app_id, None
            self._has_reacted, self.tapped_field = False, None
            self.still_look, self.is_native = None, False
