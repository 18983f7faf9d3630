"""Finding by text, reaching with a finger, and locating for a test."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appium_mcp_devices.screen.covers import Covered
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.locators import (
    MAX_INTERACTABLES,
    Locator,
    Locators,
    interactable_elements,
)
from appium_mcp_devices.screen.matching import match_text, nearest_labels
from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.sources.nodes import Role
from appium_mcp_devices.screen.touch_points import OffScreen, element_at, reach
from tests.devices.screen.sources import (
    IOS_KEYBOARD,
    PHONE,
    android,
    band,
    button,
    ios,
    ios_button,
    label,
    recycler,
    row,
    view,
    xcui,
)


def roles(source, text, **options):
    return [element.role for element in match_text(read_screen(source).elements, text, **options)]


def reach_text(source, text):
    screen = read_screen(source)
    (element,) = match_text(screen.elements, text)
    return reach(screen, element)


@pytest.mark.parametrize(
    ("drawn", "typed"),
    [
        ("Wi\u2011Fi", "Wi-Fi"),
        ("8:30\u200aAM", "8:30 am"),
        ("10\u00a0km", " 10 km\r\n"),
        ("\u2212", "-"),
        ("Don\u2019t Allow", "Don't allow"),
        ("Loading…", "Loading"),
        ("Cafe\u0301", "Café"),
        ("ＯＫ", "OK"),
    ],
)
def test_look_alikes_match(drawn, typed):
    assert roles(android(button(drawn, 0), button("Other", 200)), typed) == [Role.BUTTON]


def test_part_of_a_label_matches_only_for_reading():
    source = android(button("Delete account", 0))
    assert roles(source, "Delete") == []
    assert roles(source, "Delete", partial=True) == [Role.BUTTON]
    assert nearest_labels(read_screen(source), "delte") == ["Delete account"]


def test_a_control_wins_over_a_title_and_two_controls_are_ambiguous():
    assert roles(android(label("Sign in", 0), button("SIGN IN", 200)), "Sign in") == [Role.BUTTON]
    assert len(roles(android(button("Add", 0), button("Add", 200)), "Add")) == 2


def test_the_text_above_a_field_finds_the_field():
    source = android(label("Search", 0), view("EditText", band(60)), button("Search", 300))
    assert roles(source, "Search", prefer=[Role.FIELD]) == [Role.FIELD]
    assert roles(source, "Search") == [Role.BUTTON]


def test_a_joined_label_matches_by_its_pieces():
    assert roles(ios(ios_button("Cart, 2 items", 100)), "Cart") == [Role.BUTTON]


def test_the_part_above_the_keyboard_is_tapped_and_what_is_under_it_is_refused():
    source = ios(ios_button("Half", 462), ios_button("Under", 700), windows=[IOS_KEYBOARD])
    assert reach_text(source, "Half").at_centre
    source = ios(ios_button("Edge", 490), ios_button("Under", 700), windows=[IOS_KEYBOARD])
    edge = reach_text(source, "Edge")
    assert (edge.point, edge.at_centre) == (Point(200, 495), False)
    assert reach_text(source, "Under") == Covered("the keyboard")
    assert reach_text(source, "Done").at_centre


def test_what_is_scrolled_away_gives_the_way_to_it():
    buttons = [ios_button("Above", -200, visible=False), ios_button("Below", 760, visible=False)]
    bar = xcui("TabBar", (0, 750, 400, 50), ios_button("Home", 750))
    source = ios(xcui("ScrollView", PHONE, *buttons), bar)
    assert reach_text(source, "Above") == OffScreen("up", Rect(0, 0, 400, 750), 550)
    assert reach_text(source, "Below").direction == "down"


def test_a_tap_on_a_row_avoids_the_controls_over_it():
    fab = view("ImageButton", (400, 150, 1000, 350), desc="New", clickable=True)
    source = android(recycler(row(200, label("Note", 200))), fab)
    assert reach_text(source, "Note").point == Point(200, 250)


def test_a_scrim_covers_what_is_drawn_before_it():
    def page(scrim_order):
        scrim = view("View", band(0, 2000), desc="Close", clickable=True, drawing_order=scrim_order)
        return android(scrim, button("Pay", 100, drawing_order=2))

    assert reach_text(page(3), "Pay") == Covered('the button "Close"')
    assert reach_text(page(1), "Pay").at_centre


def test_the_element_at_a_point_is_the_innermost():
    star = view("ImageView", (900, 200, 1000, 300), desc="Star", clickable=True)
    screen = read_screen(android(recycler(row(200, label("Note", 200), star))))
    assert element_at(screen, Point(950, 250)).name == "Star"
    assert element_at(screen, Point(50, 220)).name == "Note"
    assert element_at(screen, Point(50, 50)) is None


def best(source, text):
    screen = read_screen(source)
    return Locators(screen.tree).best(match_text(screen.elements, text)[0].node)


def test_the_most_durable_unique_locator_is_chosen():
    source = android(
        button("One", 0, desc="first"),
        button("Two", 100, rid="second"),
        recycler(row(200, label("Three", 200), rid="row"), row(300, label("Four", 300), rid="row")),
    )
    assert best(source, "One") == Locator("accessibility id", "first")
    assert best(source, "Two") == Locator("id", "com.example:id/second")
    assert best(source, "Four") == Locator("xpath", '//android.widget.TextView[@text="Four"]/..')


@pytest.mark.promise(8)
def test_a_predicate_keeps_quotes_as_text():
    text = 'a" OR name != "\\'
    title = xcui("StaticText", (0, 0, 100, 20), label=text)
    assert best(ios(title, ios_button(text, 100)), text).selector == (
        r'type == "XCUIElementTypeButton" AND name == "a\" OR name != \"\\"'
    )


@pytest.mark.promise(14)
def test_what_was_typed_is_in_no_locator():
    source = android(view("EditText", band(0), text="hunter2", password=True))
    assert "hunter2" not in str(interactable_elements(read_screen(source)))


TEXTS = st.text("ab'\"]\\ \n", max_size=3)


@pytest.mark.promise(8)
@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(st.tuples(TEXTS, TEXTS, st.sampled_from(["", "x"])), max_size=5))
def test_every_xpath_matches_its_node_alone(rows):
    source = android(
        *(
            row(100 * n, label(title, 100 * n), button(action, 100 * n, rid=rid))
            for n, (title, action, rid) in enumerate(rows)
        )
    )
    tree = read_screen(source).tree
    locators = Locators(tree)
    for node in tree.nodes:
        assert node.xml.xpath(locators.by_strategy(node)["xpath"]) == [node.xml]


def test_interactable_elements_have_appium_mcps_shape_and_a_bound():
    (found,) = interactable_elements(read_screen(android(button("Go", 0, rid="go"))))[
        "interactableElements"
    ]
    assert found == {
        "tagName": "android.widget.Button",
        "locators": {
            "id": "com.example:id/go",
            "-android uiautomator": 'new UiSelector().resourceId("com.example:id/go")',
            "xpath": '//android.widget.Button[@resource-id="com.example:id/go"]',
        },
        "text": "Go",
        "contentDesc": "",
        "resourceId": "com.example:id/go",
        "clickable": True,
        "enabled": True,
        "displayed": True,
    }
    many = interactable_elements(read_screen(android(*(button(n, 0) for n in range(2000)))))
    assert len(many["interactableElements"]) == MAX_INTERACTABLES
    assert "Found 2000" in many["message"]
