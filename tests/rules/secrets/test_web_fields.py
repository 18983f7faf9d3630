"""A named secret in a page's fields, in Chromium."""

import pytest

from tests.rules.secrets.test_typing import store
from tests.support.chromium import browsing
from tests.tools.screen.flows import by_text

pytestmark = [pytest.mark.promise(32), pytest.mark.real, pytest.mark.xdist_group("chromium")]
FORM = """<body>
<label>Short <input id=short maxlength=12></label>
<label>Email <input id=forgot_password_email></label>
<label>First <input id=first type=password></label>
<label>Again <input id=again type=password></label></body>"""


async def test_a_secret_stays_only_in_a_field_that_is_meant_for_it_and_holds_it_whole(tmp_path):
    await store("--any-field", name="CODE", text="Tr0ub4dor&Horse")
    await store(name="WORD", text="password")
    async with browsing(tmp_path, FORM) as page:

        def put(label, secret):
            return page.caller.attempt("appium_set_value", **by_text(label), secret=secret)

        assert "emptied" in (await put("Short", "CODE")).error["message"]
        assert (await put("Email", "WORD")).code == "not_allowed"
        for label in ("First", "Again"):
            assert "length verified" in (await put(label, "WORD")).text
        held = await page.evaluate("[short, forgot_password_email, first, again].map(e => e.value)")
        assert held == ["", "", "password", "password"]
        snapshot = (await page.caller.call("appium_snapshot")).text
        assert ("Tr0ub" in snapshot, snapshot.count("password field")) == (False, 2)
