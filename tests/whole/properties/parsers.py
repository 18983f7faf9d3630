"""Each parser of ours as a function of bytes, which may refuse them but never fail.

A coverage-guided fuzzer can drive these as they are, starting from SEEDS.
"""

import json
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from appium_mcp.artifacts.app_urls import allowed_url
from appium_mcp.doors.mcp.messages import check_modern, is_modern, read_message
from appium_mcp_auth.authenticator import bare_credential
from appium_mcp_auth.config import read_config
from appium_mcp_auth.key_record import split_key
from appium_mcp_base.errors import CallError, ConfigError
from appium_mcp_base.http.bodies import ProtocolError, parse_json
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.commands.logs import (
    crashes_in,
    crashes_reported,
    read_lines,
    without_replay,
)
from appium_mcp_devices.inventory.file import parse_inventory
from appium_mcp_devices.screen.locators import interactable_elements
from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.refs import Refs, RefTable
from appium_mcp_devices.screen.rendering import View, snapshot
from appium_mcp_devices.screen.sources.parsing import without_passwords
from appium_mcp_gateway.credentials import calls_without_credential, inject, read_credential
from tests.devices.screen.sources import (
    android,
    band,
    button,
    ios,
    label,
    recycler,
    row,
    view,
    xcui,
)
from tests.support.callers import modern_request
from tests.support.lab import KEYS

BUILDS = "https://builds.example.com/apps/"


def screen(data):
    source = data.decode(errors="replace")
    without_passwords(source)
    with suppress(CallError):
        read = read_screen(source)
        snapshot(read, Refs(RefTable(), read), View(everything=True)).encode()
        interactable_elements(read)


def json_rpc(data):
    head, _, body = data.partition(b"\n")
    names = ("MCP-Protocol-Version", "Mcp-Method", "Mcp-Name")
    headers = dict(zip(names, head.decode(errors="surrogateescape").split(" "), strict=False))
    with suppress(ProtocolError):
        raw = parse_json(body)
        inject(raw, "token", "authToken")
        message = read_message(raw)
        assert not (message and calls_without_credential(raw, "authToken")) or not isinstance(
            message.params.get("arguments"), dict
        )
        if message and is_modern(raw, headers.get(names[0])):
            check_modern(message, headers)


def credentials(data):
    text = data.decode(errors="surrogateescape")
    names = ("authorization", "X-Api-Key", "X-Api-Secret")
    token = read_credential(dict(zip(names, text.split("\n"), strict=False)), names[0])
    split_key(bare_credential(token))
    keys, _, oauth = data.decode(errors="replace").partition("\n")
    read_config({"APPIUM_MCP_AUTH_API_KEYS": keys, "APPIUM_MCP_AUTH_OAUTH": oauth})


def capabilities(data):
    with suppress(ProtocolError, CallError):
        if isinstance(asked := parse_json(data), dict):
            passed_on = Requested.from_caller(asked).passed_on
            assert not passed_on.keys() & {"app", "udid", "systemPort", "options"}


def inventory(data):
    with suppress(ConfigError):
        read = parse_inventory(data, Path("inventory.toml"), {"KEY": "secret"})
        assert len({device.key for device in read.devices}) == len(read.devices)


def log_lines(data):
    texts = data.decode(errors="replace").split("\n")
    entries = [{"timestamp": n * 1000, "message": text} for n, text in enumerate(texts)]
    lines = read_lines(without_replay(entries))
    assert all(len(line.text.splitlines()) <= 1 for line in lines)
    crashes_in(lines)
    crashes_reported(["\n".join(texts)])


def app_url(data):
    if url := allowed_url(data.decode(errors="replace"), [BUILDS]):
        parts = urlsplit(url)
        assert (parts.scheme, parts.hostname) == urlsplit(BUILDS)[:2]
        assert parts.path.split("/")[1] == "apps"
        assert ".." not in parts.path.split("/")


_CALL, _HEADERS = modern_request("tools/call", {"name": "auth_whoami", "arguments": {}})
_SEEDS = {
    screen: [
        android(
            view("EditText", band(0), text="a&#55357;&#56832;", password=True, focused=True),
            recycler(row(200, label("One", 210)), row(300, button("Two", 300, checkable=True))),
        ).replace("&amp;#", "&#"),
        ios(
            xcui("Table", (0, 0, 400, 600), xcui("Cell", (0, 0, 400, 40), label="Row")),
            xcui("Switch", (0, 610, 50, 30), value=1),
            xcui("Alert", (50, 300, 300, 200), xcui("Button", (60, 440, 90, 40), label="OK")),
        ),
        '<html window="0,0,400,800"><body box="0,0,400,800"><label for="a">A</label><input id="a" '
        'type="password" box="0,0,90,20"><select><option selected>B</select><a href=x>C<br></a>',
    ],
    json_rpc: [f"2026-07-28 tools/call =?base64?YXV0aF93aG9hbWk=?=\n{json.dumps(_CALL)}"],
    credentials: [
        "Bearer ak_ci_secret\nak_ci\nsecret",
        json.dumps([{**KEYS[0], "expiresAt": "2030-01-01T00:00:00Z"}, {**KEYS[1], "expiresAt": 1}])
        + '\n{"issuer": "https://login.example.com:443", "audience": "a", "require": {"b": "*"}}',
    ],
    capabilities: [
        '{"appium:options": {"noReset": true, "udid": "a-1", "appPackage": "com.example.demo"}, '
        '"appium:settings[waitForIdleTimeout]": 5, "platformVersion": 14, "language": "fr"}'
    ],
    inventory: [
        '[servers.lab]\nurl = "https://u:${KEY}@[::1]:4723/wd"\nslots = 2\nallow = ["role:qa"]\n'
        '[devices.a]\nserver = "lab"\nplatform = "Android"\nudid = "b"\nreset = ["apps"]\n'
        'capabilities = { "appium:x" = 1 }\nhooks = { restart = ["adb", "{udid}"] }\n'
    ],
    log_lines: [
        "01-02 03:04:05.678  12  12 E AndroidRuntime: FATAL EXCEPTION: main\n"
        "01-02 03:04:05.679  12  12 E AndroidRuntime: Process: com.example.demo, PID: 12\n"
        "01-02 03:04:05.680  12  12 E ActivityManager: ANR in com.example.demo\n"
        "Jan  2 03:04:05 iPhone Demo(UIKit)[12] <Error>: it broke\n"
        "2025-01-02 03:04:05.678 Df Demo[12:34] fine",
        '{"app_name": "Demo", "bundleID": "com.example.demo"}\n{"exception": {"type": "EXC"}}',
    ],
    app_url: [BUILDS + "a/%2e./shop.apk?sig=a%2Fb#c", "HTTPS://builds.example.com:443/apps"],
}
SEEDS = {parser: [text.encode() for text in texts] for parser, texts in _SEEDS.items()}
