"""The response header in which the server tells the gateway that it denied a call."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from appium_mcp_base.errors import Denial

DENIAL_HEADER = "X-Appium-Mcp-Denial"


class DenialMark(NamedTuple):
    """Set on a JSON reply to one message, or to a batch in which every request was denied."""

    code: str
    retry_after_ms: int | None
    sign_in_for: Sequence[str]


def denial_header(denial: Denial) -> str:
    return orjson.dumps([denial.code, denial.retry_after_ms, denial.sign_in_for]).decode()
