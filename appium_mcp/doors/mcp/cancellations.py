"""`notifications/cancelled`, which may stop only the sender's own call."""

import asyncio
from typing import Any

import orjson

from appium_mcp.doors.mcp.messages import RequestId
from appium_mcp.toolkit.context import Channel
from appium_mcp_store import Store
from appium_mcp_store.signals import Signals

Key = tuple[str | None, RequestId]
"""The connection's label and the JSON-RPC id."""


class Cancellations:
    """`notifications/cancelled`, which may stop only the sender's own call."""

    def __init__(self, store: Store) -> None:
        self._signals = Signals(store, "cancel-call")
        self._running: dict[Key, dict[asyncio.Task[Any], Channel]] = {}

    async def start(self) -> None:
        await self._signals.listen(lambda text: self._cancel_here(*orjson.loads(text)))

    def add(self, key: Key, task: asyncio.Task[Any], channel: Channel) -> None:
        self._running.setdefault(key, {})[task] = channel

    def remove(self, key: Key, task: asyncio.Task[Any]) -> None:
        calls = self._running[key]
        del calls[task]
        if not calls:
            del self._running[key]

    async def cancel(self, label: str | None, request_id: RequestId, caller: str | None) -> None:
        """A client that authenticates by argument cannot put a credential in a notification.

        Then the label, which only it was told, has to stand in, and only on this replica.
        """
        if caller is None and label is None:
            return
        if (label, request_id) in self._running or caller is None:
            self._cancel_here(label, request_id, caller)
        else:
            await self._signals.send(orjson.dumps([label, request_id, caller]).decode())

    def _cancel_here(self, label: str | None, request_id: RequestId, caller: str | None) -> None:
        for task, channel in self._running.get((label, request_id), {}).items():
            identity = channel.call and channel.call.identity
            if caller is None or (identity and identity.id == caller):
                task.cancel()
