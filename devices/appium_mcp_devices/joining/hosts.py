"""The hosts that have joined, in the store. Every replica mirrors them."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.joining.report import Report
from appium_mcp_store import Store

_FOLDER = "hosts/"


class JoinedHost(BaseModel, frozen=True):
    report: Report
    owner: str
    """The name is this caller's until an admin has the lab forget it."""
    link: str | None
    """Random for each connection, and None while there is none."""
    replica: str
    seen_at: float
    drained: str | None = None
    """Why, if it is."""


class JoinedHosts:
    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self.by_name: dict[str, JoinedHost] = {}
        self.on_change: list[Callable[[str], None]] = []
        self._store = store
        self._clock = clock
        self._watching = False

    async def start(self) -> None:
        if not self._watching:
            await self._store.watch(_FOLDER, self._apply)
            self._watching = True

    async def join(self, report: Report, owner: str, link: str, replica: str) -> None:
        def joined(known: JoinedHost | None) -> JoinedHost:
            if known and known.owner != owner:
                raise CallError(
                    ErrorCode.NOT_ALLOWED,
                    f"The name '{report.name}' is another credential's.",
                    for_agents="Choose one with --name, or have an admin run appium_hosts forget.",
                )
            if known and known.link and known.report.process != report.process:
                raise CallError(
                    ErrorCode.DEVICE_BUSY,
                    f"A host called '{report.name}' is connected. Choose another name with --name.",
                    retryable=True,
                )
            now, drained = self._clock(), known.drained if known else None
            return JoinedHost(
                report=report, owner=owner, link=link, replica=replica, seen_at=now, drained=drained
            )

        await self._change(report.name, joined)

    async def update(self, name: str, link: str, /, **changes: Any) -> None:
        """Unless the host has another link by now."""
        changes["seen_at"] = changes.get("seen_at") or self._clock()
        await self._change(
            name,
            lambda host: host.model_copy(update=changes) if host and host.link == link else host,
        )

    async def set_drained(self, name: str, reason: str | None) -> None:
        await self._change(name, lambda host: host and host.model_copy(update={"drained": reason}))

    async def forget(self, name: str) -> None:
        await self._change(name, lambda _: None)

    async def _change(
        self, name: str, change: Callable[[JoinedHost | None], JoinedHost | None]
    ) -> None:
        key = _FOLDER + name
        while True:
            stored = await self._store.get(key)
            before = None if stored is None else JoinedHost.model_validate_json(stored)
            if (after := change(before)) is before:
                return
            text = after.model_dump_json(exclude_defaults=True) if after else None
            if await self._store.commit({key: text}, expect={key: stored}):
                return

    def _apply(self, key: str, text: str | None) -> None:
        name = key.removeprefix(_FOLDER)
        if text is None:
            self.by_name.pop(name, None)
        else:
            self.by_name[name] = JoinedHost.model_validate_json(text)
        for listener in self.on_change:
            listener(name)


async def stored_hosts(store: Store) -> list[JoinedHost]:
    stored = await store.scan(_FOLDER)
    return [JoinedHost.model_validate_json(text) for _, text in sorted(stored.items())]
