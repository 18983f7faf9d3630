"""What older drivers, UIKit, Compose and Flutter make of ordinary screens."""

import pytest

from appium_mcp_devices.screen.matching import match_text
from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.refs import RefTable
from appium_mcp_devices.screen.sources.nodes import BEHIND_A_DIALOG
from appium_mcp_devices.screen.sources.parsing import without_passwords
from appium_mcp_devices.screen.touch_points import reach
from tests.devices.screen.sources import (
    android,
    band,
    button,
    ios,
    label,
    lines,
    recycler,
    row,
    view,
    xcui,
)

SCREEN = (0, 0, 1000, 2000)
BOX = (100, 700, 900, 1300)


def android_field(text, **attributes):
    return android(view("EditText", band(100), text=text, **attributes))


def ios_field(kind, value, **attributes):
    return ios(xcui(kind, (20, 100, 300, 40), value=value, **attributes))


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (android_field("Password", password=True), "password field Password"),
        (android_field("Mot de passe *", password=True), "password field Mot de passe *"),
        (android_field("请输入密码", password=True), "password field 请输入密码"),
        (android_field("Enter your e-mail"), "field Enter your e-mail"),
        (android_field("Voucher", rid="etVoucher"), "field Voucher"),
        (android_field("Search…", desc="query"), "field query | Search…"),
        (ios_field("SecureTextField", "Password"), "password field Password"),
        (ios_field("TextField", "First name"), "field First name"),
    ],
)
def test_an_older_drivers_hint_is_a_label(source, line):
    assert lines(source) == lines(without_passwords(source)) == [f"e1 {line}"]


@pytest.mark.parametrize(
    ("source", "value"),
    [
        (android_field("alice", rid="username"), "alice"),
        (android_field("2", rid="line_2"), "2"),
        (android_field("Email", showing_hint=False), "Email"),
        (ios_field("TextField", "Email", traits=""), "Email"),
        (android_field("Password1", password=True), "•••"),
        (android_field("mypassword", password=True), "•••"),
        (android_field("Password", password=True, showing_hint=False), "•••"),
        (android_field("secret", rid="secret_password"), "•••"),
    ],
)
def test_what_was_typed_stays_a_value(source, value):
    (line,) = lines(source)
    assert line.endswith(f" = {value}")


def test_a_ref_outlasts_an_inferred_hint():
    table = RefTable()
    assert lines(android_field("Email", rid="box"), table) == ["e1 field Email"]
    assert lines(android_field("a@example.com", rid="box"), table)[0].startswith("e1 ")


def cell(*parts):
    return ios(xcui("Cell", (0, 100, 400, 44), *parts, label="General"))


@pytest.mark.parametrize(
    "arrow",
    [
        xcui("Button", (370, 115, 11, 15), label="chevron", enabled=False),
        xcui("Button", (370, 115, 11, 15), label="Weiter", enabled=False),
        xcui("Image", (370, 115, 11, 15), label="chevron.forward"),
        xcui(
            "Other",
            (350, 100, 50, 44),
            xcui("Button", (370, 115, 11, 15), label="chevron", enabled=False),
        ),
    ],
)
def test_a_cells_visible_arrow_is_left_out(arrow):
    assert lines(cell(arrow)) == ["e1 row General"]


def test_a_rows_disabled_button_is_no_arrow():
    buy = xcui("Button", (320, 105, 60, 30), label="Buy", enabled=False)
    assert lines(cell(buy)) == ["e1 row General", " e2 disabled button Buy"]
    buy = view("Button", (800, 210, 950, 290), text="Buy", clickable=True, enabled=False)
    assert lines(android(recycler(row(200, label("Tea", 210), buy))))[-1] == (
        "  e3 disabled button Buy"
    )


def action(left, top, **attributes):
    """Compose gives the name and the role as children of what takes the tap."""
    box = (left, top, left + 100, top + 100)
    parts = view("View", box, desc="action"), view("Button", box)
    return view("View", box, *parts, clickable=True, **attributes)


SHOPPING = {100: "Milk", 300: "Eggs", 500: "Tea", 700: "Rice"}


@pytest.mark.parametrize(
    ("views", "marks"),
    [
        (
            [label(name, top + 25) + action(800, top) for top, name in SHOPPING.items()],
            [f'near "{name}"' for name in SHOPPING.values()],
        ),
        (
            [
                view("View", band(top, 190), label(name, top), action(800, top + 80))
                for top, name in SHOPPING.items()
            ],
            [f'with "{name}"' for name in SHOPPING.values()],
        ),
        ([action(0, 0, rid="cut"), action(200, 0, rid="copy")], ['id "cut"', 'id "copy"']),
        (
            [label("Tools", 0), *(action(left, 100) for left in (0, 200, 400, 600))],
            ["at 50,150", "at 250,150", "at 450,150", "at 650,150"],
        ),
    ],
)
def test_buttons_of_one_name_are_told_apart(views, marks):
    assert [line for line in lines(android(*views)) if "button" in line] == [
        f"e{number} button action ({mark})" for number, mark in enumerate(marks, 1)
    ]


def plain(box, *children, **attributes):
    return view("View", box, *children, **attributes, **{"class": "android.view.View"})


def barrier(name, *children, box=SCREEN):
    return plain(box, *children, desc=name, clickable=True)


QUESTION = (
    plain((150, 750, 850, 850), desc="Leave?"),
    view("Button", (600, 1150, 850, 1250), desc="Yes", clickable=True),
)
ROUTE = plain(SCREEN, plain(BOX, *QUESTION))


@pytest.mark.parametrize(
    ("views", "name"),
    [
        (barrier("Dismiss", ROUTE), "Dismiss"),
        (barrier("Schließen", ROUTE), "Schließen"),
        (barrier("Dismiss") + ROUTE, "Dismiss"),
        (ROUTE + barrier("Dismiss"), "Dismiss"),
        (barrier("Fond", box=(0, 0, 1000, 700)) + plain(SCREEN, *QUESTION), "Fond"),
        (barrier("Close sheet") + plain((0, 700, 1000, 2000), *QUESTION), "Close sheet"),
    ],
)
def test_a_dialog_over_a_barrier_is_marked_and_the_barrier_is_tapped_outside_it(views, name):
    source = android(plain(SCREEN, views))
    shown = [line.strip() for line in lines(source)]
    assert shown[shown.index("dialog Leave?") + 1].endswith("button Yes")
    screen = read_screen(source)
    assert screen.unread == BEHIND_A_DIALOG
    (outside,), (yes,) = (match_text(screen.elements, text) for text in (name, "Yes"))
    assert not yes.parent.bounds.holds(reach(screen, outside).point)
    assert reach(screen, yes).at_centre


@pytest.mark.parametrize(
    ("dialog", "title"),
    [
        (plain(BOX, *QUESTION, desc="Alert"), "Alert"),
        (view("FrameLayout", (0, 700, 1000, 2000), *QUESTION, rid="design_bottom_sheet"), "Leave?"),
    ],
)
def test_a_dialog_without_a_barrier_is_known_by_its_name(dialog, title):
    assert lines(android(dialog))[0] == f"dialog {title}"


@pytest.mark.parametrize(
    "views",
    [
        barrier("Profile", box=band(0, 300)) + plain((0, 300, 1000, 2000), *QUESTION),
        barrier("Sign in", *QUESTION),
        barrier("Sign in", plain(BOX, *QUESTION)),
        button("Dismiss", 0) + plain(SCREEN, *QUESTION),
    ],
)
def test_a_page_that_takes_taps_is_no_dialog(views):
    screen = read_screen(android(plain(SCREEN, views)))
    assert not screen.unread
    assert all(element.role != "dialog" for element in screen.elements)
