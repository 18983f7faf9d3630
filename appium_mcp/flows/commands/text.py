"""Typing, erasing, copying and keys."""

import random
import string
from typing import Annotated, Any

from pydantic import Field

from appium_mcp.flows import values
from appium_mcp.flows.commands.command import Command, FlowContext, OnElement, Options, Written
from appium_mcp.flows.commands.screen import BACK, TAP
from appium_mcp.flows.flow import Unconfirmed, check_failed
from appium_mcp.flows.values import KEYS
from appium_mcp_devices.screen.flow_selectors import FlowSelector, Pattern

_TYPE = "appium_set_value"
_CHOICES = {
    "inputRandomCityName": "Accra Bergen Cusco Dresden Kyoto Lisbon Nairobi Osaka Perth Quito",
    "inputRandomCountryName": "Brazil Canada Denmark Egypt Ghana India Japan Mexico Norway Peru",
    "inputRandomColorName": "amber blue green indigo maroon olive orange purple red teal",
}
_FIRST_NAMES = "Alex Dana Eli Ira Jo Kim Lee Max Noor Sam"
_LAST_NAMES = "Baker Brook Field Green Hill Lake Mason Stone Vale Wood"


async def type_into_focus(context: FlowContext, **what: Any) -> str | None:
    unsure = {what.get("text", "")} - context.passwords
    context.passwords |= unsure  # Until the reply says otherwise, since there may be none.
    typed = (await context.phone.do(_TYPE, elementUUID="focused", **what)).facts
    if not typed["is_hidden"]:
        context.passwords -= unsure
    if typed["had_no_field"]:
        return Unconfirmed("No field had the focus, so the keys may have gone nowhere.")
    is_unchecked = typed["is_unchecked"] and what.get("text", "?").strip("\b")
    return Unconfirmed("The text could not be read back.") if is_unchecked else None


class Text(Options):
    short = "text"
    text: str


class InputText(Text):
    id: Pattern | None = None
    """Of a field to tap first. Maestro drops it, and types wherever the focus is."""


def _focus_calls(options: Written) -> list[str]:
    return [TAP] if "id" in options else []


async def focus_named_field(context: FlowContext, options: InputText) -> None:
    if options.id:
        deadline = context.phone.deadline(optional=options.optional)
        await context.phone.touch("tap", FlowSelector(id=options.id), deadline)


async def input_text(context: FlowContext, options: InputText) -> str | None:
    await focus_named_field(context, options)
    return await type_into_focus(context, text=options.text)


class RandomText(Options):
    short = "length"
    length: Annotated[int, Field(ge=1, le=1000)] = 8


async def input_random(context: FlowContext, options: Options) -> str | None:
    length = options.length if isinstance(options, RandomText) else 10
    word = "".join(random.choices(string.ascii_lowercase, k=length))
    match context.step.command:
        case "inputRandomText":
            text = word
        case "inputRandomNumber":
            text = str(random.randrange(10 ** (length - 1), 10**length))
        case "inputRandomEmail":
            text = f"{word}@example.com"
        case "inputRandomPersonName":
            text = " ".join(random.choice(names.split()) for names in (_FIRST_NAMES, _LAST_NAMES))
        case name:
            text = random.choice(_CHOICES[name].split())
    return await type_into_focus(context, text=text)


class EraseText(Options):
    short = "charactersToErase"
    characters_to_erase: Annotated[int, Field(ge=0, le=10_000)] | None = None


async def erase_text(context: FlowContext, options: EraseText) -> str | None:
    if options.characters_to_erase is None:
        return await type_into_focus(context, text="", clear=True)
    return await type_into_focus(context, text="\b" * options.characters_to_erase)


async def copy_text(context: FlowContext, options: OnElement) -> None:
    seen = await context.phone.see(options, context.phone.deadline(optional=options.optional))
    if not seen.text:
        raise check_failed("That element has no text to copy. Name the one that shows it.")
    context.variables.copied_text = seen.text


async def set_clipboard(context: FlowContext, options: Text) -> None:
    """Maestro's clipboard is its own, and not the phone's."""
    context.variables.copied_text = options.text


async def paste_text(context: FlowContext, options: Options) -> str | None:
    if (text := context.variables.copied_text) is None:
        raise check_failed("Nothing has been copied. Use copyTextFrom or setClipboard first.")
    return await type_into_focus(context, text=text)


class PressKey(Options):
    short = "key"
    key: values.Key


def _key_calls(options: Written) -> list[str]:
    of_other_tools = {"back": [BACK], "lock": ["appium_mobile_device_control.lock"]}
    return of_other_tools.get(str(options.get("key")).lower(), [])


async def press_key(context: FlowContext, options: PressKey) -> str | None:
    key = KEYS[options.key]
    if key == "BACK":
        await context.phone.do("appium_gesture", action="back")
    elif options.key == "lock":
        return await context.phone.do_checked("appium_mobile_device_control", action="lock")
    else:
        named = {"key" if isinstance(key, str) else "keyCode": key}
        await context.phone.do("appium_mobile_press_key", **named)
    return None


async def hide_keyboard(context: FlowContext, options: Options) -> str | None:
    return await context.phone.do_checked("appium_mobile_keyboard", action="hide")


COMMANDS = {
    "inputText": Command(InputText, input_text, [_TYPE], _focus_calls),
    "inputRandomText": Command(RandomText, input_random, [_TYPE]),
    "inputRandomNumber": Command(RandomText, input_random, [_TYPE]),
    "inputRandomEmail": Command(Options, input_random, [_TYPE]),
    "inputRandomPersonName": Command(Options, input_random, [_TYPE]),
    **dict.fromkeys(_CHOICES, Command(Options, input_random, [_TYPE])),
    "eraseText": Command(EraseText, erase_text, [_TYPE]),
    "copyTextFrom": Command(OnElement, copy_text),
    "setClipboard": Command(Text, set_clipboard),
    "pasteText": Command(Options, paste_text, [_TYPE]),
    "pressKey": Command(PressKey, press_key, ["appium_mobile_press_key"], _key_calls),
    "hideKeyboard": Command(Options, hide_keyboard, ["appium_mobile_keyboard.hide"]),
}
