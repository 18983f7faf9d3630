"""Booking phones, and seeing that they are free on time.

A reservation names its phones from the start, so that two never count on one. It chooses again as
it comes into force, and whenever one of them then goes out of service.
"""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import TEAM
from appium_mcp_base.times import iso_time
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.pool import refusals
from appium_mcp_devices.lab.pool.reservations import RESERVATIONS, Reservation
from appium_mcp_devices.lab.sessions import endings
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store.records import load_all, update

WARNING_SECONDS = 10 * 60
RESET_SECONDS = 30
"""A holder goes this long before the start, so that the phone is ready by then."""
LAPSE_SECONDS = 15 * 60
MAX_HOURS, MAX_DAYS_AHEAD = 12, 30
MAX_PHONES, MAX_PER_CALLER, MAX_RESERVATIONS = 20, 10, 2000
_NOTE_USE_SECONDS = _WARN_AGAIN_SECONDS = 60
_OWN, _FREE, _HELD, _OUT_OF_SERVICE = range(4)
"""How much trouble it is to reserve a phone."""

Choices = list[tuple[int, str]]


@dataclass(frozen=True, slots=True)
class Booking:
    holder: str
    wanted: DeviceFilter
    count: int
    start: float
    until: float
    reason: str | None = None


@dataclass
class Reserving:
    lab: LabParts
    _warned_at: dict[str, float] = field(default_factory=dict)

    @property
    def all(self) -> Collection[Reservation]:
        return self.lab.view.reservations.by_id.values()

    async def book(self, maker: Owner, booking: Booking) -> Reservation:
        lab, now = self.lab, self.lab.clock()
        _require_within_limits(booking, now)
        self._require_enough_phones(maker, booking)
        made = Reservation(
            id=f"res_{secrets.token_hex(8)}",
            holder=booking.holder,
            made_by=maker.id,
            made_at=now,
            wanted=booking.wanted,
            device_list=lab.device_list.name,
            start=max(booking.start, now),
            until=booking.until,
            phones={},
            reason=booking.reason,
            teams=tuple(_team_quotas(maker, booking)),
            is_in_force=booking.start - WARNING_SECONDS <= now,
        )
        async with lab.store.lock(RESERVATIONS):
            others = await self._stored()
            if sum(each.made_by == maker.id for each in others) >= MAX_PER_CALLER:
                raise _too_many(f"You may have {MAX_PER_CALLER} reservations. Cancel one.")
            if len(others) >= MAX_RESERVATIONS:
                raise _too_many(f"A lab has at most {MAX_RESERVATIONS:,} reservations.")
            _require_within_quotas(maker, booking, made, others)
            choices = self._choices(made, others)
            keys = self._at_hand(choices) if made.is_in_force else [key for _, key in choices]
            if len(keys) < booking.count:
                raise _not_enough(len(keys), booking.count, choices)
            phones = dict.fromkeys(keys[: booking.count], made.start - RESET_SECONDS)
            made = made.model_copy(update={"phones": phones})
            await lab.store.commit({made.key: made.model_dump_json()})
        return made

    def _require_enough_phones(self, maker: Owner, booking: Booking) -> None:
        def suitable(wanted: DeviceFilter) -> int:
            return len({d.key for d in self.lab.view.candidates(wanted) if self._is_listed(d)})

        if (found := suitable(booking.wanted)) >= booking.count:
            return
        for_maker = suitable(booking.wanted.model_copy(update={"passed_over": frozenset()}))
        if not for_maker:
            raise refusals.nothing_suits(self.lab.device_list, maker.labels)
        problem = f"You asked for {booking.count}, and the lab has {found} that suit"
        advice = ". Ask for fewer."
        if for_maker > found:
            advice = (
                " and that every member may use. Reserve for yourself, or have "
                f"{booking.holder} added to a phone's `allow`."
            )
        raise CallError(ErrorCode.NO_MATCHING_DEVICE, problem + advice)

    def _at_hand(self, choices: Choices) -> list[str]:
        """Whoever holds a phone now would get too little warning, and a waiter was here first."""
        offered = {device.key for device in self.lab.view.offers().values()}
        return [key for cost, key in choices if cost < _HELD and key not in offered]

    def out_of_service(self, reservation: Reservation) -> list[str]:
        """The keys of those of its phones that could not be lent now."""
        with_key = self.lab.view.index.with_key
        return [
            key
            for key in reservation.phones
            if all(self._cost(reservation, each) == _OUT_OF_SERVICE for each in with_key(key))
        ]

    async def cancel(self, reservation: Reservation) -> None:
        await self.lab.store.commit({reservation.key: None})

    def warning_due(self, record: SessionRecord) -> str | None:
        """For the reply to a call of a holder who will have to make way, now and then."""
        view = self.lab.view
        if not view.reservations.by_id or record.id in self._warned_at:
            return None
        lease = self.lab.leases.under(record.lease_id)
        if warning := lease and view.reservations.warning_for(lease):
            self._warned_at[record.id] = self.lab.clock()
        return warning or None

    async def run_once(self) -> None:
        lab, now = self.lab, self.lab.clock()
        lately = self._warned_at.items()
        self._warned_at = {id_: at for id_, at in lately if now - at < _WARN_AGAIN_SECONDS}
        if not (near := [each for each in self.all if each.start - WARNING_SECONDS <= now]):
            return
        peers = await lab.replica.peers()
        for each in near:
            if peers.is_mine(each.device_list, each.id):
                await self._keep_up(each, now)

    async def _keep_up(self, reservation: Reservation, now: float) -> None:
        leases = filter(None, map(self.lab.view.leases.by_key.get, reservation.phones))
        held = [each for each in leases if each.state == "active"]
        is_used = any(map(reservation.is_for, held))
        idle = now - max(reservation.used_at, min(reservation.phones.values()) + RESET_SECONDS)
        if now >= reservation.until or (idle > LAPSE_SECONDS and not is_used):
            await self.cancel(reservation)
        elif is_used and idle > _NOTE_USE_SECONDS:
            await self._change(reservation, used_at=now)
        elif not (reservation.is_in_force and await self._clear_the_way(reservation, now)):
            await self._choose_again(reservation, now)

    async def _clear_the_way(self, reservation: Reservation, now: float) -> bool:
        """False if one of its phones is out of service."""
        lab = self.lab
        for key, due in reservation.phones.items():
            lease = lab.view.leases.by_key.get(key)
            is_in_the_way = lease and not reservation.is_for(lease) and lease.state == "active"
            if lease and is_in_the_way and now >= due:
                when = iso_time(reservation.start, "seconds")
                await endings.end_lease(lab, lease, f"its phone was reserved from {when}")
        return not self.out_of_service(reservation)

    async def _choose_again(self, reservation: Reservation, now: float) -> None:
        """The holder of a replacement gets the whole warning too."""
        late = max(reservation.start, now + WARNING_SECONDS * reservation.is_in_force)

        def best(others: Collection[Reservation]) -> dict[str, float]:
            keys = [key for _, key in self._choices(reservation, others)]
            keys = list(dict.fromkeys((*keys, *reservation.phones)))[: len(reservation.phones)]
            return {key: reservation.phones.get(key, late - RESET_SECONDS) for key in keys}

        if not reservation.is_in_force or best(self.all) != reservation.phones:
            async with self.lab.store.lock(RESERVATIONS):
                await self._change(reservation, phones=best(await self._stored()), is_in_force=True)

    def _choices(self, wish: Reservation, others: Collection[Reservation]) -> Choices:
        """The phones that no other reservation has then, the least trouble first."""
        taken = {key for each in others if each.overlaps(wish) for key in each.phones}
        suitable = filter(self._is_listed, self.lab.view.candidates(wish.wanted))
        costs = {each.key: self._cost(wish, each) for each in suitable if each.key not in taken}

        def order(key: str) -> tuple[bool, int, bool, str]:
            stays = wish.is_in_force and key in wish.phones and costs[key] < _OUT_OF_SERVICE
            return not stays, costs[key], key not in wish.phones, key

        return [(costs[key], key) for key in sorted(costs, key=order)]

    def _cost(self, wish: Reservation, device: Device) -> int:
        view = self.lab.view
        state, lease = view.states[device], view.leases.holding(device)
        if state == "busy":
            return _OWN if lease and wish.is_for(lease) else _HELD
        is_lendable = state in ("free", "unknown", "reserved", "resetting")
        is_own = state == "kept" and not view.bars(device, wish.made_by)
        return _FREE if is_lendable or is_own else _OUT_OF_SERVICE

    def _is_listed(self, device: Device) -> bool:
        return device in self.lab.view.index

    async def _stored(self) -> list[Reservation]:
        return await load_all(self.lab.store, RESERVATIONS, Reservation)

    async def _change(self, reservation: Reservation, **to: Any) -> None:
        """Unless it has changed or been cancelled meanwhile."""
        store, key, changed = self.lab.store, reservation.key, reservation.model_copy(update=to)
        await update(store, key, Reservation, lambda now: changed if now == reservation else now)


def _team_quotas(maker: Owner, booking: Booking) -> dict[str, int]:
    """Of the team that it is for, or else of each of the maker's teams."""
    quotas = dict(maker.team_quotas)
    return {name: n for name, n in quotas.items() if TEAM + name == booking.holder} or quotas


def _require_within_quotas(
    maker: Owner, booking: Booking, made: Reservation, others: Collection[Reservation]
) -> None:
    """More than they may hold would only keep phones from everyone else."""
    quotas = _team_quotas(maker, booking)
    own = [each for each in others if each.made_by == maker.id]
    of_teams = [each for each in others if quotas.keys() & each.teams]
    for who, most, theirs in (
        ("You", min(maker.max_sessions or MAX_PHONES, MAX_PHONES), own),
        ("You and your teammates", sum(quotas.values()), of_teams),
    ):
        if most and (had := _most_at_once(theirs, made)) + booking.count > most:
            raise _too_many(
                f"{who} may reserve at most {most} phones at once, and have {had} at that time. "
                "Ask for fewer, cancel a reservation, or choose another time."
            )


def _most_at_once(reservations: Collection[Reservation], during: Reservation) -> int:
    near = [each for each in reservations if each.overlaps(during)]
    peaks = (sum(len(r.phones) for r in near if r.start <= at.start < r.until) for at in near)
    return max(peaks, default=0)


def _require_within_limits(booking: Booking, now: float) -> None:
    if booking.until <= max(booking.start, now):
        problem = "'until' must be after 'from', and in the future"
    elif booking.until - max(booking.start, now) > MAX_HOURS * 3600:
        problem = f"A reservation lasts at most {MAX_HOURS} hours"
    elif booking.start - now > MAX_DAYS_AHEAD * 86_400:
        problem = f"A reservation starts within {MAX_DAYS_AHEAD} days"
    elif booking.count > MAX_PHONES:
        problem = f"A reservation has at most {MAX_PHONES} phones"
    else:
        return
    raise CallError(ErrorCode.INVALID_ARGUMENTS, f"{problem}.")


def _too_many(message: str) -> CallError:
    return CallError(ErrorCode.TOO_LARGE, message)


def _not_enough(found: int, count: int, unreserved: Choices) -> CallError:
    if len(unreserved) < count:
        advice = "The others are reserved. Choose another time."
    elif sum(cost < _OUT_OF_SERVICE for cost, _ in unreserved) < count:
        advice = "The others are out of service. See why in the list of devices, or start later."
    else:
        advice = f"Start in {WARNING_SECONDS // 60 + 1} minutes, so that holders can be warned."
    return CallError(
        ErrorCode.DEVICE_BUSY,
        f"Of the phones that suit, {found} can be had at that time, and you asked for {count}. "
        + advice,
        for_agents="`reservations` lists the times that are taken.",
    )
