"""Reading a screen once it shows the outcome of the last action, and not while it is moving."""

import math
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode, ignoring
from appium_mcp_base.waiting import in_seconds, poll
from appium_mcp_devices.drivers import sent_commands as sent
from appium_mcp_devices.drivers.effects import Kind, effect_of
from appium_mcp_devices.drivers.sent_commands import SentCommand
from appium_mcp_devices.interaction.capture import UNREADABLE, capture, compute, kept_refs
from appium_mcp_devices.interaction.crashes import told_by_the_agent, watch_app
from appium_mcp_devices.screen.cheap_reads import as_if_read_cheaply
from appium_mcp_devices.screen.glances import Glance
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.rendering import changes, content
from appium_mcp_devices.screen.sources.ios import BEHIND_A_BANNER
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import Notes
from appium_mcp_devices.sight import Look, Need, Sight, Stir
from appium_mcp_devices.verdicts import AppCrashed
from appium_mcp_store import StoreUnavailable

Targets = Callable[[Screen], Awaitable[Sequence[Element]]]

_STOPPING = sent.STOPS_AN_APP | sent.INSTALLS
_STILL_SECONDS = 0.2
_NEVER_STILL = "The target did not stop moving, so nothing was done. If it never does, tap a point."


async def note_action(
    sight: Sight, notes: Notes, route: str, body: Mapping[str, Any] | None
) -> None:
    """For each command that may have changed the device, whichever door sent it."""
    command = SentCommand.of(route, body)
    name = command.name
    await sight.catch_up(notes)
    if name in _STOPPING and sight.app_id and sight.app_id not in (command.apps or [sight.app_id]):
        return  # It is about an app in the background.
    if name == sent.CHANGES_SETTINGS:
        sight.max_depth = None
    sight.is_native &= name != sent.SWITCHES_CONTEXT
    is_text = effect_of(command) is Kind.TEXT and not command.is_script
    if name in _STOPPING or (name in sent.MAY_STOP_AN_APP and not is_text):
        sight.app_id = None
    elif name in sent.LAUNCHES:
        sight.app_id = next(iter(command.apps), None)
    if name in sent.STOPS_AN_APP:
        await sight.acted(Stir.STARTS_AFRESH, notes)
    elif name not in sent.UNSEEN_ON_SCREEN:
        await sight.acted(Stir.TYPES if is_text or command.clears_a_field else Stir.CHANGES, notes)


async def settled(
    session: Session,
    need: Need = Need.ACTION,
    targets_on: Targets | None = None,
    enough: Callable[[Screen], Awaitable[bool]] | None = None,
    *,
    give_up: float = math.inf,
    in_full: bool = True,
) -> tuple[Screen, Sequence[Element]]:
    """The screen, and the targets on it. Raises AppCrashed.

    Where their absence is needed, it returns as soon as they are seen. Without `in_full` the screen
    may come from a cheap read, and with it only those reads are cheap that cannot be the last.
    """
    sight = session.sight
    await sight.catch_up(session.notes)
    if seen := await _as_just_seen(session, need, targets_on, in_full):
        session.on_screen(*seen)
        return seen
    patience_ends = time.monotonic() + sight.longest_wait
    may_be_last = sight.has_glance or not session.is_patient or time.monotonic() >= give_up
    whole: Look | None = None
    while True:
        look = await _look(session, enough, in_full=in_full and may_be_last)
        began = look.began
        if whole and whole.glance == look.glance:  # A cheap read shows that the full one holds.
            look = whole
        screen = look.screen
        targets = await targets_on(screen) if targets_on else ()
        is_at_rest = sight.glanced(look.glance, began, look.as_glanced(targets))
        trusted_from = sight.trusted_from(need, look.glance, look.as_glanced(targets))
        is_in_the_way = screen.tree.unread == BEHIND_A_BANNER and not targets
        is_settled = is_at_rest and look.began >= trusted_from and not is_in_the_way
        is_told = is_settled or not session.is_patient or bool(targets and need is Need.ABSENCE)
        ends = min(give_up, max(patience_ends, trusted_from))
        if screen.tree.is_cheap and look.glance.spinners:  # Only a full read tells if they show.
            in_full |= is_told or began >= min(ends, sight.reacted_by)
        if not (in_full and screen.tree.is_cheap) and (is_told or began >= ends):
            if not is_told and targets and need is Need.ACTION:
                raise CallError(ErrorCode.STALE_ELEMENT, _NEVER_STILL)
            if is_at_rest and sight.is_still and _is_the_same_for_all(screen):
                sight.keep_for_a_moment(look)
            session.on_screen(screen, targets)
            return screen, targets
        is_costly = look.glanced_at is not screen and not look.glance.spinners
        whole = look if is_costly and look is not whole and began >= trusted_from else None
        next_look = _next_look(sight, began, trusted_from if is_at_rest and not is_told else 0)
        may_be_last = whole is None and (is_told or next_look >= min(trusted_from, give_up))
        await session.pause(max(0, next_look - time.monotonic()))


def _next_look(sight: Sight, last_began: float, trusted_from: float) -> float:
    """A screen that only waits to be trusted is read less often, and then at just that moment."""
    now = time.monotonic()
    soonest = max(now, last_began + sight.still_seconds * (2 if trusted_from else 1))
    ends_too_late = last_began < trusted_from < soonest + (now - last_began)
    return trusted_from if ends_too_late else soonest


async def _as_just_seen(
    session: Session, need: Need, targets_on: Targets | None, in_full: bool
) -> tuple[Screen, Sequence[Element]] | None:
    """The read that showed one step at rest serves the next. A check that it fails reads anew."""
    sight, look = session.sight, session.sight.still_look
    if look is None or (in_full and look.screen.tree.is_cheap):
        return None
    targets = await targets_on(look.screen) if targets_on else ()
    if targets_on and need is (Need.ABSENCE if targets else Need.PRESENCE):
        return None
    if look.began < sight.trusted_from(need, look.glance, look.as_glanced(targets)):
        return None
    if witness := session.wire.witness:
        witness.saw(look.screen.tree.app_id)
    return look.screen, targets


def _is_the_same_for_all(screen: Screen) -> bool:
    """A web page is read anew, and where Android's keyboard is may be a guess for one target."""
    tree = screen.tree
    has_guess = tree.keyboard_area is not None and tree.keyboard is None
    return not (tree.dialect == "web" or tree.unread or has_guess)


async def _look(
    session: Session,
    enough: Callable[[Screen], Awaitable[bool]] | None = None,
    *,
    in_full: bool = True,
) -> Look:
    began, session.sight.still_look = time.monotonic(), None
    with told_by_the_agent(session):
        screen = await capture(session, enough, in_full=in_full)
    await watch_app(session, screen)

    def look() -> Look:
        if screen.tree.dialect != "ios" or screen.tree.is_cheap:
            return Look(began, screen, Glance.of(screen), screen)
        cheap = as_if_read_cheaply(screen)
        return Look(began, screen, Glance.of(cheap, spinners_on=screen), cheap)

    return await compute(screen.tree, look)


async def screen_to_show(session: Session) -> Screen:
    """One read will do where nothing has been done for a while."""
    await session.sight.catch_up(session.notes)
    if session.sight.may_be_changing:
        return (await settled(session))[0]
    look = await _look(session)
    session.sight.glanced(look.glance, look.began, ())
    return look.screen


async def let_settle(session: Session, need: Need = Need.ACTION) -> None:
    """Before an action that names nothing on the screen, and can go on where none can be read."""
    await session.sight.catch_up(session.notes)
    if session.is_patient and session.sight.may_be_changing:
        with ignoring(*UNREADABLE):
            await settled(session, need, in_full=False)


async def settled_if_possible(session: Session) -> Screen | None:
    with ignoring(*UNREADABLE):
        return (await settled(session))[0]
    return None


async def until_still(session: Session, seconds: float) -> tuple[Screen, bool]:
    """The latest screen, and whether nothing at all changes on it any more."""
    deadline = in_seconds(seconds)
    screen, _ = await settled(session, give_up=deadline)

    async def stays_still() -> bool:
        nonlocal screen
        await session.pause(_STILL_SECONDS)
        earlier, screen = screen, await capture(session)
        return content(earlier) == content(screen)

    is_still = await poll(stays_still, pause=0, deadline=deadline)
    return screen, is_still


async def tell_changes(session: Session, screen: Screen) -> str:
    async with kept_refs(session, screen) as refs:
        return await compute(screen.tree, lambda: changes(screen, refs))


async def what_changed(session: Session) -> str:
    """What differs from the caller's last look, once the screen has settled.

    It follows an action that has already happened, so a failure to look is told, not raised.
    """
    try:
        screen, _ = await settled(session)
        told = await tell_changes(session, screen)
    except AppCrashed as crash:
        return f"(done, and then {crash.message})"
    except CallError as error:
        return f"(done, but the screen could not be read: {error.code}; take a snapshot)"
    except StoreUnavailable:
        return "(done, but the screen could not be read: unavailable; take a snapshot)"
    return told if session.sight.is_still else f"{told}\n(still moving)"
