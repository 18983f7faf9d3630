"""Teams, their builds, and handing a phone over."""

import io
import plistlib
import zipfile

import pytest
from PIL import Image

from tests.doors.web.accessibility import check_accessibility
from tests.rules.teams.conftest import SHOP, set_team
from tests.rules.teams.test_builds import APP, build, put
from tests.support.lab import token, until

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

FILL = """
const fields = document.querySelector("dialog form").elements;
for (const [name, value] of Object.entries(arguments[0])) fields[name].value = value;
"""


async def save_team(browser, **fields):
    await browser.control("Save")
    await browser.run(FILL, fields)
    await browser.click("Save")


async def test_an_admin_makes_changes_and_deletes_a_team(browser, lab):
    async def stored():
        return (await lab.caller("admin").call("auth_teams", action="list")).data["teams"]

    await set_team(lab, "bank", ["key:second"])
    await browser.sign_in(f"{lab.origin}/#/teams", token("admin"))
    await browser.click("New team")
    await save_team(browser, team="bank", members="key:first\n\n nobody ", quota="2")
    await browser.sees("There is a team bank already")
    await save_team(browser, team="shop")
    await browser.sees("A member", "nobody")
    await check_accessibility(browser)
    await save_team(browser, members="key:first\n role:qa\n")
    await browser.sees("shop is saved")
    bank = {"name": "bank", "members": ["key:second"], "maxSessions": 0}
    shop = {"name": "shop", "members": ["key:first", "role:qa"], "maxSessions": 2}
    assert await stored() == [bank, shop]

    await browser.click("Edit shop")
    await save_team(browser, quota="")
    await browser.click("Delete bank")
    await browser.click("Delete")
    await browser.stops_seeing("key:second")
    assert await stored() == [shop | {"maxSessions": 0}]


async def test_a_teammate_installs_a_build_and_is_asked_before_data_is_erased(browser, lab):
    await set_team(lab, "shop", SHOP)
    await build(lab, b"versionCode=1", "v1")
    await build(lab, b"versionCode=2", "main")
    phone, install = lab.phones["android-1"], f"Install {APP}"
    await browser.sign_in(f"{lab.origin}/#/builds?tag=main", token("first"))
    await browser.click(install)
    await browser.sees("You hold no Android phone")
    await check_accessibility(browser)

    await lab.caller().create("ios")
    await lab.caller().create(device="android-1")
    await browser.click(install)
    await browser.sees("is installed on android-1")
    assert phone.builds[APP].version == 2
    await browser.go_to("#/builds?tag=v1")
    await browser.sees("v1")
    await browser.click(install)
    await browser.click("Cancel")
    await browser.control(install)
    assert phone.builds[APP].version == 2
    await browser.click(install)
    await browser.click("Uninstall and install")
    await until(lambda: phone.build_of(APP).content and phone.builds[APP].version == 1)


async def test_a_build_is_listed_with_its_version_and_its_own_icon(browser, lab):
    icons = {"CFBundlePrimaryIcon": {"CFBundleIconFiles": ["Icon"]}}
    info = {"CFBundleIdentifier": APP, "CFBundleShortVersionString": "4.2", "CFBundleIcons": icons}
    Image.new("RGB", (60, 60), (200, 80, 10)).save(icon := io.BytesIO(), "PNG")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as ipa:
        ipa.writestr("Payload/App.app/Info.plist", plistlib.dumps(info))
        ipa.writestr("Payload/App.app/Icon@2x.png", icon.getvalue())
    await put(lab, "first", "shop.ipa", file.getvalue())
    await browser.sign_in(f"{lab.origin}/#/builds", token("first"))
    await browser.sees(f"{APP} 4.2")
    pixel = "document.querySelector('canvas').getContext('2d').getImageData(9, 9, 1, 1).data"
    await browser.wait_for("return document.querySelector('canvas').width < 300")
    assert await browser.run(f"return [...{pixel}]") == [200, 80, 10, 255]


async def test_a_session_is_offered_on_its_page_and_taken_on_the_devices_page(browser, lab):
    await set_team(lab, "shop", SHOP)
    session_id = await lab.caller().create(device="android-0")
    await browser.sign_in(f"{lab.origin}/#/sessions/{session_id}", token("first"))
    await browser.click("Hand over")
    await check_accessibility(browser)
    await browser.click("Offer")
    await browser.click("Take the offer back")
    await browser.click("Hand over")
    await browser.click("Offer")
    await browser.control("Take the offer back")

    await browser.go_to("#/devices")
    await browser.sees("On offer to the team shop")
    await browser.click("Sign out")
    await browser.enter(token("tester"))
    await browser.click("Take over android-0")
    await browser.control("Open android-0")
    await lab.caller("tester").call("appium_snapshot", sessionId=session_id)
    await lab.caller().refused("appium_snapshot", sessionId=session_id)
