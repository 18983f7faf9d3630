"""What an operation says about itself, so that its calls can be recorded."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from pydantic import ValidationError

from appium_mcp.rules.record.trace import Step
from appium_mcp.rules.record.typed_steps import Find, MobileCommand, TypedStep, Unrepeatable


@dataclass(frozen=True, slots=True)
class Recorded:
    typed: Callable[[Step], TypedStep | None] | None = None
    """Makes the typed step of a call that succeeded. It runs at the flush, not in the call."""
    arguments: Sequence[str] = ()
    """Those that the trace may keep. Any other might be a secret: typed text, a link, a file."""
    is_implied: Callable[[Step], bool] = lambda _: False
    """Whether an exported test does it anyway, and so needs no step for it."""

    @classmethod
    def as_step(cls, kind: type[TypedStep], *arguments: str, **fields: object) -> Self:
        """Its fields are these, the kept arguments of the same names, and what was touched."""

        def typed(step: Step) -> TypedStep:
            return kind.of(step.arguments, target=step.target, strokes=step.strokes, **fields)

        return cls(typed, arguments)

    @classmethod
    def as_mobile_command(cls, method: str, *arguments: str, **defaults: object) -> Self:
        """For an operation that passes these arguments on under their own names."""
        return cls(
            lambda step: MobileCommand(method=method, arguments=defaults | step.arguments),
            (*arguments, *defaults),
        )

    def typed_step(self, step: Step) -> TypedStep | None:
        """None for a call that failed or only looked."""
        if step.error or self.is_implied(step):
            return None
        with suppress(ValidationError):  # An uploaded trace may hold anything.
            if self.typed and (typed := self.typed(step)):
                return typed
        if not step.read:
            return Unrepeatable(target=step.target)
        return Find(target=step.target) if step.locator or step.focused else None


BY_NAME_ONLY = Recorded()
EVIDENCE = Recorded(is_implied=lambda _: True)
"""For what only gathers something to look at afterwards, such as a video."""
