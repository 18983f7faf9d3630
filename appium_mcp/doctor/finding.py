"""The outcome of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed"]
    message: str
    remedy: str | None = None
    """None where all is well, or where the message holds the remedy itself."""
