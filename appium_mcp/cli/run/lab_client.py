"""The lab as a run uses it: calls from the event loop, and taking and giving back phones."""

import asyncio
import subprocess
import threading
import time
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from appium_mcp.client.connection import Json, McpClient
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.terminal import note
from appium_mcp.client.uploads import upload_file
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Image, Result

_T = TypeVar("_T")
_SESSIONS = "appium_session_management"
_TOKEN_SECONDS = 120
_LONGEST_QUEUE_SECONDS = 3600
_GIVE_BACK_TRIES = 3
_LAPSE_SECONDS = 20
"""How long after this process is killed the lab takes back its places and phones."""
_RENEW_SECONDS = 4
_APPROVAL_POLL_SECONDS = 2
_MAY_PASS = (ErrorCode.SESSION_QUOTA_EXCEEDED, ErrorCode.DEVICE_BUSY, ErrorCode.APPIUM_UNREACHABLE)


@dataclass(frozen=True)
class HeldPhone:
    session_id: str
    device: str
    platform: str


class LabClient:
    def __init__(
        self, environment: Mapping[str, str], url: str | None, token_command: str | None = None
    ) -> None:
        self._environment, self._url, self._token_command = environment, url, token_command
        self._client = McpClient(environment, url)
        self.udids: dict[str, str] = {}
        """Of the devices that have been listed, by name."""
        self._token_due, self._token_lock = 0.0, threading.Lock()

    async def call(self, tool: str, arguments: Json) -> Result:
        """Raises CallError. A call that is held waits until it is decided, or expires."""
        request_id = None
        while True:
            try:
                return await self._call(tool, arguments)
            except CallError as error:
                held_as = error.details.get("confirmationId")
                if held_as is None or request_id not in (None, held_as):
                    raise
                if request_id is None:
                    note(
                        f"Waiting at request {held_as}. {error.message.partition(' Tell your')[0]}"
                    )
            request_id, arguments = held_as, {**arguments, "confirmationId": held_as}
            await asyncio.sleep(_APPROVAL_POLL_SECONDS)

    async def _call(self, tool: str, arguments: Json) -> Result:
        return _result(
            await self._in_thread(lambda client: client.call_within_rate(tool, arguments))
        )

    async def devices(self, filters: Json) -> list[Json]:
        reply = await self.call("appium_devices", {"action": "list", **filters})
        listed = list((reply.data or {})["devices"])
        self.udids |= {each["name"]: each["udid"] for each in listed if each.get("udid")}
        return listed

    async def upload(self, path: Path) -> str:
        stored = await self._in_thread(lambda client: upload_file(client, path, path.name))
        return str(stored["artifactId"])

    async def download(self, link: str) -> bytes:
        return await self._in_thread(lambda client: client.get(link))

    async def mark(self, held: HeldPhone, status: str, reason: str = "") -> None:
        """For the lab's history, which cannot tell a flow's failure from its waiting."""
        try:
            await self._in_thread(lambda each: each.mark_result(held.session_id, status, reason))
        except CallError as error:
            note(f"The lab's history was not told that a flow {status}. {error.message}")

    @asynccontextmanager
    async def phone(
        self, wanted: Json, seconds: float, on_queued: Callable[[int], None]
    ) -> AsyncIterator[HeldPhone]:
        """Through the queue. The phone or the place in the queue is given back, however it ends."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                held, renewing = await self._take(wanted, deadline - time.monotonic(), on_queued)
                break
            except CallError as error:
                renewed = self._token_command and error.code == ErrorCode.INVALID_CREDENTIAL
                may_pass = error.retryable or error.code in _MAY_PASS or renewed
                if not may_pass or time.monotonic() + 1 >= deadline:
                    raise
                await asyncio.sleep(1)
        try:
            yield held
        except asyncio.CancelledError:  # Or the flows that had passed would speak for the run.
            await _to_the_end(self.mark(held, "failed", "The run was stopped before its end."))
            raise
        finally:
            renewing.cancel()
            await _to_the_end(self._give_back(held.session_id))

    async def _take(
        self, wanted: Json, seconds: float, on_queued: Callable[[int], None]
    ) -> tuple[HeldPhone, asyncio.Task[None]]:
        """The phone, and the task that keeps it until that is cancelled."""
        create = {
            "action": "create",
            "waitSeconds": min(max(seconds, 0), _LONGEST_QUEUE_SECONDS),
            "async": True,
            "idempotencyKey": uuid.uuid4().hex,
            "lapseSeconds": _LAPSE_SECONDS,
        }
        asking = asyncio.create_task(self.call(_SESSIONS, create | wanted))
        renewing = asyncio.create_task(self._keep_renewing(asking))
        try:
            task, pause, position = (await asyncio.shield(asking)).data or {}, 0.05, None
            while not task["terminal"]:
                if task.get("queuePosition") not in (None, position):
                    on_queued(position := task["queuePosition"])
                await asyncio.sleep(pause)
                pause = min(pause * 1.03, 1)
                task = await self._task("get", task["taskId"])
        except (asyncio.CancelledError, CallError):
            renewing.cancel()
            await _to_the_end(self._withdraw(asking))
            raise
        result = task["result"]
        if "error" in result:
            renewing.cancel()
            raise _call_error(result["error"])
        return HeldPhone(result["sessionId"], result["device"], result["platform"]), renewing

    async def _keep_renewing(self, asking: "asyncio.Task[Result]") -> None:
        with suppress(CallError):  # Whoever asked is told.
            task_id = ((await asyncio.shield(asking)).data or {})["taskId"]
            while True:
                await asyncio.sleep(_RENEW_SECONDS)
                with suppress(CallError, TimeoutError):  # The next one may get through.
                    await asyncio.wait_for(self._task("renew", task_id), _RENEW_SECONDS)

    async def _withdraw(self, asking: "asyncio.Task[Result]") -> None:
        with suppress(CallError):
            task = await self._task("cancel", ((await asking).data or {})["taskId"])
            if session_id := task.get("result", {}).get("sessionId"):  # It came in the meantime.
                await self._give_back(session_id)

    async def _task(self, action: str, task_id: str) -> Mapping[str, Any]:
        return (await self.call("appium_task", {"action": action, "taskId": task_id})).data or {}

    async def _give_back(self, session_id: str) -> None:
        for attempt in range(_GIVE_BACK_TRIES):
            await asyncio.sleep(attempt)
            try:
                await self.call(_SESSIONS, {"action": "delete", "sessionId": session_id})
                return
            except CallError as error:
                if error.code in (ErrorCode.SESSION_ENDED, ErrorCode.NOT_SESSION_OWNER):
                    return
        note(f"Session {session_id} could not be given back. The lab ends it once it is idle.")

    async def _in_thread(self, work: Callable[[McpClient], _T]) -> _T:
        """In a daemon thread, so that a call that is still waiting does not hold up the exit."""
        future: Future[_T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(self._signed_in()))
                except CallFailed as failed:
                    future.set_exception(_call_error(failed.error))
                except UsageError as error:
                    future.set_exception(CallError(ErrorCode.INVALID_ARGUMENTS, str(error)))
                except Exception as error:
                    future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return await asyncio.wrap_future(future)

    def _signed_in(self) -> McpClient:
        with self._token_lock:
            if self._token_command and time.monotonic() >= self._token_due:
                ran = subprocess.run(self._token_command, shell=True, stdout=subprocess.PIPE)
                if ran.returncode or not (token := ran.stdout.decode(errors="replace").strip()):
                    message = "--token-command failed, or printed no token. Try it by itself."
                    raise CallFailed.of(ErrorCode.MISSING_CREDENTIAL, message)
                self._client = McpClient(
                    {**self._environment, "APPIUM_MCP_TOKEN": token}, self._url
                )
                self._token_due = time.monotonic() + _TOKEN_SECONDS
            return self._client


async def _to_the_end(work: Any) -> None:
    """Cancellation waits for it."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise


def _result(reply: Json) -> Result:
    blocks = reply["content"]
    text = "\n".join(each["text"] for each in blocks if each["type"] == "text")
    images = (Image(each["data"], each["mimeType"]) for each in blocks if each["type"] == "image")
    return Result(text, reply.get("structuredContent"), next(images, None))


def _call_error(error: Json) -> CallError:
    return CallError(
        error["code"],
        error.get("message", ""),
        retryable=error.get("retryable", False),
        retry_after_ms=error.get("retryAfterMs"),
        details=error,
    )
