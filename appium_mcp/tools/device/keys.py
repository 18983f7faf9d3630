"""Hardware keys, the on-screen keyboard and the clipboard."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from appium_mcp.rules.record import Step
from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import Access, Arguments, Context, Recorded, Result, Tool, on_session
from appium_mcp.tools.device.replies import checked, checked_below
from appium_mcp_base.result import Facts
from appium_mcp_devices.commands import clipboard
from appium_mcp_devices.drivers.touches import KEY_CODES
from appium_mcp_devices.interaction.settling import let_settle
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import expect

MAX_CLIPBOARD_CHARACTERS = 250_000


class KeyArguments(Arguments):
    key: Literal[*KEY_CODES] | None = None  # type: ignore[valid-type]
    key_code: int | None = Field(None, ge=0, le=1000, description="Android key code")
    is_long_press: bool = False

    @model_validator(mode="after")
    def _names_a_key(self) -> Self:
        if self.key is None and self.key_code is None:
            raise ValueError("give 'key' or 'keyCode'")
        return self


class KeyboardArguments(Arguments):
    keys: list[Annotated[str, Field(max_length=100)]] | None = Field(
        None, max_length=20, description="iOS: keys that close it; else it is swiped"
    )


class ClipboardArguments(Arguments):
    content: str | None = Field(None, max_length=MAX_CLIPBOARD_CHARACTERS)


async def press_key(context: Context, session: Session, args: KeyArguments) -> Result:
    await let_settle(session)
    pressed = await session.phone.press_key(args.key, args.key_code, long=args.is_long_press)
    return Result(f"Successfully pressed key {pressed}.")


def _key_press(step: Step) -> typed.Key:
    given = step.arguments
    long = bool(given.get("isLongPress"))
    return typed.Key.of({}, name=given.get("key"), android_code=given.get("keyCode"), long=long)


async def hide_keyboard(context: Context, session: Session, args: KeyboardArguments) -> Result:
    await let_settle(session)
    await session.phone.hide_keyboard(args.keys)
    still_up = "The keyboard is still up. Tap a text that is no control, or press ENTER to submit."
    outcome = await expect(session.phone.is_keyboard_shown, False, still_up)
    return checked_below("Keyboard dismissed successfully.", outcome)


async def is_keyboard_shown(context: Context, session: Session, args: KeyboardArguments) -> Result:
    return Result.of({"keyboardShown": await session.phone.is_keyboard_shown()})


async def get_clipboard(context: Context, session: Session, args: ClipboardArguments) -> Result:
    text = await clipboard.read(session)
    facts = Facts(text=text[:MAX_CLIPBOARD_CHARACTERS], is_cut=len(text) > MAX_CLIPBOARD_CHARACTERS)
    if facts["is_cut"]:
        text = f"{text[:MAX_CLIPBOARD_CHARACTERS]}… (cut; it has {len(text)} characters)"
    return Result(f"Clipboard content: {text}" if text else "Clipboard is empty.", facts=facts)


async def set_clipboard(context: Context, session: Session, args: ClipboardArguments) -> Result:
    # Not echoed: pasting is how some scripts enter a password.
    text = args.content or ""
    context.step.typed = typed.SetClipboard(agent_app_id=session.record.agent_app_id)
    outcome = await clipboard.write(session, text)
    return checked(f"Successfully set clipboard content ({len(text)} characters).", outcome)


PRESS_KEY = Tool(
    "appium_mobile_press_key",
    "Press a key. iPhones have HOME, the volume keys and the keyboard's.",
    KeyArguments,
    on_session(
        press_key,
        Access.USE,
        observable=True,
        recorded=Recorded(_key_press, ["key", "keyCode", "isLongPress"]),
    ),
    toolsets=("device",),
)

KEYBOARD = Tool(
    "appium_mobile_keyboard",
    "Hide the on-screen keyboard, or ask whether it is shown.",
    KeyboardArguments,
    {
        "hide": on_session(
            hide_keyboard,
            Access.USE,
            takes=("keys",),
            observable=True,
            recorded=Recorded.as_mobile_command("hideKeyboard"),
        ),
        "is_shown": on_session(is_keyboard_shown, Access.READ),
    },
    toolsets=("screen",),
)

CLIPBOARD = Tool(
    "appium_mobile_clipboard",
    "Read or set the clipboard's text.",
    ClipboardArguments,
    {
        "get": on_session(get_clipboard, Access.READ),
        "set": on_session(set_clipboard, Access.USE, needs=("content",)),
    },
    toolsets=("device",),
)
