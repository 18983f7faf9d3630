"""The rules of Maestro's Filters.kt, on a small screen."""

import pytest

from appium_mcp.tools.export.maestro import selector_of
from appium_mcp.tools.screen.targeting import traced
from appium_mcp_devices.interaction.targets import Found
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.flow_patterns import compile_pattern
from appium_mcp_devices.screen.flow_selectors import FlowSelector, match_flow_selector
from appium_mcp_devices.screen.reading import read_screen


def view(name, box, inside="", kind="TextView", **attributes):
    written = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    bounds = "[{},{}][{},{}]".format(*box)
    start = f'<node class="android.widget.{kind}" resource-id="app:id/{name}" bounds="{bounds}"'
    return f"{start} {written}>{inside}</node>"


def row(name, top, title, **button):
    inside = view(f"{name}_title", (0, top, 500, top + 100), text=title)
    inside += view(f"{name}_buy", (600, top, 700, top + 100), "", "Button", text="Buy", **button)
    return view(name, (0, top, 1000, top + 100), inside, "LinearLayout")


PAGE = (
    view("heading", (0, 0, 1000, 100), text="Buy")
    + row("cake", 400, "Cake (large)", clickable="true", enabled="false")
    + row("tea", 200, "Green&#10;tea", clickable="true")
    + view("far", (0, 3000, 1000, 3100), text="Far")
    + view("password", (0, 600, 1000, 700), "", "EditText", text="hunter2", hint="Password")
)
SCREEN = read_screen(
    f"<hierarchy>{view('all', (0, 0, 1000, 2000), PAGE, 'FrameLayout')}</hierarchy>"
)


@pytest.mark.parametrize(
    ("selector", "name"),
    [
        ("green TEA", "tea_title"),
        ("Green\\ntea", "tea_title"),
        ("Green\xa0tea", "tea_title"),
        ("Green", None),
        ("Cake (large)", "cake_title"),
        ("Far", None),
        ("hunter.*", None),
        ("Password", "password"),
        ("Buy", "cake_buy"),
        ({"text": "Buy", "index": 0}, "heading"),
        ({"text": "Buy", "index": 1}, "tea_buy"),
        ({"text": "Buy", "index": -1}, "cake_buy"),
        ({"text": "Buy", "index": 3}, None),
        ({"text": "Buy", "enabled": True}, "tea_buy"),
        ({"id": "tea"}, "tea"),
        ({"id": "app:id/tea.*"}, "tea_buy"),
        ({"text": "Buy", "below": "Green tea"}, "cake_buy"),
        ({"text": "Buy", "above": "Green tea"}, "heading"),
        ({"text": "Buy", "below": "Nothing"}, None),
        ({"id": "tea_.*", "leftOf": {"id": "tea_buy"}}, "tea_title"),
        ({"text": "Buy", "childOf": {"containsChild": "Green tea"}}, "tea_buy"),
        ({"id": "tea|cake", "containsDescendants": ["Buy", "Green.*"]}, "tea"),
        ({"width": 98, "tolerance": 2, "traits": "square text", "index": 0}, "tea_buy"),
    ],
)
def test_a_selector_finds(selector, name):
    match = match_flow_selector(SCREEN, FlowSelector.model_validate(selector))
    assert (match and match.node.identifier) == name


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        ("Total (net", "total (net", True),
        ("^(?!.*error).*done$", "All done", True),
        ("^(?!.*error).*done$", "Error: done", False),
        (r"caf\u00e9\?", "CAFÉ?", True),
        (r"\Q$1.50\E.*", "$1.50 each", True),
        ("(a+)+b", "a" * 5000, False),
        ("(.*a){20}b", "a" * 5000, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_pattern_matches_and_none_backtracks(pattern, text, matches):
    assert compile_pattern(pattern)(text) is matches


@pytest.mark.parametrize("selector", ['{"txt": "a"}', '{"text"', "(a)\\1", "(\\pL{99}){9}"])
async def test_a_bad_selector_is_refused(driving, selector):
    error = await driving.caller.refused("appium_wait", strategy="maestro", selector=selector)
    assert error["code"] == "invalid_arguments"


def test_an_exported_selector_finds_the_control_that_was_tapped():
    def alarm(top, title):
        inside = view("time", (0, top, 500, top + 100), text=title)
        inside += view("on", (800, top, 900, top + 100), "", "Switch", clickable="true")
        inside += view(
            "more", (900, top, 999, top + 100), "", "Button", text="More", clickable="true"
        )
        return view("alarm", (0, top, 1000, top + 100), inside, "LinearLayout", clickable="true")

    page = view("all", (0, 0, 1000, 2000), alarm(0, "Work") + alarm(200, "Gym"), "FrameLayout")
    screen = read_screen(f"<hierarchy>{page}</hierarchy>")
    controls = [each for each in screen.elements if each.is_control]
    assert len(controls) == 6
    for control in controls:
        target = traced(Found(screen=screen, element=control))
        selector = FlowSelector.model_validate(selector_of(target, Platform.ANDROID))
        assert match_flow_selector(screen, selector).element is control
