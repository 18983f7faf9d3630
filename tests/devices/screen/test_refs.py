import pytest

from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.refs import MAX_PAGES, MAX_REFS, Refs, RefTable
from appium_mcp_devices.screen.rendering import changes
from tests.devices.screen.sources import android, band, button, label, lines, recycler, row, view


class Agent:
    """Keeps its table as JSON between calls, as the server does."""

    def __init__(self, source):
        table = RefTable()
        self.first = lines(source, table)
        self.saved = table.model_dump_json()

    def ref(self, text):
        return next(line.split()[0] for line in self.first if text in line)

    def find(self, source, ref):
        return Refs(RefTable.model_validate_json(self.saved), read_screen(source)).find(ref)

    def changes(self, source):
        table, screen = RefTable.model_validate_json(self.saved), read_screen(source)
        told = changes(screen, Refs(table, screen))
        self.saved = table.model_dump_json()
        return told


def form(status="Ready", typed="", top=300):
    field = view("EditText", band(top), text=typed, hint="Name", focused=bool(typed))
    return android(label("Profile", 0), label(status, 100), field, button("Save", top + 200))


def inbox(*senders):
    def item(top, sender):
        delete = view("Button", (800, top, 1000, top + 100), text="Delete", clickable=True)
        return view("LinearLayout", band(top), label(sender, top), delete)

    items = (item(200 + 100 * n, sender) for n, sender in enumerate(senders))
    return android(label("Inbox", 0), button("Edit", 50), label("Today", 150), recycler(*items))


def test_a_ref_survives_moving_typing_and_a_change_nearby():
    agent = Agent(form())
    found = agent.find(form("Unsaved", typed="first", top=700), agent.ref("Name"))
    assert (found.value, found.bounds.top) == ("first", 700)


def test_the_same_button_on_another_page_is_another_element():
    agent = Agent(form())
    other = android(label("Billing", 0), label("Card", 100), button("Save", 500))
    assert agent.find(other, agent.ref("Save")) is None


def test_a_page_is_told_from_its_twin_by_the_title_in_its_bar():
    def details(title):
        bar = view("ViewGroup", band(0), label(title, 0), rid="toolbar")
        return android(bar, button("Share", 200), button("Edit", 300), button("Delete", 400))

    agent = Agent(details("Order 1"))
    assert agent.find(details("Order 1"), agent.ref("Delete"))
    assert agent.find(details("Order 2"), agent.ref("Delete")) is None


def test_a_namesake_under_another_tab_is_stale():
    def tab(*texts):
        content = [
            *(label(text, 200 + 100 * n) for n, text in enumerate(texts)),
            button("Clear", 900),
        ]
        tabs = (button(name, 1700 + 100 * n) for n, name in enumerate("ABC"))
        return android(view("ScrollView", band(0, 1700), *content, scrollable=True), *tabs)

    agent = Agent(tab("History", "12 pages"))
    assert agent.find(tab("History", "13 pages"), agent.ref("Clear"))
    assert agent.find(tab("Downloads", "3 files"), agent.ref("Clear")) is None
    assert agent.find(tab("Downloads", "12 pages", "3 files"), agent.ref("button B"))


def order(*texts):
    buttons = (button(name, 900 + 100 * n) for n, name in enumerate(["Share", "Edit", "Cancel"]))
    return android(*(label(text, 100 * n) for n, text in enumerate(texts)), *buttons)


def contact(*texts):
    content = (label(text, 300 + 100 * n) for n, text in enumerate(texts))
    frame = label("Contact", 0), button("Back", 100), button("Cancel", 1900)
    return android(*frame, view("ScrollView", band(250, 1500), *content, scrollable=True))


@pytest.mark.parametrize(
    ("before", "after", "lasts"),
    [
        (order("Order 1001", "$10"), order("Order 2002", "$900"), False),
        (order("0:07", "-3:10", "12 %"), order("0:09", "-3:08", "14 %"), True),
        (contact("first", "555-1", "Paris"), contact("second", "555-2", "Rome"), False),
        (contact("first", "Phone", "555-1"), contact("second", "Phone", "555-2"), False),
        (contact(*"ABCDE"), contact(*"CDEFG"), True),
        (contact(*"CDEFG"), contact(*"ABCDE"), True),
    ],
    ids=["order", "player", "contact", "contact with captions", "scrolled down", "scrolled up"],
)
def test_a_button_goes_stale_when_the_page_is_about_something_else(before, after, lasts):
    agent = Agent(before)
    assert bool(agent.find(after, agent.ref("Cancel"))) == lasts


def test_a_button_that_now_says_something_else_is_stale():
    def page(verb):
        return android(label("Account", 0), label("first", 100), button(verb, 200, rid="action"))

    agent = Agent(page("Follow"))
    assert agent.find(page("Block"), agent.ref("Follow")) is None


def test_a_ref_follows_its_item_when_a_list_reuses_the_views():
    agent = Agent(inbox("first", "second"))
    of_first, of_second = (line.split()[0] for line in agent.first if "Delete" in line)
    assert agent.find(inbox("second", "third"), of_first) is None
    assert agent.find(inbox("second", "third"), of_second).bounds.top == 200


def test_twins_outside_a_list_are_told_apart_by_the_text_before_them():
    def page(*names):
        pairs = (label(n, 300 * i) + button("Remove", 300 * i + 100) for i, n in enumerate(names))
        return android(*pairs, label("Cart", 1500), button("Pay", 1600))

    agent = Agent(page("Tea", "Milk"))
    assert agent.find(page("Milk"), "e1") is None
    assert agent.find(page("Milk"), "e2").bounds.top == 100


def test_identical_twins_go_stale_as_soon_as_their_number_changes():
    def page(count):
        return android(label("Photos", 0), *(button("Drop", 100 + 100 * n) for n in range(count)))

    agent = Agent(page(4))
    assert agent.find(page(4), "e3").bounds.top == 300
    assert agent.find(page(3), "e3") is None


def test_refs_come_back_with_their_page_and_numbers_are_never_reused():
    table = RefTable()
    first = lines(form(), table)
    assert lines(android(label("Help", 0), button("Close", 100)), table)[1] == "e3 button Close"
    assert lines(form(), table) == first


def test_an_unchanged_screen_is_one_short_line_and_a_change_is_only_that():
    agent = Agent(form())
    assert agent.changes(form()) == "(no change)"
    assert agent.changes(form("Saved")) == "text Saved\n(gone: text Ready)"
    assert agent.changes(form("Saved", typed="x")) == "e1 focused field Name = x"
    assert agent.changes(form("Saved", typed="x")) == "(no change)"


def test_a_new_page_is_given_whole():
    told = Agent(form()).changes(android(label("Done", 0), button("Close", 100)))
    assert told == "(whole screen)\ntext Done\ne3 button Close"


def test_scrolling_names_the_rows_that_came_and_went():
    def page(start):
        rows = (row(200 + 100 * n, label(f"Row {start + n}", 200 + 100 * n)) for n in range(6))
        return android(recycler(*rows))

    assert Agent(page(0)).changes(page(2)) == "e8 row Row 6\ne9 row Row 7\n(gone: e2; e3)"


def test_the_table_is_bounded():
    table = RefTable()
    for page in range(2 * MAX_PAGES):
        links = "".join(f"<a href='#'>{page} {n}</a>" for n in range(MAX_REFS // 7))
        lines(f"<html><body>{links}</body></html>", table)
    assert len(table.pages) <= MAX_PAGES
    assert MAX_REFS // 2 < sum(len(page.refs) for page in table.pages) <= MAX_REFS
