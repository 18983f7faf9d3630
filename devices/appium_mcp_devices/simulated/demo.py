"""The app that every simulated phone starts in, which has a sign-in form, and its files."""

import io
import plistlib
import struct
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace

from appium_mcp_devices.simulated.app import App
from appium_mcp_devices.simulated.views import Frame, Kind, View, row_list

APP_ID = "com.example.demo"
LIST_TOP = 230


@dataclass(slots=True, unsafe_hash=True)
class DemoApp(App):
    username: str = ""
    password: str = ""
    error: str = ""
    signed_in: bool = False
    switch_on: bool = False
    row_count: int = 40

    @property
    def shown_page(self) -> str:
        return "welcome" if self.signed_in else "sign-in"

    def layout(self, frame: Frame) -> tuple[View, ...]:
        def line(kind: Kind, name: str, top: int, text: str, hint: str = "") -> View:
            return View(kind, name, frame.line(top), text, hint, named=True)

        if not self.signed_in:
            return (
                line("label", "title", 50, "Demo"),
                line("field", "username", 95, self.username, "Username"),
                line("secret", "password", 140, "•" * len(self.password), "Password"),
                line("button", "sign-in", 185, "Sign in"),
                *([line("label", "error", 230, self.error)] if self.error else []),
                line("button", "help", frame.window.height - 70, "Need help?"),
            )
        titles = [f"Item {number}" for number in range(1, self.row_count + 1)]
        return (
            line("label", "greeting", 50, f"Welcome, {self.username}"),
            replace(line("switch", "notifications", 95, "Notifications"), checked=self.switch_on),
            line("button", "show-alert", 140, "Show alert"),
            line("button", "sign-out", 185, "Sign out"),
            row_list(frame.below(LIST_TOP), titles, self.scrolled, named=True),
        )

    def press(self, name: str) -> None:
        match name:
            case "sign-in":
                self.signed_in = bool(self.username and self.password)
                self.error = "" if self.signed_in else "Enter a username and a password"
                self.give_focus(None)
            case "sign-out":
                self.username = self.password = ""
                self.signed_in, self.scrolled = False, 0
            case "notifications":
                self.switch_on = not self.switch_on
            case "show-alert":
                self.alert = True
            case "button1" | "button2":
                self.alert = False


def demo_builds() -> dict[str, bytes]:
    """By their names. A simulated phone installs them. They hold no code for a real one."""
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
