"""What apps are allowed to use."""

from collections.abc import Mapping, Sequence

from appium_mcp_devices.agents import spare_agents
from appium_mcp_devices.commands.answers import shaped
from appium_mcp_devices.commands.apps.ids import checked_id
from appium_mcp_devices.commands.outcomes import is_android, read_back, unsupported, where_supported
from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.session import Session

_WHAT = "Managing permissions"


async def read(
    session: Session, app_id: str, *, kind: str | None, service: str | None
) -> list[str] | str:
    """Android's permissions of one kind, or the state of one iOS service."""
    app_id = checked_id(app_id)
    if is_android(session, _WHAT):
        arguments = {"type": kind, "appPackage": app_id}
        found = await session.driver.mobile("getPermissions", arguments, read=True)
        return shaped(found, list[str])
    if service is None:
        raise _needed(session, "service")
    with where_supported():
        arguments = {"bundleId": app_id, "service": service}
        return str(await session.driver.mobile("getPermission", arguments, read=True))


async def change(
    session: Session,
    app_id: str,
    *,
    permissions: Sequence[str] | None,
    action: str | None,
    target: str | None,
    access: Mapping[str, str] | None,
) -> bool:
    """`access` is for iOS, and the rest for Android. True when the change was read back."""
    spare_agents(app_id := checked_id(app_id))
    if not is_android(session, _WHAT):
        if not access:
            raise _needed(session, "access")
        with where_supported():
            await session.driver.mobile("setPermission", {"bundleId": app_id, "access": access})
        return False
    if not permissions:
        raise _needed(session, "permissions")
    names = "all" if list(permissions) == ["all"] else permissions
    with where_supported():
        await session.driver.mobile(
            "changePermissions",
            {"permissions": names, "appPackage": app_id, "action": action, "target": target},
        )
    # The driver reports only the system's own permissions, and swallows a refused grant.
    if target == "appops" or not all(
        name.startswith("android.permission.") for name in permissions
    ):
        return False

    async def has_changed() -> bool:
        granted = await read(session, app_id, kind="granted", service=None)
        return all((name in granted) != (action == "revoke") for name in permissions)

    return await read_back(
        has_changed,
        f"Android did not change all of these. {app_id} must request a permission in its "
        "manifest, and only runtime permissions can change: see them with get.",
    )


async def reset(session: Session, service: str) -> None:
    """The app in front will ask for this service again."""
    if is_android(session, _WHAT):
        raise unsupported(session, "Resetting a permission", "Revoke it with update.")
    resource = int(service) if service.lstrip("-").isdigit() else service
    with where_supported():
        await session.driver.mobile("resetPermission", {"service": resource})


def _needed(session: Session, argument: str) -> DeviceError:
    return DeviceError("invalid_arguments", f"On {session.platform}, '{argument}' is required.")
