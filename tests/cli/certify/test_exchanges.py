"""A call's exchanges with Appium, which its caller may ask to have back."""

import json

import pytest
from aiohttp import web

from appium_mcp_devices.webdriver.bug_reports import MAX_EXCHANGES, anonymised


async def exchanges(caller, tool, *, asked=True, **arguments):
    meta = {"appiumExchanges": True} if asked else {}
    answer = await caller.request(
        "tools/call", {"name": tool, "arguments": arguments, "_meta": meta}
    )
    return answer["result"]["_meta"].get("appiumExchanges")


async def test_only_the_owner_gets_them_and_only_by_asking(driving):
    size, session = "appium_get_window_size", {"sessionId": driving.session_id}
    told = await exchanges(driving.caller, size, **session)
    assert "GET /window/rect" in [each["request"] for each in told]
    assert await exchanges(driving.caller, size, asked=False) is None
    for other in ("second", "admin"):
        assert await exchanges(driving.lab.caller(other), size, **session) is None


async def test_a_password_leaves_not_even_its_length(driving):
    target = {"strategy": "accessibility id", "selector": "password"}
    password = "sesame" * 15
    told = await exchanges(driving.caller, "appium_set_value", **target, text=password)
    told += await exchanges(driving.caller, "appium_get_page_source")
    assert driving.phone.app.password == password
    assert "(withheld)" in [each["sent"] for each in told]
    assert "sesame" not in json.dumps(told)
    assert "x" * len(password) not in json.dumps(told)


async def test_a_refusal_keeps_its_words_but_no_serial_address_or_quotation(driving):
    said = f"Lost {driving.phone.udid} at 10.0.0.7:5555 while it set 'Ann's diary' on screen"

    async def refuse(received):
        error = {"error": "unknown error", "message": said}
        return web.json_response({"value": error}, status=500)

    driving.lab.appium.intercept = refuse
    told, *_ = await exchanges(driving.caller, "appium_driver_settings", action="get")
    assert told["message"] == "Lost … at … while it set … on screen"


async def test_a_long_call_is_cut_short(driving):
    target = {"strategy": "accessibility id", "selector": "username"}
    steps = [{"tool": "appium_set_value", "arguments": {**target, "text": "a", "clear": True}}] * 50
    told = await exchanges(driving.caller, "appium_batch", steps=steps)
    assert len(told) == MAX_EXCHANGES + 1
    assert told[-1] == {"request": "(the rest of this call is left out)"}


@pytest.mark.parametrize(
    ("value", "left"),
    [
        ({"com.bank.app": {"name": "My bank"}}, {"key 0": {"name": "xx xxxx"}}),
        ({"latitude": 48.1, "x": 7}, {"latitude": "(withheld)", "x": 7}),
        ("A" * 5000, "(5000 characters)"),
        (
            '<?xml ?><a text="1 &gt; 0" x="3" on="true">Ann</a>',
            '<?xml ?><a text="x xxxx x" x="3" on="true">xxx</a>',
        ),
    ],
)
def test_masking_keeps_the_shape(value, left):
    assert anonymised(value) == left
