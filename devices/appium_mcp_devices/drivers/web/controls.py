"""Setting a page's selects, dates, times and sliders, which keys would set to something else."""

import asyncio
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from selenium.webdriver.common.keys import Keys

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers import touches
from appium_mcp_devices.drivers.driver import Driver, number_in
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.text_formats import compare_option
from appium_mcp_devices.screen.wording import quoted
from appium_mcp_devices.verdicts import Outcome, Verdict, expect, read_back
from appium_mcp_devices.webdriver import Coordinate, element_id, parse_answer
from appium_mcp_devices.webdriver.driver import framed_id, split_framed_id

# Through the browser's own setter, since frameworks replace the element's to spot their own writes.
ASSIGN = """
const kind = {input: HTMLInputElement, select: HTMLSelectElement, textarea: HTMLTextAreaElement};
const {set} = Object.getOwnPropertyDescriptor(kind[element.localName].prototype, property);
set.call(element, value);
element.dispatchEvent(new Event('input', {bubbles: true, composed: true}));
element.dispatchEvent(new Event('change', {bubbles: true}));
"""
_SET_VALUE = f"const [element, property, value] = arguments; {ASSIGN}"
_OPTIONS = "return [...arguments[0].options].map((o) => [o.label, o.matches(':disabled')])"
# A copy shows what the browser makes of a text, with no event on the page.
_TRY_ON_A_COPY = """
const [element, text] = arguments, copy = document.createElement('input');
for (const name of ['type', 'min', 'max', 'step'])
  if (element.hasAttribute(name)) copy.setAttribute(name, element.getAttribute(name));
copy.value = text;
const {rangeUnderflow, rangeOverflow} = copy.validity;
return {kind: copy.type, value: copy.value, fixed: element.readOnly,
  limit: rangeUnderflow ? copy.min : rangeOverflow ? copy.max : ''};
"""
_SLIDER = """
const element = arguments[0], number = (name, usual) =>
  Number(element.getAttribute(`aria-value${name}`) ?? element.getAttribute(name) ?? usual);
const least = number('min', 0), most = number('max', 100), knob = element.getBoundingClientRect();
const backwards = getComputedStyle(element).direction === 'rtl';
const share = Math.abs(backwards - (number('now', least) - least) / (most - least));
const isDrawn = element.getClientRects().length > 0;
// The track is long, and has the knob where the value says. Its filled part ends at the knob.
const isTrack = (each, box = each.getBoundingClientRect()) => box.width > 2 * box.height &&
  (!isDrawn || each === element ||
    Math.abs(box.left + box.width * share - knob.left - knob.width / 2) < 16);
let track = element;
while (track && !isTrack(track)) track = track.parentElement;
return {least, most, track, backwards,
  native: isDrawn && element.matches('input'), keyed: isDrawn && element.tabIndex >= 0};
"""
_FORMATS = {
    "date": "1990-05-17",
    "time": "14:30",
    "datetime-local": "1990-05-17T14:30",
    "month": "1990-05",
    "week": "1990-W20",
    "color": "#00aa55",
}
_MOST_OPTIONS_NAMED = 30
_MOST_KEY_PRESSES = 200
_MOST_DRAGS = 4
_SHORTEST_DRAG = 24  # A browser takes less for a tap, so the finger goes away and comes back.


class _Trial(BaseModel):
    kind: str
    value: str
    fixed: bool
    limit: str


class _Slider(BaseModel):
    least: Coordinate
    most: Coordinate
    track: Any
    native: bool
    keyed: bool
    backwards: bool

    def point(self, track: Rect, value: float) -> Point:
        share = (value - self.least) / ((self.most - self.least) or 1)
        x = track.left + track.width * (1 - share if self.backwards else share)
        return Point(max(0, min(round(x), track.right)), track.centre.y)


async def choose_option(driver: Driver, element: str, text: str) -> Outcome[str]:
    """As keys, the text would choose whichever option begins most like it."""
    options = parse_answer(await driver.run_with(_OPTIONS, element), list[tuple[str, bool]])
    enabled = {index: label for index, (label, disabled) in enumerate(options) if not disabled}
    fitting = [i for i, label in enabled.items() if compare_option(text, label) is Verdict.AS_ASKED]
    if not fitting:
        named = ", ".join(map(quoted, list(enabled.values())[:_MOST_OPTIONS_NAMED]))
        raise _unchanged(f"{quoted(text)} is not an option", f"Choose from {named}.")
    await driver.run_with(_SET_VALUE, element, "selectedIndex", fitting[0], read=False)
    return await read_back(
        lambda: driver.read_value(element),
        lambda reading: compare_option(text, reading),
        _went_back,
    )


async def set_formatted(driver: Driver, element: str, text: str) -> Outcome[str]:
    """A date, a time or a colour, in the one format that HTML has for it in every locale."""
    text = text.strip()
    trial = parse_answer(await driver.run_with(_TRY_ON_A_COPY, element, text), _Trial)
    if trial.fixed:
        raise _unchanged("This input is read-only", "Tap it, and use what the page opens.")
    is_understood = trial.value == text.lower() if trial.kind == "color" else trial.value
    if text and not is_understood:
        example = _FORMATS.get(trial.kind, "the page shows it")
        raise _unchanged(f"This input cannot hold {quoted(text)}", f"Write it as {example}.")
    if trial.limit:
        raise _unchanged(f"{quoted(text)} is out of range", f"The limit is {quoted(trial.limit)}.")
    await driver.run_with(_SET_VALUE, element, "value", trial.value, read=False)
    return await expect(lambda: driver.read_value(element), trial.value, _went_back)


async def set_slider(driver: Driver, element: str, text: str) -> tuple[Outcome[str], str]:
    """One that a script draws is worked as a person would, since it may not watch its input."""
    asked, slider = number_in(text), parse_answer(await driver.run_with(_SLIDER, element), _Slider)
    if not slider.least <= asked <= slider.most:
        advice = f"It goes from {slider.least:g} to {slider.most:g}."
        raise _unchanged(f"{asked:g} is outside the slider's range", advice)
    if slider.native:
        await driver.run_with(_SET_VALUE, element, "value", asked, read=False)
    elif not (slider.keyed and await _step_with_keys(driver, element, asked)):
        await _drag(driver, element, slider, asked)
    outcome = await read_back(
        lambda: driver.read_value(element),
        lambda reading: Verdict.of(_number(reading) == asked),
        lambda reading: f"The slider reads {quoted(reading)}, not {asked:g}. Keep to its steps.",
    )
    return outcome, f"{asked:g}"


async def _step_with_keys(driver: Driver, element: str, asked: float) -> bool:
    """False if the arrow keys do not move it, or would take too long."""
    if (before := _number(await driver.read_value(element))) is None or before == asked:
        return before == asked
    key = Keys.ARROW_UP if asked > before else Keys.ARROW_DOWN
    await driver.run_with("arguments[0].focus()", element, read=False)
    await driver.press_plain_keys(key)
    if (now := await _drawn_value(driver, element)) is None or now == before:
        return False
    presses = round((asked - now) / (now - before))
    if 0 < presses <= _MOST_KEY_PRESSES:
        await driver.press_plain_keys(key * presses)
    return 0 <= presses <= _MOST_KEY_PRESSES


async def _drag(driver: Driver, element: str, slider: _Slider, asked: float) -> None:
    """A track's ends are seldom just where its values end, so each drag corrects the last."""
    if slider.track is None:
        raise CallError(ErrorCode.NOT_SUPPORTED, "This slider's track was not found. Swipe it.")
    track_id = framed_id(split_framed_id(element)[0], element_id(slider.track))
    track, aim = await driver.bounds(track_id), asked
    now = _number(await driver.read_value(element))
    for _ in range(_MOST_DRAGS):
        if now is None or now == asked:
            return
        start, end = slider.point(track, now), slider.point(track, aim)
        start = start._replace(x=min(start.x, track.right - 1))
        stops = [start, end]
        if abs(end.x - start.x) < _SHORTEST_DRAG:
            away = 2 * _SHORTEST_DRAG * (1 if end.x < track.centre.x else -1)
            stops.insert(1, end._replace(x=end.x + away))
        for leg in pairwise(stops):
            await driver.touch([touches.scroll_between(*leg, 200)], near=track_id)
        earlier, now = now, await _drawn_value(driver, element)
        if now is None or now == earlier:
            return
        aim += asked - now


async def _drawn_value(driver: Driver, element: str) -> float | None:
    """Components write their value at their next frame."""
    await asyncio.sleep(0.1)
    return _number(await driver.read_value(element))


def _number(reading: str) -> float | None:
    try:
        return number_in(reading)
    except CallError:
        return None


def _went_back(reading: str) -> str:
    return f"The page went back to {quoted(reading)}. Take a snapshot to see why."


def _unchanged(cause: str, advice: str) -> CallError:
    return CallError(ErrorCode.INVALID_ARGUMENTS, f"{cause}, so nothing was changed. {advice}")
