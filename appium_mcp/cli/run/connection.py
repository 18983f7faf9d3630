"""A run's connection to the lab, which outlasts the job's token and a restart of the server."""

import asyncio
import math
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import TypeVar

from appium_mcp.client.connection import McpClient
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.terminal import note
from appium_mcp_base.errors import CallError, ErrorCode

_T = TypeVar("_T")
OUTAGE_SECONDS = 120
_TOKEN_SECONDS = 120
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 3


class LastingConnection:
    def __init__(
        self, environment: Mapping[str, str], url: str | None, token_command: str | None
    ) -> None:
        self._environment, self._url, self._token_command = environment, url, token_command
        self._client = McpClient(environment, url)
        self._token_due, self._token_lock = 0.0, threading.Lock()
        self._has_answered = self._is_stopping = False
        self._told_of_outage = False

    @property
    def can_renew_token(self) -> bool:
        return bool(self._token_command)

    def stop_waiting(self) -> None:
        """A run that is told to stop sits out no outage."""
        self._is_stopping = True

    async def send(self, work: Callable[[McpClient], _T], *, repeatable: bool) -> _T:
        """Raises CallError. While the lab is away, it is tried again if it cannot have run, or if
        running twice does no harm."""
        away_since, pause = None, _FIRST_PAUSE_SECONDS
        while True:
            try:
                answer = await self._in_thread(work)
            except CallError as error:
                if error.code != ErrorCode.UNAVAILABLE or not (repeatable or error.retryable):
                    raise
                away_since = away_since or time.monotonic()
                is_too_long = time.monotonic() - away_since > OUTAGE_SECONDS
                if is_too_long or self._is_stopping or not self._has_answered:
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

    def sign_out(self) -> None:
        self._client.end_job_token()

    async def _in_thread(self, work: Callable[[McpClient], _T]) -> _T:
        """In a daemon thread, so that a call that is still waiting does not hold up the exit."""
        future: Future[_T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(self._signed_in()))
                except CallFailed as failed:
                    refusal = CallError.from_json(failed.error)
                    refusal.cause = failed.cause
                    future.set_exception(refusal)
                except UsageError as error:
                    future.set_exception(CallError(ErrorCode.INVALID_ARGUMENTS, str(error)))
                except Exception as error:
                    future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return await asyncio.wrap_future(future)

    def _signed_in(self) -> McpClient:
        with self._token_lock:
            if time.monotonic() >= self._token_due:
                client = self._with_new_token() if self._token_command else self._client
                lasts = client.exchange_job_token() or 0
                renew_in = max(_TOKEN_SECONDS, lasts / 2) if self._token_command else math.inf
                self._client, self._token_due = client, time.monotonic() + renew_in
            return self._client

    def _with_new_token(self) -> McpClient:
        ran = subprocess.run(str(self._token_command), shell=True, stdout=subprocess.PIPE)
        if ran.returncode or not (token := ran.stdout.decode(errors="replace").strip()):
            message = "--token-command failed, or printed no token. Try it by itself."
            raise CallFailed.of(ErrorCode.MISSING_CREDENTIAL, message)
        return McpClient({**self._environment, "APPIUM_MCP_TOKEN": token}, self._url)
