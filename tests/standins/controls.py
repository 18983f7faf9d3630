"""An app of awkward controls, built as each platform's toolkits build them."""

import re
from dataclasses import dataclass, replace

from appium_mcp_devices.simulated.app import App
from appium_mcp_devices.simulated.views import (
    Frame,
    Rect,
    Scrolling,
    View,
    back_button,
    bar,
    row_list,
)

CONTROLS_ID = "com.example.controls"
BAR_BOTTOM = 91
CODE_LENGTH = 6
PAGES = ("Fields", "Verification", "Choices", "Basket", "Gallery", "Messages")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
WHEEL_ROW = 48
UPLOADING = "正在上传照片请稍候"


@dataclass(frozen=True, slots=True, kw_only=True)
class WideSwitch(View):
    """SwiftUI reports the whole row as the switch, though only the knob works it."""

    knob: Rect


@dataclass(slots=True, unsafe_hash=True)
class ControlsApp(App):
    editing: bool = False
    edit_on_left: bool = False
    """Puts the root screen's Edit where a back button would be."""
    back_button_identified: bool = False

    email: str = "nobody"
    nickname: str = ""
    city: str = ""
    first_name: str = ""
    last_name: str = ""
    passphrase: str = "old secret"
    search: str = ""
    searched: tuple[str, ...] = ()
    digits: tuple[str, ...] = ("",) * CODE_LENGTH
    phone_number: str = ""

    wifi: bool = False
    bluetooth: bool = False
    agreed: bool = False
    month: str = "March"
    month_typed: str | None = None
    """What Android's picker shows in its field but has not yet taken as its value."""
    volume: int = 30

    sheet: bool = False
    paid: int = 0
    deleted: int = 0
    carousel: int = 0
    opened: str = ""
    drafts: int = 0
    continued: int = 0
    uploading: bool = True
    camera: str = "unset"
    toast: str = ""
    """What it has just asked the phone to show."""

    @property
    def code(self) -> str:
        return "".join(self.digits)

    def layout(self, frame: Frame) -> tuple[View, ...]:
        if self.page == "root":
            rect = Rect(8 if self.edit_on_left else frame.window.width - 68, 47, 60, 44)
            edit = View("button", "editing", rect, "Done" if self.editing else "Edit")
            return bar(frame, "Controls", edit), row_list(frame.below(100), PAGES, self.scrolled)
        pages = (_fields, _verification, _choices, _basket, _gallery, _messages)
        back = back_button(frame, "Controls")
        if frame.platform == "ios":  # Newer versions give it an id.
            back = replace(back, named=self.back_button_identified)
        return bar(frame, self.page, back), *pages[PAGES.index(self.page)](self, frame)

    def tap(self, view: View, x: float, y: float) -> None:
        if view.kind == "slider":
            self.slide(view, x, 0)
        elif view.kind == "wheel":
            self._turn(round((y - view.rect.centre[1]) / WHEEL_ROW))
        elif view.name.startswith(("card-", "story-")):
            self.opened = view.text
        elif view.kind == "row" and self.page == "root":
            self.open(PAGES[int(view.name.removeprefix("row-")) - 1])
        elif not isinstance(view, WideSwitch) or view.knob.holds(x, y):
            App.tap(self, view, x, y)

    def press(self, name: str) -> None:
        match name:
            case "BackButton":
                self.go_back()
            case "editing" | "wifi" | "wifi-knob" | "bluetooth" | "agreed" | "uploading":
                flag = name.removesuffix("-knob")
                setattr(self, flag, not getattr(self, flag))
            case "previous-month" | "next-month":
                self._turn(1 if name == "next-month" else -1)
            case "review" | "close":
                self.sheet = name == "review"
            case "pay":
                self.paid, self.sheet = self.paid + 1, False
            case "delete":
                self.deleted += 1
            case "continue":
                self.continued += 1
            case "save-draft":
                self.drafts += 1
                self.toast = "Draft saved"
            case "use-camera":
                self.prompt = self.camera == "unset"
            case "permission_allow_button" | "permission_deny_button":
                self.prompt, self.camera = False, "allowed" if "allow" in name else "denied"

    def slide(self, view: View, x: float, moved_down: float) -> None:
        """A finger that went down on a slider or a wheel was lifted at `x`."""
        if view.kind == "slider":
            self.adjust(view.name, 100 * (x - view.rect.x) / view.rect.width)
        else:
            self._turn(-round(moved_down / WHEEL_ROW))

    def adjust(self, name: str, value: str | float) -> None:
        """Turn a wheel to one of its values, or move a slider to a number from 0 to 100."""
        if not isinstance(value, str):
            self.volume = round(min(max(value, 0), 100))
        elif value in MONTHS:
            self.month, self.month_typed = value, None

    def read(self, name: str) -> str:
        if name.startswith("code-"):
            return self.digits[_box(name)]
        if name == "numberpicker_input":
            return self.month if self.month_typed is None else self.month_typed
        return App.read(self, name)

    def write(self, name: str, text: str) -> None:
        if name.startswith("code-"):
            box = _box(name)
            self.digits = (*self.digits[:box], text[:1], *self.digits[box + 1 :])
            if text and box + 1 < CODE_LENGTH:
                self.give_focus(f"code-{box + 2}")
        elif name == "phone-number":
            self.phone_number = _masked(re.sub(r"\D", "", text)[:10])
        elif name == "numberpicker_input":
            self.month_typed = text if _month_starting(text) else ""
        else:
            App.write(self, name, text)

    def delete_letter(self, name: str) -> None:
        if name.startswith("code-") and _box(name) and not self.read(name):
            name = f"code-{_box(name)}"
            self.give_focus(name)
        App.delete_letter(self, name)

    def give_focus(self, name: str | None) -> None:
        # Android's NumberPicker takes what its field shows only when the field loses the focus.
        if self.focus == "numberpicker_input" != name:
            self.adjust("month", _month_starting(self.month_typed or self.month) or self.month)
        App.give_focus(self, name)

    def submit(self, name: str) -> None:
        if name == "search":
            self.searched += (self.search,)
        if name == "numberpicker_input":
            self.give_focus(None)
        App.submit(self, name)

    def go_back(self) -> bool:
        was_open, self.sheet = self.sheet, False
        return was_open or App.go_back(self)

    def _turn(self, steps: int) -> None:
        self.adjust("month", MONTHS[(MONTHS.index(self.month) + steps) % len(MONTHS)])


def _box(name: str) -> int:
    return int(name.removeprefix("code-")) - 1


def _month_starting(text: str) -> str | None:
    return next((month for month in MONTHS if month.lower().startswith(text.lower())), None)


def _masked(digits: str) -> str:
    if len(digits) <= 3:
        return digits
    return f"({digits[:3]}) {digits[3:6]}" + (f"-{digits[6:]}" if digits[6:] else "")


def _fields(app: ControlsApp, frame: Frame) -> list[View]:
    def beside(top: int, label: str, field: View) -> list[View]:
        rect = Rect(130, top, frame.window.width - 150, 40)
        caption = View("label", f"{field.name}-label", Rect(20, top, 100, 40), label)
        return [caption, replace(field, rect=rect)]

    error = "" if "@" in app.email else "Enter a valid address"
    email = [View("field", "email", frame.line(100), app.email, "Email", error=error)]
    nickname = View("field", "nickname", frame.line(170), app.nickname, has_resource_id=False)
    city = View("field", "city", frame.line(220), app.city, has_resource_id=False)
    if frame.platform == "android":
        # Flutter gives a field's label as its hint, and Compose as a text inside it.
        nickname = replace(nickname, hint="Nickname", needs_focus=True)
        label = View("label", "city-label", Rect(32, 222, 60, 16), "City", has_resource_id=False)
        city = replace(city, children=(label,))
    else:
        nickname, city = replace(nickname, label="Nickname"), replace(city, label="City")
        email += [View("label", "email-error", frame.line(142, 20), error)] if error else []
    bullets = "•" * len(app.passphrase)
    return [
        *email,
        nickname,
        city,
        *beside(270, "First name", View("field", "first-name", frame.window, app.first_name)),
        View("label", "last-name-label", Rect(20, 320, 100, 20), "Last name"),
        View("field", "last-name", frame.line(342), app.last_name),
        *beside(392, "Passphrase", View("secret", "passphrase", frame.window, bullets)),
        View("field", "search", frame.line(442), app.search, "Search", return_key="search"),
        *[
            View("label", "results", frame.line(486, 24), f"Results for {text}")
            for text in app.searched[-1:]
        ],
    ]


def _verification(app: ControlsApp, frame: Frame) -> list[View]:
    box = View("field", "code", frame.window, max_length=1, return_key="")
    boxes = [
        replace(box, name=f"code-{place + 1}", rect=Rect(20 + 54 * place, 130, 46, 48), text=digit)
        for place, digit in enumerate(app.digits)
    ]
    return [
        View("label", "code-label", frame.line(100, 24), "Verification code"),
        View("group", "boxes", frame.line(130, 48), children=tuple(boxes)),
        View("field", "phone-number", frame.line(210), app.phone_number, "Phone", return_key=""),
    ]


def _choices(app: ControlsApp, frame: Frame) -> list[View]:
    width = frame.window.width
    knob = View("switch", "wifi-knob", Rect(width - 65, 106, 51, 31), checked=app.wifi)
    parts = View("label", "wifi-label", Rect(20, 111, 100, 22), "Wi-Fi"), knob
    wifi = View("group", "wifi", Rect(0, 100, width, 44), children=parts)
    bluetooth = View("switch", "bluetooth", Rect(0, 150, width, 44), "Bluetooth")
    wheel = View("wheel", "month", frame.line(280, 3 * WHEEL_ROW), app.month)
    if frame.platform == "ios":
        wifi = WideSwitch(
            "switch", "wifi", wifi.rect, "Wi-Fi", checked=app.wifi, children=parts, knob=knob.rect
        )
        lower = knob.rect._replace(y=156)
        bluetooth = WideSwitch("switch", "bluetooth", bluetooth.rect, "Bluetooth", knob=lower)
        wheel = View("group", "picker", wheel.rect, native_class="Picker", children=(wheel,))
    else:
        month, rows = MONTHS.index(app.month), [frame.line(280 + 48 * n, 48) for n in range(3)]
        picker = (
            View("button", "previous-month", rows[0], MONTHS[month - 1], has_resource_id=False),
            View("field", "numberpicker_input", rows[1], app.read("numberpicker_input")),
            View("button", "next-month", rows[2], MONTHS[month - 11], has_resource_id=False),
        )
        wheel = replace(wheel, text="", children=picker)
    return [
        wifi,
        replace(bluetooth, checked=app.bluetooth),
        View("checkbox", "agreed", Rect(20, 206, 32, 32), checked=app.agreed),
        View("label", "agreed-label", Rect(60, 206, 200, 32), "I agree to the terms"),
        View("label", "month-label", frame.line(254, 24), "Month"),
        wheel,
        View("label", "volume-label", frame.line(440, 24), "Volume"),
        View("slider", "volume", frame.line(466), progress=app.volume),
    ]


def _basket(app: ControlsApp, frame: Frame) -> list[View]:
    bottom = frame.window.height
    page = [
        View("button", "review", frame.line(100), "Review order"),
        View("label", "tally", frame.line(145), f"Paid {app.paid}, removed {app.deleted}"),
        View("button", "delete", frame.line(bottom - 100), "Delete"),
    ]
    parts = (
        View("button", "close", frame.line(bottom - 150), "Close"),
        View("button", "pay", frame.line(bottom - 100), "Pay now"),
    )
    sheet = View("sheet", "design_bottom_sheet", frame.below(bottom - 170), "Payment")
    return [*page, replace(sheet, children=parts)] if app.sheet else page


def _gallery(app: ControlsApp, frame: Frame) -> list[View]:
    top, ios = -app.scrolled, frame.platform == "ios"
    cards = (
        View("button", f"card-{n + 1}", Rect(10 + 220 * n - app.carousel, top + 200, 200, 360))
        for n in range(12)
    )
    carousel = View(
        "list",
        "carousel",
        Rect(0, top + 200, frame.window.width, 360),
        children=tuple(replace(card, text=f"Card {n}") for n, card in enumerate(cards, 1)),
        native_class="CollectionView" if ios else "",
        scrolling=Scrolling("x", 12 * 220, "carousel"),
    )
    heading = View("label", "opened", frame.line(top + 120), f"Opened: {app.opened or 'nothing'}")
    stories = [
        View("button", f"story-{n + 1}", frame.line(top + 580 + 60 * n, 50), f"Story {n + 1}")
        for n in range(20)
    ]
    page = View(
        "list",
        "page",
        frame.below(BAR_BOTTOM),
        children=(heading, carousel, *stories),
        native_class="ScrollView" if ios else "android.widget.ScrollView",
        scrolling=Scrolling("y", 580 + 60 * 20 - BAR_BOTTOM),
    )
    return [page]


def _messages(app: ControlsApp, frame: Frame) -> list[View]:
    return [
        View("button", "save-draft", frame.line(100), "Save draft"),
        View("button", "use-camera", frame.line(150), "Use camera"),
        View("button", "continue", frame.line(200), "Continue", reported_invisible=True),
        View("button", "uploading", frame.line(250), "Stop upload" if app.uploading else "Upload"),
        *([View("label", "progress", frame.line(300), UPLOADING)] if app.uploading else []),
    ]
