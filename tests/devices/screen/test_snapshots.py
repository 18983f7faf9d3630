import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appium_mcp_base.errors import CallError
from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.refs import Refs, RefTable
from appium_mcp_devices.screen.rendering import MAX_CHARACTERS, MAX_LINES, View, snapshot
from appium_mcp_devices.screen.sources.parsing import (
    MAX_NODES,
    MAX_SOURCE_CHARACTERS,
    without_passwords,
)
from tests.devices.screen.sources import (
    IOS_KEYBOARD,
    PHONE,
    android,
    band,
    button,
    ios,
    ios_button,
    label,
    lines,
    recycler,
    row,
    view,
    xcui,
)


def test_a_row_carries_its_texts_and_its_switch():
    switch = view("Switch", (800, 310, 950, 390), text="ON", checkable=True, checked=True)
    source = android(
        label("Settings", 50),
        recycler(
            row(200, view("RelativeLayout", band(200), label("Display", 200), label("Dark", 250))),
            row(300, label("Bluetooth", 310), switch),
            row(400, label("Updates", 410), enabled=False),
        ),
    )
    assert lines(source) == [
        "text Settings",
        "e1 scrollable list",
        " e2 row Display | Dark",
        " e3 checked switch Bluetooth",
        " e4 disabled row Updates",
    ]


def test_a_switch_that_takes_its_own_taps_keeps_a_line_and_borrows_the_title():
    switch = view("Switch", (800, 210, 950, 290), checkable=True, clickable=True, rid="onoff")
    assert lines(android(recycler(row(200, label("07:00", 210), switch))))[1:] == [
        " e2 row 07:00",
        "  e3 unchecked switch 07:00",
    ]


def test_compose_buttons_and_fields_take_the_text_inside_them():
    save = view("View", band(100), label("Save", 110), view("Button", band(100)), clickable=True)
    field = view("EditText", band(300), label("Email", 310), text="a@example.com", focused=True)
    assert lines(android(save, field)) == [
        "e1 button Save",
        "e2 focused field Email = a@example.com",
    ]


def test_every_control_is_named_even_without_a_label():
    source = android(
        view("ImageButton", (0, 0, 100, 100), clickable=True),
        view("ImageButton", (100, 0, 200, 100), clickable=True, rid="share"),
        label("City", 200),
        view("EditText", band(260)),
        recycler(view("FrameLayout", (0, 400, 300, 700), clickable=True), box=band(400, 900)),
    )
    assert lines(source) == [
        "e1 button at 50,50",
        "e2 button share",
        "text City",
        "e3 field City",
        "e4 scrollable list",
        " e5 row at 150,550",
    ]


def test_raw_dumps_have_node_tags_and_no_size():
    source = (
        '<hierarchy rotation="1"><node class="android.view.View" bounds="[0,0][2400,1080]">'
        '<node class="android.view.View" content-desc="Play&#10;Tab 1 of 2" clickable="true"'
        ' bounds="[2000,500][2300,600]"/></node></hierarchy>'
    )
    assert lines(source) == ["e1 button Play Tab 1 of 2"]


def test_wrappers_that_repeat_their_childrens_labels_are_gone():
    inner = xcui("StaticText", (20, 100, 200, 30), label="Hello", value="Hello")
    wrapped = xcui("Other", PHONE, inner, ios_button("Go on", 200), label="Hello Go on")
    hidden_wrapper = xcui("Other", PHONE, wrapped, label="Hello, Go on", visible=False)
    assert lines(ios(hidden_wrapper)) == ["text Hello", "e1 button Go on"]


def test_an_ios_cell_loses_its_arrow_and_its_scroll_bar():
    arrow = xcui("Button", (370, 110, 12, 14), label="chevron", visible=False, enabled=False)
    title = xcui("StaticText", (20, 110, 90, 20), label="Sounds", value="Sounds")
    switch = xcui("Switch", (320, 155, 50, 30), label="Haptics", value="1")
    table = xcui(
        "Table",
        PHONE,
        xcui("Cell", (0, 100, 400, 44), title, arrow, label="Sounds", value="Loud"),
        xcui("Cell", (0, 150, 400, 44), switch, label="Haptics", value="1"),
        xcui("Other", (370, 0, 30, 800), label="Barre de défilement", value="0 %"),
    )
    assert lines(ios(table))[1:] == [" e2 row Sounds = Loud", " e3 checked switch Haptics"]


def test_a_swiftui_toggle_is_one_line_that_leads_to_the_switch_itself():
    title = xcui("Button", (30, 110, 100, 22), label="Sync")
    knob = xcui("Switch", (300, 105, 60, 30), value="0")
    toggle = xcui("Switch", (30, 105, 330, 30), title, knob, label="Sync", value="0")
    footer = xcui("Other", (0, 150, 400, 40), label="Uses mobile data.", accessible=True)
    source = ios(xcui("Table", PHONE, xcui("Cell", (0, 100, 400, 50), toggle), footer))
    assert lines(source)[1:] == [" e2 unchecked switch Sync", " text Uses mobile data."]
    assert read_screen(source).elements[1].bounds.left == 300


def test_a_placeholder_is_not_a_value():
    field = xcui("TextField", (20, 100, 300, 40), value="Search", placeholderValue="Search")
    assert lines(ios(field)) == ["e1 field Search"]
    assert lines(android(view("EditText", band(0), text="Search", hint="Search"))) == [
        "e1 field Search"
    ]


def test_an_alert_is_announced_and_what_is_behind_it_is_counted():
    title = xcui("StaticText", (60, 310, 200, 20), label="Sure?", value="Sure?")
    alert = xcui("Alert", (40, 300, 320, 150), title, ios_button("Yes", 390), label="Sure?")
    source = ios(ios_button("Erase", 100), windows=[xcui("Window", PHONE, alert)])
    assert lines(source) == ["alert Sure?", " e1 button Yes", "(1 covered: pass all=true)"]
    assert lines(source, everything=True)[0] == "e2 covered button Erase"


def test_an_android_window_that_floats_is_a_dialog():
    window = view("FrameLayout", (100, 800, 900, 1200), label("Rename", 820), button("OK", 1000))
    source = f'<hierarchy width="1000" height="2000">{window}</hierarchy>'
    assert lines(source) == ["dialog Rename", " e1 button OK"]


def test_a_keyboard_is_one_line_with_the_buttons_that_matter():
    source = ios(ios_button("Send", 100), ios_button("Help", 700), windows=[IOS_KEYBOARD])
    assert lines(source) == [
        "e1 button Send",
        "e2 button Done",
        "keyboard",
        " e3 button return",
        "(1 covered: pass all=true)",
    ]


def test_an_android_keyboard_window_covers_what_is_under_its_keys():
    keys = view("FrameLayout", band(1400, 600), view("View", band(1400), desc="q", clickable=True))
    window = view("FrameLayout", (0, 0, 1000, 2000), keys, package="com.android.inputmethod.latin")
    source = android(button("Send", 100), button("Help", 1400), windows=[window])
    assert lines(source) == ["e1 button Send", "keyboard", "(1 covered: pass all=true)"]


def test_right_to_left_text_is_kept_without_its_direction_marks():
    assert lines(android(button("\u202bتسجيل الدخول\u202c", 0))) == ["e1 button تسجيل الدخول"]


def test_a_web_page():
    page = """<!DOCTYPE html><html><head><title>T</title><style>p{}</style></head><body>
      <h1>Join</h1><p>Read the <a href="/t">terms</a> <b>first</b>.</p>
      <label for="m">Email</label><input id="m" value="a@example.com">
      <input type="password" placeholder="Password" value="hunter2">
      <label><input type="checkbox" checked> Remember me</label>
      <select aria-label="Plan"><option>Free</option><option selected>Team</option></select>
      <div hidden>Secret</div><script>var a = "<b>no</b>"</script>
      <button disabled><span>Create</span></button></body></html>"""
    assert lines(page) == [
        "text Join",
        "text Read the terms first.",
        "e1 link terms",
        "e2 field Email = a@example.com",
        "e3 password field Password = •••",
        "e4 checked checkbox Remember me",
        "e5 picker Plan = Team",
        "e6 disabled button Create",
    ]


def long_list(count, height):
    rows = (
        view("View", band(200 + n * height, 100), text=f"Row {n}", clickable=True)
        for n in range(count)
    )
    return android(recycler(*rows))


def test_a_list_of_2000_rows_says_what_is_left_out_and_how_to_get_it():
    source, table = long_list(2000, 100), RefTable()
    first = lines(source, table)
    assert (len(first), first[-1]) == (20, "(1982 offscreen: pass all=true)")
    assert lines(source, table, text="row 1999") == ["e20 offscreen row Row 1999"]

    paged, offset = [], 0
    while True:
        page = lines(source, table, everything=True, offset=offset)
        assert len(page) <= MAX_LINES + 1
        if not (more := re.search(r"pass offset=(\d+)", page[-1])):
            break
        paged, offset = paged + page[:-1], int(more[1])
    assert [line.rpartition(" ")[2] for line in (paged + page)[1:]] == list(map(str, range(2000)))


def test_a_page_is_bounded_in_characters_too():
    source = android(*(label(f"{n} " + "word " * 400, 100) for n in range(150)))
    page = lines(source, text="word")
    assert len("\n".join(page[:-1])) <= MAX_CHARACTERS
    assert "more lines" in page[-1]


def test_a_long_label_is_cut_until_it_is_asked_for():
    text = " ".join(f"word{n}" for n in range(40))
    assert lines(android(label(text, 0))) == [f"text {text[:80]}…"]
    assert lines(android(label(text, 0)), text="word39") == [f"text {text}"]


def test_narrowing_to_a_subtree():
    screen = read_screen(android(button("Back", 0), recycler(row(200, label("One", 200)))))
    refs = Refs(RefTable(), screen)
    snapshot(screen, refs)
    assert snapshot(screen, refs, View(within=refs.find("e2"))) == "e2 scrollable list\n e3 row One"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from(["e7", " ", "\n", "\r", "\u2028", "\x85", "(", '"', "=", "|", "x"]))
)
def test_screen_text_forges_no_line_and_no_ref(pieces):
    text = "x" + "".join(pieces)
    shown = "\n".join(lines(android(label(text, 0), button(text, 100))))
    first, second = shown.splitlines()
    assert first.startswith("text ")
    assert re.findall(r"\be\d+\b", re.sub(r'"(\\.|[^"\\])*"$', "", second)) == ["e1"]


@pytest.mark.promise(14)
@pytest.mark.parametrize(
    "source",
    [
        android(view("EditText", band(0), text="hunter2 > 'x\"", password=True)),
        ios(xcui("SecureTextField", (0, 0, 300, 40), value="hunter2", label="Password")),
        "<html><body><input value='hunter2' TYPE='password' required></body></html>",
    ],
)
def test_a_password_never_appears(source):
    assert "password field" in lines(source)[0]
    assert "hunter2" not in str(lines(source)) + without_passwords(source)
    assert "nothing has that text" in lines(source, text="hunter2")[0]
    assert lines(without_passwords(source)) == lines(source)


def test_characters_that_xml_forbids_still_give_a_snapshot():
    source = android(button("A-B-C-D", 0)).replace("A-B-C-D", "A\x00B&#1;C&#55357;&#56832;&#60;")
    assert lines("\ufeff\r\n" + source) == ["e1 button A\ufffdB\ufffdC😀<"]


@pytest.mark.parametrize(
    "source",
    [
        "",
        "null",
        android(button("Pay", 0))[:-40],
        "<hierarchy/>",
        f"<AppiumAUT>{xcui('Any', (-1, -1, 0, 0), xcui('Any', ('inf', 'inf', 0, 0)))}</AppiumAUT>",
        '<!DOCTYPE h [<!ENTITY a "Pay">]>' + android(button("A", 0)).replace('"A"', '"&a;"'),
    ],
)
def test_a_failed_capture_is_a_retryable_error(source):
    with pytest.raises(CallError, match="failed to capture") as caught:
        read_screen(source)
    assert caught.value.retryable


def test_a_screen_with_nothing_to_read_says_so():
    assert "take a screenshot" in lines(android())[0]


def test_deep_nesting():
    source = ios_button("Deep", 100)
    for _ in range(1500):
        source = xcui("Other", PHONE, source, label="Deep")
    assert lines(ios(source)) == ["e1 button Deep"]


def test_limits_on_the_source():
    def page(count):
        return "<html><body>" + "<script></script>" * count + "<p>End</p></body></html>"

    assert lines(page(MAX_NODES - 3)) == ["text End"]
    for source in (page(2 * MAX_NODES), " " * (2 * MAX_SOURCE_CHARACTERS)):
        with pytest.raises(CallError) as caught:
            read_screen(source)
        assert caught.value.code == "too_large"
