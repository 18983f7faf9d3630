"""What a program outside this project can have been written against, a line each.

To add what is new to the list at a release: `python -m tests.whole.compatibility.surface`.
Of Python's names it adds only those that the manual shows.
"""

import asyncio
import dataclasses
import importlib
import inspect
import re
import tempfile
from pathlib import Path

from appium_mcp.cli import build_app
from appium_mcp.settings import Settings
from tests.support.lab import running_lab
from tests.support.programs import ROOT

RELEASED = Path(__file__).with_name("released.txt")
PACKAGES = ("", "_auth", "_devices", "_store")
DEMO = {"id": "com.example.demo"}
TITLE = {"strategy": "accessibility id", "selector": "title"}
FILE = {"remotePath": "/sdcard/a.txt"}
CALLS = [
    ("session_management", {"action": "create", "device": "android-0"}),
    ("session_management", {"action": "list"}),
    ("snapshot", {}),
    ("find_element", TITLE),
    ("get_text", TITLE),
    ("get_element_attribute", {**TITLE, "attribute": "enabled"}),
    ("set_value", {"strategy": "text", "selector": "Username", "text": "first"}),
    ("set_value", {"strategy": "text", "selector": "Username", "text": "", "clear": True}),
    ("wait", {"strategy": "text", "selector": "Sign in"}),
    ("wait", {"strategy": "text", "selector": "Welcome", "state": "gone"}),
    *(("gesture", {"action": action, **TITLE}) for action in ("tap", "double_tap", "long_press")),
    *(("gesture", {"action": action, "direction": "up"}) for action in ("scroll", "swipe")),
    ("gesture", {"action": "pinch_zoom", "scale": 2}),
    ("gesture", {"action": "scroll_to_element", **TITLE}),
    ("drag_and_drop", {"sourceX": 1, "sourceY": 1, "targetX": 90, "targetY": 90}),
    ("get_window_size", {}),
    ("orientation", {"action": "get"}),
    ("orientation", {"action": "set", "orientation": "PORTRAIT"}),
    ("context", {"action": "list"}),
    ("mobile_clipboard", {"action": "set", "content": "words"}),
    ("mobile_clipboard", {"action": "get"}),
    ("mobile_keyboard", {"action": "hide"}),
    ("mobile_keyboard", {"action": "is_shown"}),
    ("mobile_press_key", {"key": "VOLUME_UP"}),
    ("geolocation", {"action": "set", "latitude": 1, "longitude": 2}),
    ("geolocation", {"action": "get"}),
    ("geolocation", {"action": "reset"}),
    ("mobile_file", {"action": "push", **FILE, "payloadBase64": "YQ=="}),
    *(("mobile_device_control", {"action": action}) for action in ("lock", "unlock")),
    ("mobile_device_info", {"action": "battery"}),
    *(
        ("app_lifecycle", {"action": action, **DEMO})
        for action in ("is_installed", "query_state", "terminate", "activate", "clear")
    ),
    ("app_lifecycle", {"action": "deep_link", "url": "demo://a"}),
    ("app_lifecycle", {"action": "uninstall", "id": "com.example.notes"}),
    ("screen_recording", {"action": "start"}),
    ("gesture", {"action": "back"}),
    ("session_management", {"action": "delete"}),
]


def python_names():
    for package in (importlib.import_module(f"appium_mcp{suffix}") for suffix in PACKAGES):
        for name in package.__all__:
            exported, path = getattr(package, name), f"python {package.__name__}.{name}"
            yield from _with_parameters(path, exported)
            members = vars(exported) if inspect.isclass(exported) else {}
            for member in (each for each in members if not each.startswith(("_", "model_"))):
                yield from _with_parameters(f"{path}.{member}", getattr(exported, member))
            if dataclasses.is_dataclass(exported):
                yield from (f"{path}.{field.name}" for field in dataclasses.fields(exported))


def _with_parameters(path, function):
    yield path
    if inspect.isfunction(function) or (inspect.isclass(function) and "__init__" in vars(function)):
        yield from (f"{path}({name})" for name in inspect.signature(function).parameters)


def commands(app=None, path="command"):
    app = app or build_app()
    for name in (each for each in app if not each.startswith("-")):
        command, words = app[name], f"{path} {name}"
        yield words
        if command.default_command:
            arguments = command.assemble_argument_collection()
            flags = (flag for each in arguments for flag in each.names if flag.startswith("-"))
            yield from (f"{words} {flag}" for flag in flags)
        yield from commands(command, words)


def variables():
    yield from (f"setting {name}" for name in Settings.model_fields)
    named = re.findall(r"^#? ?([A-Z][A-Z_]+)=", (ROOT / ".env.example").read_text(), re.MULTILINE)
    yield from (f"variable {name}" for name in named)


async def tools_routes_and_replies(folder):
    async with running_lab(folder) as lab:
        lines = [
            f"route {route.method} {route.resource.canonical}"
            for route in lab.server.app.router.routes()
        ]
        for tool in await lab.caller("admin").tools():
            lines.append(path := f"tool {tool['name']}")
            for name, schema in tool["inputSchema"]["properties"].items():
                lines += [f"{path} {name}", *(f"{path} {name}={v}" for v in schema.get("enum", ()))]
        caller = lab.caller()
        for tool, arguments in CALLS:
            reply = re.sub(
                r"[0-9a-f]{8}-[0-9a-f-]{27}",
                "<id>",
                (await caller.call(f"appium_{tool}", **arguments)).text,
            )
            what = f"reply appium_{tool} {arguments.get('action', '')}".strip()
            lines += (f"{what}: {line}" for line in reply.splitlines())
        return lines


async def surface(folder):
    return {*python_names(), *commands(), *variables(), *await tools_routes_and_replies(folder)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        now = asyncio.run(surface(Path(temporary)))
    pages = (ROOT / "docs/library.md", ROOT / "examples/plugin.py")
    shown = {word for page in pages for word in re.findall(r"\w+", page.read_text())}
    now -= {line for line in python_names() if not shown.issuperset(re.findall(r"\w+", line)[2:])}
    earlier = RELEASED.read_text().splitlines() if RELEASED.exists() else []
    RELEASED.write_text("".join(f"{line}\n" for line in sorted({*earlier, *now})))
