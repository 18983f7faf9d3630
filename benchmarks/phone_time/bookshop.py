"""A bookshop app with screens as large as real ones, on a phone where it takes time to react."""

import heapq
import itertools
import time
from dataclasses import dataclass, replace

from appium_mcp_devices.simulated.app import App
from appium_mcp_devices.simulated.views import FIELDS, Frame, Rect, Scrolling, View
from tests.standins.simulated import StandInPhone

BOOKSHOP = "com.example.books"
BOOKS = [f"Book {number}" for number in range(1, 41)]
TABS = ("Browse", "Basket", "Account")
REACTION_SECONDS, NETWORK_SECONDS, SLIDE_SECONDS = 0.1, 0.6, 0.3
_ROW, _LIST_TOP, _TAB_BAR = 72, 150, 64
_WRAPPERS = 8
"""The layers of plain containers that toolkits put around a page."""
_SPINNERS = {"android": "android.widget.ProgressBar", "ios": "ActivityIndicator"}


@dataclass(slots=True, unsafe_hash=True)
class Bookshop(App):
    email: str = ""
    password: str = ""
    search: str = ""
    name: str = ""
    street: str = ""
    city: str = ""
    error: str = ""
    book: str = ""
    basket: tuple = ()
    switched_on: frozenset = frozenset()
    is_loading: bool = False
    slid: int = 0
    """How far the page still is from its place, in points."""

    def layout(self, frame):
        window = frame.window
        views = [*self._page(frame)]
        if self.page in TABS:
            views.append(_tab_bar(window))
        if self.is_loading:
            spinner = _SPINNERS[frame.platform]
            views.append(View("group", "busy", Rect(300, 50, 30, 30), native_class=spinner))
        page = View("group", "page", window, children=tuple(_moved(v, self.slid) for v in views))
        for depth in range(_WRAPPERS):
            page = View("group", f"layer-{depth}", window, children=(page,), has_resource_id=False)
        return (page,)

    def _page(self, frame):
        match self.page:
            case "root":
                lines = ["Welcome back", "email=", "password=", "[Sign in]", self.error]
            case "Browse":
                lines = [f"Hello, {self.email}", "search="]
            case "Book":
                lines = [self.book, "Paperback, 320 pages", "[Add to basket]", "[All books]"]
                lines += ["Added"] if self.book in self.basket else []
            case "Basket":
                lines = [f"{len(self.basket)} in the basket", *self.basket]
                lines += ["[Check out]", "[Remove all]"] if self.basket else ["Nothing here yet"]
            case "Delivery":
                lines = ["Delivery", "name=", "street=", "city=", "[Place order]", self.error]
            case "Thanks":
                lines = [f"Thank you, {self.name}", "[All books]"]
            case _:
                lines = ["Your account", "?Newsletter", "?Reminders", "[Sign out]"]
        for number, line in enumerate(filter(None, lines)):
            yield self._line(line, frame.line(56 + 46 * number), number)
        if self.page == "Browse":
            yield self._books(frame)

    def _line(self, line, rect, number):
        """`name=` is a field, `[Text]` a button and `?Text` a switch. Each is in a container."""
        word = line.strip("[]?=")
        if line == "password=":
            view = View("secret", word, rect, "•" * len(self.password), "Password")
        elif line.endswith("="):
            view = View("field", word, rect, self.read(word), word.title())
        elif line.startswith("?"):
            view = View("switch", word, rect, word, checked=word in self.switched_on)
        else:
            view = View("button" if line[0] == "[" else "label", word, rect, word)
        return View("group", f"line-{number}", rect, children=(view,), has_resource_id=False)

    def _books(self, frame: Frame):
        width, height = frame.window.width, frame.window.height
        titles = [title for title in BOOKS if self.search.lower() in title.lower()]
        rows = []
        for place, title in enumerate(titles):
            top, number = _LIST_TOP + place * _ROW - self.scrolled, title.split()[1]
            parts = (
                View("group", f"cover-{number}", Rect(12, top + 6, 44, 60)),
                View("label", f"title-{number}", Rect(70, top + 6, 200, 28), title),
                View("label", f"author-{number}", Rect(70, top + 38, 200, 24), f"Author {number}"),
                View("label", f"price-{number}", Rect(280, top + 22, 70, 28), f"€{number}.50"),
            )
            rows.append(View("row", f"row-{number}", Rect(0, top, width, _ROW), children=parts))
        area = Rect(0, _LIST_TOP, width, height - _LIST_TOP - _TAB_BAR)
        scrolling = Scrolling("y", len(rows) * _ROW)
        return View("list", "books", area, children=tuple(rows), scrolling=scrolling)

    def press(self, name):
        self.error = ""
        match name:
            case "Sign in" if not (self.email and self.password):
                self.error = "Enter your email and password"
            case "Place order" if not (self.name and self.street and self.city):
                self.error = "Fill in the address"
            case "Sign in" | "All books":
                self.open("Browse")
            case "Place order":
                self.basket = ()
                self.open("Thanks")
            case "Add to basket":
                self.basket += (self.book,)
            case "Check out":
                self.open("Delivery")
            case "Remove all":
                self.alert = True
            case "button1" | "button2":
                self.alert, self.basket = False, () if name == "button1" else self.basket
            case "Newsletter" | "Reminders":
                self.switched_on ^= {name}
            case "Sign out":
                self.email = self.password = ""
                self.open("root")
            case _ if name.startswith("tab-"):
                self.open(name.removeprefix("tab-"))
            case _ if name.startswith("row-"):
                self.book = f"Book {name.removeprefix('row-')}"
                self.open("Book")


def _tab_bar(window):
    width, top = window.width // len(TABS), window.height - _TAB_BAR
    tabs = (
        View("button", f"tab-{name}", Rect(width * place, top, width, _TAB_BAR), name)
        for place, name in enumerate(TABS)
    )
    return View("group", "tabs", Rect(0, top, window.width, _TAB_BAR), children=tuple(tabs))


def _moved(view, points):
    if not points:
        return view
    children = tuple(_moved(child, points) for child in view.children)
    return replace(view, rect=view.rect._replace(x=view.rect.x + points), children=children)


class BookshopPhone(StandInPhone):
    """`scale` multiplies the app's delays. `pressed` is what the app has reacted to."""

    def __init__(self, platform, udid, scale):
        super().__init__(platform, udid)
        self.installed[BOOKSHOP] = "Books"
        self.go_home()
        self.shop, self.pressed = Bookshop(), []
        self._scale, self._due, self._order, self._slide_ends = scale, [], itertools.count(), 0

    @property
    def idle_at(self):
        return max([self._slide_ends, *(due for due, *_ in self._due)])

    @property
    def has_work(self):
        return bool(self._due)

    def catch_up(self):
        now = time.monotonic()
        while self._due and self._due[0][0] <= now:
            due, _, view = heapq.heappop(self._due)
            self._react(view, due)
        to_go = max(0, self._slide_ends - now) / (SLIDE_SECONDS * self._scale)
        self.shop.slid = round(340 * to_go**2)

    def touch(self, kind, x, y):
        view = self.view_at(x, y)
        if self.foreground != BOOKSHOP or view is None or view.kind == "key":
            return super().touch(kind, x, y)
        if view.kind in FIELDS:  # The toolkit moves the focus, with no work of the app's.
            return self._react(view, time.monotonic())
        self.shop.is_loading = view.name in ("Sign in", "Place order")
        seconds = NETWORK_SECONDS if self.shop.is_loading else REACTION_SECONDS
        due = time.monotonic() + seconds * self._scale
        return heapq.heappush(self._due, (due, next(self._order), view))

    def terminate(self, app_id):
        if app_id == BOOKSHOP:
            self.shop, self._due = Bookshop(), []
        return super().terminate(app_id)

    def _react(self, view, at):
        page, self.shop.is_loading = self.shop.page, False
        self.shop.tap(view, *view.rect.centre)
        self.pressed.append(view.name)
        if self.shop.page != page:
            self.epoch += 1
            self._slide_ends = at + SLIDE_SECONDS * self._scale

    def _app_of(self, app_id):
        return self.shop if app_id == BOOKSHOP else super()._app_of(app_id)
