"""What a call saw of the screen and the log, for a caller that keeps a trace of its own steps.

Nothing here asks the phone for anything. Others will read that trace, so hidden text is masked as
it is in the history.
"""

from collections.abc import Awaitable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from appium_mcp.evidence import Drawing, Part
from appium_mcp.rules.record.hidden_text import HiddenText, SessionMask
from appium_mcp_base.errors import CallError
from appium_mcp_base.masking import BULLET, mask_error
from appium_mcp_base.result import Facts, Result
from appium_mcp_devices.commands.logs import Line
from appium_mcp_devices.interaction.capture import compute
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.sources.nodes import Role, State
from appium_mcp_devices.session import Session
from appium_mcp_store import StoreUnavailable

MAX_PARTS = 300
MAX_TEXT = 300
MAX_LINES, MAX_WARNINGS = 200, 100


class Glimpse:
    """The screen on which a call acted on its target, or else the last one that it read."""

    def __init__(self, session: Session, hidden_text: HiddenText) -> None:
        self._session, self._hidden_text = session, hidden_text
        self._screen: Screen | None = None
        self._target: Element | None = None
        self._changes_sent = 0

    def saw(self, screen: Screen, targets: Sequence[Element]) -> None:
        changes_sent = self._session.wire.changes_sent
        if targets or self._target is None or changes_sent == self._changes_sent:
            self._screen, self._target = screen, next(iter(targets), None)
            self._changes_sent = changes_sent

    async def told_with(self, call: Awaitable[Result]) -> Result:
        """Its failure goes into that trace too, and may quote the screen."""
        try:
            result = await call
        except CallError as error:
            with suppress(StoreUnavailable):
                if typed := await self._hidden_text.mask_for(self._session.record):
                    mask_error(error, typed.text)
            raise
        seen = Facts(has_hidden_text=True)
        with suppress(StoreUnavailable):  # The action has happened, so it must not fail now.
            seen = await self._facts()
        return replace(result, facts=result.facts | seen)

    async def _facts(self) -> Facts:
        typed = await self._hidden_text.mask_for(self._session.record)
        has_secrets = await self._session.wire.has_secrets()
        facts = Facts(has_hidden_text=has_secrets or typed is not None)
        if (screen := self._screen) and (window := screen.tree.window):
            drawing = await compute(screen.tree, lambda: _drawn(screen, window, typed, has_secrets))
            facts["screen"] = drawing.model_dump_json(exclude_defaults=True)
            if self._target and (box := screen.layout.area(self._target.node)) and not box.empty:
                facts["target"] = [*box]
        return facts


def masked_screen(
    screen: Screen, typed: SessionMask | None, *, has_secrets: bool
) -> tuple[Screen, bool]:
    """And whether a picture might show what it hides: a named secret, which the driver's replies
    have bullets for, a password, or what a person typed in the live view."""
    if not (has_secrets or typed):
        return screen, False
    readable = _readable(screen)
    hides_text = bool(screen.unread) or (has_secrets and BULLET in readable)
    if typed is None:
        return screen, hides_text
    masked = replace(screen, elements=list(map(typed.element, screen.elements)))
    return masked, hides_text or typed.text(_readable(masked)) != readable


def _readable(screen: Screen) -> str:
    return "\n".join(
        text
        for element in screen.elements
        if State.PASSWORD not in element.states
        for text in (*element.shown_labels, element.value, element.node.error or "")
    )


def _drawn(screen: Screen, window: Rect, typed: SessionMask | None, has_secrets: bool) -> Drawing:
    screen, hides_text = masked_screen(screen, typed, has_secrets=has_secrets)
    parts = list(_parts(screen, typed))[:MAX_PARTS]
    if keys := screen.tree.keyboard_area:
        parts.append(Part(role=Role.KEYBOARD, box=keys))
    return Drawing(
        width=window.right,
        height=window.bottom,
        parts=tuple(parts),
        title=typed.text(screen.tree.title) if typed else screen.tree.title,
        may_hide_text=hides_text,
    )


def _parts(screen: Screen, typed: SessionMask | None) -> Iterator[Part]:
    for element in screen.elements:
        box = element.is_on_screen and screen.layout.area(element.node)
        if box and element.role is not Role.KEYBOARD:
            label = _label(element)
            yield Part(
                role=element.role,
                box=box,
                label=(typed.text(label) if typed else label)[:MAX_TEXT],
                value=element.value[:MAX_TEXT],
                states=element.states,
            )


def _label(element: Element) -> str:
    """What only a screen reader says is left out, unless there is nothing else."""
    spoken = {node.description for node in element.label_nodes if node.description != node.text}
    drawn = [each for each in element.shown_labels if each not in spoken]
    return " · ".join(drawn) or element.node.hint or " · ".join(element.labels) or element.caption


def timed_lines(
    lines: Sequence[Line], typed: SessionMask | None, asked_at: float
) -> list[tuple[float, str, str]]:
    """The newest, and the newest warnings before those. Each has its age, as clocks differ."""
    kept = [line for line in lines if line.level != "debug"]
    warnings = [line for line in kept[:-MAX_LINES] if line.level != "info"]
    mask = typed.text if typed else str
    return [
        # A password that the cut would halve is still whole when it is masked.
        (round(asked_at - line.at, 3), line.level, mask(line.text[: 2 * MAX_TEXT])[:MAX_TEXT])
        for line in (*warnings[-MAX_WARNINGS:], *kept[-MAX_LINES:])
    ]
