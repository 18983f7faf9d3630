"""Files of the demo app, which a simulated phone installs. They hold no code for a real one."""

import io
import plistlib
import struct
import zipfile
from collections.abc import Sequence

from appium_mcp_devices.simulated.demo import APP_ID


def demo_builds() -> dict[str, bytes]:
    """By their names."""
    manifest = binary_xml([("manifest", APP_ID), ("application", "")])
    info = plistlib.dumps({"CFBundleIdentifier": APP_ID, "CFBundleVersion": "1"})
    return {
        "demo.apk": _zipped("AndroidManifest.xml", manifest),
        "demo.ipa": _zipped("Payload/Demo.app/Info.plist", info),
    }


def _zipped(name: str, content: bytes) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def binary_xml(tags: Sequence[tuple[str, str]]) -> bytes:
    """Each tag lies in the one before it. The chunks are those of Android's ResourceTypes.h."""
    space, none = "http://schemas.android.com/apk/res/android", 0xFFFFFFFF
    strings = ["name", "package", "android", space, *(word for tag in tags for word in tag)]
    number = strings.index

    def chunk(kind: int, header: bytes, body: bytes = b"") -> bytes:
        return struct.pack("<HHI", kind, 8 + len(header), 8 + len(header + body)) + header + body

    def node(kind: int, *numbers: int, rest: bytes = b"") -> bytes:
        return chunk(kind, struct.pack("<II", 1, none), struct.pack("<II", *numbers) + rest)

    def opening(tag: str, value: str) -> bytes:
        name = (none, number("package")) if tag == "manifest" else (number(space), number("name"))
        attribute = struct.pack("<IIIHBBI", *name, number(value), 8, 0, 3, number(value))
        counts = struct.pack("<6H", 20, 20, bool(value), 0, 0, 0)
        return node(0x102, none, number(tag), rest=counts + attribute * bool(value))

    texts = [bytes([len(each)] * 2) + each.encode() + b"\0" for each in strings]
    starts = b"".join(struct.pack("<I", len(b"".join(texts[:n]))) for n in range(len(texts)))
    pool = starts + b"".join(texts)
    sizes = struct.pack("<5I", len(texts), 0, 0x100, 28 + len(starts), 0)
    parts = [chunk(1, sizes, pool + bytes(-len(pool) % 4)), node(0x100, 2, 3)]
    parts += [opening(*tag) for tag in tags]
    parts += [node(0x103, none, number(tag)) for tag, _ in reversed(tags)]
    return chunk(3, b"", b"".join([*parts, node(0x101, 2, 3)]))
