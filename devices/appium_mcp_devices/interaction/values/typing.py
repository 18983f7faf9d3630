"""Typing into one field, and reading back whether the text arrived."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from selenium.common.exceptions import InvalidElementStateException
from selenium.webdriver.common.keys import Keys

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers import Driver
from appium_mcp_devices.drivers.driver import Field
from appium_mcp_devices.drivers.touches import COMMAND_KEY
from appium_mcp_devices.interaction.resolver import TargetResolver
from appium_mcp_devices.interaction.targets import Found
from appium_mcp_devices.interaction.values.request import (
    ValueRequest,
    ValueSet,
    admit_secret,
    unquoted,
)
from appium_mcp_devices.screen.sources.hints import reads_as_hint
from appium_mcp_devices.screen.text_formats import compare_text, is_masked
from appium_mcp_devices.screen.wording import quoted
from appium_mcp_devices.sight import Stir
from appium_mcp_devices.verdicts import EffectAbsent, Outcome, Verdict, read_back
from appium_mcp_devices.webdriver import Refused

_AS_W3C_KEYS = str.maketrans(
    {"\n": Keys.RETURN, "\r": Keys.RETURN, Keys.ENTER: Keys.RETURN}
    | {"\t": Keys.TAB, "\b": Keys.BACKSPACE, "\x7f": Keys.DELETE}
)
# Tab and Return may move on to the next field, which is often the password's.
_MOVES_ON = re.compile("[\t\n\r\ue004\ue006\ue007]")
_NEVER_TEXT = re.compile("[\b\x7f\ue000-\ue05d]")
_MOST_CARET_PLACES = 100
_MOST_SECRET_KEYS = 128
"""Each may cost a command. A longer text that is merely private is prose, and no password."""


class Typist:
    """The text goes first and is read back. Only then are the keys at its end pressed."""

    def __init__(
        self,
        resolver: TargetResolver,
        control: Found,
        field: Field,
        request: ValueRequest,
        *,
        tapped: bool = False,
        is_in_boxes: Callable[[], Awaitable[bool]] | None = None,
    ) -> None:
        """`is_in_boxes` is asked when the field has kept only the first key, as a code's does."""
        self._is_in_boxes = is_in_boxes
        self._resolver, self._control, self._field = resolver, control, field
        self._request, self._tapped = request, tapped
        end = len(request.text)
        while end and COMMAND_KEY.match(request.text[end - 1]):
            end -= 1
        self._text = request.text[:end]
        self._keys = request.text[end:].replace("\r\n", "\n").translate(_AS_W3C_KEYS)
        self._before = "" if request.clear else field.content
        self._as_keys = request.as_keys
        self._last_reading: str | None = None

    async def type(self) -> ValueSet:
        driver, field, text = await self._resolver.driver(), self._field, self._text
        if field.id is not None:
            await driver.refuse_file_input(field.id)
        if self._request.named:
            is_password = await driver.is_meant_for_passwords(field)
            await admit_secret(self._request, is_field=bool(field.id), is_password=is_password)
        if driver.types_without_touch and not self._as_keys:
            # SendKeysToElement.java presses Enter after text that ends in a backslash and an n.
            self._as_keys = bool(_NEVER_TEXT.search(text)) or text.endswith("\\n")
            self._as_keys |= "\t" in text and "\n" not in text  # Among lines, a tab is an indent.
            if field.needs_tap or self._keys or self._as_keys:
                await self._focus(driver)
        may_move_on = (self._as_keys or not driver.types_without_touch) and _MOVES_ON.search(text)
        secret = bool(text) and field.secret is not False
        if secret and self._request.on_password:
            await self._request.on_password(text)
        outcome: Outcome[str] = Outcome(Verdict.UNCHECKED)
        with unquoted(secret or bool(may_move_on) or self._request.private, field.id):
            if text or self._request.clear:
                outcome = await self._enter_or_take_back(driver)
            if self._keys:
                submits = Keys.RETURN in self._keys
                with self._resolver.session.sight.stirring(Stir.CHANGES if submits else Stir.TYPES):
                    await self._press_last_keys(driver)
        if text and outcome.reading == "":  # Its placeholder, which is also the text.
            outcome = Outcome(Verdict.UNCHECKED)
        masked = bool(text) and is_masked(outcome.reading or "") and not outcome.verified
        rewrites = driver.types_without_touch and not self._as_keys and self._before and text
        return ValueSet(
            self._control,
            outcome,
            text=text,
            keys=self._keys,
            secret=secret or masked or bool(may_move_on and not outcome.verified),
            length_matches=masked and self._has_right_length(outcome.reading or ""),
            had_no_field=field.id is None,
            tapped=self._tapped,
            sent=f"{self._before}{text}" if rewrites else None,
        )

    async def _enter_or_take_back(self, driver: Driver) -> Outcome[str]:
        """Masking knows only the whole secret, so what a field kept of it must not stay there."""
        try:
            return await self._enter_with_or_without_focus(driver)
        except EffectAbsent as error:
            kept = self._last_reading
            if not (self._request.named and kept) or kept == self._field.content:
                raise
            await driver.write(replace(self._field, content=kept), self._element, "", clear=True)
            if await self._read(driver):
                raise
            raise EffectAbsent(
                f"Element '{self._field.id}' did not keep the secret as it was typed, so it was "
                "emptied. Check that the field has room and takes these characters."
            ) from error

    async def _enter_with_or_without_focus(self, driver: Driver) -> Outcome[str]:
        """A field that refused the text, or is exactly as it was, may want the focus first."""
        try:
            return await self._enter(driver)
        except (EffectAbsent, Refused) as error:
            untouched = self._last_reading == self._field.content
            if isinstance(error, Refused):
                untouched = error.kind is InvalidElementStateException
            if self._as_keys or self._tapped or not untouched:
                raise
            if not (await driver.may_want_focus(self._element) and await self._focus(driver)):
                raise
        return await self._enter(driver)

    async def _enter(self, driver: Driver) -> Outcome[str]:
        field, clear = self._field, self._request.clear
        if not self._as_keys:
            await driver.write(field, self._element, self._text, clear=clear)
        else:
            if clear:
                await driver.write(field, self._element, "", clear=True)
            if self._text:
                is_short = len(self._text) <= _MOST_SECRET_KEYS
                hides = field.secret or self._request.named or (self._request.private and is_short)
                press = driver.press_secret_keys if hides else driver.press_keys
                await press(replace(field, content=self._before), self._text)
        if field.id is None:
            return Outcome(Verdict.UNCHECKED)
        is_in_boxes = self._is_in_boxes if len(self._text) > 1 else None
        if is_in_boxes and await self._read(driver) == self._text[0] and await is_in_boxes():
            return Outcome(Verdict.AS_ASKED, self._text)
        try:
            return await read_back(lambda: self._read(driver), self._judge, self._explain)
        except EffectAbsent as error:
            raise EffectAbsent(
                error.cause,
                for_agents="Check that the field has room and takes these characters, then set "
                "it with clear=true.",
                for_people="The field did not take the text as it was typed.",
            ) from None

    async def _focus(self, driver: Driver) -> bool:
        """False if it has the focus already."""
        with suppress(Refused):
            if not self._field.needs_tap and (
                await driver.attribute(self._element, "focused") == "true"
            ):
                return False
        self._control, self._tapped = await self._resolver.tap(self._control), True
        return True

    async def _press_last_keys(self, driver: Driver) -> None:
        if self._as_keys or driver.types_without_touch:
            await driver.press_keys(self._field, self._keys)
        else:
            await driver.send_keys(self._element, self._keys.replace(Keys.TAB, "\t"))

    @property
    def _element(self) -> str:
        if self._field.id is None:
            raise CallError(
                ErrorCode.ELEMENT_NOT_FOUND, "No field has the focus. Name one, or tap it."
            )
        return self._field.id

    async def _read(self, driver: Driver) -> str:
        reading = await driver.read_value(self._element)
        self._last_reading = "" if reading == self._field.placeholder else reading
        return self._last_reading

    def _judge(self, reading: str) -> Verdict:
        before, text = self._before, self._text
        if text and text == self._field.placeholder and not reading:
            return Verdict.UNCHECKED  # It reads the same with this text as with none.
        has_changed = reading != self._field.content
        if not text and has_changed and not self._field.placeholder and reads_as_hint(reading):
            return Verdict.UNCHECKED  # An older driver tells a hint only once the field is empty.
        if text and is_masked(reading) and not is_masked(text):
            # A length can show that the text is wrong, and never that it is right.
            unsure = before is None or self._has_right_length(reading) or not text.isascii()
            return Verdict.UNCHECKED if unsure or COMMAND_KEY.search(text) else Verdict.DIFFERENT
        verdict = compare_text(f"{before or ''}{text}", reading)
        if verdict is Verdict.FORMATTED and (self._field.secret or reading == before):
            verdict = Verdict.DIFFERENT
        if verdict is not Verdict.DIFFERENT:
            return verdict
        if before is None or (COMMAND_KEY.search(text) and self._went_as_keys(reading)):
            return Verdict.UNCHECKED
        # A field may select all that it holds when it gets the focus, and keys go to the caret.
        elsewhere = reading == text or (self._as_keys and _is_inserted(text, before, reading))
        return Verdict.FORMATTED if elsewhere and reading != before else Verdict.DIFFERENT

    def _went_as_keys(self, reading: str) -> bool:
        """After a key in the middle of the text, the field may rightly hold anything."""
        return reading != self._before and not COMMAND_KEY.search(reading)

    def _has_right_length(self, reading: str) -> bool:
        """iOS empties a password field when it gets the focus again, so either count will do.

        An emoji is one bullet on some phones and two on others, which leaves nothing to count.
        """
        before, text = len(self._before or ""), self._text
        counts = max(text) <= "\uffff" and len(reading) != before
        return counts and len(text) in (len(reading), len(reading) - before)

    def _explain(self, reading: str) -> str:
        asked = f"{self._before or ''}{self._text}"
        hidden = self._field.secret is not False or self._request.private or is_masked(reading)
        if reading == self._field.content and is_masked(reading):
            found = "shows as many bullets as before, so it may hold the old text or the new"
        elif reading == self._field.content:
            found = "did not change"
        elif hidden or _MOVES_ON.search(self._text):
            found = "holds something else"
        else:
            found = f"reads {quoted(reading)}, not {quoted(asked)}"
        unpressed = " The keys after the text were not pressed." if self._keys else ""
        return f"Appium accepted the text, but element '{self._field.id}' {found}.{unpressed}"


def _is_inserted(text: str, before: str, reading: str) -> bool:
    if len(reading) != len(before) + len(text):
        return False
    places = (found.start() for found in re.finditer(f"(?={re.escape(text)})", reading))
    return any(
        reading.startswith(before[:place]) and reading.endswith(before[place:])
        for place in islice(places, _MOST_CARET_PLACES)
    )
