"""Installing apps, and remembering which, so that the next holder finds none of them."""

import hashlib
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel

from appium_mcp_base.errors import CallError, ErrorCode, ignoring
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.session import Session
from appium_mcp_devices.system_apps import is_agent, spare_agents
from appium_mcp_devices.verdicts import EffectAbsent, Outcome, Verdict, expect
from appium_mcp_devices.webdriver import Refused

_NOTE = "installed-apps"


@dataclass(frozen=True, slots=True)
class Build:
    """An app's file, with what it says of itself where the lab could read it."""

    url: str
    """As the device's Appium can fetch it."""
    app_id: str | None = None
    version: str | None = None
    activity: str | None = None
    """The one that Android's launcher starts."""
    sha256: str | None = None
    source: str | None = None
    """As its caller named it, unless that is a URL which may carry a credential."""


class Brought(BaseModel):
    added: set[str] = set()
    replaced: set[str] = set()
    """There before, perhaps with somebody's data."""
    before: set[str] | None = None
    """What was there before an install whose outcome has not been seen."""
    versions: dict[str, str] = {}
    """Of those, where only a change of version can tell which app was installed."""
    unidentified: set[str] = set()
    """Hashes of the files that may have replaced an app unseen."""
    identified: set[str] = set()
    is_watched: bool = False
    """The holder can install unseen at any time, so the lists are compared until the end."""

    def learn(self, now: Mapping[str, str]) -> set[str]:
        """From the apps that are there after an install. Returns those that it changed."""
        new = now.keys() - (self.before or ()) if self.before is not None else set()
        updated = {id_ for id_, was in self.versions.items() if now.get(id_, was) != was}
        changed = new | updated if self.is_watched else new or updated
        self.added |= new
        self.replaced |= changed - self.added
        self.before, self.versions = (set(now), dict(now)) if self.is_watched else (None, {})
        return changed


@dataclass(frozen=True, slots=True)
class Installed:
    app_id: str | None
    outcome: Outcome[bool]


def check_may_install(session: Session) -> None:
    if not session.phone.device.may_install_on(session.platform):
        raise needs_allow_install("Apps may not be installed", session.device)


def needs_allow_install(problem: str, device: Device) -> CallError:
    return CallError(
        ErrorCode.NOT_ALLOWED,
        f"{problem} on '{device.name}'. "
        "Ask the operator to set allow_install = true for it in the inventory.",
    )


async def install(session: Session, build: Build, app_id: str | None) -> Installed:
    phone = session.phone
    send = partial(phone.install, build.url, session.wire.timeouts.start)
    return await install_by(session, send, build, app_id)


async def install_by(
    session: Session, send: Callable[[], Awaitable[object]], build: Build, app_id: str | None = None
) -> Installed:
    """No driver says what it installed, so the lists of apps before and after are compared.

    `app_id` is what the caller says that it is.
    """
    check_may_install(session)
    brought, before = await _settled(session), await _versions(session)
    known = build.app_id or (app_id if before is None else None)
    if before is None and not known and "apps" in session.device.reset:
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            "This device cannot list its apps. Give the app's 'id' too, so that it can be removed "
            "when the session ends.",
        )
    app_id = app_id or known
    was_there = bool(app_id) and (
        await session.phone.is_installed(str(app_id)) if before is None else app_id in before
    )
    brought.before = None if before is None else set(before)
    if_refused, file = brought.model_copy(deep=True), _mark_of(build)
    if known and known not in brought.added:
        is_there = was_there if before is None else known in before
        (brought.replaced if is_there else brought.added).add(known)
    elif not known:
        brought.versions = before or {}
        brought.unidentified |= {file} - brought.identified
    await _remember(session, brought)

    try:
        await send()
    except Refused:
        await _remember(session, if_refused)
        raise

    after = None if before is None else await _versions(session)
    changed = set() if after is None else brought.learn(after)
    if before and after and known and after.get(known) != before.get(known):
        changed.add(known)
    if not (known or changed) and after and app_id in after:
        brought.replaced |= {app_id} - brought.added
    if changed or (after and app_id in after):
        brought.unidentified.discard(file)
        brought.identified.add(file)
    await _remember(session, brought)
    if known and app_id != known:
        changed = {known}
    if app_id is None:
        if len(changed) == 1:
            return Installed(changed.pop(), Outcome(Verdict.AS_ASKED))
        return Installed(None, Outcome(Verdict.UNCHECKED))
    if changed and app_id not in changed:
        raise EffectAbsent(
            f"The file installed {', '.join(sorted(changed)[:5])}, and not {app_id}. Check 'id'."
        )
    absent = (
        f"The install was accepted, but {app_id} is not on the device. "
        "Check 'id' against appium_app_lifecycle list."
    )
    present = await expect(lambda: session.phone.is_installed(app_id), True, absent)
    # A build with the version of the one before it cannot be told from that one.
    return Installed(app_id, Outcome(Verdict.UNCHECKED) if was_there and not changed else present)


async def uninstall(
    session: Session, app_id: str, *, keep_data: bool = False
) -> Outcome[bool] | None:
    """None if it was not there. Both drivers can answer a failure as if it were that."""
    spare_agents(app_id)
    if not await session.phone.is_installed(app_id):
        return None
    await session.phone.remove(app_id, keep_data=keep_data)
    return await expect(
        lambda: session.phone.is_installed(app_id),
        False,
        f"{app_id} is still installed. A system app or a device admin cannot be removed.",
    )


async def note_apps_before(session: Session) -> None:
    """For an install that the lab will not see the outcome of, such as one from a store."""
    brought = await _recall(session)
    if brought.before is None and (before := await _versions(session)) is not None:
        brought.before = set(before)
        await _remember(session, brought)


async def watch_for_apps(session: Session) -> None:
    if not (await _recall(session)).is_watched:
        brought = await _settled(session)
        brought.versions = await _versions(session) or {}
        brought.before, brought.is_watched = set(brought.versions) or None, True
        await _remember(session, brought)


async def note_coming(session: Session, app_id: str) -> None:
    """It is not on the phone, and the driver will install it as a session starts."""
    await note_apps_before(session)
    brought = await _recall(session)
    brought.added.add(app_id)
    await _remember(session, brought)


async def note_arrived(session: Session, app_id: str | None) -> None:
    """A session has started with a build, which the driver says is this app."""
    brought = await _settled(session)
    if app_id and brought.unidentified:
        brought.replaced |= {app_id} - brought.added
        brought.identified, brought.unidentified = brought.identified | brought.unidentified, set()
    await _remember(session, brought)


async def added_apps(session: Session) -> Collection[str]:
    return (await _recall(session)).added


async def brought_apps(session: Session) -> set[str]:
    brought = await _recall(session)
    return brought.added | brought.replaced


async def remove_added_apps(session: Session) -> Brought:
    """Returns all that the holder brought, of which the replaced apps are still there."""
    brought = await _settled(session)
    await _remember(session, brought)
    for app_id in sorted(brought.added):
        if not is_agent(app_id):
            await remove_for_sure(session, app_id)
    return brought


async def remove_for_sure(session: Session, app_id: str) -> None:
    outcome = await uninstall(session, app_id)
    if outcome and not outcome.verified:
        raise CallError(ErrorCode.DEVICE_ERROR, f"{app_id} was not seen to be removed.")


async def _settled(session: Session) -> Brought:
    brought = await _recall(session)
    if brought.before is not None and brought.learn(await _versions(session) or {}):
        brought.unidentified = set()
    return brought


def _mark_of(build: Build) -> str:
    """Not the URL itself, which may be a link that anyone could use."""
    return build.sha256 or hashlib.sha256(build.url.encode()).hexdigest()


async def _versions(session: Session) -> dict[str, str] | None:
    with ignoring(ErrorCode.NOT_SUPPORTED):
        return {app.id: app.version for app in await session.phone.list_apps("User")}
    return None


async def _recall(session: Session) -> Brought:
    return Brought.model_validate(await session.notes.get(_NOTE) or {})


async def _remember(session: Session, brought: Brought) -> None:
    """An app that came back to data which an uninstall had spared is not the holder's alone."""
    if brought.added and (back := brought.added & (await session.leftovers.get()).spared_apps):
        brought.added -= back
        brought.replaced |= back
    await session.notes.put(_NOTE, brought.model_dump(mode="json"))
