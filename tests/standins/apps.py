"""App files that the simulated phone and the stand-ins both install."""

import io
import plistlib
import struct
import zipfile


def app_file(platform, app_id="com.example.shop"):
    """A file name and its contents. The id must start with com.example."""
    if platform == "android":
        return "shop.apk", unreadable_apk(app_id.encode())
    info = {"CFBundleIdentifier": app_id, "CFBundleSupportedPlatforms": ["iPhoneOS"]}
    info |= {"CFBundleExecutable": "App", "CFBundleVersion": "1"}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as ipa:
        ipa.writestr(zipfile.ZipInfo("Payload/App.app/Info.plist"), plistlib.dumps(info))
    return "shop.ipa", file.getvalue()


def unreadable_apk(manifest):
    """An app whose manifest the lab cannot read, so that only the phone tells which it is."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as apk:
        apk.writestr(zipfile.ZipInfo("AndroidManifest.xml"), manifest + b"\0")
    return file.getvalue()


def apk_with_manifest(app_id="com.example.shop", code=b""):
    """One that says which app it is, and that its launcher starts `.Splash`."""
    launched = ("category", "android.intent.category.LAUNCHER")
    tags = [("manifest", app_id), ("application", ""), ("activity", ".Splash")]
    tags += [("intent-filter", ""), launched]
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as apk:
        apk.writestr(zipfile.ZipInfo("AndroidManifest.xml"), _binary_xml(tags))
        apk.writestr(zipfile.ZipInfo("classes.dex"), code)
    return "shop.apk", file.getvalue()


def _binary_xml(tags):
    """Each tag lies in the one before it. The chunks are those of Android's ResourceTypes.h."""
    space, none = "http://schemas.android.com/apk/res/android", 0xFFFFFFFF
    strings = ["name", "package", "android", space, *(word for tag in tags for word in tag)]
    number = strings.index

    def chunk(kind, header, body=b""):
        return struct.pack("<HHI", kind, 8 + len(header), 8 + len(header + body)) + header + body

    def node(kind, *numbers, rest=b""):
        return chunk(kind, struct.pack("<II", 1, none), struct.pack("<II", *numbers) + rest)

    def opening(tag, value):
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
