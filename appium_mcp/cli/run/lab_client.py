"""The lab as a run uses it: tool calls, verdicts, and taking and giving back phones."""

import asyncio
import math
import signal
import sys
import time
import uuid
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Literal, TypeVar

from appium_mcp.client.connection import Json, McpClient, Reply
from appium_mcp.client.errors import UsageError
from appium_mcp.client.terminal import note
from appium_mcp.client.uploads import upload_file
from appium_mcp_base.errors import CallError, ErrorCode, ignoring
from appium_mcp_base.result import SCREENS_KEY
from appium_mcp_base.waiting import in_seconds, poll, retry, within

_T = TypeVar("_T")
OUTAGE_SECONDS = 120
_TOKEN_SECONDS = 120
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 3
_SESSIONS, _TASKS = "appium_session_management", "appium_task"
_ASYNC = {"async": True}
_LONGEST_QUEUE_SECONDS = 3600
_MOST_TIMES = 2000
_LAPSE_SECONDS = 20
"""How long after this process is killed the lab takes back its places and phones."""
_RENEW_SECONDS = 4
_APPROVAL_POLL_SECONDS = 2
PARTING_SECONDS = 3
"""A CI system kills a job a few seconds after it has asked it to stop."""
_MAY_PASS = (ErrorCode.SESSION_QUOTA_EXCEEDED, ErrorCode.DEVICE_BUSY, ErrorCode.APPIUM_UNREACHABLE)
_SESSION_GONE = (ErrorCode.SESSION_ENDED, ErrorCode.NOT_SESSION_OWNER, ErrorCode.CALLER_BLOCKED)
_REPEATABLE = (
    *(_SESSIONS, _TASKS, "appium_devices", "appium_get_window_size"),
    *("appium_runs", "appium_screenshot", "appium_snapshot", "appium_wait"),
)
"""As a run calls them, these do no harm if they run twice."""


class LastingConnection:
    def __init__(
        self, environment: Mapping[str, str], url: str | None, token_command: str | None
    ) -> None:
        self._environment, self._url, self.token_command = environment, url, token_command
        self._client = McpClient(environment, url, SCREENS_KEY)
        self._token_due, self._token_lock = 0.0, asyncio.Lock()
        self._has_answered = self._told_of_outage = False
        self.is_stopping = False
        """A run that is told to stop sits out no outage."""

    async def send(self, work: Callable[[McpClient], Awaitable[_T]], *, repeatable: bool) -> _T:
        """Raises CallError. While the lab is away, it is tried again if it cannot have run, or if
        running twice does no harm."""
        away_since, pause = None, _FIRST_PAUSE_SECONDS
        while True:
            try:
                # A slow --token-command outlasts the call that happened to start it.
                answer = await work(await asyncio.shield(self._signed_in()))
            except UsageError as error:
                raise CallError(ErrorCode.INVALID_ARGUMENTS, str(error)) from None
            except CallError as error:
                if error.code != ErrorCode.UNAVAILABLE or not (repeatable or error.retryable):
                    raise
                away_since = away_since or time.monotonic()
                is_too_long = time.monotonic() - away_since > OUTAGE_SECONDS
                if is_too_long or self.is_stopping or not self._has_answered:
                    self._has_answered = False  # The calls that follow need not wait as long again.
                    raise
                if not self._told_of_outage:
                    self._told_of_outage = True
                    note(f"The lab is unavailable. The run waits up to {OUTAGE_SECONDS} s for it.")
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
            else:
                self._has_answered, self._told_of_outage = True, False
                return answer

    async def sign_out(self) -> None:
        await self._client.end_job_token()

    async def _signed_in(self) -> McpClient:
        async with self._token_lock:
            if time.monotonic() >= self._token_due:
                command = self.token_command
                client = await self._with_token_from(command) if command else self._client
                lasts = await client.exchange_job_token() or 0
                renew_in = max(_TOKEN_SECONDS, lasts / 2) if command else math.inf
                self._client, self._token_due = client, time.monotonic() + renew_in
            return self._client

    async def _with_token_from(self, command: str) -> McpClient:
        process = await asyncio.create_subprocess_shell(command, stdout=asyncio.subprocess.PIPE)
        printed, _ = await process.communicate()
        if process.returncode or not (token := printed.decode(errors="replace").strip()):
            message = "--token-command failed, or printed no token. Try it by itself."
            raise CallError(ErrorCode.MISSING_CREDENTIAL, message)
        environment = {**self._environment, "APPIUM_MCP_TOKEN": token}
        return McpClient(environment, self._url, SCREENS_KEY)


@dataclass
class HeldPhone:
    session_id: str
    device: str
    platform: str
    app_id: str | None
    """Of the build that the create brought, as the driver tells it."""
    is_on_hold: bool = False
    """It is left to others, and so is not given back."""
    has_given_way: bool = False


class LabClient:
    def __init__(
        self, environment: Mapping[str, str], url: str | None, token_command: str | None = None
    ) -> None:
        self.connection = LastingConnection(environment, url, token_command)
        self._held: set[str] = set()
        self.udids: dict[str, str] = {}
        """Of the devices that have been listed, by name."""

    def stop_at_signals(self, parting: str = "Giving the phones back.") -> None:
        """They cancel the calling task."""
        this = asyncio.current_task()
        assert this

        def interrupt() -> None:
            """`timeout` and CI systems send several signals, and the phones must still go back."""
            if not this.cancelling():
                this.cancel()
                self.connection.is_stopping = True
                with suppress(OSError):  # The same Ctrl-C ends a `tee` that reads this.
                    note(parting)

        endings = [signal.SIGINT, signal.SIGTERM]
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
            endings.append(signal.SIGHUP)
        for number in endings:
            with suppress(NotImplementedError):  # On Windows, asyncio cancels at Ctrl-C by itself.
                asyncio.get_running_loop().add_signal_handler(number, interrupt)

    async def ask(self, tool: str, **arguments: object) -> Json:
        return (await self.call(tool, arguments)).data

    async def ask_at_once(self, tool: str, **arguments: object) -> Json:
        """It waits for no approval."""
        return (await self._call(tool, arguments)).data

    async def call(self, tool: str, arguments: Json) -> Reply:
        """Raises CallError. A call that is held waits until it is decided, or expires."""
        try:
            return await self._call(tool, arguments)
        except CallError as error:
            if (request_id := error.details.get("confirmationId")) is None:
                raise
            await self._wait_for_approval(request_id, error)
        return await self._call(tool, {**arguments, "confirmationId": request_id})

    async def _call(self, tool: str, arguments: Json) -> Reply:
        return await self.connection.send(
            lambda client: client.call_within_rate(tool, arguments), repeatable=tool in _REPEATABLE
        )

    async def _wait_for_approval(self, request_id: str, held: CallError) -> None:
        """Asking after the request is no refusal, and keeps the phone from idling out."""
        note(f"Waiting at request {request_id}. {held.cause}")
        with ignoring(ErrorCode.TASK_NOT_FOUND):
            ask = partial(self.ask, _TASKS, action="get", taskId=request_id)
            await poll(ask, itemgetter("terminal"), pause=_APPROVAL_POLL_SECONDS)
            return
        raise CallError(held.code, f"{held.cause} Nobody did in time.") from None

    async def devices(self, filters: Json) -> list[Json]:
        listed = list((await self.ask("appium_devices", action="list", **filters))["devices"])
        self.udids |= {each["name"]: each["udid"] for each in listed if each.get("udid")}
        return listed

    async def past_seconds(self) -> dict[str, float]:
        """By flow. Only the order of a run rests on them, so a caller may lack the right to ask."""
        with suppress(CallError):
            past = await self.ask_at_once("appium_history", view="tests", limit=_MOST_TIMES)
            timed = (each for each in reversed(past["tests"]) if "seconds" in each)
            return {each["test"]: each["seconds"] for each in timed}
        return {}

    async def upload(self, path: Path, sha256: str | None = None, team: str | None = None) -> str:
        """`sha256` is what the reports will say of it."""
        stored = await self.connection.send(
            lambda client: upload_file(client, path, path.name, sha256, team=team), repeatable=True
        )
        if sha256 not in (None, stored["sha256"]):
            message = f"{path} changed while the run began. Let its build finish first."
            raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
        return str(stored["artifactId"])

    async def download(self, link: str) -> bytes:
        return await self.connection.send(lambda client: client.get(link), repeatable=True)

    async def mark(
        self,
        held: HeldPhone,
        status: Literal["running", "passed", "failed"],
        flow: str = "",
        reason: str = "",
    ) -> None:
        """For the lab's history, where a flow that is left running makes a session interrupted."""
        sending = self.connection.send(
            lambda client: client.mark_result(held.session_id, status, reason, flow),
            repeatable=True,
        )
        try:
            await _to_the_end(sending)
        except CallError as error:
            if status != "running":  # Otherwise the flow's first step meets the same trouble.
                note(f"The lab's history was not told that {flow} {status}. {error.message}")

    async def mark_not_run(self, held: HeldPhone, flows: Sequence[str], *, hurried: bool) -> None:
        """For the lab's history. `hurried` leaves out those that would keep the phone for long."""

        async def send(client: McpClient) -> None:
            deadline = math.inf
            while untold and not (hurried and time.monotonic() > deadline):
                await client.mark_result(held.session_id, "not run", "", untold[0])
                untold.popleft()
                # The first waits for the step that was cut short, as giving the phone back would.
                deadline = min(deadline, time.monotonic() + PARTING_SECONDS)

        untold = deque(flows)
        with suppress(CallError):
            await _to_the_end(self.connection.send(send, repeatable=True))
        if untold:
            note(f"The lab's history was not told of {len(untold)} flow(s) that were not run.")

    async def leave_on_hold(self, held: HeldPhone, to: str, seconds: float) -> str:
        """Gives the time until which it is held."""
        offer = {"action": "hand_over", "to": to, "holdSeconds": seconds}
        reply = await self._call(_SESSIONS, offer | {"sessionId": held.session_id})
        held.is_on_hold = True
        return str(reply.data["until"])

    async def reason_to_give_way(self, held: HeldPhone) -> str | None:
        """Between flows. A run gives its last phone up only for a reservation."""
        with suppress(CallError):
            shown = await self.ask("appium_devices", action="get", device=held.device)
            if "warning" in shown:
                return "it is reserved"
            if shown.get("awaited") and len(self._held) > 1:
                self._held.discard(held.session_id)
                return "somebody who has no phone is waiting"
        return None

    async def still_holds(self, held: HeldPhone) -> bool:
        with suppress(CallError):
            await self.call("appium_get_window_size", {"sessionId": held.session_id})
            return True
        return False

    @asynccontextmanager
    async def phone(
        self, wanted: Json, seconds: float, on_queued: Callable[[int], None]
    ) -> AsyncIterator[HeldPhone]:
        """Through the queue. The phone or the place in the queue is given back, however it ends."""
        deadline = in_seconds(seconds)
        take = partial(self._take, wanted, deadline, on_queued)
        held, renewing = await retry(
            take, CallError, self._may_pass, pause=1, deadline=deadline - 1
        )
        self._held.add(held.session_id)
        try:
            yield held
        except asyncio.CancelledError:  # Or the flows that had passed would speak for the run.
            if not held.is_on_hold:
                await self.mark(held, "running")
            raise
        finally:
            self._held.discard(held.session_id)
            renewing.cancel()
            if not held.is_on_hold:
                await _to_the_end(self._give_back(held.session_id))

    def _may_pass(self, error: CallError) -> bool:
        renewed = error.code == ErrorCode.INVALID_CREDENTIAL and bool(self.connection.token_command)
        needs_an_admin = "kept" in error.details
        return not needs_an_admin and (error.retryable or error.code in _MAY_PASS or renewed)

    async def _take(
        self, wanted: Json, deadline: float, on_queued: Callable[[int], None]
    ) -> tuple[HeldPhone, asyncio.Task[None]]:
        """The phone, and the task that keeps it until that is cancelled."""
        create = {
            "action": "create",
            "waitSeconds": min(max(deadline - time.monotonic(), 0), _LONGEST_QUEUE_SECONDS),
            "async": True,
            "idempotencyKey": uuid.uuid4().hex,
            "lapseSeconds": _LAPSE_SECONDS,
        }
        asking = asyncio.create_task(self.ask(_SESSIONS, **create | wanted))
        renewing = asyncio.create_task(self._keep_renewing(asking))
        try:
            task, pause, position = await asyncio.shield(asking), 0.05, None
            while not task["terminal"]:
                if task.get("queuePosition") not in (None, position):
                    on_queued(position := task["queuePosition"])
                await asyncio.sleep(pause)
                pause = min(pause * 1.03, 1)
                task = await self.ask(_TASKS, action="get", taskId=task["taskId"])
        except (asyncio.CancelledError, CallError):
            renewing.cancel()
            await _to_the_end(self._withdraw(asking))
            raise
        result = task["result"]
        if "error" in result:
            renewing.cancel()
            raise CallError.from_json(result["error"])
        held = HeldPhone(
            result["sessionId"], result["device"], result["platform"], result.get("appId")
        )
        return held, renewing

    async def _keep_renewing(self, asking: asyncio.Task[Json]) -> None:
        with suppress(CallError):  # Whoever asked is told.
            task_id = (await asyncio.shield(asking))["taskId"]
            while True:
                await asyncio.sleep(_RENEW_SECONDS)
                with suppress(CallError, TimeoutError):  # The next one may get through.
                    renewal = self.ask(_TASKS, action="renew", taskId=task_id)
                    await within(renewal, _RENEW_SECONDS)

    async def _withdraw(self, asking: asyncio.Task[Json]) -> None:
        """A create that is not answered soon, as when it awaits approval, is left to lapse."""
        with suppress(CallError, TimeoutError):
            asked = await within(asking, _RENEW_SECONDS)
            task = await self.ask(_TASKS, action="cancel", taskId=asked["taskId"])
            if session_id := task.get("result", {}).get("sessionId"):  # It came in the meantime.
                await self._give_back(session_id)

    async def _give_back(self, session_id: str) -> None:
        """It waits for no approval, since a session that is not renewed lapses."""
        try:
            await self.ask_at_once(_SESSIONS, action="delete", sessionId=session_id, **_ASYNC)
        except CallError as error:
            if error.code not in _SESSION_GONE:
                note(f"Session {session_id} could not be given back. The lab will take it back.")


async def _to_the_end(work: Awaitable[None]) -> None:
    """Cancellation waits for it."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(CallError):
            await task
        raise
