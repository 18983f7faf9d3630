"""Small page sources, written as nested calls."""

from xml.sax.saxutils import quoteattr

from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.refs import Refs, RefTable
from appium_mcp_devices.screen.rendering import View, snapshot


def _tag(name, attributes, children):
    written = "".join(
        f" {key}={quoteattr(str(value).lower() if isinstance(value, bool) else str(value))}"
        for key, value in attributes.items()
    )
    return f"<{name}{written}>{''.join(children)}</{name}>"


def view(kind, box, *children, desc="", rid="", **attributes):
    name = f"android.widget.{kind}"
    known = {"class": name, "package": "com.example", "bounds": "[{},{}][{},{}]".format(*box)}
    known |= {"content-desc": desc, "resource-id": rid and f"com.example:id/{rid}"}
    return _tag(name, known | {k.replace("_", "-"): v for k, v in attributes.items()}, children)


def band(top, height=100):
    return (0, top, 1000, top + height)


def label(text, top):
    return view("TextView", (20, top, 600, top + 50), text=text)


def button(text, top, **attributes):
    return view("Button", band(top), text=text, clickable=True, **attributes)


def row(top, *children, **attributes):
    return view("LinearLayout", band(top), *children, clickable=True, **attributes)


def recycler(*rows, box=(0, 200, 1000, 2000)):
    return view("RecyclerView", box, *rows, scrollable=True)


def android(*children, windows=()):
    root = view("FrameLayout", (0, 0, 1000, 2000), *children)
    return _tag("hierarchy", {"width": 1000, "height": 2000}, [root, *windows])


def xcui(kind, box, *children, **attributes):
    name = f"XCUIElementType{kind}"
    known = dict(zip(("x", "y", "width", "height"), box, strict=True)) | {"visible": True}
    if "label" in attributes:
        known["name"] = attributes["label"]
    return _tag(name, {"type": name} | known | attributes, children)


PHONE = (0, 0, 400, 800)


def ios(*children, windows=()):
    window = xcui("Window", PHONE, *children)
    return _tag("AppiumAUT", {}, [xcui("Application", PHONE, window, *windows, label="Example")])


def ios_button(text, top, **attributes):
    return xcui("Button", (20, top, 360, 50), label=text, **attributes)


IOS_KEYBOARD = xcui(
    "Window",
    PHONE,
    xcui(
        "Other",
        (0, 500, 400, 300),
        xcui("Button", (340, 500, 60, 30), label="Done"),
        xcui(
            "Keyboard",
            (0, 530, 400, 270),
            xcui("Key", (0, 540, 40, 50), label="Q"),
            xcui("Button", (0, 650, 50, 50), label="shift"),
            xcui("Button", (300, 720, 100, 50), label="return"),
        ),
    ),
)


def lines(source, table=None, **narrowing):
    screen = read_screen(source)
    return snapshot(screen, Refs(table or RefTable(), screen), View(**narrowing)).split("\n")
