"""One request at the WebDriver endpoint: who sent it, its body, and the files in that, which pass
through the lab without being parsed.

Each long run of base64 is set aside, and a short stand-in takes its place while the command is
read and checked. The file goes back in as the command leaves for the driver.
"""

import hashlib
import string
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson
from aiohttp import web

from appium_mcp.doors.webdriver.matching import Matched
from appium_mcp.rules.admission import Permission
from appium_mcp.rules.services import Services
from appium_mcp_base.bounded_json import UnreadableJson, load_json
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.bodies import Body, ProtocolError
from appium_mcp_base.workers import by_size

MAX_COMMAND_BYTES = 2 * 2**20
"""Without its files. The largest libraries that suites run in a page are about half of it."""
MAX_BYTES_WITH_FILES = 96 * 2**20
"""The largest file that may be pushed, in base64."""

FILE_PARAMETERS = {
    "POST appium/device/push_file": ("data",),
    "mobile: pushFile": ("payload",),
    "POST appium/compare_images": ("firstImage", "secondImage"),
    **dict.fromkeys(
        ("POST appium/device/set_clipboard", "mobile: setClipboard", "mobile: setPasteboard"),
        ("content",),
    ),
    # The strategy `-image` has a picture for its selector.
    **dict.fromkeys(
        ("POST element", "POST elements", "POST element/*/element", "POST element/*/elements"),
        ("value",),
    ),
}

_MOST_FILES = 8
_SHORTEST_FILE_BYTES = 64 * 1024
_PIECE_BYTES = 2**20
# Clients escape `/`, `=` and line breaks.
_BASE64 = (string.ascii_letters + string.digits + "+/=-_\\").encode()


def too_large() -> CallError:
    return CallError(
        ErrorCode.TOO_LARGE,
        f"A command may have {MAX_COMMAND_BYTES >> 20} MB, or {MAX_BYTES_WITH_FILES >> 20} MB if "
        "it carries a file in base64, as pushFile does. Send less.",
    )


def may_carry_a_file(matched: Matched) -> bool:
    return matched.name in FILE_PARAMETERS or _is_operators_to_allow(matched)


@dataclass(frozen=True, slots=True)
class CarriedFiles:
    by_stand_in: Mapping[bytes, bytes] = field(default_factory=dict, repr=False)

    def __bool__(self) -> bool:
        return bool(self.by_stand_in)

    def require_in_place(self, matched: Matched, parameters: dict[str, Any]) -> None:
        """Anywhere else, a check would judge the stand-in and the driver get something else."""
        names = parameters if _is_operators_to_allow(matched) else FILE_PARAMETERS.get(matched.name)
        in_place = [parameters.get(name) for name in names or ()]
        written = orjson.dumps(parameters)
        for stand_in in self.by_stand_in:
            if not 0 < in_place.count(stand_in.decode()) == written.count(stand_in):
                raise too_large()

    async def put_back(self, command: bytes) -> bytes:
        pieces = [self.by_stand_in.get(piece, piece) for piece in command.split(b'"')]
        if (size := sum(map(len, pieces))) > MAX_BYTES_WITH_FILES:  # One file, named many times.
            raise too_large()
        return await by_size(size, lambda: b'"'.join(pieces))


def set_files_aside(chunks: Iterable[bytes]) -> tuple[bytes, CarriedFiles]:
    """The command with stand-ins, and its files. For a thread, which it often lets go of."""
    body = b"".join(chunks)
    command, files, at = bytearray(), {}, 0
    while at < len(body):
        if end := body.rfind(b'"', at, at + _SHORTEST_FILE_BYTES) + 1:
            command += body[at:end]
        else:
            end = len(body) if (quote := body.find(b'"', at)) < 0 else quote
            if file := _as_file(memoryview(body)[at:end]):
                digest = hashlib.sha256(file).hexdigest()
                stand_in = f"{len(file)} characters of base64 with SHA-256 {digest}".encode()
                files[stand_in] = file
                command += stand_in
            elif end - at > MAX_COMMAND_BYTES:
                raise too_large()
            else:
                command += body[at:end]
        if len(command) > MAX_COMMAND_BYTES or len(files) > _MOST_FILES:
            raise too_large()
        at = end
    return bytes(command), CarriedFiles(files)


def _as_file(run: memoryview) -> bytes | None:
    if len(run) < _SHORTEST_FILE_BYTES or run[-1] == ord("\\"):  # It would escape the quote.
        return None
    pieces = []
    for start in range(0, len(run), _PIECE_BYTES):
        pieces.append(bytes(run[start : start + _PIECE_BYTES]))
        if pieces[-1].translate(None, _BASE64):
            return None
    return b"".join(pieces)


def _is_operators_to_allow(matched: Matched) -> bool:
    """Such a command is refused, or else goes to the driver unchecked."""
    return matched.decision is None or matched.decision.refused_because is not None


@dataclass(slots=True)
class Visit:
    services: Services
    permission: Callable[[str], Permission]
    """Of the `tool` or `tool.action` that a command is like."""
    request: web.Request
    credential: str | None = field(repr=False)
    address: str
    request_id: str
    body: Body

    def call(self, permission: Permission, command: str) -> Call:
        """Plugins, scopes and the audit log know it as the tool that does the same."""
        what = permission.tool, permission.action, permission.access
        who = self.credential, self.address, self.request_id
        traceparent = self.request.headers.get("traceparent")
        return Call(*what, {}, *who, traceparent, notes={"webdriver": command})

    async def read(self, sender: str, limit: int = MAX_COMMAND_BYTES) -> tuple[bytes, CarriedFiles]:
        """The command, and any files that were too large to leave in it."""
        try:
            chunks = await self.body.chunks(sender, limit)
        except ProtocolError as bad:
            if bad.status == 413:
                raise too_large() from None
            if bad.status == 429:
                raise CallError(ErrorCode.RATE_LIMITED, bad.message, retry_after_ms=1000) from None
            raise CallError(ErrorCode.INVALID_ARGUMENTS, bad.message) from None
        if (size := sum(map(len, chunks))) <= MAX_COMMAND_BYTES:
            return b"".join(chunks), CarriedFiles()
        return await by_size(size, lambda: set_files_aside(chunks))


def json_object(body: bytes) -> dict[str, Any]:
    try:
        parsed = load_json(body or b"{}")
    except UnreadableJson as error:
        message = f"The body {error}. Send a JSON object, of a plain shape."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message) from None
    if not isinstance(parsed, dict):
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "The body must be a JSON object.")
    return parsed
