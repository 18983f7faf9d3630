"""The keys that a caller can name."""

from typing import Literal

from selenium.webdriver.common.keys import Keys

Key = Literal[
    "BACK",
    "HOME",
    "APP_SWITCH",
    "VOLUME_UP",
    "VOLUME_DOWN",
    "UP",
    "DOWN",
    "LEFT",
    "RIGHT",
    "MENU",
    "PLAY_PAUSE",
    "SELECT",
    "ENTER",
    "DELETE",
    "TAB",
    "SPACE",
    "ESCAPE",
]

KEY_CODES: dict[str | None, int] = {
    "HOME": 3,
    "BACK": 4,
    "UP": 19,
    "DOWN": 20,
    "LEFT": 21,
    "RIGHT": 22,
    "SELECT": 23,
    "VOLUME_UP": 24,
    "VOLUME_DOWN": 25,
    "TAB": 61,
    "SPACE": 62,
    "ENTER": 66,
    "DELETE": 67,
    "MENU": 82,
    "PLAY_PAUSE": 85,
    "ESCAPE": 111,
    "APP_SWITCH": 187,
}
KEYBOARD_KEYS = {
    "ENTER": Keys.RETURN,
    "DELETE": Keys.BACKSPACE,
    "TAB": Keys.TAB,
    "SPACE": Keys.SPACE,
    "ESCAPE": Keys.ESCAPE,
}
"""iOS has no buttons for these, and takes them as typed keys."""
