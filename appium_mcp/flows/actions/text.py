"""Typing, erasing, copying and keys."""

import random
import string
from typing import Any

from appium_mcp.flows import commands
from appium_mcp.flows.actions.context import Action, FlowContext
from appium_mcp.flows.flow import Step
from appium_mcp.flows.outcomes import Unconfirmed, check_failed
from appium_mcp.flows.values import KEYS
from appium_mcp_devices.screen.flow_selectors import FlowSelector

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
    reply = (await context.phone.do("appium_set_value", w3cActions=True, **what)).text
    if not reply.startswith("Typed hidden text"):
        context.passwords -= unsure
    if "No field has the focus" in reply:
        return Unconfirmed("No field had the focus, so the keys may have gone nowhere.")
    is_unchecked = "could not be checked" in reply and what.get("text", "?").strip("\b")
    return Unconfirmed("The text could not be read back.") if is_unchecked else None


async def focus_named_field(context: FlowContext, options: commands.InputText) -> None:
    if options.id:
        deadline = context.phone.deadline(optional=options.optional)
        await context.phone.touch("tap", FlowSelector(id=options.id), deadline)


async def input_text(context: FlowContext, options: commands.InputText, step: Step) -> str | None:
    await focus_named_field(context, options)
    return await type_into_focus(context, text=options.text)


async def input_random(context: FlowContext, options: commands.Options, step: Step) -> str | None:
    length = options.length if isinstance(options, commands.RandomText) else 10
    word = "".join(random.choices(string.ascii_lowercase, k=length))
    match step.command:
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


async def erase_text(context: FlowContext, options: commands.EraseText, step: Step) -> str | None:
    if options.characters_to_erase is None:
        return await type_into_focus(context, text="", clear=True)
    return await type_into_focus(context, text="\b" * options.characters_to_erase)


async def copy_text(context: FlowContext, options: commands.OnElement, step: Step) -> None:
    seen = await context.phone.see(options, context.phone.deadline(optional=options.optional))
    if not seen.text:
        raise check_failed("That element has no text to copy. Name the one that shows it.")
    context.variables.copied_text = seen.text


async def set_clipboard(context: FlowContext, options: commands.Text, step: Step) -> None:
    """Maestro's clipboard is its own, and not the phone's."""
    context.variables.copied_text = options.text


async def paste_text(context: FlowContext, options: commands.Options, step: Step) -> str | None:
    if (text := context.variables.copied_text) is None:
        raise check_failed("Nothing has been copied. Use copyTextFrom or setClipboard first.")
    return await type_into_focus(context, text=text)


async def press_key(context: FlowContext, options: commands.PressKey, step: Step) -> str | None:
    key = KEYS[options.key]
    if key == "BACK":
        await context.phone.do("appium_gesture", action="back")
    elif options.key == "lock":
        return await context.phone.do_checked("appium_mobile_device_control", action="lock")
    else:
        named = {"key" if isinstance(key, str) else "keyCode": key}
        await context.phone.do("appium_mobile_press_key", **named)
    return None


async def hide_keyboard(context: FlowContext, options: commands.Options, step: Step) -> str | None:
    return await context.phone.do_checked("appium_mobile_keyboard", action="hide")


ACTIONS: dict[str, Action] = {
    **{name: input_random for name in commands.COMMANDS if name.startswith("inputRandom")},
    "inputText": input_text,
    "eraseText": erase_text,
    "copyTextFrom": copy_text,
    "setClipboard": set_clipboard,
    "pasteText": paste_text,
    "pressKey": press_key,
    "hideKeyboard": hide_keyboard,
}
