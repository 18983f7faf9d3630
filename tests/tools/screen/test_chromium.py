"""Gestures on real touch events, and snapshots of a live page."""

import pytest
import pytest_asyncio

from tests.support.chromium import browsing
from tests.support.lab import until
from tests.tools.screen.flows import MARKER, by_text, refs

pytestmark = [
    pytest.mark.real,
    pytest.mark.xdist_group("chromium"),
    pytest.mark.asyncio(loop_scope="module"),
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def page(tmp_path_factory):
    async with browsing(tmp_path_factory.mktemp("chromium")) as page:
        yield page


async def gesture(page, action, **arguments):
    return await page.caller.call("appium_gesture", action=action, **arguments)


async def test_a_tap_clicks_even_far_down_the_page(page):
    await page.show("""<body style="margin:0" onclick="clicks.push(event.target.id)">
        <button id="near" style="width:100px;height:50px">Near</button>
        <div style="height:3000px"></div><button id="far">Far</button>
        <script>clicks = []</script></body>""")
    snapshot = (await page.caller.call("appium_snapshot")).text
    assert snapshot.endswith("button Near\n(1 offscreen: pass all=true)")
    await gesture(page, "tap", x=50, y=25)
    await gesture(page, "tap", **by_text("Far"))
    await gesture(page, "tap", strategy="css selector", selector="#near")
    await until(lambda: page.evaluate("clicks.length == 3"))
    assert await page.evaluate("clicks") == ["near", "far", "near"]


@pytest.mark.parametrize(
    ("action", "direction", "axis", "sign"),
    [
        ("scroll", "down", "scrollTop", 1),
        ("scroll", "up", "scrollTop", -1),
        ("scroll", "right", "scrollLeft", 1),
        ("swipe", "up", "scrollTop", 1),
        ("swipe", "right", "scrollLeft", -1),
    ],
)
async def test_the_content_moves_the_stated_way(page, action, direction, axis, sign):
    await page.show("""<body style="margin:0"><div id="box" style="height:100vh;overflow:auto">
        <div style="width:5000px;height:5000px">Map</div></div>
        <script>box.scrollTo(2000, 2000)</script></body>""")
    await gesture(page, action, direction=direction)
    assert sign * (await page.evaluate(f"box.{axis}") - 2000) > 150


async def test_a_drag_lands_and_presses_last(page):
    await page.show("""<body style="margin:0;touch-action:none;user-select:none">
        <p id="card" style="height:200px">Card</p><p id="bin" style="height:200px">Bin</p>
        <script>
          touches = [];
          const under = (e) => document.elementFromPoint(e.clientX, e.clientY).id;
          onpointerdown = (e) => down = [under(e), e.timeStamp];
          onpointerup = (e) => touches.push([down[0], under(e), e.timeStamp - down[1] > 500]);
          oncontextmenu = () => false;
        </script></body>""")
    await page.caller.call(
        "appium_drag_and_drop",
        strategy="text",
        sourceSelector="Card",
        targetSelector="Bin",
        duration=200,
    )
    await gesture(page, "long_press", **by_text("Bin"), duration=700)
    await gesture(page, "double_tap", **by_text("Card"))
    touches = await page.evaluate("touches")
    assert touches[:2] == [["card", "bin", True], ["bin", "bin", True]]
    assert [touch[:2] for touch in touches[2:]] == [["card", "card"]] * 2


async def test_a_pinch_zooms_in_and_out(page):
    await page.show("<body><p>Small print</p></body>")
    await gesture(page, "pinch_zoom", scale=3)
    zoomed = await page.evaluate("visualViewport.scale")
    await gesture(page, "pinch_zoom", scale=0.3)
    assert zoomed > 1.5
    assert await page.evaluate("visualViewport.scale") < zoomed


@pytest.mark.promise(14)
async def test_a_live_form(page):
    await page.show("""<body><style>.later {display: none}</style><h1>Join</h1>
        <label>Name <input></label><label>Secret <input type="password"></label>
        <label><input type="checkbox"> Agree</label><p class="later">Thanks</p>
        <div style="cursor:pointer" onclick="document.querySelector('p').className = ''">
          <span>Send "it's" now</span></div></body>""")
    caller, ref = page.caller, await refs(page.caller)
    replies = [
        await caller.call("appium_set_value", elementUUID=ref("Name"), text="Zoë"),
        await caller.call("appium_set_value", **by_text("Secret"), text=MARKER),
    ]
    assert all(reply.text.endswith("verified.") for reply in replies)
    await gesture(page, "tap", **by_text("Agree"))
    await gesture(page, "tap", elementUUID=ref("Send"))
    assert (await caller.call("appium_snapshot")).text.splitlines() == [
        "text Join",
        f"{ref('Name')} field Name = Zoë",
        f"{ref('Secret')} password field Secret = •••",
        f"{ref('Agree')} checked checkbox Agree",
        "text Thanks",
        f'{ref("Send")} button Send "it\'s" now',
    ]
    assert await page.evaluate("document.querySelector('[type=password]').value") == MARKER
    replies.append(
        await caller.call("appium_get_element_attribute", **by_text("Secret"), attribute="value")
    )
    replies.append(await caller.call("generate_locators"))
    assert MARKER not in str(replies)
