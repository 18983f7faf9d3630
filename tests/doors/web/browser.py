"""Chromium as a person uses it. Selenium blocks, so each step runs beside the server's loop."""

import asyncio
from contextlib import contextmanager

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.remote_connection import ChromeRemoteConnection
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.remote.command import Command

from tests.support.chromium import chrome_options, running_chromedriver

_CONTROL = """
const scope = document.querySelector("dialog") ?? document;
return [...scope.querySelectorAll("a, button, input")].find((each) =>
  each.ariaBusy !== "true" && (each.ariaLabel ?? each.innerText.trim()) === arguments[0]) ?? null;
"""
_SET_HIDDEN = """
Object.defineProperty(document, "hidden", { value: arguments[0], configurable: true });
document.dispatchEvent(new Event("visibilitychange"));
"""
_PIXELS = """
const canvas = document.querySelector("canvas");
return canvas?.width > 300 ? canvas.toDataURL() : null;
"""


@contextmanager
def running_browser():
    chrome, options = chrome_options(touch=False), webdriver.ChromeOptions()
    options.binary_location = chrome["binary"]
    options.arguments.extend(chrome["args"])
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with running_chromedriver() as url:
        connection = ChromeRemoteConnection(url, ignore_proxy=True)
        with webdriver.Remote(connection, options=options) as driver:
            yield Browser(driver)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    async def visit(self, url):
        await asyncio.to_thread(self.driver.get, url)

    async def go_to(self, page):
        await self.run("location.hash = arguments[0]", page)

    async def reload(self):
        await asyncio.to_thread(self.driver.refresh)

    async def run(self, script, *arguments):
        return await asyncio.to_thread(self.driver.execute_script, script, *arguments)

    async def devtools(self, command, **parameters):
        body = {"cmd": command, "params": parameters}
        return await asyncio.to_thread(self.driver.execute, "executeCdpCommand", body)

    async def set_window(self, width=1200, height=800, scheme="light", scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        await self.devtools("Emulation.setDeviceMetricsOverride", mobile=width < 500, **size)
        colours = [{"name": "prefers-color-scheme", "value": scheme}]
        await self.devtools("Emulation.setEmulatedMedia", features=colours)

    async def text(self):
        return await self.run("return document.body.innerText")

    async def wait_for(self, script, *arguments):
        try:
            async with asyncio.timeout(15):
                while not (value := await self.run(script, *arguments)):  # noqa: ASYNC110
                    await asyncio.sleep(0.03)
        except TimeoutError:
            page, console = await self.text(), await self.console()
            raise AssertionError(f"Waited for {arguments or script}:\n{page}\n{console}") from None
        return value

    async def sees(self, *texts):
        await self.wait_for(
            "return [...arguments].every((text) => document.body.innerText.includes(text))", *texts
        )

    async def stops_seeing(self, text):
        await self.wait_for("return !document.body.innerText.includes(arguments[0])", text)

    async def control(self, name):
        """The link, button or field that a screen reader calls by this name."""
        return await self.wait_for(_CONTROL, name)

    async def click(self, name):
        try:
            control = await self.control(name)
            # ChromeDriver scrolls it only to the window's edge, where a bar may lie over it.
            await self.run("arguments[0].scrollIntoView({ block: 'center' })", control)
            await asyncio.to_thread(control.click)
        except StaleElementReferenceException:
            await self.click(name)

    async def click_twice(self, name):
        """A slow double click, between whose halves the page has time to change."""
        control = await self.control(name)
        box = await self.run("return arguments[0].getBoundingClientRect()", control)
        at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for count in (1, 2):
            for kind in ("mousePressed", "mouseReleased"):
                await self.devtools(
                    "Input.dispatchMouseEvent", type=kind, button="left", clickCount=count, **at
                )
            await self.wait_for("return !document.querySelector('[aria-busy=true]')")

    async def hide_tab(self, hidden):
        await self.run(_SET_HIDDEN, hidden)

    async def press(self, *keys):
        await asyncio.to_thread(ActionChains(self.driver).send_keys(*keys).perform)

    async def focused(self):
        return await self.run("const e = document.activeElement; return e.ariaLabel ?? e.innerText")

    async def sign_in(self, origin, credential):
        await self.visit(origin)
        await self.enter(credential)
        await self.sees("Sign out")

    async def enter(self, credential):
        await self.wait_for("return document.activeElement.id === 'credential'")
        await self.devtools("Input.insertText", text=credential)
        await self.press("\n")

    async def picture(self, other_than=None):
        """What the live view shows, once that is a frame and not this one."""
        script = f"const shown = (() => {{{_PIXELS}}})(); return shown !== arguments[0] && shown"
        return await self.wait_for(script, other_than)

    async def on_picture(self, *points, press=True):
        """Point, click or drag through these shares of the picture's width and height."""
        box = await self.run("return document.querySelector('canvas').getBoundingClientRect()")
        chain = ActionChains(self.driver, duration=20)
        mouse = chain.w3c_actions.pointer_action
        for turn, (x, y) in enumerate(points):
            mouse.move_to_location(box["x"] + x * box["width"], box["y"] + y * box["height"])
            if press and not turn:
                mouse.pointer_down()
        if press:
            mouse.pointer_up()
        await asyncio.to_thread(chain.perform)

    async def wheel_on_picture(self, pixels):
        canvas = await self.run("return document.querySelector('canvas')")
        chain = ActionChains(self.driver)
        chain.scroll_from_origin(ScrollOrigin.from_element(canvas), 0, pixels)
        await asyncio.to_thread(chain.perform)

    async def console(self):
        """Errors and warnings since the last time, breaches of the security policy included."""
        answer = await asyncio.to_thread(self.driver.execute, Command.GET_LOG, {"type": "browser"})
        return [entry["message"] for entry in answer["value"]]
