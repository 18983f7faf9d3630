"""A shop app that takes its time, slides, spins, pops up, drops keys and crashes.

Its delays are drawn from one long-tailed distribution, which knows nothing of the lab's limits.
"""

import heapq
import itertools
import time
from dataclasses import dataclass, field, replace

from appium_mcp_devices.simulated.app import App, PlainApp
from appium_mcp_devices.simulated.views import Rect, View
from tests.standins.simulated import StandInPhone

SHOP = "com.example.shop"
SHEET = ("Rename", "Archive", "Delete")
BUTTONS = ("Add", "Save", "Options", "Next")
LATE_SECONDS = 2
"""What the manual gives an app to react in, and then five times that under a spinner."""


@dataclass(frozen=True)
class Traits:
    """How one build of the app behaves, with its bugs by the number of the tap that meets them."""

    has_clock: bool = False
    has_marquee: bool = False
    spins_for_ever: bool = False
    crash_at: int | None = None
    error_at: int | None = None
    ignore_at: int | None = None
    popup_at: int | None = None
    loses_a_key: bool = False


@dataclass(slots=True, unsafe_hash=True)
class Picture(App):
    views: tuple = ()
    write: object = field(default=None, compare=False)

    def layout(self, frame):
        return self.views


@dataclass
class Shop:
    page: int = 1
    items: int = 0
    status: str = ""
    texts: dict = field(default_factory=lambda: {"name": "", "note": ""})
    focus: str | None = None
    spinners: int = 0
    has_popup: bool = False
    page_slide: tuple = (0, 0)
    sheet_slide: tuple | None = None
    """When each slide began, and how long it takes."""


class LivelyPhone(StandInPhone):
    def begin(self, draw, traits):
        self.wipe()
        self.installed[SHOP] = "Shop"
        self.draw, self.traits, self.shop = draw, traits, Shop()
        self.taps, self.typed, self.bugs, self.was_late = [], [], [], False
        self.looked_at = self.popup_since = self.banner_since = self.banner_until = 0
        self.was_ambushed = False
        self._due, self._order, self._launches = [], itertools.count(), 0
        if self.platform == "ios" and draw.random() < 0.25:
            self._later(draw.uniform(0, 8), self._show_banner)

    def catch_up(self):
        while self._due and self._due[0][0] <= time.monotonic():
            heapq.heappop(self._due)[-1]()

    @property
    def is_at_rest(self):
        return not self._due

    @property
    def focus(self):
        return self.shop.focus if self.foreground == SHOP else None

    @property
    def front(self):
        if self.foreground != SHOP:
            return super().front
        shop = self.shop
        views = tuple(self._views())
        return Picture(focus=shop.focus, alert=shop.has_popup, views=views, write=self._write)

    @property
    def screen(self):
        """FBSession.m reports the system in place of the app while a banner is up."""
        if time.monotonic() < self.banner_until:
            banner = View("group", "NotificationShortLookView", Rect(8, 8, 374, 36), named=True)
            return self.screen_with(Picture(views=(banner,)), "com.apple.springboard")
        return super().screen

    def activate(self, app_id):
        if app_id not in self.running:
            self.shop, self._launches = Shop(page=0), self._launches + 1
            self._react(lambda: setattr(self.shop, "page", 1), spinner=True)
        super().activate(app_id)

    def touch(self, kind, x, y):
        if self.foreground != SHOP:
            return
        screen = super().screen
        view = screen.hit(x / screen.scene.unit, y / screen.scene.unit)
        name = view.name if view and view.kind in ("button", "field") else "nothing"
        self.was_ambushed |= self.shop.has_popup and self.popup_since > self.looked_at
        self.taps.append((self.shop.page, name))
        self._press(name, len(self.taps))

    def take_keys(self, keys):
        if name := self.focus:
            self._write(name, keys, self.shop.texts[name])

    def _write(self, name, text, before=""):
        if self.traits.loses_a_key and text:
            text = text[1:]
            self.bugs.append("lost key")
        self.shop.texts[name] = before + text
        self.typed += [(name, text)] if text else []

    def _press(self, name, number):
        shop, traits = self.shop, self.traits
        if number == traits.crash_at:
            self.bugs.append("crash")
            if self.draw.random() < 0.5:  # It may get as far as showing what was asked for.
                self._outcome(name, number)()
            self._react(self._crash)
        elif number == traits.ignore_at and name in ("Add", "Next", "Save"):
            self.bugs.append("ignored tap")
        elif name in shop.texts:
            self._react(lambda: setattr(shop, "focus", name), scale=0.3)
        else:
            may_spin = name in ("Save", "Next")
            self._react(self._outcome(name, number), may_spin and self.draw.random() < 0.4)

    def _outcome(self, name, number):
        shop, traits = self.shop, self.traits
        fails = name == "Save" and number == traits.error_at
        if fails:
            self.bugs.append("error")

        def apply():
            slide = time.monotonic(), self.draw.choice((0, self.draw.uniform(0.1, 0.9)))
            if name == "Add":
                shop.items += 1
            elif name == "Save":
                shop.status = "Error" if fails else f"Saved {number}"
            elif name == "Options":
                shop.sheet_slide = slide
            elif name in SHEET:
                shop.sheet_slide, shop.status = None, f"{name} {number}"
            elif name == "Next":
                shop.page, shop.page_slide, shop.status, shop.focus = shop.page + 1, slide, "", None
                shop.texts = dict.fromkeys(shop.texts, "")
                self.epoch += 1
            elif name.startswith("button"):
                shop.has_popup = False
            if number == traits.popup_at:
                shop.has_popup, self.popup_since = True, time.monotonic()

        return apply

    def _react(self, apply, spinner=False, scale=1):
        shop, launch = self.shop, self._launches
        seconds = self.draw.lognormvariate(-1.9, 1) * scale * (6 if spinner else 1)
        self.was_late |= seconds > LATE_SECONDS * (5 if spinner else 1)
        shop.spinners += spinner

        def finish():
            shop.spinners -= spinner
            if launch == self._launches and SHOP in self.running:
                apply()

        self._later(seconds, finish)

    def _later(self, seconds, what):
        heapq.heappush(self._due, (time.monotonic() + seconds, next(self._order), what))

    def _show_banner(self):
        self.banner_since = time.monotonic()
        self.banner_until = self.banner_since + self.draw.uniform(1, 6)

    def _crash(self):
        """Android may start the app again at the page before, and says so only in its log."""
        if self.platform == "android":
            self.write_log("E", "AndroidRuntime", f"Process: {SHOP}, PID: 4242")
            self.write_log("E", "AndroidRuntime", "java.lang.NullPointerException")
        if self.platform == "ios" or self.shop.page < 2 or self.draw.random() < 0.5:
            self.terminate(SHOP)
        else:
            self.shop = Shop(page=self.shop.page - 1)
            self.epoch += 1

    def _app_of(self, app_id):
        return PlainApp() if app_id == SHOP else super()._app_of(app_id)

    def _views(self):
        shop, traits, now = self.shop, self.traits, time.monotonic()
        spinner = (
            "android.widget.ProgressBar" if self.platform == "android" else "ActivityIndicator"
        )
        if traits.spins_for_ever:
            yield View("group", "syncing", Rect(300, 50, 30, 30), native_class=spinner)
        if shop.spinners:
            yield View("group", "busy", Rect(250, 50, 30, 30), native_class=spinner)
        if shop.page == 0:
            return
        left = 20 + round(340 * _to_go(shop.page_slide, now))
        lines = [
            ("label", "title", f"Page {shop.page}"),
            ("label", "basket", "Basket"),
            ("label", "items", f"Items: {shop.items}"),
            ("label", "status", shop.status),
            *(("field", name, text) for name, text in shop.texts.items()),
            *(("button", name, name) for name in BUTTONS),
        ]
        for row, (kind, name, text) in enumerate(lines):
            view = View(kind, name, Rect(left, 90 + 44 * row, 260, 40), text)
            if kind == "field":
                yield replace(view, hint=name.title())
            elif text:
                yield view
        if traits.has_clock:
            yield View("label", "clock", Rect(20, 50, 100, 30), f"0:{now % 60:05.2f}")
        if traits.has_marquee:
            yield View("label", "news", Rect(round(now * 60 % 200), 540, 120, 20), "Sale today")
        if shop.sheet_slide:
            top = 600 + round(200 * _to_go(shop.sheet_slide, now))
            rows = (
                View("button", name, Rect(0, top + 60 * row, 360, 60), name)
                for row, name in enumerate(SHEET)
            )
            yield View("sheet", "sheet", Rect(0, top, 360, 200), children=tuple(rows))


def _to_go(slide, now):
    """From 1 down to 0, fast at first."""
    began, seconds = slide
    return max(0, 1 - (now - began) / seconds) ** 2 if seconds else 0
