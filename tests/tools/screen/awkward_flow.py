"""An agent's way through every control of the awkward app, by what a person reads on it."""

from tests.tools.screen.flows import by_text, step

PASSPHRASE = "open sesame"
END_STATE = {
    "email": "kit@example.com",
    "nickname": "Kit",
    "city": "Zürich",
    "first_name": "日本😀",
    "last_name": "Marlowe",
    "passphrase": PASSPHRASE,
    "searched": ("tea",),
    "code": "482913",
    "phone_number": "(555) 010-9999",
    "wifi": True,
    "bluetooth": True,
    "agreed": True,
    "month": "July",
    "volume": 70,
    "paid": 1,
    "deleted": 1,
    "opened": "Card 9",
    "drafts": 1,
    "continued": 1,
    "uploading": False,
    "camera": "allowed",
    "editing": False,
}


def tap(label):
    return step("gesture", action="tap", **by_text(label))


def fill(label, text, **more):
    return step("set_value", **by_text(label), text=text, **more)


def wait(label, state="visible"):
    return step("wait", **by_text(label), state=state)


def pages(platform):
    """A batch for each page, from the root screen and back to it."""
    leave = tap("Navigate up") if platform == "android" else step("gesture", action="back")
    steps = {
        "Fields": [
            fill("Email", "kit@example.com", clear=True),
            fill("Nickname", "Kit"),
            fill("City", "Zürich"),
            fill("First name", "日本😀", w3cActions=True),
            fill("Last name", "Marlowe"),
            fill("Passphrase", PASSPHRASE, clear=True),
            fill("Search", "tea\n"),
            wait("Results for tea"),
        ],
        "Verification": [fill("Verification code", "482913"), fill("Phone", "5550109999")],
        "Choices": [
            tap("Wi-Fi"),
            fill("Bluetooth", "on"),
            tap("I agree to the terms"),
            wait("I agree to the terms", "checked"),
            fill("Month", "July"),
            fill("Volume", "70"),
        ],
        "Basket": [tap("Review order"), tap("Pay now"), tap("Delete")],
        "Gallery": [
            step("gesture", action="scroll_to_element", direction="right", **by_text("Card 9")),
            tap("Card 9"),
        ],
        "Messages": [
            tap("Continue"),
            wait("正在上传"),
            tap("Stop upload"),
            wait("正在上传", "gone"),
            tap("Use camera"),
            tap("Allow"),
            tap("Save draft"),
            wait("Draft saved"),
        ],
    }
    return [[tap(page), *each, leave] for page, each in steps.items()]


def state_of(phone):
    return {name: getattr(phone.controls, name) for name in END_STATE}
