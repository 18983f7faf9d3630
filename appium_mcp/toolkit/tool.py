"""A tool is a record. Schemas, the reference and the catalogue-wide tests derive from it."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from appium_mcp.rules.record import BY_NAME_ONLY, Recorded
from appium_mcp.rules.services import Services
from appium_mcp.toolkit.context import Context
from appium_mcp_base.call import Access
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.hooks import Hooks
from appium_mcp_base.identity import Identity
from appium_mcp_base.result import Result
from appium_mcp_devices.session import Session

Name = Annotated[str, Field(min_length=1, max_length=200)]
EMPTY_IS_A_VALUE = object()
"""In a field's `Annotated`: the argument is optional, and "" differs from leaving it out."""
Affects = Callable[[Context, Any], Awaitable[dict[str, str]]]
"""What the arguments stand for just now. An approver is shown it, and approves no other."""


def _wire_name(field: str) -> str:
    return to_camel(field).replace("Uuid", "UUID")


class Arguments(BaseModel):
    """Fields are snake_case here and camelCase on the wire; `element_uuid` is `elementUUID`.

    Leave out `action`, `sessionId`, `observe`, `async`, `idempotencyKey` and the credential: the
    tool's operations decide which of those it takes.
    """

    model_config = ConfigDict(
        alias_generator=_wire_name,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    def planned_calls(self) -> Iterable[tuple[str, dict[str, Any]]]:
        """Each tool that it is known to call, with its arguments. Approval is asked for first."""
        return ()


def invalid(problem: str) -> CallError:
    return CallError(
        ErrorCode.INVALID_ARGUMENTS, f"{problem}.", for_agents="Correct it and call again."
    )


@dataclass(frozen=True, slots=True)
class Operation:
    """One thing that a tool does. Build it with `on_session` or `standalone`."""

    handler: Callable[..., Awaitable[Result]]
    access: Access
    on_session: bool
    needs: Sequence[str] = ()
    takes: Sequence[str] = ()
    observable: bool = False
    as_task: bool = False
    checks_ownership: bool = False
    recorded: Recorded = BY_NAME_ONLY
    destructive: bool = False
    """It can remove something that cannot be brought back."""
    affects: Affects | None = None


def on_session(
    handler: Callable[[Context, Session, Any], Awaitable[Result]],
    access: Access,
    *,
    needs: Sequence[str] = (),
    takes: Sequence[str] = (),
    observable: bool = False,
    as_task: bool = False,
    recorded: Recorded = BY_NAME_ONLY,
    destructive: bool = False,
) -> Operation:
    """The handler is given the caller's own session, and has it to itself until it returns.

    In a tool with actions, `needs` and `takes` are this action's required and optional arguments,
    by their wire names; any other is refused. `observable` adds the argument `observe`, and
    `as_task` adds `async` and `idempotencyKey`. `recorded` says what the session's trace keeps.
    """
    return Operation(
        handler, access, True, needs, takes, observable, as_task, False, recorded, destructive
    )


def standalone(
    handler: Callable[[Context, Any], Awaitable[Result]],
    access: Access,
    *,
    needs: Sequence[str] = (),
    takes: Sequence[str] = (),
    checks_ownership: bool = False,
    destructive: bool = False,
    affects: Affects | None = None,
) -> Operation:
    """The handler is given no session.

    A session id among its arguments must still be the caller's, unless `checks_ownership` leaves
    that to the handler.
    """
    return Operation(
        handler,
        access,
        False,
        needs,
        takes,
        checks_ownership=checks_ownership,
        destructive=destructive,
        affects=affects,
    )


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[Arguments]
    does: Operation | Mapping[str, Operation]
    """One operation, or one for each value of the argument `action`."""
    toolsets: Sequence[str] = ("plugins",)
    writes: bool = False
    """It is not read-only although read access admits it, as when it calls other tools."""
    listed_to: Callable[[Services, Identity | None], bool] | None = None
    """Some clients take only 40 tools. None stands for a listing asked for with no credential.
    A tool that is not listed can be called all the same, and says so if it cannot work."""

    @cached_property
    def operations(self) -> Mapping[str | None, Operation]:
        if isinstance(self.does, Operation):
            return {None: self.does}
        return dict(self.does.items())


class Plugin(Hooks):
    """Override `before_call` and `after_call`, list `tools`, or both.

    A plugin's tools get the same credential, scope and ownership checks as the server's own.
    """

    tools: Sequence[Tool] = ()
