"""Undoing what a holder left on a device."""

from collections.abc import Collection

from appium_mcp_devices.commands import clipboard, location
from appium_mcp_devices.commands.apps.installs import note_app_at_create, remove_brought_apps
from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.session import Session

__all__ = ["note_app_at_create", "reset_device"]


async def reset_device(session: Session, steps: Collection[str]) -> None:
    """A step that the device lacks is skipped, since no holder can have used it either."""
    for step, undo in (
        ("apps", remove_brought_apps),
        ("clipboard", clipboard.clear),
        ("location", location.reset_if_moved),
    ):
        try:
            if step in steps:
                await undo(session)
        except DeviceError as error:
            if error.code != "not_supported":
                raise
