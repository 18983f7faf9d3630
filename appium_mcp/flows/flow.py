"""A flow once it has been read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

_LONGEST_TITLE = 200
_NOT_IN_TITLES = ("commands", "env", "optional", "label")


@dataclass(frozen=True)
class Step:
    command: str
    options: dict[str, Any]
    """As written, `${…}` included."""
    title: str
    file: str
    line: int
    folder: Path | None = None
    """What the paths in its options are relative to."""
    body: "Flow | None" = None
    script: str | None = None
    app_id: str | None = None
    """That of the flow which has it."""

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Flow:
    steps: list[Step]
    name: str = ""
    file: str = ""
    tags: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    properties: dict[str, str] = field(default_factory=dict)
    on_start: list[Step] = field(default_factory=list)
    on_complete: list[Step] = field(default_factory=list)
    reads_web_views: bool = False

    @property
    def own_steps(self) -> list[Step]:
        return [*self.on_start, *self.steps, *self.on_complete]

    @cached_property
    def size(self) -> int:
        """Its steps, with those of an included flow as often as it is included."""
        return sum(1 + (step.body.size if step.body else 0) for step in self.own_steps)

    def every_step(self) -> Iterator[Step]:
        for step in self.own_steps:
            yield step
            if step.body:
                yield from step.body.every_step()


def title_of(command: str, given: object) -> str:
    """As it was written, so that no variable's value gets into a report this way."""
    if isinstance(given, dict):
        if isinstance(label := given.get("label"), str):
            return label[:_LONGEST_TITLE]
        given = {name: value for name, value in given.items() if name not in _NOT_IN_TITLES}
    written = " ".join(_inline(given or "").removeprefix("{").split())
    title = f"{command} {written.removesuffix('}') if isinstance(given, dict) else written}".strip()
    return title if len(title) <= _LONGEST_TITLE else f"{title[:_LONGEST_TITLE]}…"


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_inline(each)}" for name, each in value.items()) + "}"
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, list) else str(value)
