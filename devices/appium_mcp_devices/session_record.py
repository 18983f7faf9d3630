"""What is stored of a session: its record, and the notes that tools keep between calls."""

from typing import Any

import orjson
from pydantic import BaseModel

from appium_mcp_devices.platforms import Platform
from appium_mcp_store import Store


class StartedBuild(BaseModel, frozen=True):
    """The uploaded app that a session started with."""

    artifact_id: str
    sha256: str
    app_id: str | None = None
    version: str | None = None


class SessionRecord(BaseModel, frozen=True):
    id: str
    driver_id: str
    """Appium's id for it, which is `id` until the device is restarted."""
    owner: str
    device: str
    device_key: str
    lease_id: str
    platform: Platform
    automation: str
    created_at: float
    owner_name: str | None = None
    """None where an earlier release started it."""
    label: str | None = None
    was_warm: bool = False
    """Appium started it before the lease, and so knows nothing of its app."""
    attached: bool = False
    app_id: str | None = None
    """The package or bundle id that the session started with."""
    build: StartedBuild | None = None
    os_version: str | None = None
    app_activity: str | None = None
    """On Android, the activity with which the driver started that app."""
    started_with: dict[str, str | bool | int | float] = {}
    """The capabilities that an exported test needs, to begin as this session did."""
    agent_app_id: str | None = None
    """On iOS, WebDriverAgent's bundle id, which signing may have changed."""
    mjpeg_port: int | None = None
    waited_seconds: float = 0
    powered_off: bool = False
    first_lease_id: str | None = None
    """Where it has been handed over, that of its first holder."""

    @property
    def mask_salt(self) -> str:
        return self.first_lease_id or self.lease_id


class Notes:
    """JSON values that last as long as the lease, so a reset can read them after a lost session."""

    def __init__(self, store: Store, lease_id: str) -> None:
        self._store = store
        self.lease_id = lease_id
        self.folder = f"note/{lease_id}/"

    async def get(self, name: str) -> Any:
        stored = await self._store.get(self.folder + name, cached=True)
        return None if stored is None else orjson.loads(stored)

    async def put(self, name: str, value: object) -> None:
        await self._store.commit({self.folder + name: orjson.dumps(value).decode()})

    async def items(self, name: str) -> list[str]:
        return await self.get(name) or []

    async def add(self, name: str, item: str, most: int = 0) -> bool:
        """To a list, of which only the `most` latest are kept if that is set. Whether it is new."""
        if is_new := item not in (known := await self.items(name)):
            await self.put(name, [*known, item][-most:])
        return is_new
