"""A test on two phones at once, which the lab leases together or not at all.

With the simulated phones of `appium-mcp-auth up`: `pytest examples/test_two_phones.py`
"""

from collections.abc import Callable

from appium_mcp.client import Phone

APP = "com.example.demo"


def test_each_person_is_greeted_on_their_own_phone(phones: Callable[..., list[Phone]]) -> None:
    people = dict(zip(("buyer", "seller"), phones("android", "ios"), strict=True))
    for name, phone in people.items():
        phone.launch(APP)
        phone.fill("Username", name)
        phone.fill("Password", "open sesame")
        phone.tap("Sign in")
    for name, phone in people.items():
        assert name in phone.text(("accessibility id", "greeting"))
