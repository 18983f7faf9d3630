"""What a handler is given beside its arguments."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from appium_mcp.rules.admission import Permission, identity_of
from appium_mcp.rules.record import Recorded, Step
from appium_mcp.rules.services import Services
from appium_mcp_base.call import Call
from appium_mcp_base.identity import Identity
from appium_mcp_base.result import Result
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session import Session


@dataclass(slots=True)
class Channel:
    """The caller's end of one request, whatever the transport."""

    client_address: str
    request_id: str
    traceparent: str | None = None
    on_progress: Callable[[str], None] | None = None
    cancel_on_disconnect: bool = False
    """Older MCP revisions let a call outlive its connection; a handler may ask otherwise."""
    secret_text: bool = False
    """Whatever is typed is treated as a password, as a person's one-time code should be."""
    exchanges: list[Any] | None = None
    """Where the caller asked for them, what this request sent to Appium and got back, masked."""
    wants_screens: bool = False
    """The caller keeps a trace of its own steps."""
    start_by: float | None = None
    """A call that has not got its session's turn by this time of the loop's clock is refused."""
    call: Call | None = None
    """The call that the request made, once it has reached the dispatcher."""
    by_hand: bool = False
    """A person clicked. What then fails is a slip, and no failure of the session."""
    by_link: bool = False
    """A live link's guest sent it, with the credential of the link's maker."""
    approved: Mapping[str, bool] = field(default_factory=dict)
    """The operations that a person approved for that call and its steps."""
    steps_held_for: Mapping[str, bool] | None = None
    """What one of its steps needed an approval for."""
    arrived_at: float = field(default_factory=time.time)
    """Before any wait for a session's turn."""


class OtherTools(Protocol):
    """What a tool may ask of the dispatcher, which is itself built from the tools."""

    async def call(
        self,
        name: str,
        arguments: dict[str, Any],
        credential: str | None,
        channel: Channel,
        *,
        held: Session | None = None,
    ) -> Result: ...

    def permission(self, tool: str, action: str | None) -> Permission: ...

    def recorded_as(self, tool: str, action: str | None) -> Recorded: ...


@dataclass(slots=True)
class Context:
    call: Call
    channel: Channel
    services: Services
    dispatcher: OtherTools
    session: Session | None = None
    """The session that this call holds."""
    step: Step = field(default_factory=Step.begun)
    """This call in the session's trace. The handler sets its `typed`."""

    @property
    def lab(self) -> Lab:
        return self.services.lab

    @property
    def identity(self) -> Identity:
        return identity_of(self.call)

    @property
    def owner(self) -> Owner:
        return self.services.admission.owner_of(self.identity)

    @property
    def is_admin(self) -> bool:
        return self.services.auth.is_admin(self.identity)

    async def name_of(self, caller: str) -> str | None:
        """A person's name or email. None where the id is all that is known."""
        return await self.services.auth.authenticator.callers.names.find(caller)

    def progress(self, message: str) -> None:
        """Tell the caller how it is going, if it asked to be told."""
        if self.channel.on_progress:
            self.channel.on_progress(message)

    async def keep_file(self, name: str, data: bytes) -> tuple[str, str]:
        """Make it the caller's artifact. Returns the id and a download link."""
        artifacts = self.services.artifacts
        artifact = await artifacts.save(self.owner.id, name, data)
        self.step.artifacts += (artifact.id,)
        return artifact.id, await artifacts.link_to(self.identity, artifact)

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> Result:
        """Call another tool as the same caller, with its own scope check and audit line.

        While this call holds a session, the other must be a session tool, and gets the same one.
        Raises CallError.
        """
        return await self.dispatcher.call(
            name, dict(arguments), self.call.credential, self.channel, held=self.session
        )
