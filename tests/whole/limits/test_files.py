"""Artifacts, and what the device tools move or report."""

import asyncio
import base64

import pytest
from yarl import URL

from appium_mcp.artifacts.app_urls import MAX_URL_LENGTH, allowed_url
from appium_mcp.artifacts.service import LINK_SECONDS, MAX_NAME_LENGTH
from appium_mcp.doors import artifact_links as routes
from appium_mcp.tools.artifacts import LISTED_AT_ONCE
from appium_mcp.tools.device.files import MAX_INLINE_BYTES
from appium_mcp.tools.device.logs import MAX_CRASHES, MAX_LINE_CHARACTERS, MAX_LINES
from appium_mcp_devices.commands.recording import MAX_IOS_SECONDS
from appium_mcp_devices.drivers.android.phone import MAX_ANDROID_SECONDS
from appium_mcp_devices.drivers.phone import MAX_ID_LENGTH
from tests.tools.device.conftest import answers, upload

pytestmark = pytest.mark.promise(24)

ARTIFACTS = "appium_artifacts"


async def upload_link(lab):
    return (await lab.caller().call(ARTIFACTS, action="upload", name="a.bin")).data["uploadUrl"]


async def status_of_unfinished_upload(link, size):
    """Announces `size` bytes, sends one, and falls silent."""
    url = URL(link)
    reader, writer = await asyncio.open_connection(url.host, url.port)
    head = f"PUT {url.raw_path} HTTP/1.1\r\nHost: {url.authority}\r\nContent-Length: {size}\r\n\r\n"
    writer.write(head.encode() + b"x")
    try:
        return int((await reader.readline()).split()[1])
    finally:
        writer.close()


async def test_the_largest_upload_is_begun_and_a_silent_one_leaves_nothing(lab, monkeypatch):
    monkeypatch.setattr(routes, "MAX_SILENCE_SECONDS", 0.05)
    link, largest = await upload_link(lab), lab.server.settings.artifact_max_mb * 2**20
    for size, status in ((largest, 400), (largest + 1, 413), (1000 * largest, 413)):
        assert await status_of_unfinished_upload(link, size) == status
    assert await lab.services.store.scan("artifact-totals/") == {}


async def test_an_artifact_and_its_links_last_as_long_as_stated(lab):
    caller = lab.caller()
    getting = {"action": "get", "artifactId": await upload(caller, "a.bin", b"x")}
    download = (await caller.call(ARTIFACTS, **getting)).data["downloadUrl"]
    uploads = [await upload_link(lab) for _ in range(2)]
    for age, statuses in ((LINK_SECONDS - 60, (200, 201)), (2 * LINK_SECONDS, (404, 404))):
        lab.clock.offset = age
        async with lab.http.get(download) as got, lab.http.put(uploads.pop(), data=b"x") as put:
            assert (got.status, put.status) == statuses
    life = lab.server.settings.artifact_ttl_ms / 1000
    for age, code in ((life - 60, None), (2 * life, "artifact_not_found")):
        lab.clock.offset = age
        assert (await caller.attempt(ARTIFACTS, **getting)).code == code


@pytest.mark.parametrize("length", [MAX_NAME_LENGTH, 30 * MAX_NAME_LENGTH])
async def test_an_artifacts_name_keeps_its_end(lab, length):
    name = "z.apk".rjust(length, "a")
    artifact_id = await upload(lab.caller(), name, b"x")
    kept = await lab.caller().call(ARTIFACTS, action="get", artifactId=artifact_id)
    assert kept.data["name"] == name[-MAX_NAME_LENGTH:]


async def test_artifacts_are_listed_a_page_at_a_time(lab):
    saved = [
        await lab.services.artifacts.save("key:first", "a.bin", b"x")
        for _ in range(2 * LISTED_AT_ONCE + 1)
    ]
    pages = [
        (await lab.caller().call(ARTIFACTS, action="list", offset=offset)).data["artifacts"]
        for offset in range(0, len(saved), LISTED_AT_ONCE)
    ]
    assert list(map(len, pages)) == [LISTED_AT_ONCE, LISTED_AT_ONCE, 1]
    assert {each["artifactId"] for page in pages for each in page} == {each.id for each in saved}


def test_an_apps_url():
    prefix = "https://builds.example.com/"
    longest = prefix.ljust(MAX_URL_LENGTH, "a")
    assert allowed_url(longest, [prefix]) == longest
    assert allowed_url(longest + "%25" * 1_000_000, [prefix]) is None


async def test_an_app_id(driving):
    for length, code in ((MAX_ID_LENGTH, None), (100 * MAX_ID_LENGTH, "invalid_arguments")):
        asked = {"action": "is_installed", "id": "com.".ljust(length, "a")}
        assert (await driving.caller.attempt("appium_app_lifecycle", **asked)).code == code


@pytest.mark.parametrize(
    ("platform", "most"), [("android", MAX_ANDROID_SECONDS), ("ios", MAX_IOS_SECONDS)]
)
async def test_a_recordings_time_limit(driving, most):
    for seconds, code in ((2 * most, "invalid_arguments"), (most, None)):
        asked = {"action": "start", "timeLimit": seconds}
        assert (await driving.caller.attempt("appium_screen_recording", **asked)).code == code


@pytest.mark.parametrize(
    ("size", "field"), [(MAX_INLINE_BYTES, "contentBase64"), (100 * MAX_INLINE_BYTES, "artifactId")]
)
async def test_a_pulled_file_in_the_reply(driving, size, field):
    answers(driving.lab.appium, {"pullFile": base64.b64encode(bytes(size)).decode()})
    reply = await driving.caller.call("appium_mobile_file", action="pull", remotePath="/sdcard/a")
    assert reply.data.keys() & {"contentBase64", "artifactId"} == {field}


async def logged(driving, messages):
    """The lines of the reply, for a log of these messages."""
    entries = [{"timestamp": 0, "message": each} for each in messages]
    answers(driving.lab.appium, {"log": entries})
    return (await driving.caller.call("appium_logs", maxLines=MAX_LINES)).text.splitlines()


@pytest.mark.parametrize("count", [MAX_LINES, 30 * MAX_LINES])
async def test_lines_of_a_log(driving, count):
    lines = [f"line {number}" for number in range(count)]
    summary, *shown = await logged(driving, lines)
    assert shown == lines[-MAX_LINES:]
    assert ("artifact:" in summary) == (count > MAX_LINES)


async def test_a_line_of_a_log(driving):
    longest = "x" * MAX_LINE_CHARACTERS
    assert (await logged(driving, [longest, longest * 1000]))[1:] == [longest, f"{longest}…"]


@pytest.mark.parametrize("count", [MAX_CRASHES, 100 * MAX_CRASHES])
async def test_crashes_in_a_log(driving, count):
    lines = await logged(driving, [f"ActivityManager: ANR in com.app{n}" for n in range(count)])
    assert sum(line.startswith("CRASH of") for line in lines) == MAX_CRASHES
