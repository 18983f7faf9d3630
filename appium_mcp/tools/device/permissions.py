"""An app's permissions."""

from typing import Annotated, Literal

import orjson
from pydantic import BeforeValidator, Field, WithJsonSchema

from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import Access, Context, Recorded, Result, Tool, on_session
from appium_mcp.tools.device.apps import NamesAnApp, on_an_app
from appium_mcp.tools.device.replies import checked, unchecked
from appium_mcp_base.result import Facts
from appium_mcp_devices.drivers.phone import PermissionChange, checked_id
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.system_apps import spare_agents

MAX_PERMISSIONS = 200

# These reach the device's shell on Android, and a command line on a simulator's Mac.
Permission = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_.]*$", max_length=255)]
Service = Annotated[str, Field(pattern=r"^([A-Za-z][A-Za-z-]*|-?[0-9]{1,10})$", max_length=50)]
State = Annotated[str, Field(pattern=r"^[A-Za-z]+$", max_length=20)]


def _as_list(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class PermissionArguments(NamesAnApp):
    permission_filter: Literal["denied", "granted", "requested"] | None = Field(
        None, description="Android get"
    )
    service: Service | None = Field(None, description="iOS get, reset: camera, photos…")
    permissions: Annotated[
        list[Permission] | None,
        BeforeValidator(_as_list),
        Field(max_length=MAX_PERMISSIONS, description='Android update: full names, or ["all"]'),
    ] = None
    permission_change_action: (
        Literal["grant", "revoke", "allow", "deny", "ignore", "default"] | None
    ) = Field(None, description="grant (default) or revoke; the others with target appops")
    target: Literal["pm", "appops"] | None = None
    access: Annotated[
        dict[Service, State] | None,
        WithJsonSchema({"type": "object"}),
        Field(max_length=MAX_PERMISSIONS, description="iOS update: {service: yes|no|unset}"),
    ] = None
    dedicated_only: bool = Field(False, description="Skip a person's own phone")

    async def subject(self, session: Session) -> str:
        named = await self.app_id(session) or session.record.app_id
        return checked_id(named) if named else await self.required_app_id(session)


async def get(context: Context, session: Session, args: PermissionArguments) -> Result:
    found = await session.phone.read_permissions(
        await args.subject(session), args.permission_filter, args.service
    )
    if isinstance(found, str):
        return Result(found)
    return Result(orjson.dumps(found).decode(), facts=Facts(permissions=found))


async def update(context: Context, session: Session, args: PermissionArguments) -> Result:
    app_id = await args.subject(session)
    if args.dedicated_only and not _has_permissions_to_spare(session):
        return Result(f"Permissions of {app_id} were left alone on this phone.")
    spare_agents(app_id)
    change = PermissionChange(
        args.permissions, args.permission_change_action, args.target, args.access
    )
    outcome = await session.phone.change_permissions(app_id, change)
    context.step.typed = _typed(app_id, args, session.platform)
    return checked(f"Permissions of {app_id} updated successfully.", outcome)


def _typed(app_id: str, args: PermissionArguments, platform: Platform) -> typed.SetPermissions:
    if platform is not Platform.ANDROID:
        return typed.SetPermissions(app_id=app_id, states=args.access or {})
    by_app_ops = args.target == "appops"
    way = args.permission_change_action or ("allow" if by_app_ops else "grant")
    states = dict.fromkeys(args.permissions or (), way)
    return typed.SetPermissions(app_id=app_id, states=states, by_app_ops=by_app_ops)


def _has_permissions_to_spare(session: Session) -> bool:
    """Not a phone that may be someone's own, nor a real iPhone, whose driver cannot set them."""
    device, platform = session.device, session.platform
    return device.dedicated and (platform is Platform.ANDROID or device.may_be_simulator(platform))


async def reset(context: Context, session: Session, args: PermissionArguments) -> Result:
    await session.phone.reset_permission(str(args.service))
    return unchecked(f"Permission {args.service} reset successfully for the app in front.")


_CHANGE = ("permissions", "permissionChangeAction", "target", "access", "dedicatedOnly")

PERMISSIONS = Tool(
    "appium_mobile_permissions",
    "Read or change an app's permissions (default: the session's app). On iOS, get and update "
    "need a simulator; reset is iOS only and acts on the app in front.",
    PermissionArguments,
    {
        "get": on_an_app(
            get, access=Access.READ, takes=("id", "name", "permissionFilter", "service")
        ),
        "update": on_an_app(
            update,
            takes=("id", "name", *_CHANGE),
            recorded=Recorded(
                arguments=("id", "name", "dedicatedOnly"),
                is_implied=lambda step: bool(step.arguments.get("dedicatedOnly")),
            ),
        ),
        "reset": on_session(
            reset,
            Access.USE,
            needs=("service",),
            recorded=Recorded.as_mobile_command("resetPermission", "service"),
        ),
    },
    toolsets=("apps",),
)
