"""A host's discovered phones, which a test plugs in and unplugs."""

from yarl import URL

from appium_mcp_devices.inventory.discovery.phones import Phone, as_devices
from appium_mcp_devices.inventory.entries import AppiumServer, Inventory
from appium_mcp_devices.platforms import Platform


class Attached:
    """A phone is named pixel- and the last four characters of its serial number."""

    def __init__(self, appium, *serials):
        self._server = AppiumServer("appium", URL(appium.url))
        self.are(*serials)

    def are(self, *phones):
        phones = [_phone(each) if isinstance(each, str) else each for each in phones]
        self._inventory = Inventory((self._server,), as_devices(phones, self._server))

    async def current(self):
        return self._inventory


def _phone(serial):
    kind = "emulator" if serial.startswith("emulator-") else "physical"
    return Phone(Platform.ANDROID, serial, kind, "Pixel")
