"""One caller's large, compressed or crowded input, which must cost the others nothing."""

import asyncio
import base64
import gzip
import json
import random
import threading
from contextlib import asynccontextmanager

import pytest
from aiohttp import http_parser, web
from yarl import URL

from appium_mcp.doors.webdriver import visit
from appium_mcp.doors.webdriver.visit import MAX_COMMAND_BYTES
from appium_mcp.rules.record.recorder import SavedTraces
from appium_mcp.rules.record.trace import Trace
from appium_mcp_base.bounded_json import MAX_FIELDS, MAX_VALUES
from appium_mcp_base.errors import CallError
from appium_mcp_base.http import bodies
from appium_mcp_devices.commands import logs
from appium_mcp_devices.webdriver import connection, replies
from tests.doors.webdriver import conftest as webdriver_fixtures
from tests.doors.webdriver.client import Suite
from tests.gateway.front import bearer, running_front
from tests.support.faults import Gate, answer_with, ends_with
from tests.support.lab import KEYS, running_lab, token

pytestmark = pytest.mark.promise(24)

MB = 2**20
CROWD = b'{"script":"mobile: tap","args":[' + b"{}," * (2 * MAX_VALUES) + b"{}]}"
FILE = random.Random(0).randbytes(3 * MB)
BASE64 = base64.b64encode(FILE).decode()
ON_THE_PHONE = "/sdcard/Download/large.bin"

suite = webdriver_fixtures.suite


@asynccontextmanager
async def announcing(origin, path, credential, size=60 * MB):
    """Sends a request's head and none of its body. Gives the status, which therefore came first."""
    url = URL(origin)
    reader, writer = await asyncio.open_connection(url.host, url.port)
    headers = {"Host": url.authority, "Content-Length": size, **bearer(credential)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    writer.write(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode())
    try:
        yield int((await reader.readline()).split()[1])
    finally:
        writer.close()


def threads_of(monkeypatch, module, name):
    """Where the function runs from now on."""
    threads, function = set(), getattr(module, name)

    def noted(*arguments):
        threads.add(threading.current_thread())
        return function(*arguments)

    monkeypatch.setattr(module, name, noted)
    return threads


async def test_a_large_command_is_refused_before_any_of_it_is_read(tmp_path):
    own_reader = {**KEYS[0], "id": "watcher", "scopes": ["appium:read"]}
    async with running_lab(tmp_path, auth={"api_keys": [*KEYS, own_reader]}) as lab:
        session = f"/session/{await lab.caller().create()}"
        watcher = token("first").replace("first", "watcher", 1)
        for credential, path, expected in [
            (None, f"{session}/execute/sync", 401),
            (token("reader"), "/session/none/execute/sync", 404),
            (token("reader"), "/session", 403),
            (token("second"), f"{session}/appium/device/push_file", 404),
            (watcher, f"{session}/appium/device/push_file", 403),
            (watcher, f"{session}/execute/sync", 413),
            (token("first"), f"{session}/actions", 413),
            (token("first"), "/session", 413),
        ]:
            async with announcing(lab.origin, path, credential) as status:
                assert status == expected, (credential, path)


async def test_the_gateway_reads_no_large_message_that_lacks_a_credential(tmp_path):
    async with running_front(tmp_path) as front, announcing(front.origin, "/sse", None, MB) as got:
        assert got == 401


async def test_no_door_inflates_a_body(tmp_path, monkeypatch):
    monkeypatch.delattr(http_parser, "DeflateBuffer")
    zipped, headers = gzip.compress(CROWD), {"Content-Encoding": "gzip", **bearer(token("first"))}
    async with running_front(tmp_path) as front:
        caller = front.lab.caller()
        session = await caller.create()
        link = (await caller.call("appium_artifacts", action="upload", name="a.apk")).data
        for origin in (front.origin, front.lab.origin):
            for method, path, status in [
                ("POST", "/sse", 415),
                ("POST", f"/session/{session}/execute/sync", 400),
                ("PUT", URL(link["uploadUrl"]).path, 400),
            ]:
                sent = front.lab.http.request(method, origin + path, data=zipped, headers=headers)
                async with sent as response:
                    assert response.status == status
                    assert "may not be compressed" in await response.text()


async def test_a_crowd_of_values_is_refused_unparsed_at_every_door(tmp_path):
    async with running_front(tmp_path) as front:
        caller = front.lab.caller()
        session = await caller.create()
        for origin in (front.origin, front.lab.origin):
            for path in ("/sse", "/session", f"/session/{session}/execute/sync"):
                # It is broken at its end, which a parser would have said instead.
                async with front.lab.http.post(
                    origin + path, data=CROWD[:-1], headers=bearer(token("first"))
                ) as response:
                    assert response.status == 400
                    assert f"has over {MAX_VALUES:,} values" in await response.text()
        as_text = CROWD.decode()
        for tool, arguments in {
            "appium_session_management": {"action": "create", "capabilities": as_text},
            "appium_batch": {"steps": [{"tool": "appium_logs", "arguments": as_text}]},
        }.items():
            assert " values" in (await caller.refused(tool, **arguments))["message"]


async def test_a_crowd_of_mistakes_is_not_worded_one_by_one(driving):
    def fields(count):
        return {f"field{number}": 1 for number in range(count)}

    wide = {"name": "appium_snapshot", "arguments": fields(MAX_FIELDS + 1)}
    answer = await driving.caller.request("tools/call", wide)
    assert f"over {MAX_FIELDS:,} fields" in answer["error"]["message"]
    steps = [{"tool": "appium_logs", **fields(1000)}] * 20
    error = await driving.caller.refused("appium_batch", steps=steps)
    assert "20,000 values are wrong" in error["message"]


async def test_a_crowded_upload_is_not_read_as_a_trace(lab, monkeypatch):
    artifact = await lab.services.artifacts.save("key:first", "trace-a.json", CROWD)
    monkeypatch.setattr(Trace, "model_validate_json", None)
    with pytest.raises(CallError, match="is not a session's trace"):
        await SavedTraces(lab.services.artifacts).read(artifact)


async def test_a_crowd_is_not_passed_on_unchecked_either(lab, suite):
    answer = await suite.attempt("POST", "actions", json.loads(CROWD))
    assert (answer.status, lab.commands()) == (400, [])


@pytest.mark.parametrize("slash", ["/", "\\/", "\\u002f"])
async def test_a_file_reaches_the_phone_without_being_parsed(lab, suite, monkeypatch, slash):
    threads, parsed, load = threads_of(monkeypatch, visit, "set_files_aside"), [], visit.load_json
    monkeypatch.setattr(visit, "load_json", lambda body: parsed.append(len(body)) or load(body))
    for path, command in {
        "appium/device/push_file": {"path": ON_THE_PHONE, "data": BASE64},
        "execute/sync": {
            "args": [{"payload": BASE64, "remotePath": ON_THE_PHONE}],
            "script": "mobile: pushFile",
        },
    }.items():
        lab.phones["android-0"].files.clear()
        url, body = f"{lab.origin}/session/{suite.session_id}/{path}", json.dumps(command)
        async with lab.http.post(url, data=body.replace("/", slash), headers=suite.headers) as sent:
            assert sent.status == 200
        assert lab.phones["android-0"].files[ON_THE_PHONE] == FILE
    assert max(parsed) < 1000
    assert threads
    assert threading.current_thread() not in threads


async def test_only_a_file_may_be_large_and_only_where_a_file_goes(lab, suite):
    for script, arguments in [
        ("mobile: tap", {"x": BASE64}),
        ("mobile: pushFile", {"remotePath": BASE64, "payload": "YQ=="}),
        ("mobile: pushFile", {"remotePath": BASE64, "payload": BASE64}),
        ("mobile: pushFile", {"remotePath": ON_THE_PHONE, "payload": "{}," * MAX_COMMAND_BYTES}),
        ("return arguments[0]", {"text": BASE64}),
    ]:
        answer = await suite.script(script, **arguments)
        assert (answer.status, lab.commands()) == (413, [])


async def test_large_bodies_in_memory_are_capped_for_each_caller(lab, suite, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_HELD_BYTES_PER_SENDER", len(BASE64) + MB)
    neighbour = Suite.of(lab, "second")
    await neighbour.start(device="android-1")

    def push(pusher):
        return pusher.script("mobile: pushFile", remotePath=ON_THE_PHONE, payload=BASE64)

    gate = Gate(lab.appium, lambda sent: sent.path.endswith(f"{suite.session_id}/execute/sync"))
    first = asyncio.create_task(push(suite))
    await gate.reached.wait()
    assert (await push(suite)).status == 429
    assert (await push(neighbour)).status == 200
    monkeypatch.setattr(bodies, "MAX_HELD_BYTES", len(BASE64) + MB)
    assert (await push(neighbour)).status == 429
    assert (await neighbour.attempt("POST", "back")).status == 200
    gate.open()
    assert [(await first).status, (await push(suite)).status] == [200, 200]


async def test_a_long_log_is_read_off_the_event_loop_and_whole(driving, monkeypatch):
    count, heading = MAX_VALUES // 3, "01-02 03:04:05.678  12  12 E"
    texts = [f"{heading} Demo: line {number} \ud83d" for number in range(count)]
    texts[999:1001] = (
        f"{heading} AndroidRuntime: Process: com.example.demo, PID: 12",
        f"{heading} AndroidRuntime: java.lang.IllegalStateException",
    )
    log = {"value": [{"timestamp": 0, "level": "ALL", "message": text} for text in texts]}
    answer_with(driving.lab.appium, ends_with("/log"), lambda: web.json_response(log))
    spied = [(connection, "body_of"), (logs, "parse_answer"), (logs, "crashes_in")]
    threads = [threads_of(monkeypatch, *each) for each in spied]
    crash, summary, *_ = (await driving.caller.call("appium_logs")).text.splitlines()
    assert all(each and threading.current_thread() not in each for each in threads)
    assert crash.endswith("java.lang.IllegalStateException")
    artifacts = driving.lab.services.artifacts
    kept = await artifacts.read(await artifacts.find("key:first", summary.split()[-1].rstrip(".")))
    assert kept.decode().splitlines() == [text.replace("\ud83d", "\ufffd") for text in texts]


async def test_a_reply_with_too_many_values_is_refused(driving, monkeypatch):
    monkeypatch.setattr(replies, "MAX_REPLY_VALUES", MAX_VALUES)
    answer_with(driving.lab.appium, ends_with("/log"), lambda: web.Response(body=CROWD))
    assert (await driving.caller.refused("appium_logs"))["code"] == "too_large"
