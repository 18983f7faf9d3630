"""Reading a `sync:` stream for the files that it pushes, as adb's SYNC.TXT gives it."""

import struct

from appium_mcp_devices.adb.packets import Malformed

_REQUEST = struct.Struct("<4sI")
_WITH_A_PATH = (b"SEND", b"RECV", b"STAT", b"LIST", b"STA2", b"LST2", b"LIS2")
_LONGEST_PATH, _LONGEST_DATA = 1024, 64 * 1024


class Pushes:
    """Fed what the developer sends, in whatever pieces it comes."""

    def __init__(self) -> None:
        self._unread, self._to_skip = b"", 0

    def paths_in(self, data: bytes) -> list[str]:
        """Raises Malformed, since a push that could not be read would be left on the phone."""
        data = self._unread + data if self._unread else data
        at, paths = self._to_skip, []
        while at + _REQUEST.size <= len(data):
            kind, length = _REQUEST.unpack_from(data, at)
            end = at + _REQUEST.size + (0 if kind in (b"DONE", b"QUIT") else length)
            if kind in _WITH_A_PATH and length <= _LONGEST_PATH:
                if end > len(data):
                    break
                if kind == b"SEND":  # Its mode follows a comma.
                    path = data[at + _REQUEST.size : end].rpartition(b",")[0]
                    paths.append(path.decode(errors="replace"))
            elif kind not in (b"DONE", b"QUIT") and (kind != b"DATA" or length > _LONGEST_DATA):
                raise Malformed("a file transfer that it cannot read")
            at = end
        self._unread, self._to_skip = data[at:], max(0, at - len(data))
        return paths
