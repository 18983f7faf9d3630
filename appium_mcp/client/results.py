"""A tool's result, for a person or for a script."""

import base64
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from appium_mcp.client.errors import CallFailed
from appium_mcp.client.terminal import inert, print_data

# These results have no data, only a first line that scripts have always matched.
_ANCHORS = (
    re.compile(r"[A-Z]+ session created successfully with ID: (?P<sessionId>\S+)"),
    re.compile(r"elementId '(?P<elementId>.*)'"),
)


@dataclass(frozen=True)
class Outcome:
    text: str
    data: dict[str, Any] | None = None
    image: Path | None = None

    def to_json(self) -> dict[str, Any]:
        fields = self.data
        if fields is None:
            fields = {"text": self.text}
            for found in filter(None, (anchor.match(self.text) for anchor in _ANCHORS)):
                fields |= found.groupdict()
        return {**fields, "image": str(self.image)} if self.image else fields

    def show(self, *, as_json: bool, field: str | None) -> None:
        if field:
            value = self._field(field)
            print(inert(value) if isinstance(value, str) and not as_json else json.dumps(value))
        elif as_json:
            print(json.dumps(self.to_json(), indent=2))
        else:
            if self.data is not None and self.text.startswith("{"):
                print_data(self.data)
            elif self.text:
                print(inert(self.text))
            if self.image:
                print(f"Saved {self.image}")

    def _field(self, path: str) -> object:
        value: Any = self.to_json()
        for step in path.split("."):
            try:
                value = value[int(step)] if isinstance(value, list) else value[step]
            except (LookupError, TypeError, ValueError):
                raise CallFailed.of(
                    "no_such_field",
                    f"The call succeeded, but its result has no field {path}: "
                    f"{json.dumps(self.to_json())[:2000]}",
                ) from None
        return value


def read_result(result: dict[str, Any], image_path: Path | None) -> Outcome:
    """Saves its image, if it has one."""
    blocks = result["content"]
    text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    image = next((_save(each, image_path) for each in blocks if each["type"] == "image"), None)
    return Outcome(text, result.get("structuredContent"), image)


def _save(block: dict[str, str], chosen: Path | None) -> Path:
    content = base64.b64decode(block["data"])
    names = _numbered(".jpg" if block["mimeType"] == "image/jpeg" else ".png")
    while True:
        path = chosen or next(names)
        try:
            # Only a file that the user named is ever replaced.
            with path.open("wb" if chosen else "xb") as file:
                file.write(content)
        except FileExistsError:
            continue
        except OSError as error:
            message = f"The call succeeded, but {path} cannot be written: {error.strerror}."
            raise CallFailed.of("not_saved", f"{message} Choose another with --output.") from None
        return path


def _numbered(suffix: str) -> Iterator[Path]:
    return (Path(f"screenshot-{number}{suffix}") for number in itertools.count(1))
