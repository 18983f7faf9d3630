"""A create, run as a task so that a caller who leaves leaks nothing and one who retries joins."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from appium_mcp.artifacts.builds import Builds
from appium_mcp.rules.acquire.unclaimed import CLAIM_SECONDS, Renewals, Unclaimed
from appium_mcp.rules.admission import Admission, identity_of
from appium_mcp.rules.tasks import Progress, Task, Tasks, fingerprint
from appium_mcp.settings import is_cloud_app
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_base.result import Result
from appium_mcp_base.urls import parse_http_url
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.lab.sessions.starting import Order
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import Store, StoreUnavailable, key_part

REMEMBER_SECONDS = 24 * 3600
MAX_WAIT_SECONDS = 3600


@dataclass
class Selections:
    """Jobs that share a key must not steer each other, so theirs are not kept."""

    store: Store

    async def remember(self, owner: Owner, platform: Platform, device: str) -> None:
        if not owner.must_name_session:
            await self.store.commit({_key(owner, platform): device}, ttl=REMEMBER_SECONDS)

    async def recall(self, owner: Owner, platform: Platform | None) -> str | None:
        if platform is None or owner.must_name_session:
            return None
        return await self.store.get(_key(owner, platform))

    async def forget(self, owner: Owner, platform: Platform, device: str) -> None:
        key = _key(owner, platform)
        await self.store.commit({key: None}, expect={key: device})


def _key(owner: Owner, platform: Platform) -> str:
    return f"selected-device/{key_part(owner.id)}/{platform}"


@dataclass(frozen=True, slots=True)
class DeviceRequest:
    requested: Requested = field(default_factory=Requested)
    platform: Platform | None = None
    device: str | None = None
    """A name, a udid or a tag."""
    together: Sequence[str] = ()
    """Several at once, each a platform or as `device` is."""
    server: str | None = None
    """The name or the URL of one of the inventory's."""
    app: str | None = None
    label: str | None = None
    wait_seconds: float = 0
    idempotency_key: str | None = None
    detached: bool = False
    """The caller does not wait on its connection, and asks after the task instead."""
    lapse_seconds: float | None = None
    """With it, the place and the session last only while they are renewed."""
    kept_for_retry: bool = True
    """If its caller leaves, an identical request may take it over. Parallel workers' are alike."""


@dataclass
class Acquisition:
    admission: Admission
    lab: Lab
    tasks: Tasks
    builds: Builds

    def __post_init__(self) -> None:
        self.selections = Selections(self.lab.store)
        self.unclaimed = Unclaimed(self.lab, self.tasks)
        self.renewals = Renewals(self.lab, self.tasks)

    async def create(
        self,
        call: Call,
        request: DeviceRequest,
        describe: Callable[[Session], str],
        progress: Progress = lambda _: None,
    ) -> Result:
        """`describe` words each session for the door that asked. A detached request is answered
        with its task. If this is cancelled, the attempt is kept a while for a retry to take over.
        """
        task, joined = await self._begin(call, request, describe)
        if request.detached:
            if joined:
                await self.unclaimed.claim(task)
            await self.tasks.first_report(task)  # By then it is either queued or starting.
            return self.tasks.show(task, idempotent_hit=joined)
        try:
            finished = self._finished_joined if joined else self.tasks.finished
            task = await finished(task, progress)
        except (asyncio.CancelledError, StoreUnavailable):
            leave = self.unclaimed.leave if request.kept_for_retry else self.unclaimed.give_up
            self.lab.replica.spawn_retrying(partial(leave, task))
            raise
        result = task.outcome()
        if result.data:
            call.session_id, call.device = result.data["sessionId"], result.data["device"]
        return result

    async def attach(
        self, call: Call, session_id: str, server: str | None, label: str | None
    ) -> SessionRecord:
        """Adopts a session that was started elsewhere."""
        name = self._server_called(server)
        if not any(each.attach and name in (None, each.name) for each in self.lab.devices.servers):
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "Attaching is off. Ask the operator to set attach = true for the Appium server.",
            )
        record = await self.lab.attach(self.admission.owner(call), session_id, name, label)
        call.session_id, call.device = record.id, record.device
        return record

    async def _begin(
        self, call: Call, request: DeviceRequest, describe: Callable[[Session], str]
    ) -> tuple[Task, bool]:
        """The task, and whether it is an earlier, identical request's."""
        order = await self._order_for(identity_of(call), request)
        owner, key, tasks = order.owner, request.idempotency_key, self.tasks
        ending = replace(call)

        async def create(ticket: str, progress: Progress) -> Result:
            if request.lapse_seconds:
                await self.renewals.begin(owner.id, ticket, request.lapse_seconds)
            # Nothing may be awaited once the session exists: a failure then would leak it.
            sessions = await self.lab.create(order, ticket, progress)
            record, chosen = sessions[0].record, order.wanted[0].device
            if chosen and not (request.device or request.together):
                used = partial(self.selections.forget, owner, record.platform, chosen)
                self.lab.replica.spawn_retrying(used)
            ending.session_id, ending.device = record.id, record.device
            facts = [_facts_of(each.record, with_app=bool(request.app)) for each in sessions]
            data = facts[0] | ({"sessions": facts} if request.together else {})
            return Result("\n\n".join(map(describe, sessions)), data, verified=True)

        asked = fingerprint(call.tool, call.arguments)
        on_end = partial(self.admission.audit_task_end, ending) if request.detached else None
        run = partial(tasks.run, owner.id, asked, key, create, on_end)
        may_join = request.kept_for_retry and not key
        if may_join and (earlier := await self.unclaimed.take_over(owner.id, asked)):
            return earlier, True
        task, joined = await run()
        if task.session_id and not await self.lab.ownership.find(task.session_id):
            # The session that this key made has ended, so its id would be a false success.
            await tasks.free_key(task)
            return await run()
        return task, joined

    async def _finished_joined(self, task: Task, progress: Progress) -> Task:
        """The first caller's leaving may be noticed only after this one has joined."""
        while not task.terminal:
            await self.unclaimed.claim(task)
            with suppress(TimeoutError):
                async with asyncio.timeout(CLAIM_SECONDS / 3):
                    task = await self.tasks.finished(task, progress)
        await self.unclaimed.claim(task)
        return task

    async def _order_for(self, identity: Identity, request: DeviceRequest) -> Order:
        owner, requested = self.admission.owner_of(identity), request.requested
        named = requested.choices.get("platformName", "").lower()
        platform = request.platform or (Platform(named) if named in list(Platform) else None)
        device = request.device
        if request.together and (device or requested.udid):
            message = "Give `together`, or a `device` or udid, not both."
            raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
        if not (device or requested.udid or request.together):
            device = await self.selections.recall(owner, platform)
            if not (platform or device):
                raise CallError(ErrorCode.INVALID_ARGUMENTS, "create needs `platform` or `device`.")
        wishes: list[tuple[Platform | None, str | None]] = [
            (Platform(word), None) if word in list(Platform) else (platform, word)
            for word in (each.strip().casefold() for each in request.together)
        ]
        if platform and any(kind != platform for kind, _ in wishes):
            message = f"`together` names another platform than {platform}. Leave `platform` out."
            raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
        wanted = [
            DeviceFilter(
                labels=owner.labels,
                platform=kind,
                device=name and name.strip(),
                udid=requested.udid,
                server=self._server_called(request.server),
                version=requested.choices.get("platformVersion"),
            )
            for kind, name in wishes or [(platform, device)]
        ]
        if apps := self.admission.fence_of(identity):
            for each in wanted:
                apps.check_create(each.platform, requested)
        order = Order(
            owner,
            wanted,
            requested,
            label=request.label,
            wait_seconds=request.wait_seconds,
            confirm=partial(self.admission.require_still_valid, identity, owner.teams),
            holds_connection=not request.detached,
        )
        app = request.app or requested.choices.get("app")
        return order if app is None else await self._with_app(order, app)

    def _server_called(self, url_or_name: str | None) -> str | None:
        """A caller's URL only chooses among the operator's servers; it is never connected to."""
        if url_or_name is None:
            return None
        url = parse_http_url(url_or_name.strip())
        address = AppiumServer("", url).plain_address if url else ""
        if server := self.lab.devices.server_called(url_or_name, address):
            return server.name
        raise CallError(
            ErrorCode.NOT_ALLOWED,
            "remoteServerUrl must be a server of the inventory. Leave it out to use any of them.",
        )

    async def _with_app(self, order: Order, app: str) -> Order:
        for platform in {each.platform for each in order.wanted}:
            await self.builds.check(order.owner, app, platform)
        wanted = list(map(self._on_slots, order.wanted)) if is_cloud_app(app) else order.wanted
        build = partial(self.builds.for_device, order.owner, app)
        return replace(order, wanted=wanted, build=build)

    def _on_slots(self, wanted: DeviceFilter) -> DeviceFilter:
        """Only the cloud that stores an app can install it."""
        suitable = self.lab.devices.matching(wanted)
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


def _facts_of(record: SessionRecord, *, with_app: bool) -> dict[str, object]:
    facts = {"sessionId": record.id, "device": record.device, "platform": record.platform.value}
    return {**facts, **({"appId": record.app_id} if with_app and record.app_id else {})}
