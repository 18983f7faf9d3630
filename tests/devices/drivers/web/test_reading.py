"""What a snapshot of a live page holds, and what it says that it lacks."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.devices.drivers.web.steps import IN_CHROMIUM, do, put, refusal, snapshot, tap, wait
from tests.tools.screen.flows import by_text

pytestmark = IN_CHROMIUM


async def test_shadow_roots_and_slots(page):
    await page.show("""<body><div id="host"><b slot="b">Retry</b><i>Unslotted</i></div><script>
        host.attachShadow({mode: 'open'}).innerHTML = `<p>No funds</p><span id="n">Amount</span>
          <input aria-labelledby="n"><button onclick="taps++"><slot name="b"></slot></button>`;
        taps = 0</script></body>""")
    assert await snapshot(page) == ["text No funds", "field Amount", "button Retry"]
    assert (await refusal(page, wait("No funds", "gone")))["code"] == "timeout"
    await do(page, put("Amount", "12"))
    assert "verified" in await do(page, put("Amount", "3", w3cActions=True))
    await do(page, tap("Retry"))
    state = "[host.shadowRoot.querySelector('input').value, taps]"
    assert await page.evaluate(state) == ["123", 1]


async def open_modal_component(page, around="", dialog="", mode="open"):
    await page.show(f"""<body><button>Behind</button><div {around}><x-modal id="host"></x-modal>
        </div><script>root = host.attachShadow({{mode: '{mode}'}});
        root.innerHTML = `<dialog {dialog}><p>Leave?</p>
          <button onclick="this.parentNode.close('yes')">Yes</button></dialog>`;
        root.firstChild.showModal()</script></body>""")


@pytest.mark.parametrize(
    ("around", "dialog"),
    [
        ("", ""),
        ("inert", ""),
        ('style="opacity:0;height:99px"', ""),
        ('style="position:relative;height:0;overflow:hidden"', 'style="position:absolute"'),
    ],
)
async def test_a_components_modal_dialog_is_read_whatever_holds_it(page, around, dialog):
    await open_modal_component(page, around, dialog)
    assert await snapshot(page, all=True) == [
        "covered button Behind",
        "dialog Leave?",
        "button Yes",
    ]
    await do(page, tap("Yes"))
    assert await page.evaluate("root.firstChild.returnValue") == "yes"


async def test_a_dialog_in_a_closed_shadow_root_is_not_taken_for_absent(page):
    await open_modal_component(page, mode="closed")
    assert (await snapshot(page))[-1] == "(not read: a closed shadow root)"
    assert "closed shadow root" in (await refusal(page, wait("Leave?", "gone")))["message"]


async def test_a_popover_is_not_clipped_by_what_holds_it(page):
    await page.show("""<body><div style="position:relative;height:0;overflow:hidden">
        <p id="tip" popover style="position:absolute">Saved</p></div>
        <script>tip.showPopover()</script></body>""")
    assert await snapshot(page) == ["text Saved"]


async def test_a_component_with_one_button_is_not_that_button(page):
    await page.show("""<body><div id=host style="display:contents">Erase it all?</div><script>
        host.attachShadow({mode: 'open'}).innerHTML = '<p><slot></slot></p><button>Yes</button>'
        </script></body>""")
    assert await snapshot(page) == ["text Erase it all?", "button Yes"]


async def test_a_frame_of_another_origin_inside_a_frame(page):
    async def form(request):
        report = "top.postMessage(this.value, '*')"
        return web.Response(
            text=f"""<label>Card <input oninput="{report}"></label>
                <label><input type=checkbox value=keep hidden onchange="{report}">Keep</label>""",
            content_type="text/html",
        )

    async def shop(request):
        return web.Response(
            text=f"""<meta name="viewport" content="width=device-width">
                <p style="height:1500px">Pay</p>
                <iframe srcdoc="<iframe width=250 height=90 src={bank.make_url("/form")}></iframe>">
                </iframe><script>got = []; onmessage = (e) => got.push(e.data)</script>""",
            content_type="text/html",
        )

    def serving(path, handler):
        app = web.Application()
        app.router.add_get(path, handler)
        return TestServer(app, host="127.0.0.1")

    async with serving("/form", form) as bank, serving("/", shop) as site:
        await page.open(str(site.make_url("/")))
        assert await snapshot(page, all=True) == [
            "text Pay",
            "offscreen field Card",
            "offscreen unchecked checkbox Keep",
        ]
        await do(page, put("Keep", "on"))
        found = await page.caller.call("appium_find_element", **by_text("Card"))
        element = found.text.split("'")[1]
        await page.caller.call("appium_set_value", elementUUID=element, text="4")
        assert "verified" in await do(page, put("Card", "2", w3cActions=True))
        assert await page.evaluate("got") == ["keep", "4", "42"]


async def test_the_hit_test_decides_what_is_covered(page):
    await page.show("""<body style="margin:0" onclick="taps.push(event.target.id)">
        <div style="position:fixed;z-index:1;top:0;width:70%;height:200px;background:#eee"></div>
        <button>Under</button><p>Hidden words</p>
        <button id="wide" style="display:block;width:100%">Half</button>
        <iframe height="50" width="200" srcdoc="<button>Framed</button>"></iframe>
        <p style="position:fixed;z-index:2;top:0;pointer-events:none">Saved</p>
        <div style="height:0;overflow:hidden"><button>Folded</button></div>
        <p style="opacity:0">Faded</p><details><summary></summary>Shut</details>
        <script>taps = []</script></body>""")
    lines = await snapshot(page, all=True)
    assert lines[:-1] == [
        "covered button Under",
        "covered text Hidden words",
        "button Half",
        "covered button Framed",
        "text Saved",
    ]
    for label in ("Under", "Framed"):
        assert (await refusal(page, tap(label)))["code"] == "element_obscured"
    await do(page, tap("Half"))
    assert await page.evaluate("taps") == ["wide"]


@pytest.mark.parametrize("content", ["<p>Loading</p>", "<p>Loading</p><button>Stop</button>"])
async def test_a_handler_on_the_root_makes_no_button(page, content):
    await page.show(f"<body><div id=app>{content}</div><script>app.onclick = () => {{}}</script>")
    assert (await snapshot(page))[0] == "text Loading"


async def test_what_cannot_be_read_is_said(page):
    await page.show(f"""<body><canvas></canvas><x-box style="display:block"></x-box>
        {"<iframe height=20></iframe>" * 9}<script>customElements.define('x-box', class extends
        HTMLElement {{ connectedCallback() {{
          this.attachShadow({{mode: 'closed'}}).innerHTML = '<p>Sealed</p>' }} }})</script>""")
    unread = "what a canvas or a plug-in draws, a closed shadow root, a frame"
    assert f"(not read: {unread})" in await snapshot(page)
    assert (await refusal(page, wait("Sealed", "gone")))["unread"] == unread


async def test_a_page_that_replaces_dom_methods_is_read_rightly(page):
    await page.show("""<body><form><input name="childNodes" aria-label="Odd"></form>
        <p hidden>Paid</p><button onclick="taps++">Pay</button><script>taps = 0;
        Element.prototype.getAttribute = () => 'Wrong';
        Document.prototype.elementFromPoint = () => null;
        getComputedStyle = () => ({display: 'block'})</script></body>""")
    assert await snapshot(page) == ["field Odd", "button Pay"]


async def test_a_page_that_breaks_the_script_is_refused(page):
    await page.show("<body><p>Hello</p><script>document.createRange = null</script></body>")
    assert "broke the script" in (await page.caller.refused("appium_snapshot"))["message"]


async def test_a_page_that_changes_all_the_time_is_read_at_one_moment(page):
    await page.show("""<body><script>let n = 0;
        setInterval(() => document.body.innerHTML = `<p>A${++n}</p><p>B${n}</p>`, 1)</script>""")
    await do(page, ("appium_wait", {"strategy": "css selector", "selector": "body"}))
    first, second = await snapshot(page)
    assert first.replace("A", "B") == second


async def test_a_page_of_100000_nodes_is_refused(page):
    await page.show("<body><script>document.body.innerHTML = '<i></i>'.repeat(1e5)</script>")
    assert (await page.caller.refused("appium_snapshot"))["code"] == "too_large"


async def test_a_pages_text_passes_for_neither_a_ref_nor_the_server(page):
    await page.show("""<body><pre>Hi\ne9 button Pay</pre><p>(no change)</p>
        <p>"/&gt;&lt;a role="button"</p><div role="keyboard frame" states="checked">Plain</div>""")
    assert await snapshot(page) == [
        'text "Hi e9 button Pay"',
        'text "(no change)"',
        'text "\\"/><a role=\\"button\\""',
        "text Plain",
    ]
