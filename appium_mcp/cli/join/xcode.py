"""What only a Mac can do for the lab: booting a simulator, and choosing how its agent is signed."""

import asyncio
import json
import plistlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.inventory.discovery.apple import booted_simulators, find_xcrun
from appium_mcp_devices.inventory.discovery.programs import ProgramFailed, output_of
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.joined_hosts import BOOT_SECONDS, Profile

_PROFILE_FOLDERS = (
    "Library/Developer/Xcode/UserData/Provisioning Profiles",
    "Library/MobileDevice/Provisioning Profiles",
)
# A profile is a property list in clear, inside a signature.
_PLIST = re.compile(rb"<\?xml.*</plist>", re.DOTALL)


class Xcode:
    def __init__(self, home: Path, environment: Mapping[str, str]) -> None:
        self._chosen = home / "signing.json"
        self._environment = environment

    async def boot(self, device: Device) -> bool:
        """False if it was running already. The answer is read back from the list of simulators."""
        xcrun = await find_xcrun(self._environment)
        if not (xcrun and device.udid and device.is_ios_simulator):
            raise CallError(ErrorCode.NOT_SUPPORTED, "This host cannot boot that device.")
        try:
            if await self._is_booted(device):
                return False
            command = ("simctl", "bootstatus", device.udid, "-b")
            await output_of(xcrun, *command, environment=self._environment, timeout=BOOT_SECONDS)
            if await self._is_booted(device):
                return True
        except ProgramFailed as error:
            raise CallError(ErrorCode.DEVICE_ERROR, f"{error}.") from None
        raise CallError(ErrorCode.DEVICE_ERROR, "simctl does not list it as booted.")

    async def profiles(self) -> list[Profile]:
        return await asyncio.to_thread(self._read_profiles)

    async def sign_with(self, device: Device, uuid: str) -> None:
        """For every later session on it, after a restart too."""
        profile = next((each for each in await self.profiles() if each.uuid == uuid), None)
        if profile is None:
            raise CallError(ErrorCode.NOT_FOUND, "This Mac has no such provisioning profile.")
        signing = {"xcodeOrgId": profile.team_id, "xcodeSigningId": "Apple Development"}
        if not profile.bundle_id.endswith("*"):  # The driver adds the suffix again.
            signing["updatedWDABundleId"] = profile.bundle_id.removesuffix(".xctrunner")
        elif profile.bundle_id != "*":
            signing["updatedWDABundleId"] = profile.bundle_id[:-1] + "WebDriverAgentRunner"
        if any(device.capabilities.get(name, value) != value for name, value in signing.items()):
            message = "The host's inventory signs for this device in another way. Change it there."
            raise CallError(ErrorCode.NOT_ALLOWED, message)
        chosen = json.dumps(self._all_chosen() | {str(device.udid): signing}, indent=2)
        await asyncio.to_thread(self._chosen.write_text, chosen)

    def signing_of(self, device: Device) -> dict[str, Any]:
        return dict(self._all_chosen().get(str(device.udid), {}))

    def _all_chosen(self) -> dict[str, Any]:
        return dict(json.loads(self._chosen.read_bytes())) if self._chosen.exists() else {}

    async def _is_booted(self, device: Device) -> bool:
        booted = await booted_simulators(self._environment)
        return any(phone.udid.casefold() in device.udids for phone in booted)

    def _read_profiles(self) -> list[Profile]:
        home, found = Path(self._environment.get("HOME", "~")).expanduser(), {}
        for path in (
            each for name in _PROFILE_FOLDERS for each in (home / name).glob("*.mobileprovision")
        ):
            with suppress(OSError, ExpatError, LookupError, TypeError, ValueError, AttributeError):
                facts = plistlib.loads(_PLIST.findall(path.read_bytes())[0])
                found[facts["UUID"]] = Profile(
                    uuid=facts["UUID"].lower(),
                    name=facts["Name"],
                    team_name=facts["TeamName"],
                    team_id=facts["TeamIdentifier"][0],
                    bundle_id=facts["Entitlements"]["application-identifier"].partition(".")[2],
                    expires_at=facts["ExpirationDate"].isoformat() + "Z",
                )
        return sorted(found.values(), key=lambda profile: profile.name)
