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
    first_topic,
    lines,
    open_settings,
    require,
    search_field,
    shown,
    step,
    topics,
    unchecked,
)

KEYBOARD = "appium_mobile_keyboard"
_ABSENT: dict[str, Any] = {"strategy": "text", "selector": "No phone says this", "timeoutMs": 0}


def window_size(phone: Phone) -> tuple[int, int]:
    reply = phone.result("appium_get_window_size")
    sides = reply.facts["width"], reply.facts["height"]
    require(all(sides), "a width and a height", reply.text)
    return sides


def _by_text(row: Line) -> dict[str, Any]:
    return {"strategy": "text", "selector": row.title}


@step("appium_snapshot")
def snapshot(phone: Phone) -> None:
    open_settings(phone)
    has_rows = phone.becomes(lambda: len(lines(phone)) >= 3)
    require(has_rows, "the rows of Settings", phone.text("appium_snapshot"))


@step("appium_wait")
def wait(phone: Phone) -> None:
    phone.text("appium_wait", **_by_text(first_topic(phone)))
    phone.text("appium_wait", **_ABSENT, state="gone")


@step("appium_get_window_size")
def size(phone: Phone) -> None:
    window_size(phone)


@step("appium_get_page_source")
def page_source(phone: Phone) -> None:
    word = re.split(r"\W", first_topic(phone).title)[0]
    reply = phone.text("appium_get_page_source")
    require(word in reply, f"a source that has '{word}'", reply)


@step("appium_screenshot")
def screenshot(phone: Phone) -> None:
    from PIL import Image

    first_topic(phone)
    image = phone.result("appium_screenshot").image or b""
    require(image, "an image", "text alone")
    picture, (width, height) = Image.open(io.BytesIO(image)), window_size(phone)
    upright = (picture.height > picture.width) == (height > width)
    require(upright, f"the shape of a {width}x{height} window", picture.size)
    require(picture.convert("L").getcolors(1) is None, "a picture of Settings", "one colour")


@step("appium_find_element")
def find_element(phone: Phone) -> None:
    reply = phone.result("appium_find_element", **_by_text(first_topic(phone)))
    require(reply.facts.get("element_id"), "an element's id", reply.text)
    absent = phone.refuses("element_not_found", "appium_find_element", **_ABSENT)
    require(absent, "nothing for a text that is not shown", "an element")


@step("appium_get_text")
def get_text(phone: Phone) -> None:
    row = first_topic(phone)
    reply = phone.facts("appium_get_text", **_by_text(row))["text"]
    require(row.title in reply, f"'{row.title}'", reply)


@step("appium_get_element_attribute")
def get_attribute(phone: Phone) -> None:
    ref = first_topic(phone).ref
    reply = phone.result("appium_get_element_attribute", elementUUID=ref, attribute="enabled")
    require(reply.facts.get("text") == "true", "an enabled row", reply.text)


@step("generate_locators")
def locators(phone: Phone) -> None:
    first_topic(phone)
    controls = phone.data("generate_locators").get("interactableElements")
    require(controls, "locators", controls)
    for control in (controls or [])[:3]:
        strategy, selector = next(iter(control["locators"].items()))
        phone.text("appium_find_element", strategy=strategy, selector=selector)


@step("appium_batch")
def batch(phone: Phone) -> None:
    row = first_topic(phone)
    steps = [{"tool": "appium_wait", "arguments": _by_text(row)}, {"tool": "appium_snapshot"}]
    reply = phone.text("appium_batch", steps=steps)
    require(row.title in reply.partition("[1]")[2], "a snapshot as the second step", reply)


def open_topic(phone: Phone) -> set[str]:
    """Returns what the first page said."""
    row = first_topic(phone)
    before = shown(phone)
    phone.do(GESTURE, "tap", elementUUID=row.ref)
    phone.expect(lambda: len(shown(phone) - before) > 1, f"'{row.title}' did not open")
    return before


@step(GESTURE, "tap")
def tap(phone: Phone) -> None:
    open_topic(phone)


@step(GESTURE, "back")
def back(phone: Phone) -> None:
    first_page = open_topic(phone)
    phone.do(GESTURE, "back")
    phone.expect(
        lambda: len(shown(phone) & first_page) > len(first_page) / 2, "the first page is not back"
    )


def _moving_the_list(tool: str, action: str | None, how: Callable[[int, int], Any]) -> Step:
    """`how` gives the arguments, from the window's width and height."""

    def run(phone: Phone) -> None:
        first_topic(phone)
        before = shown(phone)
        phone.do(tool, action, **how(*window_size(phone)))
        phone.expect(lambda: shown(phone) - before, "no further row came into view")

    return Step(tool, (action,) if action else (), run)


def finger_moving_up(width: int, height: int) -> dict[str, Any]:
    move = {"type": "pointerMove", "x": width // 2, "y": height * 4 // 10, "duration": 600}
    return touching(width // 2, height * 7 // 10, move)


def touching(x: int, y: int, *meanwhile: dict[str, Any]) -> dict[str, Any]:
    moves = [
        {"type": "pointerMove", "x": x, "y": y, "duration": 0},
        {"type": "pointerDown", "button": 0},
        *meanwhile,
        {"type": "pointerUp", "button": 0},
    ]
    finger = {"type": "pointer", "id": "finger", "parameters": {"pointerType": "touch"}}
    return {"actions": [{**finger, "actions": moves}]}


@step(GESTURE, "scroll_to_element")
def scroll_to_element(phone: Phone) -> None:
    first_topic(phone)
    at_first = {line.title for line in lines(phone)}
    phone.text(GESTURE, "scroll", direction="down")
    phone.text("appium_wait")
    further = [row for row in topics(lines(phone)) if row.title not in at_first]
    if not further:
        raise StepEnded(Verdict.NOT_TRIED, "Settings has no row below its first screen.")
    first_topic(phone)
    phone.do(GESTURE, "scroll_to_element", **_by_text(further[0]))
    phone.expect(
        lambda: further[0].title in {line.title for line in lines(phone)}, "the row is not in view"
    )


@step("appium_drag_and_drop")
def drag_and_drop(phone: Phone) -> None:
    row, (width, height) = first_topic(phone), window_size(phone)
    phone.do(
        "appium_drag_and_drop", sourceElementUUID=row.ref, targetX=width // 2, targetY=height // 4
    )
    raise unchecked("Settings has nothing to drag.")


def _on_the_search_field(action: str, **arguments: Any) -> Step:
    """A second tap on a row could land on a switch of the page that the first one opened."""

    def run(phone: Phone) -> None:
        phone.do(GESTURE, action, elementUUID=search_field(phone), **arguments)
        raise unchecked("Nothing in Settings shows that it happened.")

    return Step(GESTURE, (action,), run)


@step("appium_set_value")
def set_value(phone: Phone) -> None:
    field = search_field(phone)

    def reads(text: str) -> None:
        phone.expect(
            lambda: any(line.label.endswith(f"= {text}") for line in lines(phone)),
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
    field = phone.facts("appium_get_text", elementUUID=search_field(phone))["element_id"]
    reply = phone.result("appium_get_active_element")
    require(reply.facts["element_id"] == field, f"the search field, {field}", reply.text)


@step(KEYBOARD, "is_shown", "hide")
def keyboard(phone: Phone) -> None:
    def is_shown() -> bool:
        return bool(phone.data(KEYBOARD, "is_shown")["keyboardShown"])

    search_field(phone)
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
