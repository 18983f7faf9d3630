"""The base of every tool's arguments, and the error for those that do not go together."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from appium_mcp_base.errors import CallError, ErrorCode

Name = Annotated[str, Field(min_length=1, max_length=200)]
EMPTY_IS_A_VALUE = object()
"""In a field's `Annotated`: the argument is optional, and "" differs from leaving it out."""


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
