"""The clipboard, as plain text."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.session import Session
from appium_mcp_devices.system_apps import webdriveragent_id
from appium_mcp_devices.verdicts import Outcome, expect
from appium_mcp_devices.webdriver import Refused, unless_refused, where_supported

_PROBE = "-"


async def read(session: Session) -> str:
    async with _within_reach(session) as reached:
        text = await session.phone.clipboard()
        if not (text or reached):  # No proof by writing: it may hold a picture.
            raise _out_of_reach(session, "read")
    return text


async def write(session: Session, text: str) -> Outcome[str]:
    async with _within_reach(session) as reached:

        def explain(reading: str) -> str:
            if not reached:
                return _out_of_reach(session, "set").message
            # Not quoted: it may be most of a password.
            holds = f"holds {len(reading)} characters that differ" if reading else "is empty"
            return f"The clipboard was set, and {holds}. Type the text with appium_set_value."

        if not (text or reached or await _emptied_by_proof(session)):
            raise _out_of_reach(session, "set")
        await session.phone.set_clipboard(text)
        return await expect(session.phone.clipboard, text, explain)


async def clear(session: Session) -> None:
    """Raises if an iPhone would keep its text for the next holder."""
    if await _cleared(session) or session.device.may_be_simulator(session.platform):
        return
    with suppress(Refused):
        await session.phone.unlock()  # No app comes to the front of a locked phone.
    if not await _cleared(session):
        raise _out_of_reach(session, "cleared")


async def _cleared(session: Session) -> bool:
    async with _within_reach(session) as reached:
        if not reached:
            return await _emptied_by_proof(session)
        await session.phone.set_clipboard("")
        return True


async def _emptied_by_proof(session: Session) -> bool:
    """Out of reach it reads as empty whatever it holds, so only a text that comes back tells.

    It does come back on a simulator, which a slot may turn out to be.
    """
    await session.phone.set_clipboard(_PROBE)
    works = await session.phone.clipboard() == _PROBE
    await session.phone.set_clipboard("")
    return works


@asynccontextmanager
async def _within_reach(session: Session) -> AsyncIterator[bool]:
    """A real iPhone shows its pasteboard only to the app in front, so WebDriverAgent goes there.

    Gives False if it could not, in which case a real phone ignores writes and reads as empty.
    """
    if not session.phone.hides_clipboard:
        with where_supported():
            yield True
        return
    # WebDriverAgent refuses once the session's app is gone.
    displaced, reached = await unless_refused(session.phone.app_in_front()), False
    with suppress(Refused):
        await session.phone.activate(_agent(session))
        reached = True
    try:
        with where_supported():
            yield reached
    finally:
        with suppress(Refused):
            if reached and displaced:
                await session.phone.activate(displaced)
            elif reached:
                await session.phone.background()


def _agent(session: Session) -> str:
    return session.record.agent_app_id or webdriveragent_id(session.device.capabilities)


def _out_of_reach(session: Session, done: str) -> CallError:
    return CallError(
        ErrorCode.DEVICE_ERROR,
        f"The clipboard could not be {done}, because WebDriverAgent ({_agent(session)}) did not "
        "come to the front. Unlock the phone, or ask the operator to set updatedWDABundleId to "
        "the id that it was signed with.",
    )
