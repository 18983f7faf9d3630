"""The device tools on a general session, with Chromium's real pixels."""

import pytest

from tests.support.chromium import browsing
from tests.tools.device.test_screenshots import picture_in, tap_point

PAGE = """
<body style="margin: 0">
<div style="position: fixed; left: 300px; top: 700px; width: 20px; height: 20px; background: #f00">
</div>
<script>console.error('from the page')</script>
</body>
"""


@pytest.mark.real
async def test_size_screenshot_log_and_alert_in_a_browser(tmp_path):
    async with browsing(tmp_path, PAGE) as page:
        caller = page.caller
        width, height = await page.evaluate("[innerWidth, innerHeight]")
        assert (
            await caller.call("appium_get_window_size")
        ).text == f"Width: {width}, Height: {height}"

        reply = await caller.call("appium_screenshot", maxWidth=500)
        red = picture_in(reply).getchannel("G").point(lambda green: 255 * (green < 128))
        assert tap_point(reply, *red.getbbox()[:2]) == pytest.approx((300, 700), abs=1)

        assert "from the page" in (await caller.call("appium_logs", level="error")).text

        await page.evaluate("void (window.answer = confirm('Sure?'))")
        assert (await caller.call("appium_alert", action="get_text")).text == 'Alert text: "Sure?"'
        assert "appium_alert" in (await caller.refused("appium_snapshot"))["message"]
        await caller.call("appium_alert", action="accept")
        assert await page.evaluate("window.answer") is True
