"""HTML's own controls, judged by what the page holds afterwards."""

from urllib.parse import quote

import pytest

from appium_mcp_devices.drivers.touches import press
from appium_mcp_devices.drivers.web.page import IosWebPage
from appium_mcp_devices.screen.geometry import Point
from tests.cli.shell import run
from tests.devices.drivers.web.steps import IN_CHROMIUM, do, put, refusal, snapshot, tap, wait
from tests.support.chromium import browsing
from tests.support.lab import until
from tests.tools.screen.flows import by_text

pytestmark = IN_CHROMIUM
LAND = "<select id=it><option>India<option>Ireland<option>Iceland<option disabled>Iran</select>"


@pytest.mark.parametrize(
    ("control", "good", "bad", "advice"),
    [
        (LAND, "Iceland", "Italy", '"India", "Ireland", "Iceland".'),
        (LAND, "Ireland", "Iran", "not an option"),
        ("<input id=it type=date value=2001-01-01>", "1990-05-17", "05/17/1990", "1990-05-17"),
        ("<input id=it type=date max=2030-01-01>", "2029-12-31", "2030-01-02", "2030-01-01"),
        ("<input id=it type=time>", "18:05", "25:00", "14:30"),
        ("<input id=it type=datetime-local>", "2030-02-03T04:05", "soon", "T14:30"),
        ("<input id=it type=month>", "2030-02", "May", "1990-05"),
        ("<input id=it type=color>", "#102030", "no colour", "#00aa55"),
        ("<input id=it type=range value=20>", "70", "170", "from 0 to 100"),
    ],
)
async def test_a_value_is_set_or_nothing_changes(page, control, good, bad, advice):
    await page.show(f"<body><label>Thing {control}</label></body>")
    assert "verified" in await do(page, put("Thing", good, clear=True))
    assert advice in (await refusal(page, put("Thing", bad)))["message"]
    assert await page.evaluate("it.value") == good


async def test_a_date_is_set_by_its_drivers_id_too(page):
    await page.show("<body><input id=it type=date></body>")
    found = await page.caller.call("appium_find_element", strategy="css selector", selector="#it")
    element = found.text.split("'")[1]
    await page.caller.call("appium_set_value", elementUUID=element, text="1990-05-17")
    assert await page.evaluate("it.value") == "1990-05-17"


async def test_a_hidden_checkbox_is_worked_by_its_label_and_not_by_the_link_in_it(page):
    await page.show("""<body><label><input id=it type=checkbox style="display:none">I accept
        <a href="#terms">all of the terms</a></label></body>""")
    await do(page, tap("I accept all of the terms"))
    assert await page.evaluate("[it.checked, location.hash]") == [True, ""]
    assert (await snapshot(page))[0] == "checked checkbox I accept all of the terms"


async def test_a_tap_keeps_clear_of_a_small_control_inside_its_target(page):
    await page.show("""<body><div role=button style="text-align:center" onclick="taps.push('chip')">
        Tag <a href="#" onclick="taps.push('cross'); event.stopPropagation()">x</a></div>
        <script>taps = []</script></body>""")
    await do(page, tap("Tag x"))
    await until(lambda: page.evaluate("taps.length"))
    assert await page.evaluate("taps") == ["chip"]


async def test_a_drawn_slider_that_takes_no_keys_is_dragged(page):
    await page.show("""<body><div style="margin:40px;width:200px;height:4px;touch-action:none">
        <div id=bar style="position:relative;width:20%;height:4px"><div id=it role=slider tabindex=0
          aria-label=Heat aria-valuenow=20 style="position:absolute;inset:-10px -12px auto auto;
          width:24px;height:24px"></div></div></div><script>it.onpointermove = (event) => {
          it.ariaValueNow = Math.round((event.clientX - 48) / 2);
          bar.style.width = it.ariaValueNow + '%' }</script></body>""")
    for value in ("64", "66"):
        await do(page, put("Heat", value))
        assert await page.evaluate("it.ariaValueNow") == value


async def test_a_password_stays_hidden_once_the_page_shows_it(page):
    await page.show("""<body><input id=it aria-label=Key type=password>
        <button onclick="it.type = 'text'">Show</button></body>""")
    await do(page, put("Key", "hunter2"))
    await do(page, tap("Show"))
    assert (await snapshot(page))[0] == "password field Key = •••"


async def test_a_named_secret_is_masked_in_long_texts_and_in_frames(tmp_path):
    secret = 'tr0ub  <&> "dor"'
    ran = await run("secrets", "set", "key", "--everyone", stdin=secret.encode())
    assert ran.status == 0, ran.err
    body = """<body><p id=echo></p><iframe srcdoc="<input type=password aria-label=Key
        oninput='parent.echo.textContent = `ab `.repeat(24) + value'>"></iframe></body>"""
    async with browsing(tmp_path, body) as page:
        await page.caller.call("appium_set_value", **by_text("Key"), secret="KEY")
        assert (await page.evaluate("echo.textContent")).endswith(secret)
        told = await snapshot(page, text="ab"), await page.caller.call("generate_locators")
        assert "ab •••" in str(told)
        assert "tr0" not in str(told)


async def test_what_has_no_locator_is_not_exported_as_if_it_had(tmp_path):
    body = """<body><input id=plain aria-label=Outer>
        <iframe srcdoc="<input id=framed aria-label=Inner><button>Go</button>"></iframe></body>"""
    async with browsing(tmp_path, body) as page:
        for step in (put("Outer", "a"), put("Inner", "b"), tap("Go"), wait("Go")):
            await do(page, step)
        exported = (await page.caller.call("appium_generate_tests", partial=True)).text
        assert "plain" in exported
        assert "framed" not in exported


async def test_no_way_of_typing_gives_a_file_input_a_file(page, tmp_path):
    (file := tmp_path / "notes.txt").write_text("private")
    await page.show("""<body><label>Photo <input id=it type=file></label>
        <input id=other type=file hidden><script>it.focus()</script></body>""")
    by_css = {"strategy": "css selector", "selector": "#it"}
    element = (await page.caller.call("appium_find_element", **by_css)).text.split("'")[1]
    targets = [by_text("Photo"), by_css, {**by_css, "selector": "#other"}, {"elementUUID": element}]
    for target in [*targets, *({**each, "w3cActions": True} for each in [{}, *targets])]:
        for text in (str(file), f"{file}\n"):
            error = await page.caller.refused("appium_set_value", **target, text=text)
            assert error["code"] == "not_allowed", target
    assert await page.evaluate("it.files.length + other.files.length") == 0


async def test_a_path_is_plain_text_to_a_text_field(page):
    await page.show("<body><input id=it aria-label=Folder value=~></body>")
    await do(page, put("Folder", "/srv/Été"))
    assert await page.evaluate("it.value") == "~/srv/Été"


async def test_touches_in_an_ios_web_view_are_given_from_the_element():
    """The driver adds the view's offset only to a point whose origin is an element."""
    sent = []

    class Page(IosWebPage):
        async def run_with(self, script, element):
            return [100, 700, 200, 400]

        async def run_script(self, script):
            return [390, 800]

        async def perform(self, sources):
            sent.extend(sources[0]["actions"])

    await Page(None, None, None).touch([press(Point(210, 720))], near="row")
    assert [*sent[0]["origin"].values(), sent[0]["x"], sent[0]["y"]] == ["row", 10, -30]


async def test_a_general_session_opens_only_the_operators_urls(site, tmp_path):
    async with browsing(tmp_path, web_urls=(f"{site}/material.html",)) as page:
        link = {"action": "deep_link", "url": f"{site}/material.html?a=1"}
        await page.caller.call("appium_app_lifecycle", **link)
        for url in (f"{site}/ionic.html", f"file://{quote(str(tmp_path))}", "javascript:1"):
            error = await page.caller.refused("appium_app_lifecycle", **link | {"url": url})
            assert (error["code"], "APPIUM_MCP_WEB_URLS" in error["message"]) == (
                "not_allowed",
                True,
            )
        assert await page.evaluate("location.href") == link["url"]
