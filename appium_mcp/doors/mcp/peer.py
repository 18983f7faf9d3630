"""What a transport knows of the client behind a message, and what that client can do."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from appium_mcp.doors.mcp.messages import Reply
from appium_mcp.toolkit.context import Channel

APP_TYPE = "text/html;profile=mcp-app"

SHOWS_APPS = "apps"
ASKS_ITS_USER = "asks"

Abilities = frozenset[str]


def abilities_in(client_capabilities: object) -> Abilities:
    found = set()
    match client_capabilities:
        case {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": list(types)}}}:
            found |= {SHOWS_APPS} if APP_TYPE in types else set()
    match client_capabilities:
        case {"elicitation": dict(modes)} if "form" in modes or not modes:
            found.add(ASKS_ITS_USER)
    return frozenset(found)


def greeted_with(raw: object) -> Abilities:
    match raw:
        case {"method": "initialize", "params": {"capabilities": capabilities}}:
            return abilities_in(capabilities)
    return frozenset()


@dataclass(slots=True)
class Peer:
    address: str
    request_id: str
    notify: Callable[[object], None]
    label: str | None = None
    """An unguessable name for the client's connection, which scopes its request ids."""
    abilities: Abilities = frozenset()
    """As its `initialize` said. A transport remembers that from one message to the next."""
    headers: Mapping[str, str] | None = None
    """Of Streamable HTTP, where they must agree with the body."""
    credential: str | None = field(default=None, repr=False)
    """For messages that carry none."""
    channels: list[Channel] = field(default_factory=list)

    def deliver(self, call: "asyncio.Task[Reply | None]") -> None:
        """For a transport whose replies go the way of its notifications."""
        if not call.cancelled() and (reply := call.result()):
            self.notify(reply.body)

    @property
    def wants_cancelling_on_disconnect(self) -> bool:
        return any(channel.cancel_on_disconnect for channel in self.channels)
