"""A run's connection to the lab, which outlasts the job's token and a restart of the server."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from appium_mcp.client.connection import McpClient
from appium_mcp.client.errors import UsageError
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
        self._token_due, self._token_lock = 0.0, asyncio.Lock()
        self._has_answered = self._is_stopping = False
        self._told_of_outage = False

    @property
    def can_renew_token(self) -> bool:
        return bool(self._token_command)

    def stop_waiting(self) -> None:
        """A run that is told to stop sits out no outage."""
        self._is_stopping = True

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

    async def sign_out(self) -> None:
        await self._client.end_job_token()

    async def _signed_in(self) -> McpClient:
        async with self._token_lock:
            if time.monotonic() >= self._token_due:
                command = self._token_command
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
        return McpClient({**self._environment, "APPIUM_MCP_TOKEN": token}, self._url)
