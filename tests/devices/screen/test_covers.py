"""What counts as covered, unread or a back button, on sources that the simulated apps lack."""

import pytest

from appium_mcp_devices.screen.matching import back_button, match_text, tapped_control
from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.touch_points import reach
from tests.devices.screen.sources import (
    android,
    band,
    button,
    ios,
    ios_button,
    label,
    lines,
    view,
    xcui,
)

pytestmark = pytest.mark.promise(27)


def test_a_sheet_that_hides_one_control_hides_all_that_is_under_it():
    page = [button("Above", 100), label("Total", 1500), button("Delete", 1800)]
    sheet = view("LinearLayout", band(1400, 600), button("Pay now", 1800))
    assert lines(android(*page, sheet))[:2] == ["e1 button Above", "e2 button Pay now"]


@pytest.mark.parametrize(
    ("frame", "floating"),
    [
        (band(200, 1800), (800, 1780, 960, 1940)),
        (band(1500, 500), (800, 1780, 960, 1940)),
        (band(200, 1800), band(1800, 120)),
    ],
)
def test_the_clear_frame_around_a_floating_button_hides_nothing(frame, floating):
    star = view("ImageButton", (820, 1810, 920, 1910), desc="Star", clickable=True)
    new = view("Button", floating, text="New", clickable=True)
    page = [button("Inbox", 300), button("Sent", 1600), star]
    shown = lines(android(*page, view("FrameLayout", frame, new)))
    assert shown[:3] == ["e1 button Inbox", "e2 button Sent", "e3 button New"]


def test_a_mostly_empty_panel_still_hides_what_is_under_it():
    panel = view("FrameLayout", band(200, 1800), button("Close", 300))
    shown = lines(android(button("Buy", 300), button("Sell", 900), panel))
    assert shown == ["e1 button Close", "(2 covered: pass all=true)"]


@pytest.mark.parametrize(
    ("text", "part", "is_there"),
    [
        ("3.5 stars", "5 stars", False),
        ("1,200 items", "200", False),
        ("Pay $12.50.", "12.50", True),
    ],
)
def test_part_of_a_number_is_not_on_the_screen(text, part, is_there):
    screen = read_screen(android(label(text, 0)))
    assert bool(match_text(screen.elements, part, partial=True)) is is_there


def test_an_unlabelled_control_of_the_same_size_covers_nothing():
    overlay = view("View", band(100), clickable=True)
    assert "e1 button Buy" in lines(android(button("Buy", 100), overlay))


def test_an_invisible_button_counts_as_shown_only_with_nothing_over_it():
    title, hidden = (
        xcui("StaticText", (0, 0, 99, 20), label="Hi"),
        ios_button("Go", 99, visible=False),
    )
    assert lines(ios(title, hidden))[1] == "e1 unconfirmed button Go"
    assert lines(ios(title, hidden, xcui("Other", (0, 50, 400, 700))))[1].startswith("(1 covered")


def test_the_knob_of_a_right_to_left_switch_is_on_the_left():
    screen = read_screen(ios(xcui("Switch", (0, 100, 400, 44), label="בלוטות", value="0")))
    assert reach(screen, screen.elements[0]).point.x < 50


def test_each_of_two_checkboxes_on_a_line_takes_the_nearer_label():
    parts = []
    for left, name in ((0, "Tea"), (500, "Coffee")):
        parts.append(view("CheckBox", (left, 0, left + 80, 80), checkable=True))
        parts.append(view("TextView", (left + 90, 0, left + 300, 80), text=name))
    screen = read_screen(android(*parts))
    (text,) = match_text(screen.elements, "Coffee")
    assert tapped_control(screen, text).bounds.left == 500


@pytest.mark.parametrize(
    ("attributes", "left", "is_back"),
    [
        ({"label": "Réglages"}, 0, True),
        ({"label": "Back"}, 20, True),
        ({"label": "Edit"}, 8, False),
        ({"label": "Backup"}, 8, False),
        ({"name": "feedback"}, 8, False),
        ({"name": "cashBack"}, 310, False),
        ({"name": "back_up_now"}, 310, False),
        ({"name": "BackButton"}, 320, True),
        ({"name": "navBackButton"}, 16, True),
    ],
)
def test_a_back_button(attributes, left, is_back):
    bar = xcui("NavigationBar", (0, 40, 400, 44), xcui("Button", (left, 40, 80, 44), **attributes))
    assert bool(back_button(read_screen(ios(bar)))) is is_back


def test_what_a_source_leaves_out_is_known():
    assert read_screen(android(label("Hi", 0), view("WebView", (0, 0, 1, 1)))).unread == ""
    assert read_screen(android(label("Hi", 0), view("WebView", band(99)))).unread == "a web view"
    assert read_screen(android(label("Hi", 0))).unread == ""
