"""What one attempt at a test leaves: its trace, and the zip that holds that with its pictures.

A trace has no secret and no hidden text in it. A video cannot be masked, so it is a file apart.
"""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

MAX_TRACE_BYTES = 16 * 1024**2
_TRACE = "trace.json"

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in the units of its drawing."""
Ending = Literal["passed", "failed", "lost", "interrupted"]


class _Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, frozen=True, defer_build=True
    )


class Part(_Model):
    role: str
    box: Box
    label: str = ""
    value: str = ""
    states: tuple[str, ...] = ()

    def __str__(self) -> str:
        words = [self.role, self.label and f'"{self.label}"', self.value and f"= {self.value}"]
        return " ".join(filter(None, [*words, *(f"[{state}]" for state in self.states)]))


class Drawing(_Model):
    """What was in view on a screen, from the tree that a step read."""

    width: int
    height: int
    parts: tuple[Part, ...]
    title: str = ""
    may_hide_text: bool = False
    """A picture of this screen might show a secret."""


class PlayedCommand(_Model):
    """What came of one command of a flow. It may have made many calls, or none."""

    title: str
    status: Literal["passed", "warned", "skipped", "failed", "unfinished"]
    at: float
    """Seconds into the attempt, as is every time in a trace."""
    seconds: float
    where: str = ""
    depth: int = 0
    message: str = ""
    screen: int | None = None
    """An index of the trace's screens. None if the step read none."""
    target: Box | None = None
    picture: str | None = None
    """A name among the bundle's pictures."""


class LogLine(_Model):
    at: float
    level: str
    text: str


class Failure(_Model):
    message: str
    code: str = ""
    step: int | None = None
    """An index of the trace's steps."""
    nearest: tuple[str, ...] = ()
    crashes: tuple[str, ...] = ()
    snapshot: str = ""
    picture_is_withheld: bool = False


class Trace(_Model):
    test: str
    device: str
    ending: Ending
    seconds: float
    steps: tuple[PlayedCommand, ...] = ()
    steps_left_out: int = 0
    """Of a very long attempt only the last steps are kept."""
    screens: tuple[Drawing, ...] = ()
    last_screen: int | None = None
    """The one that the attempt ended on."""
    log: tuple[LogLine, ...] = ()
    failure: Failure | None = None
    video_at: float | None = None
    """When its video began, if it has one."""

    @property
    def failed_step(self) -> PlayedCommand | None:
        index = self.failure.step if self.failure else None
        return self.steps[index] if index is not None and 0 <= index < len(self.steps) else None

    def screen_of(self, step: PlayedCommand) -> Drawing | None:
        index = step.screen
        return self.screens[index] if index is not None and 0 <= index < len(self.screens) else None


def picture_name(content: bytes) -> str:
    """By its content, so that a picture which many attempts have is kept once in a report."""
    suffix = "png" if content.startswith(b"\x89PNG") else "jpg"
    return f"{hashlib.sha256(content).hexdigest()[:16]}.{suffix}"


@dataclass(frozen=True)
class Bundle:
    trace: Trace
    pictures: dict[str, bytes] = field(default_factory=dict, repr=False)

    def pack(self) -> bytes:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            trace = self.trace.model_dump_json(by_alias=True, exclude_defaults=True)
            archive.writestr(_TRACE, trace, zipfile.ZIP_DEFLATED)
            for name, content in self.pictures.items():
                archive.writestr(name, content)
        return packed.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        """Raises ValueError. It may come from any caller, so nothing grows without a bound."""
        try:
            with zipfile.ZipFile(io.BytesIO(packed)) as archive:
                if (
                    sum(each.file_size for each in archive.infolist())
                    > len(packed) + MAX_TRACE_BYTES
                ):
                    raise ValueError("The evidence is too large once it is unpacked.")
                files = {each.filename: _read(archive, each) for each in archive.infolist()}
            return cls(Trace.model_validate_json(files.pop(_TRACE)), files)
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError) as error:
            raise ValueError(f"The evidence is not a zip with {_TRACE} in it.") from error


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(entry) as file:
        return file.read(entry.file_size)
