"""How long the phone takes over each kind of command, sent bare through the WebDriver endpoint."""

from collections.abc import Callable
from functools import partial

from appium_mcp.cli.certify.phone import Phone, step
from appium_mcp.cli.certify.screen_steps import finger_moving_up
from appium_mcp_devices.drivers.touches import finger_actions, key_actions, press
from appium_mcp_devices.screen.cheap_reads import CHEAP_SOURCE
from appium_mcp_devices.screen.geometry import Point
from appium_mcp_devices.screen.sources.parsing import parse_source

TIMES = 3
_TEXT = "abcdefghij"


def _time(phone: Phone, command: str, send: Callable[[], object], about: str = "") -> None:
    for _ in range(TIMES):
        with phone.timed(command, about):
            send()


def _driver_id(phone: Phone, ref: str) -> str:
    return phone.facts("appium_get_text", elementUUID=ref)["element_id"]


@step("timing reads")
def reads(phone: Phone) -> None:
    row, get = phone.first_topic(), partial(phone.send, "GET")
    element = _driver_id(phone, row.ref)
    using, value = ("id", "android:id/title") if phone.is_android else ("name", row.title)
    find = partial(phone.send, "POST", "elements", {"using": using, "value": value})
    nodes = f"{len(parse_source(get('source')).nodes)} nodes"
    _time(phone, "none", partial(get, ""), "The way to Appium, which is part of every row")
    _time(phone, "source", partial(get, "source"), nodes)
    if not phone.is_android:
        _time(phone, "cheap source", partial(phone.mobile, "source", CHEAP_SOURCE), nodes)
    _time(phone, "find", find, nodes)
    _time(phone, "attribute", partial(get, f"element/{element}/attribute/enabled"))
    _time(phone, "window size", partial(get, "window/rect"))
    _time(phone, "screenshot", partial(get, "screenshot"))


@step("timing touches")
def touches(phone: Phone) -> None:
    """Only the search field is safe to tap again and again."""
    post = partial(phone.send, "POST")
    phone.first_topic()
    drag = finger_moving_up(*phone.window_size())
    _time(phone, "drag", partial(post, "actions", drag), "It moves for 600 ms")
    field = f"element/{_driver_id(phone, phone.search_field())}"
    box = phone.send("GET", f"{field}/rect")
    centre = Point(box["x"] + box["width"] // 2, box["y"] + box["height"] // 2)
    _time(phone, "click", partial(post, f"{field}/click", {}))
    _time(phone, "tap", partial(post, "actions", {"actions": finger_actions([press(centre, 0)])}))
    letters = f"{len(_TEXT)} letters"
    _time(phone, "typing a value", partial(post, f"{field}/value", {"text": _TEXT}), letters)
    _time(phone, "typing keys", partial(post, "actions", {"actions": key_actions(_TEXT)}), letters)


@step("timing restarts")
def restarts(phone: Phone) -> None:
    app = {"appId" if phone.is_android else "bundleId": phone.settings_id}
    phone.first_topic()
    for _ in range(TIMES):
        with phone.timed("stop an app"):
            phone.mobile("terminateApp", app)
        with phone.timed("start an app"):
            phone.mobile("activateApp", app)


STEPS = reads, touches, restarts
