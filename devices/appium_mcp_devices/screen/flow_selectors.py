"""A selector as Maestro's flows write it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel

from appium_mcp_devices.screen.flow_patterns import PatternBudget

STRATEGY = "maestro"
"""The tools' name for it. Their `selector` is then one of these as JSON, or a bare pattern."""

# Maestro takes these in any selector. They ask for nothing that a search does not do anyway: it
# waits for a visible element on a screen at rest, and the engine reads `optional` and `label`.
_ALWAYS_MET = frozenset(
    {"optional", "label", "retryTapIfNoChange", "waitUntilVisible", "waitToSettleTimeoutMs"}
)


def _usable(pattern: str, info: ValidationInfo) -> str:
    """Whoever wants to hear of a bad pattern before it is used validates with a budget."""
    if isinstance(info.context, PatternBudget) and "${" not in pattern:
        info.context.check(pattern)
    return pattern


def _trait_words(value: object) -> object:
    return value.lower().replace("_", "-").split() if isinstance(value, str) else value


Pattern = Annotated[str, AfterValidator(_usable)]
Traits = Annotated[list[Literal["text", "square", "long-text"]], BeforeValidator(_trait_words)]


class FlowSelector(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)

    text: Pattern | None = None
    id: Pattern | None = None
    css: str | None = None
    index: int | None = None
    enabled: bool | None = None
    selected: bool | None = None
    checked: bool | None = None
    focused: bool | None = None
    width: int | None = None
    height: int | None = None
    tolerance: int | None = None
    traits: Traits | None = None
    below: "FlowSelector | None" = None
    above: "FlowSelector | None" = None
    left_of: "FlowSelector | None" = None
    right_of: "FlowSelector | None" = None
    child_of: "FlowSelector | None" = None
    contains_child: "FlowSelector | None" = None
    contains_descendants: "list[FlowSelector] | None" = None

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {"text": given}
        unheeded = _ALWAYS_MET - {field.alias for field in cls.model_fields.values()}
        return {name: value for name, value in given.items() if name not in unheeded}

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if self.is_empty and not getattr(self, "point", None):
            raise ValueError("it names no element: give text, id, a state or a relation")
        # As from an empty variable. Nothing would match it, so assertNotVisible could not fail.
        if self.model_fields_set in ({"text"}, {"id"}) and "" in (self.text, self.id):
            raise ValueError("its text or id is empty, so it names no element")
        return self

    @property
    def is_empty(self) -> bool:
        return all(getattr(self, name) is None for name in FlowSelector.model_fields)

    def parts(self) -> Iterator["FlowSelector"]:
        """Itself, and every selector within it."""
        yield self
        related = (self.below, self.above, self.left_of, self.right_of, self.child_of)
        for each in (*related, self.contains_child, *(self.contains_descendants or ())):
            if each:
                yield from each.parts()

    def to_json(self) -> str:
        own = set(FlowSelector.model_fields)
        return self.model_dump_json(by_alias=True, exclude_none=True, include=own)

    @classmethod
    def from_text(cls, selector: str) -> Self:
        is_json = selector.startswith('{"')
        return cls.model_validate_json(selector) if is_json else cls(text=selector)
