"""Each option of a command does what Maestro's does, judged by the phone's or page's own state."""

import ast
import json
from contextlib import nullcontext
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

import appium_mcp.flows
import appium_mcp_devices.screen
from appium_mcp.flows import checking
from appium_mcp.flows.commands import COMMANDS, control
from appium_mcp.flows.phone import WebViews
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Result
from appium_mcp_devices.screen.flow_selectors import FlowSelector
from tests.devices.cleanup.steps import phones_of
from tests.flows.conftest import HEADER, SIGN_IN, run, write
from tests.flows.test_tool import passes, taps
from tests.support.chromium import browsing
from tests.support.lab import running_lab, simulated_appium
from tests.tools.device.conftest import answers
from tests.tools.optional.test_ai import says, with_model

pytestmark = pytest.mark.promise(40)
# These are taken from a step as it was written, before its variables are filled in.
READ_AS_WRITTEN = {"label", "when", "commands", "file", "script"}
HAS_ONE_VALUE = {"js_engine", "snapshot_key_honor_modal_views"}


def details(phone, kind):
    return [each.detail for each in phone.events if each.kind == kind]


def test_no_field_of_any_model_is_read_and_then_ignored():
    sources = [*Path(appium_mcp.flows.__file__).parent.rglob("*.py")]
    sources += Path(appium_mcp_devices.screen.__file__).parent.glob("flow_selectors.py")
    used = {
        node.attr
        for source in sources
        if source.name != "checking.py"
        for part in ast.parse(source.read_text()).body
        if source.parent.name != "commands" or not isinstance(part, ast.ClassDef)
        if getattr(part, "name", None) != "FlowSelector"
        for node in ast.walk(part)
        if isinstance(node, ast.Attribute)
    }
    models = [FlowSelector, control.Condition, *vars(checking).values()]
    models += [command.options for command in COMMANDS.values()]
    fields = {name for each in models for name in getattr(each, "model_fields", ())}
    assert {"visibility_percentage", "test_output_dir", "css"} <= fields
    assert fields - used - READ_AS_WRITTEN - HAS_ONE_VALUE == set()


async def test_launch_arguments_reach_the_app_with_their_types(driving, play, platform):
    text = "a b; $(id) 'c' \"d\""
    flow = '- launchApp: {arguments: {on: true, word: "true", n: 7, env: "${TEXT}"}}'
    await passes(play, flow, env={"TEXT": text})
    expected = {
        "android": ["--ez", "on", "true", "--es", "word", "true", "--ei", "n", "7", "--es", "env"],
        "ios": ["on", "true", "-word", "true", "-n", "7", "-env"],
    }
    assert details(driving.phone, "launch_arguments") == [[*expected[platform], text]]


@pytest.mark.parametrize("platform", ["android"])
async def test_each_launch_grants_the_permissions(driving, play):
    await passes(play, "- clearState\n- launchApp")
    assert driving.phone.permissions["com.example.demo", "android.permission.CAMERA"] == "yes"


async def test_a_launch_grants_nothing_on_a_phone_that_may_be_someones_own(tmp_path):
    async with (
        simulated_appium() as appium,
        running_lab(tmp_path, appium=appium, source=phones_of(appium)) as lab,
    ):
        caller = lab.caller()
        await caller.create(device="android-0")
        await caller.call("appium_flow", flow=HEADER + "- launchApp")
        assert appium.phones["android-0"].permissions == {}


@pytest.mark.real
@pytest.mark.xdist_group("appium")
async def test_launch_arguments_pass_the_real_android_driver_as_text(tmp_path, real_appium):
    text, phone = "a b; $(id) 'c'", real_appium.phones["android-0"]
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        caller, app = (
            lab.caller(),
            {"appPackage": "com.example.demo"},
        )
        await caller.create(device="android-0", capabilities=app)
        flow = HEADER + '- launchApp: {arguments: {on: true, note: "${TEXT}"}}'
        await caller.call("appium_flow", flow=flow, env={"TEXT": text})
        assert details(phone, "launch_arguments") == [["--ez", "on", "true", "--es", "note", text]]


@pytest.mark.parametrize("in_page", [True, False])
@pytest.mark.parametrize("state", ["visible", "gone"])
async def test_devtools_finds_a_text_in_a_web_view_and_no_absence_passes_over_one(state, in_page):
    contexts = ["NATIVE_APP"]

    async def call(tool, arguments):
        if arguments.get("action") == "list":
            return Result(
                "Listed.", facts={"contexts": ["NATIVE_APP", "WEB"], "context": "NATIVE_APP"}
            )
        if arguments.get("action") == "switch":
            contexts.append(arguments["context"])
        elif (in_page and contexts[-1] == "WEB") != (state == "visible"):
            raise CallError(ErrorCode.TIMEOUT, "It was not so.", details={"nearest": []})
        return Result("Done.")

    web_views = WebViews(call, "android")
    web_views.are_searched = True
    with nullcontext() if in_page == (state == "visible") else pytest.raises(CallError):
        await web_views.call(
            "appium_wait", {"strategy": "maestro", "selector": "a", "state": state}
        )
    assert contexts == ["NATIVE_APP", "WEB", "NATIVE_APP"]


@pytest.mark.parametrize("platform", ["ios"])
async def test_a_step_that_cannot_be_done_fails_and_one_that_needs_no_doing_passes(play):
    for step in ("setAirplaneMode: enabled", "toggleAirplaneMode", "setOrientation: UPSIDE_DOWN"):
        assert (await play(f"- {step}")).code == "not_supported"
    assert (await play("- pasteText")).code == "test_failed"
    await passes(play, "- setPermissions: {permissions: {android.permission.CAMERA: deny}}")


@pytest.mark.parametrize("platform", ["ios"])
async def test_hiding_an_iphones_keyboard_sends_no_form(driving, play):
    phone = driving.phone
    await passes(play, SIGN_IN.partition("- tapOn: Sign in")[0] + "- hideKeyboard")
    assert not phone.app.keyboard and not phone.app.signed_in
    phone.drags_hide_keyboard = False
    phone.events.clear()
    error = (await play("- tapOn: Password\n- hideKeyboard")).error
    assert "Tap a text that is no control" in error["message"]
    assert len(details(phone, "drag")) == 2 and not phone.app.signed_in


async def test_a_swipe_up_is_as_long_as_maestros(driving, play, platform):
    await passes(play, "- swipe: {direction: UP}")
    [((_, start), (_, end))] = details(driving.phone, "drag")
    assert start / end == pytest.approx(9 if platform == "ios" else 5, abs=0.1)


@pytest.mark.parametrize("platform", ["ios"])
async def test_a_label_is_not_an_id(play):
    await passes(play, "- tapOn: Username\n- assertNotVisible: {id: space}\n- assertVisible: space")


async def test_a_scroll_has_its_speed_and_shows_the_whole_element(driving, play):
    await passes(play, SIGN_IN)
    driving.lab.appium.requests.clear()
    await passes(play, "- scrollUntilVisible: {element: Item 25, speed: 90}")
    screen = driving.phone.screen
    row = next(view for view in screen.views.values() if view.text == "Item 25")
    assert screen.hit(row.rect.x + 1, row.rect.y + row.rect.height - 1)
    assert "'duration': 101" in str(driving.lab.appium.requests)


async def test_options_of_taps_swipes_and_typing(driving, play):
    flow = """\
- doubleTapOn: {text: Sign in, delay: 150, waitUntilVisible: true}
- inputText: {id: username, text: ann}
"""
    await passes(play, flow)
    assert taps(driving.phone) == ["sign-in", "sign-in", "username"]
    assert driving.phone.app.username == "ann"


async def test_a_swipe_from_an_optional_element_is_optional(lab):
    write("a.yaml", "- swipe: {direction: UP, from: {text: Nope, optional: true}}")
    ran = await run(lab, "a.yaml", "--device=android-0", "--find-seconds=0")
    assert ran.status == 0 and "! a.yaml:3" in ran.out


@pytest.mark.parametrize("platform", ["android"])
async def test_a_link_opens_in_the_browser_or_in_the_app(driving, play):
    driving.phone.install("com.android.chrome")
    await passes(play, "- openLink: {link: 'https://shop.example', browser: true}")
    assert driving.phone.foreground == "com.android.chrome"
    await passes(play, "- openLink: {link: 'https://shop.example', autoVerify: true}")
    assert driving.phone.foreground == "com.example.demo"


async def test_a_lost_recording_is_marked(lab):
    answers(lab.appium, {"stop_recording_screen": Exception("The recorder died")})
    write("a.yaml", "- startRecording: film\n- launchApp")
    ran = await run(lab, "a.yaml", "--device=android-0")
    assert ran.status == 0 and "The recording was lost" in ran.out


async def test_the_ai_commands_ask_the_vision_model(tmp_path):
    def answer(body):
        question = body["messages"][0]["content"][0]["text"]
        return says(json.dumps({"yes": "a cat" not in question, "answer": "X7"}))

    flow = "- extractTextWithAI: the code\n- tapOn: Username\n- inputText: ${aiOutput}\n"
    flow += "- assertNoDefectsWithAI\n- assertWithAI: It shows a cat"
    async with with_model(tmp_path, answer) as (_, caller, phone):
        error = await caller.refused("appium_flow", flow=HEADER + flow)
        assert (error["line"], error["code"], phone.app.username) == (7, "test_failed", "X7")


async def test_without_a_vision_model_an_ai_command_fails(play):
    assert "AI_VISION_ENABLED" in (await play("- assertWithAI: All is well")).error["message"]


@pytest.mark.real
async def test_a_web_page_is_cleared_and_searched_by_css(tmp_path):
    body = """<button onclick="document.title = 'wrong'">Buy</button>
<div class="card"><button onclick="document.title = 'bought'">Buy</button></div>
<p class="error" hidden>Oops</p>"""

    async def site(request):
        return web.Response(text=body, content_type="text/html")

    async with RawTestServer(site) as server:
        url = str(server.make_url("/"))
        async with browsing(tmp_path, web_urls=[url]) as page:
            await page.open(url)
            await page.evaluate("[localStorage.cart = 'tea', document.cookie = 'who=ann']")
            flow = f"url: {url}\n---\n- stopApp\n- launchApp: {{clearState: true}}\n"
            await page.caller.call("appium_flow", flow=flow)
            assert await page.evaluate("[localStorage.length, document.cookie]") == [0, ""]
            flow = "- assertNotVisible: {css: .error}\n- tapOn: {css: .card button}"
            await page.caller.call("appium_flow", flow=flow)
            assert await page.evaluate("document.title") == "bought"
