"""The steps that read the screen, touch it and type."""

import io
import re
from collections.abc import Callable
from typing import Any

from appium_mcp.cli.certify.phone import (
    GESTURE,
    Line,
    Phone,
    Step,
    StepEnded,
    Verdict,
    require,
    step,
    topics,
    unchecked,
)
from appium_mcp_devices.drivers.touches import Stroke, finger_actions
from appium_mcp_devices.screen.geometry import Point

KEYBOARD = "appium_mobile_keyboard"
_ABSENT: dict[str, Any] = {"strategy": "text", "selector": "No phone says this", "timeoutMs": 0}


def _by_text(row: Line) -> dict[str, Any]:
    return {"strategy": "text", "selector": row.title}


@step("appium_snapshot")
def snapshot(phone: Phone) -> None:
    phone.open_settings()
    has_rows = phone.becomes(lambda: len(phone.lines()) >= 3)
    require(has_rows, "the rows of Settings", phone.text("appium_snapshot"))


@step("appium_wait")
def wait(phone: Phone) -> None:
    phone.text("appium_wait", **_by_text(phone.first_topic()))
    phone.text("appium_wait", **_ABSENT, state="gone")


@step("appium_get_window_size")
def size(phone: Phone) -> None:
    phone.window_size()


@step("appium_get_page_source")
def page_source(phone: Phone) -> None:
    word = re.split(r"\W", phone.first_topic().title)[0]
    reply = phone.text("appium_get_page_source")
    require(word in reply, f"a source that has '{word}'", reply)


@step("appium_screenshot")
def screenshot(phone: Phone) -> None:
    from PIL import Image

    phone.first_topic()
    image = phone.result("appium_screenshot").image or b""
    require(image, "an image", "text alone")
    picture, (width, height) = Image.open(io.BytesIO(image)), phone.window_size()
    upright = (picture.height > picture.width) == (height > width)
    require(upright, f"the shape of a {width}x{height} window", picture.size)
    require(picture.convert("L").getcolors(1) is None, "a picture of Settings", "one colour")


@step("appium_find_element")
def find_element(phone: Phone) -> None:
    reply = phone.result("appium_find_element", **_by_text(phone.first_topic()))
    require(reply.facts.get("element_id"), "an element's id", reply.text)
    absent = phone.refuses("element_not_found", "appium_find_element", **_ABSENT)
    require(absent, "nothing for a text that is not shown", "an element")


@step("appium_get_text")
def get_text(phone: Phone) -> None:
    row = phone.first_topic()
    reply = phone.facts("appium_get_text", **_by_text(row))["text"]
    require(row.title in reply, f"'{row.title}'", reply)


@step("appium_get_element_attribute")
def get_attribute(phone: Phone) -> None:
    ref = phone.first_topic().ref
    reply = phone.result("appium_get_element_attribute", elementUUID=ref, attribute="enabled")
    require(reply.facts.get("text") == "true", "an enabled row", reply.text)


@step("generate_locators")
def locators(phone: Phone) -> None:
    phone.first_topic()
    controls = phone.data("generate_locators").get("interactableElements")
    require(controls, "locators", controls)
    for control in (controls or [])[:3]:
        strategy, selector = next(iter(control["locators"].items()))
        phone.text("appium_find_element", strategy=strategy, selector=selector)


@step("appium_batch")
def batch(phone: Phone) -> None:
    row = phone.first_topic()
    steps = [{"tool": "appium_wait", "arguments": _by_text(row)}, {"tool": "appium_snapshot"}]
    reply = phone.text("appium_batch", steps=steps)
    require(row.title in reply.partition("[1]")[2], "a snapshot as the second step", reply)


@step(GESTURE, "tap")
def tap(phone: Phone) -> None:
    phone.open_topic()


@step(GESTURE, "back")
def back(phone: Phone) -> None:
    first_page = phone.open_topic()
    phone.do(GESTURE, "back")
    phone.expect(
        lambda: len(phone.shown() & first_page) > len(first_page) / 2, "the first page is not back"
    )


def _moving_the_list(tool: str, action: str | None, how: Callable[[int, int], Any]) -> Step:
    """`how` gives the arguments, from the window's width and height."""

    def run(phone: Phone) -> None:
        phone.first_topic()
        before = phone.shown()
        phone.do(tool, action, **how(*phone.window_size()))
        phone.expect(lambda: phone.shown() - before, "no further row came into view")

    return Step(tool, (action,) if action else (), run)


def finger_moving_up(width: int, height: int) -> dict[str, Any]:
    start, end = (Point(width // 2, height * tenths // 10) for tenths in (7, 4))
    return {"actions": finger_actions([Stroke(start, end, 0, 600)])}


@step(GESTURE, "scroll_to_element")
def scroll_to_element(phone: Phone) -> None:
    phone.first_topic()
    at_first = {line.title for line in phone.lines()}
    phone.text(GESTURE, "scroll", direction="down")
    phone.text("appium_wait")
    further = [row for row in topics(phone.lines()) if row.title not in at_first]
    if not further:
        raise StepEnded(Verdict.NOT_TRIED, "Settings has no row below its first screen.")
    phone.first_topic()
    phone.do(GESTURE, "scroll_to_element", **_by_text(further[0]))
    phone.expect(
        lambda: further[0].title in {line.title for line in phone.lines()}, "the row is not in view"
    )


@step("appium_drag_and_drop")
def drag_and_drop(phone: Phone) -> None:
    row, (width, height) = phone.first_topic(), phone.window_size()
    phone.do(
        "appium_drag_and_drop", sourceElementUUID=row.ref, targetX=width // 2, targetY=height // 4
    )
    raise unchecked("Settings has nothing to drag.")


def _on_the_search_field(action: str, **arguments: Any) -> Step:
    """A second tap on a row could land on a switch of the page that the first one opened."""

    def run(phone: Phone) -> None:
        phone.do(GESTURE, action, elementUUID=phone.search_field(), **arguments)
        raise unchecked("Nothing in Settings shows that it happened.")

    return Step(GESTURE, (action,), run)


@step("appium_set_value")
def set_value(phone: Phone) -> None:
    field = phone.search_field()

    def reads(text: str) -> None:
        phone.expect(
            lambda: any(line.label.endswith(f"= {text}") for line in phone.lines()),
            f"the field does not read '{text}'",
        )

    phone.do("appium_set_value", elementUUID=field, text="wifi 42", clear=True)
    reads("wifi 42")
    phone.do("appium_set_value", text="7", w3cActions=True)
    reads("wifi 427")
    phone.do("appium_set_value", elementUUID=field, text="Zoë 日本", clear=True)
    reads("Zoë 日本")


@step("appium_get_active_element")
def active_element(phone: Phone) -> None:
    field = phone.facts("appium_get_text", elementUUID=phone.search_field())["element_id"]
    reply = phone.result("appium_get_active_element")
    require(reply.facts["element_id"] == field, f"the search field, {field}", reply.text)


@step(KEYBOARD, "is_shown", "hide")
def keyboard(phone: Phone) -> None:
    def is_shown() -> bool:
        return bool(phone.data(KEYBOARD, "is_shown")["keyboardShown"])

    phone.search_field()
    require(phone.becomes(is_shown), "a keyboard for the search field", "none is shown")
    # An iPhone's keyboard closes only by a key of its own, which an empty search disables.
    phone.text("appium_set_value", text="7", w3cActions=True)
    phone.do(KEYBOARD, "hide", **({} if phone.is_android else {"keys": ["Search", "search"]}))
    phone.expect(lambda: not is_shown(), "the keyboard is still shown")


STEPS = (
    *(snapshot, wait, size, page_source, screenshot, find_element, get_text, get_attribute),
    *(locators, batch, tap, back),
    _moving_the_list(GESTURE, "scroll", lambda *size: {"direction": "down"}),
    _moving_the_list(GESTURE, "swipe", lambda *size: {"direction": "up"}),
    _moving_the_list("appium_perform_actions", None, finger_moving_up),
    *(scroll_to_element, drag_and_drop, set_value, active_element, keyboard),
    _on_the_search_field("double_tap"),
    _on_the_search_field("long_press"),
    _on_the_search_field("pinch_zoom", scale=2),
)
