"""Finding the way in the system's Settings app, in any language, without touching a setting."""

import re
from dataclasses import dataclass
from itertools import pairwise

from appium_mcp.cli.certify.phone import Phone, StepEnded, Verdict

APPS, GESTURE = "appium_app_lifecycle", "appium_gesture"
_IDS = {"android": "com.android.settings", "ios": "com.apple.Preferences"}
_LINE = re.compile(
    r"(?P<indent> *)(?P<ref>e\d+) (?P<words>(?:[a-z]+ )*?)"
    r"(?P<role>row|button|field|switch|checkbox|radio|slider|list)\b ?(?P<label>.*)"
)
_PLAIN_TOPICS = ("General", "Display", "Accessibility", "Notifications", "Apps", "Sound")
_ANDROID_SEARCH = "(//*[@clickable='true'][contains(@resource-id,'search')])[1]"


@dataclass(frozen=True, slots=True)
class Line:
    """A line of a snapshot that has a ref."""

    depth: int
    ref: str
    states: str
    role: str
    label: str

    @property
    def title(self) -> str:
        return self.label.partition(" | ")[0]


def settings_id(phone: Phone) -> str:
    return _IDS[phone.platform]


def app_state(phone: Phone) -> int:
    """Appium's numbers: 1 is not running, 2 and 3 are in the background, and 4 is in front."""
    return phone.result(APPS, "query_state", id=settings_id(phone)).facts["app_state"]


def lines_of(snapshot: str) -> list[Line]:
    found = filter(None, map(_LINE.fullmatch, snapshot.splitlines()))
    return [
        Line(len(each["indent"]), *each.group("ref", "words", "role", "label")) for each in found
    ]


def lines(phone: Phone) -> list[Line]:
    return lines_of(phone.text("appium_snapshot"))


def shown(phone: Phone) -> set[str]:
    """What the screen says, less refs and numbers, which change by themselves."""
    said = phone.text("appium_snapshot").splitlines()
    return {re.sub(r"^e\d+ |\d", "", line.strip()) for line in said if not line.startswith("(")}


def topics(listed: list[Line]) -> list[Line]:
    """Rows that only open a page. The last may be cut short, with its switch out of sight."""
    plain = [
        row
        for row, below in pairwise(listed)
        if row.role in {"row", "button"}
        and row.depth
        and not row.states
        and (below.depth <= row.depth and below.role in {"row", "button"})
        and re.fullmatch(r"[^\W\d][^=…\"]*", row.title)
    ]
    # The first rows are the owner's account, flight mode and suggestions.
    plain.reverse()
    return sorted(plain, key=lambda row: row.title not in _PLAIN_TOPICS)


def open_settings(phone: Phone) -> None:
    """Afresh, so that no step depends on where another left it."""
    if f"{APPS} terminate" not in phone.failed:
        phone.text(APPS, "terminate", id=settings_id(phone))
    phone.text(APPS, "activate", id=settings_id(phone))


def first_topic(phone: Phone) -> Line:
    """Opens Settings, and gives a row that is safe to tap."""
    open_settings(phone)
    phone.becomes(lambda: topics(lines(phone)))
    phone.text("appium_wait")
    for row in topics(lines(phone)):
        return row
    raise StepEnded(Verdict.NOT_TRIED, "Settings shows no row that is surely safe to tap.")


def search_field(phone: Phone) -> str:
    """Opens Settings, and gives the ref of its search field, which then has the focus."""

    def fields() -> list[str]:
        return [line.ref for line in lines(phone) if line.role == "field"]

    first_topic(phone)
    if not fields():
        if not phone.is_android:
            phone.text(GESTURE, "scroll", direction="up")  # Some versions hide it above the list.
        elif not phone.refuses(
            "element_not_found", GESTURE, "tap", strategy="xpath", selector=_ANDROID_SEARCH
        ):
            # The search is another app's page, which would outlast a restart of Settings.
            # The first Back may only close the keyboard.
            for _ in range(2):
                phone.afterwards("appium_mobile_press_key", key="BACK")
    if not phone.becomes(fields):
        raise StepEnded(Verdict.NOT_TRIED, "No search field was found in Settings.")
    phone.text(GESTURE, "tap", elementUUID=fields()[0])
    phone.text("appium_wait")
    return next(iter(fields()), "e0")
