"""Every bound that an argument declares holds exactly, and no argument can be made to cost much."""

import resource
import sys

import aiohttp
import psutil
import pytest
from pydantic import TypeAdapter, ValidationError

from appium_mcp.tools import TOOLS
from appium_mcp_base.bounded_json import MAX_FIELDS, MAX_VALUES
from appium_mcp_base.http.bodies import MAX_BODY_BYTES
from tests.support import processes
from tests.support.callers import Caller
from tests.support.lab import simulated_appium, token
from tests.tools.catalogue.calls import OPERATIONS, label, schema_of, smallest_call

pytestmark = pytest.mark.promise(24)

ROOM_BYTES = 512 * 2**20
CPU_SECONDS = 120
NEARLY_A_BODY = MAX_BODY_BYTES - 10_000
_OF_SIZE = {
    "maxLength": (lambda size: "a" * size, "string_too_long"),
    "maximum": (lambda size: size, "less_than_equal"),
    "maxProperties": (lambda size: dict.fromkeys(map(str, range(size)), 1), "too_long"),
}
_ITEMS = {
    "array": (lambda size: ["camera"] * size, "too_long"),
    "object": (lambda size: {f"a{'b' * n}": "yes" for n in range(size)}, "too_long"),
}


def error_kinds(tool, name, value):
    try:
        TypeAdapter(tool.arguments).validate_python({name: value})
    except ValidationError as error:
        return {each["type"] for each in error.errors() if each["loc"][:1] == (name,)}
    return set()


def test_each_declared_bound_admits_its_limit_and_refuses_more():
    tried = 0
    for tool in TOOLS:
        for name, schema in tool.arguments.model_json_schema()["properties"].items():
            bounds = {**schema, **schema.get("anyOf", [{}])[0]}
            for keyword in bounds.keys() & _OF_SIZE.keys():
                of_size, kind = _OF_SIZE[keyword]
                if keyword == "maxLength" and bounds["type"] != "string":
                    of_size, kind = _ITEMS[bounds["type"]]
                assert kind not in error_kinds(tool, name, of_size(bounds[keyword])), name
                assert kind in error_kinds(tool, name, of_size(bounds[keyword] + 1)), name
                tried += 1
    assert tried > 50


def largest(schema):
    return {
        "string": "a" * NEARLY_A_BODY,
        "integer": 2**62,
        "number": 1e300,
        "array": [0] * (MAX_VALUES - 100),
        "object": dict.fromkeys(map(str, range(MAX_FIELDS)), 0),
    }.get(schema["type"])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="prlimit")
async def test_the_largest_value_of_every_argument_is_refused_briefly_within_a_cap():
    async with simulated_appium() as appium, aiohttp.ClientSession() as http:
        with processes.server_process(appium_url=appium.url, require_session_id="none") as server:
            caller, seen = Caller(http, server.url, token("admin")), set()
            await caller.create("android")
            await caller.call("appium_screenshot")
            most = psutil.Process(server.pid).memory_info().data + ROOM_BYTES
            resource.prlimit(server.pid, resource.RLIMIT_DATA, (most, most))
            resource.prlimit(server.pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
            for tool, action in OPERATIONS:
                for name, schema in schema_of(tool, action)["properties"].items():
                    once = name if name == "sessionId" else (tool.name, name)
                    if once in seen or "enum" in schema or (value := largest(schema)) is None:
                        continue
                    seen.add(once)
                    reply = await caller.attempt(
                        tool.name, **smallest_call(tool, action) | {name: value}
                    )
                    assert reply.code != "internal", (label(tool, action), name)
                    assert len(reply.text) < 5000, (label(tool, action), name)
            await caller.call("appium_get_window_size")
