"""Telling people what needs them, once. No line has a secret, or a link that works by itself."""

import shutil
import socket
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from appium_mcp.receivers import Receivers, inert
from appium_mcp.rules.admission import Admission
from appium_mcp.rules.approvals.service import Approvals
from appium_mcp.rules.runs.rows import Run
from appium_mcp.rules.runs.suspects import Suspects
from appium_mcp.rules.teams import Teams
from appium_mcp_base.identity import TEAM
from appium_mcp_base.times import iso_time
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.joined_hosts import JoinedHosts
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_store import Store, key_part
from appium_mcp_store.records import parse

CALM_SECONDS = 300
"""A trouble is over once it has stayed away this long, so a flapping phone is one message."""
MAX_LINES = 20
_FOLDER = "alerts/"
_REMEMBER_SECONDS = 7 * 86_400


GRACE_SECONDS = 30
"""A check after a lost session, or a restart of a host, is over by then."""
KEY_NOTICE_SECONDS = 7 * 86_400
LEAST_FREE_BYTES = 2 * 2**30
_MISSED_SECONDS = 7 * 86_400
_OUT_OF_USE = ("unavailable", "quarantined", "kept")


class Trouble(BaseModel, frozen=True):
    id: str
    text: str
    when_over: str | None = None
    teams: tuple[str, ...] = ()
    """Their receivers are told too."""
    is_theirs_alone: bool = False
    """The lab's receivers hear of it only if those teams have none."""
    grace_seconds: float = 0
    """One that is over sooner is not worth a message, unless it comes back."""


class _Entry(BaseModel, frozen=True):
    trouble: Trouble
    since: float
    is_told: bool = False
    away_since: float | None = None


@dataclass
class Ledger:
    """Which troubles have been told. A compare-and-set decides, so each is told by one replica."""

    store: Store
    teams: Teams
    lab_receivers: Sequence[str]
    clock: Callable[[], float]
    _receivers: Receivers = field(default_factory=Receivers)

    async def has_receivers(self) -> bool:
        return bool(self.lab_receivers or await self.teams.receivers())

    async def tell_once(self, event: Trouble) -> None:
        key = f"{_FOLDER}once/{key_part(event.id)}"
        if await self.has_receivers() and await self.store.commit(
            {key: ""}, expect={key: None}, ttl=_REMEMBER_SECONDS
        ):
            await self._send([(event, event.text)])

    async def follow(self, scope: str, troubles: Iterable[Trouble]) -> None:
        """`troubles` are all that this scope has now."""
        folder, lines = f"{_FOLDER}of/{key_part(scope)}/", []
        present = {folder + key_part(each.id): each for each in troubles}
        stored = await self.store.scan(folder)
        try:
            for key in sorted({*present, *stored}):
                old = parse(_Entry, stored.get(key))
                new, line = self._next(old, present.get(key))
                change = {key: new.model_dump_json() if new else None}
                is_ours = new != old and await self.store.commit(
                    change, expect={key: stored.get(key)}
                )
                if is_ours and line and (entry := new or old):
                    lines.append((entry.trouble, line))
        finally:
            await self._send(lines)

    def _next(
        self, old: _Entry | None, trouble: Trouble | None
    ) -> tuple[_Entry | None, str | None]:
        """With what is to be said."""
        now = self.clock()
        if trouble and old and old.is_told:
            return old.model_copy(update={"away_since": None}), None
        if trouble:
            since = old.since if old else now
            is_due = now - since >= trouble.grace_seconds
            return _Entry(trouble=trouble, since=since, is_told=is_due), trouble.text * is_due
        assert old
        if old.away_since is None:
            return old.model_copy(update={"away_since": now}), None
        if now - old.away_since < CALM_SECONDS:
            return old, None
        return None, old.trouble.when_over if old.is_told else None

    async def _send(self, lines: Sequence[tuple[Trouble, str]]) -> None:
        """What comes at one moment is one message."""
        of_teams = await self.teams.receivers() if lines else {}
        by_url = defaultdict(list)
        for trouble, line in lines:
            theirs = [url for team in trouble.teams for url in of_teams.get(team, ())]
            labs = () if theirs and trouble.is_theirs_alone else self.lab_receivers
            for url in {*theirs, *labs}:
                by_url[url].append(line)
        for url, said in by_url.items():
            more = [f"And {len(said) - MAX_LINES:,} more."] * (len(said) > MAX_LINES)
            self._receivers.send(url, "\n".join(said[:MAX_LINES] + more))


@dataclass
class Alerts:
    admission: Admission
    lab: Lab
    hosts: JoinedHosts
    approvals: Approvals
    suspects: Suspects

    def __post_init__(self) -> None:
        self.settings, self.public_url = self.admission.settings, self.approvals.public_url
        lab, teams = self.lab, self.admission.teams
        self.ledger = Ledger(lab.store, teams, self.settings.notify, lab.clock)
        self._last_seen: dict[str, tuple[Device, float]] = {}

    async def look(self) -> None:
        if not await self.ledger.has_receivers():
            return
        await self.ledger.follow(f"disk {socket.gethostname()}", self._disk())
        phones, listed = [*self._phones(), *self._missed_phones()], self.lab.device_list.name
        if (await self.lab.replica.peers()).is_mine(listed, "alerts"):
            phones += await self._suspect_phones()
            others = [*self._hosts(), *self._holds(), *self._evictions()]
            others += [*await self._approvals(), *await self._keys()]
            await self.ledger.follow("lab", phones + others)

    async def run_ended(self, run: Run) -> None:
        """Its label and its tests' names are its team's to read, and so stay behind the link."""
        if failed := run.counts.get("failed"):
            text = f"A run of {inert(run.maker_name)} failed {failed} of "
            text += f"{sum(run.counts.values())} tests: {run.url(self.public_url())}"
            teams = _teams_in([run.shelf])
            await self.ledger.tell_once(
                Trouble(id=f"run {run.id}", text=text, teams=teams, is_theirs_alone=True)
            )

    def _phones(self) -> Iterator[Trouble]:
        view = self.lab.view
        out = (d for (_, state), alike in view.alike.items() if state in _OUT_OF_USE for d in alike)
        for device in out:
            if self._is_on_a_host_that_has_gone(device):
                continue
            if view.servers.is_down(device.server):
                name = inert(device.server.name)
                yield Trouble(
                    id=f"server {device.server.plain_address}",
                    text=f"The Appium server {name} does not answer.",
                    when_over=f"The Appium server {name} answers again.",
                    grace_seconds=GRACE_SECONDS,
                )
            else:
                state, reason = view.state_of(device)
                if state == "quarantined" and (lease := view.leases.holding(device)):
                    reason = lease.public_reason
                yield _of_phone(device, f"is {state}. {inert(reason or '')}")

    def _missed_phones(self) -> Iterator[Trouble]:
        """Discovery takes an unplugged phone off the list."""
        now, index = self.lab.clock(), self.lab.view.index
        self._last_seen |= {device.key: (device, now) for device in index}
        for key, (device, seen_at) in list(self._last_seen.items()):
            if now - seen_at > _MISSED_SECONDS:
                del self._last_seen[key]
            elif not (index.with_key(key) or self._is_on_a_host_that_has_gone(device)):
                yield _of_phone(device, "has left the lab.")

    def _is_on_a_host_that_has_gone(self, device: Device) -> bool:
        host = self.hosts.by_name.get(device.name.rpartition("@")[2])
        return device.server.is_joined and not (host and host.link)

    async def _suspect_phones(self) -> list[Trouble]:
        return [
            Trouble(id=f"suspect {name}", text=f"{inert(name)}: {why}")
            for name, why in (await self.suspects.all()).items()
        ]

    def _hosts(self) -> Iterator[Trouble]:
        for name in (name for name, host in self.hosts.by_name.items() if not host.link):
            yield Trouble(
                id=f"host {name}",
                text=f"The host {name} has gone, with its phones.",
                when_over=f"The host {name} is no longer missing.",
                grace_seconds=GRACE_SECONDS,
            )

    def _holds(self) -> Iterator[Trouble]:
        for lease in self.lab.view.leases.offered.values():
            if lease.offer and lease.offer.is_hold:
                yield Trouble(
                    id=f"hold {lease.ticket}",
                    text=f"A failed test holds {inert(lease.device)} until "
                    f"{iso_time(lease.offer.until, 'seconds')}: {self.public_url()}/#/devices",
                    teams=_teams_in([lease.offer.to]),
                    is_theirs_alone=True,
                )

    def _evictions(self) -> Iterator[Trouble]:
        view = self.lab.view
        keys = {key for each in self.lab.reserving.all if each.is_in_force for key in each.phones}
        for lease in filter(None, map(view.leases.by_key.get, keys)):
            if lease.state == "active" and (warning := view.reservations.warning_for(lease)):
                text = f"{inert(lease.owner)} holds {inert(lease.device)}. {warning}"
                yield Trouble(id=f"reserved {lease.ticket}", text=text, teams=lease.teams)

    async def _approvals(self) -> list[Trouble]:
        return [
            Trouble(
                id=f"approval {each.id}",
                text=f"{inert(each.caller_name)} waits for an approval of {each.call}: "
                f"{self.public_url()}/#/approvals",
            )
            for each in (await self.approvals.requests() if self.approvals.are_used else ())
            if each.state == "pending"
        ]

    async def _keys(self) -> list[Trouble]:
        now = self.lab.clock()
        return [
            Trouble(
                id=f"key {key.record.id} {ends}",
                text=f"The key {inert(key.record.id)} expires at {iso_time(ends, 'seconds')}.",
            )
            for key in await self.admission.auth.authenticator.keys.all()
            if (ends := key.identity.expires_at) and ends - now < KEY_NOTICE_SECONDS
            if key.state(now) == "active"
        ]

    def _disk(self) -> Iterator[Trouble]:
        if (free := shutil.disk_usage(self.settings.home).free) < LEAST_FREE_BYTES:
            where = f"The lab's disk on {socket.gethostname()}"
            text = f"{where} is nearly full: {free >> 20:,} MB are free."
            yield Trouble(id="disk", text=text, when_over=f"{where} has room again.")


def _of_phone(device: Device, what: str) -> Trouble:
    name = inert(device.name)
    return Trouble(
        id=f"phone {device.key}",
        text=f"{name} {what}",
        when_over=f"{name} needs no more attention.",
        teams=_teams_in(device.allow or ()),
        grace_seconds=GRACE_SECONDS,
    )


def _teams_in(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(each.removeprefix(TEAM) for each in labels if each.startswith(TEAM)))
