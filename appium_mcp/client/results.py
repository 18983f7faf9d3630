"""A tool's result, for a person or for a script."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from appium_mcp.client.connection import Reply
from appium_mcp.client.errors import CallFailed
from appium_mcp.client.terminal import inert, print_data


@dataclass(frozen=True)
class Outcome:
    reply: Reply
    image: Path | None = None

    def to_json(self) -> dict[str, Any]:
        fields = self.reply.data or {"text": self.reply.text}
        if not self.reply.data and (element := (self.reply.told_facts or {}).get("element_id")):
            fields["elementId"] = element
        return {**fields, "image": str(self.image)} if self.image else fields

    def show(self, *, as_json: bool, field: str | None) -> None:
        if field:
            value = self._field(field)
            print(inert(value) if isinstance(value, str) and not as_json else json.dumps(value))
        elif as_json:
            print(json.dumps(self.to_json(), indent=2))
        else:
            if self.reply.data and self.reply.text.startswith("{"):
                print_data(self.reply.data)
            elif self.reply.text:
                print(inert(self.reply.text))
            if self.image:
                print(f"Saved {self.image}")

    def _field(self, path: str) -> object:
        value: Any = self.to_json()
        for step in path.split("."):
            try:
                value = value[int(step)] if isinstance(value, list) else value[step]
            except (LookupError, TypeError, ValueError):
                raise CallFailed(
                    "no_such_field",
                    f"The call succeeded, but its result has no field {path}: "
                    f"{json.dumps(self.to_json())[:2000]}",
                ) from None
        return value


def save_image(reply: Reply, chosen: Path | None) -> Path | None:
    if reply.image is None:
        return None
    names = _numbered(".jpg" if reply.image_type == "image/jpeg" else ".png")
    while True:
        path = chosen or next(names)
        try:
            # Only a file that the user named is ever replaced.
            with path.open("wb" if chosen else "xb") as file:
                file.write(reply.image)
        except FileExistsError:
            continue
        except OSError as error:
            message = f"The call succeeded, but {path} cannot be written: {error.strerror}."
            raise CallFailed("not_saved", f"{message} Choose another with --output.") from None
        return path


def _numbered(suffix: str) -> Iterator[Path]:
    return (Path(f"screenshot-{number}{suffix}") for number in itertools.count(1))
