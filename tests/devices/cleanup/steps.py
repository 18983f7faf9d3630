"""What holders and admins do in these tests, and labs of listed and of personal phones."""

from yarl import URL

from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.sources import FixedInventory
from appium_mcp_devices.platforms import Platform

APPS, DEVICES, FILES = "appium_app_lifecycle", "appium_devices", "appium_mobile_file"


def phones_of(appium, **facts_by_udid):
    """A phone with no facts is as discovery gives it, and so may be somebody's own."""
    server = AppiumServer("appium", URL(appium.url))
    devices = []
    for udid, phone in appium.phones.items():
        needs = appium.capabilities(udid) if hasattr(appium, "capabilities") else {}
        needs = {name.removeprefix("appium:"): value for name, value in needs.items()}
        facts = facts_by_udid.get(udid.replace("-", "_"), {})
        devices.append(
            Device(udid, server, Platform(phone.platform), udid, capabilities=needs, **facts)
        )
    return FixedInventory(Inventory((server,), tuple(devices)))


async def tap(caller, text):
    await caller.call("appium_gesture", action="tap", strategy="text", selector=text)


async def fill(caller, field, text):
    await caller.call("appium_set_value", strategy="text", selector=field, text=text)


async def go_home(caller):
    await caller.call("appium_mobile_press_key", key="HOME")


async def sign_in_by_the_icon(caller, name="ann"):
    await go_home(caller)
    await tap(caller, "Demo")
    await fill(caller, "Username", name)
    await fill(caller, "Password", "open sesame")
    await tap(caller, "Sign in")
    await go_home(caller)


async def clean(lab, device, **choice):
    return (await lab.caller("admin").call(DEVICES, action="clean", device=device, **choice)).data


async def keeping(lab, device):
    view = await lab.caller("admin").device(device)
    return [each["item"] for each in view.get("leftovers", ()) if each["keeps"]]
