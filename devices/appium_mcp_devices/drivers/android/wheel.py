"""Android's NumberPicker, turned a step at a time.

Text that is set into its middle field is shown and not taken until the field loses the focus, so
it would read back as a success. A tap above or below the middle is taken at once.
"""

from selenium.webdriver.remote.command import Command

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers import touches
from appium_mcp_devices.drivers.driver import Driver
from appium_mcp_devices.screen.geometry import Point
from appium_mcp_devices.screen.model import Element
from appium_mcp_devices.screen.text_formats import compare_option
from appium_mcp_devices.screen.wording import quoted
from appium_mcp_devices.verdicts import EffectAbsent, Outcome, Verdict, read_back
from appium_mcp_devices.webdriver import element_id

MAX_WHEEL_STEPS = 200
_MOST_OPTIONS_NAMED = 31
_EARLIER, _LATER = -1, 1


class Wheel:
    def __init__(self, driver: Driver, element: str, seen: Element) -> None:
        self._driver, self._element, self._seen = driver, element, seen
        self._value = seen.value
        self._options = {seen.value: None}
        self._steps = 0

    async def turn_to(self, asked: str) -> Outcome[str]:
        start, heading = self._value, self._likely_heading(asked)
        # A wheel that wraps comes back to its start. One that does not stops at an end.
        wrapped = await self._turn(heading, asked, or_to=start)
        if not wrapped:
            await self._turn(-heading, asked)
        if (verdict := compare_option(asked, self._value)) is not Verdict.DIFFERENT:
            return Outcome(verdict, self._value)
        await self._turn(heading, start)
        options = ", ".join(map(quoted, list(self._options)[:_MOST_OPTIONS_NAMED]))
        raise EffectAbsent(
            f"The wheel did not come to {quoted(asked)} in {self._steps} steps, and reads "
            f"{quoted(self._value)}. Choose one of the values that it showed, such as {options}."
        )

    async def _turn(self, heading: int, to: str, or_to: str | None = None) -> bool:
        """False when the wheel stopped at an end, or the steps ran out."""
        while compare_option(to, self._value) is Verdict.DIFFERENT:
            if self._steps >= MAX_WHEEL_STEPS or not await self._step(heading):
                return False
            if self._value == or_to:
                break
        return True

    async def _step(self, heading: int) -> bool:
        box, before = self._seen.bounds, self._value
        assert box
        point = Point(box.centre.x, box.centre.y + heading * box.height // 3)
        await self._driver.touch([touches.press(point)])
        self._steps += 1
        try:
            moved = await read_back(self._read, lambda value: Verdict.of(value != before), str)
        except EffectAbsent:
            return False
        if moved.reading is None:
            raise CallError(
                ErrorCode.STALE_ELEMENT,
                "The wheel could not be read while it was turned.",
                for_agents="Take a snapshot.",
            )
        self._value = moved.reading
        self._options[self._value] = None
        return True

    async def _read(self) -> str:
        middle = {"using": "class name", "value": "android.widget.EditText"}
        found = await self._driver.wire.execute(
            Command.FIND_CHILD_ELEMENT, middle, element=self._element
        )
        return await self._driver.read_value(element_id(found))

    def _likely_heading(self, asked: str) -> int:
        if asked.strip().isdecimal() and self._value.isdecimal() and len(asked) < 20:
            return _EARLIER if int(asked) < int(self._value) else _LATER
        above = next((part.get("text", "") for part in self._seen.node.xml), "")
        return _LATER if compare_option(asked, above) is Verdict.DIFFERENT else _EARLIER
