"""Using a session: proving whose it is, waiting for its turn, and recording what was done."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from appium_mcp.rules.admission import Admission, identity_of
from appium_mcp.rules.history.screens import FailureScreens
from appium_mcp.rules.record import BY_NAME_ONLY, Recorded, Step
from appium_mcp.rules.record.recorder import Traces
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, Denial, ErrorCode
from appium_mcp_base.failures import as_call_error
from appium_mcp_devices.fence import OutsideFence, fenced
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import Refused
from appium_mcp_store import StoreUnavailable

_T = TypeVar("_T")
Work = Callable[[Session], Awaitable[_T]]
_PARTLY_DONE = "It may have been done in part: look before you try again."
_REFUSALS = frozenset(
    (
        ErrorCode.INVALID_ARGUMENTS,
        ErrorCode.TOO_LARGE,
        ErrorCode.NOT_ALLOWED,
        ErrorCode.NOT_SUPPORTED,
        ErrorCode.NOT_FOUND,
        ErrorCode.CONFIRMATION_REQUIRED,
        ErrorCode.RATE_LIMITED,
    )
)


@dataclass
class SessionUse:
    admission: Admission
    lab: Lab
    traces: Traces
    screens: FailureScreens

    async def find(self, call: Call, session_id: str | None) -> SessionRecord:
        """The caller's own session, which the call's audit line then names."""
        record = await self.lab.ownership.resolve(self.admission.owner(call), session_id)
        call.session_id, call.device = record.id, record.device
        return record

    async def in_turn(
        self, call: Call, record: SessionRecord, work: Work[_T], start_by: float | None = None
    ) -> _T:
        """Once every earlier call has finished. `start_by` is a time of the event loop's clock.

        A call that has one is a person's input, which also gets in between a wait's polls.
        """
        turn = self.lab.use(self.admission.owner(call), record, cut_in=start_by is not None)
        if start_by is None:
            async with turn as session:
                return await work(self._fenced(call, session))
        deadline = asyncio.timeout_at(start_by)
        try:
            async with deadline, turn as session:
                if asyncio.get_running_loop().time() > start_by:
                    raise too_late()
                deadline.reschedule(None)
                return await work(self._fenced(call, session))
        except TimeoutError:
            if deadline.expired():
                raise too_late() from None
            raise

    async def as_step(self, call: Call, held: Session, work: Work[_T]) -> _T:
        """Within a turn that the caller holds. The session may have ended or restarted since."""
        async with self.lab.resume(self.admission.owner(call), held) as session:
            call.session_id, call.device = session.id, session.record.device
            return await work(self._fenced(call, session))

    async def peek(self, call: Call, record: SessionRecord) -> Session:
        """For a read that need not wait for its turn."""
        return self._fenced(call, await self.lab.peek(record))

    def _fenced(self, call: Call, session: Session) -> Session:
        return fenced(session, self.admission.fence_of(identity_of(call)))

    async def recorded(
        self,
        call: Call,
        session: Session,
        step: Step,
        work: Awaitable[_T],
        declared: Recorded = BY_NAME_ONLY,
        *,
        is_inner: bool = False,
        by_hand: bool = False,
    ) -> _T:
        """Adds the work to the session's trace, with whatever it has put into `step`.

        The failure of an inner step is left for its batch or flow to judge.
        """
        changes_before = session.wire.changes_sent
        try:
            result = await work
        except (Exception, asyncio.CancelledError) as error:
            failure = as_call_error(error, call.request_id)
            if session.wire.changes_sent != changes_before:
                failure = _after_acting(failure)
            elif is_refusal(failure):
                step.refused = True
            if not (is_inner or by_hand or step.refused):
                step.screen = self.screens.take(session, failure)
            step.inner, step.slip = is_inner, by_hand
            self.traces.record(call, session.record, step, failure, declared)
            if isinstance(error, asyncio.CancelledError):
                raise
            raise failure from None
        witness = session.wire.witness
        if witness and witness.used_app and not session.record.app_id:
            step.used_app = witness.used_app
        self.traces.record(call, session.record, step, None, declared)
        return result

    async def note_refusal(
        self,
        call: Call,
        session_id: object,
        error: CallError,
        *,
        is_inner: bool = False,
        by_hand: bool = False,
    ) -> None:
        """Adds a call that never got its turn to the trace of the session that it meant, if that
        is the caller's own. Its arguments are unchecked, so none is kept."""
        is_plugins = error.code not in list(ErrorCode)
        if call.in_trace or not call.identity or not (is_refusal(error) or is_plugins):
            return
        if session_id is None or isinstance(session_id, str):
            with suppress(CallError, StoreUnavailable):
                owner = self.admission.owner(call)
                record = await self.lab.ownership.resolve(owner, session_id or None)
                step = Step.begun(refused=True, inner=is_inner, slip=by_hand)
                self.traces.record(call, record, step, error)


def too_late() -> CallError:
    return CallError(
        ErrorCode.DEVICE_BUSY,
        "Another command is running on this session, so nothing was sent.",
        next_step="Try again when it has finished.",
        for_people="The device is busy, so nothing was sent.",
        retryable=True,
    )


def _after_acting(error: CallError) -> CallError:
    """A failure that invites a retry must not, once the call has acted: it would act twice."""
    if isinstance(error, OutsideFence):
        error.message = f"The call had begun to act, and then stopped. {error.message}"
        error.for_people = _PARTLY_DONE
    if not error.retryable:
        return error
    return CallError(
        error.code,
        error.cause,
        for_agents="The call had begun to act on the device: check it before you repeat the call.",
        for_people=f"{error.cause} {_PARTLY_DONE}",
        details=error.details,
    )


def is_refusal(error: CallError) -> bool:
    """`Refused` is Appium's answer to what was sent."""
    return isinstance(error, Denial) or (error.code in _REFUSALS and not isinstance(error, Refused))
