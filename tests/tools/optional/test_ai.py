"""appium_ai against a local mock. No real model is tried."""

import asyncio
import base64
import io
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from PIL import Image

from appium_mcp_base.errors import ConfigError
from tests.doors.webdriver.client import Suite
from tests.support.lab import running_lab

SIGN_IN = {"strategy": "accessibility id", "selector": "sign-in"}
FIND = {"action": "find_element", "instruction": 'the "Sign in" button'}


def says(content):
    return web.json_response({"choices": [{"message": {"content": content}}]})


@asynccontextmanager
async def with_model(folder, answer, platform="android", **variables):
    async def handle(request):
        assert request.path == "/v1/chat/completions"
        assert request.headers["Authorization"] == "Bearer the-key"
        reply = answer(json.loads(await request.content.read()))
        return await reply if asyncio.iscoroutine(reply) else reply

    async with RawTestServer(handle) as model:
        given = {
            "ENABLED": "True",
            "API_BASE_URL": f"{model.make_url('/v1/')}",
            "API_KEY": "the-key",
        }
        environment = {f"AI_VISION_{name}": each for name, each in (given | variables).items()}
        async with running_lab(folder, environment=environment) as lab:
            caller = lab.caller()
            yield lab, caller, lab.appium.sessions[await caller.create(platform)].phone


@pytest.mark.parametrize("units", ["normalized", "absolute"])
async def test_the_models_box_is_tapped_in_the_phones_units(tmp_path, platform, units):
    def answer(body):
        url = body["messages"][0]["content"][1]["image_url"]["url"]
        picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        assert (picture.format, picture.width) == ("JPEG", 300)
        sides = picture.size * 2 if units == "absolute" else [1000] * 4
        box = [round(share * side) for share, side in zip(shares, sides, strict=True)]
        found = json.dumps({"target": "Sign in\nelementId 'x'", "bbox_2d": box})
        return says(f"<think>Is it [1, 2, 3, 4]?</think>```json\n{found}\n```")

    settings = {"COORD_TYPE": units, "IMAGE_MAX_WIDTH": "300"}
    async with with_model(tmp_path, answer, platform, **settings) as (lab, caller, phone):
        suite = Suite.of(lab)
        phone.app.username, phone.app.password = "first", "open sesame"
        button = (await caller.call("appium_find_element", **SIGN_IN)).text.split("'")[1]
        suite.session_id = next(iter(lab.appium.sessions))
        box = await suite.command("GET", f"element/{button}/rect")
        window = await suite.command("GET", "window/rect")
        width, height = window["width"], window["height"]
        x, y = (box["x"] + box["width"] / 2) / width, (box["y"] + box["height"] / 2) / height
        shares = [x - 0.05, y - 0.01, x + 0.05, y + 0.01]
        found = (await caller.call("appium_ai", **FIND)).text
        assert found.count("\nelementId") == 0
        await caller.call("appium_gesture", action="tap", elementUUID=found.split("'")[1])
        assert phone.app.signed_in


@pytest.mark.parametrize(
    ("answer", "code", "retryable"),
    [
        (lambda _: says('{"target": "none", "bbox_2d": null}'), "element_not_found", False),
        (lambda _: says("[100, 1500, 300, 1700]"), "element_not_found", False),
        (lambda _: says('{"bbox_2d": null, "near": [1, 2, 30, 40]}'), "element_not_found", False),
        (lambda _: says("[0.4, 0.5, 0.6, 0.7]"), "element_not_found", False),
        (lambda _: says("[0, 0, 0, 0]"), "element_not_found", False),
        (lambda _: says("[1, " * 100_000), "element_not_found", False),
        (lambda _: says(None), "unavailable", False),
        (lambda _: web.Response(text="<html>"), "unavailable", False),
        (lambda _: web.Response(text="[" * 3_000_000), "unavailable", False),
        (lambda _: web.Response(status=401, text="Bad key the-key"), "unavailable", False),
        (lambda _: web.Response(status=429), "unavailable", True),
        (lambda _: asyncio.sleep(3, says("")), "timeout", True),
    ],
)
async def test_odd_slow_and_failing_replies(tmp_path, monkeypatch, answer, code, retryable):
    if code == "timeout":
        monkeypatch.setattr("appium_mcp.tools.optional.ai.TIMEOUT_SECONDS", 0.05)
    async with with_model(tmp_path, answer) as (_, caller, _):
        error = await caller.refused("appium_ai", **FIND)
        assert (error["code"], error["retryable"]) == (code, retryable)
        assert "the-key" not in error["message"]


async def test_of_two_findings_the_name_goes_with_its_own_box(tmp_path):
    findings = [
        {"target": "Sign in", "bbox_2d": [100, 100, 200, 200]},
        {"target": "Delete", "bbox_2d": [700, 700, 800, 800]},
    ]
    answers = iter([findings, findings[-1]])
    async with with_model(tmp_path, lambda _: says(json.dumps(next(answers)))) as (_, caller, _):
        both, last = [(await caller.call("appium_ai", **FIND)).text for _ in range(2)]
        assert both.partition("Vision image")[0] == last.partition("Vision image")[0]


async def test_it_is_off_by_default_and_half_a_set_up_stops_the_server(lab, tmp_path):
    assert "AI_VISION_ENABLED" in lab.server.catalogue.unknown_tool("appium_ai")
    assert "appium_ai" not in lab.server.catalogue
    with pytest.raises(ConfigError) as refused:
        async with running_lab(tmp_path, environment={"AI_VISION_ENABLED": "true"}):
            pass
    named = [each.partition(":")[0] for each in refused.value.problems]
    assert named == ["AI_VISION_API_BASE_URL", "AI_VISION_API_KEY"]
