"""YAML as text, lists and mappings that know their lines, and that cannot grow without bound.

No scalar is given a type here, so `yes` and `007` stay as they were written.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

MAX_DEPTH = 60
MAX_SIZE = 2_000_000
"""Characters, once every alias has been written out."""
_VALUE_SIZE = 10
_LABEL_KEYS = ("text", "tapOn", "assertVisible", "assertNotVisible", "visible", "notVisible")
_NUMBER_SIGN = re.compile(r" #\d")


class FlowError(Exception):
    """A flow cannot be read. Each problem starts with its file and line."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class YamlList(list[Any]):
    def __init__(self) -> None:
        self.lines: list[int] = []


class YamlMapping(dict[str, Any]):
    def __init__(self) -> None:
        self.lines: dict[str, int] = {}
        self.repeated: list[str] = []
        self.unquoted: set[str] = set()
        """The keys whose values YAML would give a type, such as `true` but not `"true"`."""

    def drop_blanks(self) -> None:
        for key in [key for key, value in self.items() if value is None]:
            del self[key]


def read_documents(content: bytes, file: str, max_size: int = MAX_SIZE) -> list[Any]:
    """Those that are not empty. A key with no value has None."""
    builder = _Builder(content, file, max_size)
    try:
        return [document for document in builder.documents() if document is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = _advice(content.splitlines()[max(line - 2, 0) : line])
        raise FlowError(f"{file}:{line}: This is not YAML: {error.problem}. {advice}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise FlowError(f"{file}:{line}: {error.reason}. Save it as plain UTF-8 text.") from None


def _advice(lines: list[bytes]) -> str:
    """For what pasting brings along, which the parser may notice only a line later."""
    if any("\N{NO-BREAK SPACE}".encode() in line for line in lines):
        return "Replace the no-break space in this line, or the one before, with a plain one."
    if any(line.startswith(b"```") for line in lines):
        return "Delete the ``` lines around the flow."
    before, at = (b"", b"", *lines)[-2:]
    if (bare := re.fullmatch(rb"\s*- (\w{1,40})\s*", before)) and at.startswith(b" "):
        return f"Put a colon after {bare[1].decode()}, since options follow it."
    if at.startswith(b"- ") and re.match(rb"\w+: \S", before):
        return "Put a line `---` between the header and the commands."
    return "Indent with spaces, not tabs, and quote text that has a colon or starts with a symbol."


class _Builder:
    def __init__(self, content: bytes, file: str, max_size: int) -> None:
        # Only libyaml's parser takes a tab in unquoted text.
        self._events = yaml.parse(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self._file, self._max_size = file, max_size
        self._lines = content.decode(errors="replace").split("\n") if b" #" in content else []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = self._deepest = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._value(event, 0)

    def _value(self, event: Any, depth: int) -> Any:
        size_before, deepest_before, self._deepest = self._size, self._deepest, 0
        value: Any
        if (tag := getattr(event, "tag", None)) and tag.startswith("!"):
            raise self._error(event, f"YAML drops {tag[:80]} as a tag. Put the text in quotes.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} names no anchor that ends before it.")
            value, size, height = self._anchors[event.anchor]
            self._grow(event, size, depth + height)
        else:
            self._grow(event, _VALUE_SIZE + len(getattr(event, "value", "")), depth)
            if isinstance(event, yaml.ScalarEvent):
                value = event.value if event.value or event.style else None
            elif isinstance(event, yaml.SequenceStartEvent):
                value = self._list(depth + 1)
            else:
                value = self._mapping(depth + 1)
            if event.anchor:
                self._anchors[event.anchor] = value, self._size - size_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _list(self, depth: int) -> YamlList:
        items = YamlList()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.lines.append(_line(event))
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> YamlMapping:
        mapping = YamlMapping()
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._value(event, depth)
            value = self._value(start := next(self._events), depth)
            if not isinstance(key, str):
                raise self._error(event, "A key must be text. Quote a value that starts with {.")
            if key == "<<" and isinstance(value, YamlMapping):
                for name in value:
                    mapping.setdefault(name, value[name])
                    mapping.lines.setdefault(name, value.lines[name])
                continue
            if isinstance(start, yaml.ScalarEvent) and not start.style:
                mapping.unquoted.add(key)
                if key in _LABEL_KEYS and value:
                    self._require_whole(start)
            if key in mapping:
                mapping.repeated.append(key)
            mapping[key], mapping.lines[key] = value, _line(event)
        return mapping

    def _require_whole(self, label: Any) -> None:
        """YAML cuts `Order #12` to `Order`, whose absence then says nothing of that order."""
        end = label.end_mark
        if end.line < len(self._lines) and _NUMBER_SIGN.match(self._lines[end.line], end.column):
            problem = (
                "YAML drops the # and what follows. Quote the text, or write `# ` for a comment."
            )
            raise self._error(label, problem)

    def _grow(self, event: Any, size: int, depth: int) -> None:
        self._size, self._deepest = self._size + size, depth
        if self._size > self._max_size:
            raise self._error(event, "With its aliases written out, this is too large. Split it.")
        if depth > MAX_DEPTH:
            raise self._error(event, f"This is nested over {MAX_DEPTH} deep. Flatten it.")

    def _error(self, event: Any, problem: str) -> FlowError:
        return FlowError(f"{self._file}:{_line(event)}: {problem}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
