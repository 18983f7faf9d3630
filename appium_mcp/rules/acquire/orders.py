"""From what a caller asks for to an order that the lab can queue. Refusals come before the wait."""

from dataclasses import dataclass, field, replace
from functools import partial

from appium_mcp.artifacts import Artifacts
from appium_mcp.artifacts.builds import build_for
from appium_mcp.rules.admit.admission import Admission
from appium_mcp.settings import is_cloud_app
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_base.urls import parse_http_url
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.lab.device_list.filters import DeviceFilter
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.lab.sessions.starting import Order
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.platforms import Platform
from appium_mcp_store import Store, key_part

REMEMBER_SECONDS = 24 * 3600
MAX_WAIT_SECONDS = 3600


class Selections:
    """Jobs that share a key must not steer each other, so theirs are not kept."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def remember(self, owner: Owner, platform: Platform, device: str) -> None:
        if not owner.must_name_session:
            await self._store.commit({_key(owner, platform): device}, ttl=REMEMBER_SECONDS)

    async def recall(self, owner: Owner, platform: Platform | None) -> str | None:
        if platform is None or owner.must_name_session:
            return None
        return await self._store.get(_key(owner, platform))

    async def forget(self, owner: Owner, platform: Platform, device: str) -> None:
        key = _key(owner, platform)
        await self._store.commit({key: None}, expect={key: device})


def _key(owner: Owner, platform: Platform) -> str:
    return f"selected-device/{key_part(owner.id)}/{platform}"


@dataclass(frozen=True, slots=True)
class DeviceRequest:
    requested: Requested = field(default_factory=Requested)
    platform: Platform | None = None
    device: str | None = None
    """A name, a udid or a tag."""
    server: str | None = None
    """The name or the URL of one of the inventory's."""
    app: str | None = None
    label: str | None = None
    wait_seconds: float = 0
    idempotency_key: str | None = None
    detached: bool = False
    """The caller does not wait on its connection, and asks after the task instead."""
    kept_for_retry: bool = True
    """If its caller leaves, an identical request may take it over. Parallel workers' are alike."""


class Orders:
    def __init__(
        self, admission: Admission, lab: Lab, artifacts: Artifacts, selections: Selections
    ) -> None:
        self._admission = admission
        self._lab = lab
        self._artifacts = artifacts
        self._selections = selections

    async def order_for(self, identity: Identity, request: DeviceRequest) -> Order:
        owner, requested = self._admission.owner_of(identity), request.requested
        named = requested.choices.get("platformName", "").lower()
        platform = request.platform or (Platform(named) if named in list(Platform) else None)
        device = request.device
        if device is None and requested.udid is None:
            device = await self._selections.recall(owner, platform)
        if not (platform or device or requested.udid):
            raise CallError(ErrorCode.INVALID_ARGUMENTS, "create needs `platform` or `device`.")
        if apps := self._admission.fence_of(identity):
            apps.check_create(platform, requested)
        wanted = DeviceFilter(
            labels=owner.labels,
            platform=platform,
            device=device and device.strip(),
            udid=requested.udid,
            server=self.server_called(request.server),
            version=requested.choices.get("platformVersion"),
        )
        order = Order(
            owner,
            wanted,
            requested,
            label=request.label,
            wait_seconds=request.wait_seconds,
            confirm=partial(self._admission.require_still_valid, identity),
            holds_connection=not request.detached,
        )
        app = request.app or requested.choices.get("app")
        return order if app is None else await self._with_app(order, app)

    def server_called(self, url_or_name: str | None) -> str | None:
        """A caller's URL only chooses among the operator's servers; it is never connected to."""
        if url_or_name is None:
            return None
        url = parse_http_url(url_or_name.strip())
        address = AppiumServer("", url).plain_address if url else ""
        if server := self._lab.devices.server_called(url_or_name, address):
            return server.name
        raise CallError(
            ErrorCode.NOT_ALLOWED,
            "remoteServerUrl must be a server of the inventory. Leave it out to use any of them.",
        )

    async def _with_app(self, order: Order, app: str) -> Order:
        owner_id = order.owner.id

        await self._artifacts.app_url(owner_id, app, None, on_slot=True)
        wanted = self._on_slots(order.wanted) if is_cloud_app(app) else order.wanted
        return replace(
            order, wanted=wanted, build=partial(build_for, self._artifacts, owner_id, app)
        )

    def _on_slots(self, wanted: DeviceFilter) -> DeviceFilter:
        """Only the cloud that stores an app can install it."""
        suitable = self._lab.devices.matching(wanted)
        clouds = sorted({device.server.name for device in suitable if device.is_slot})
        if len(clouds) != 1:
            advice = (
                f"Give `device`, one of: {', '.join(clouds)}."
                if clouds
                else "None suits this request: upload the app with appium_artifacts instead."
            )
            message = f"That app can go only to the cloud that has it. {advice}"
            raise CallError(ErrorCode.NOT_ALLOWED, message)
        if all(device.is_slot for device in suitable):
            return wanted
        return wanted.model_copy(update={"device": clouds[0]})
