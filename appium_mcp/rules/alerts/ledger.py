"""Which troubles have been told. A compare-and-set decides, so each is told by one replica."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from appium_mcp.receivers import Receivers
from appium_mcp.rules.teams import Teams
from appium_mcp_store import Store, key_part

CALM_SECONDS = 300
"""A trouble is over once it has stayed away this long, so a flapping phone is one message."""
MAX_LINES = 20
_FOLDER = "alerts/"
_REMEMBER_SECONDS = 7 * 86_400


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
                old = _Entry.model_validate_json(stored[key]) if key in stored else None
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
            for url in {
                *theirs,
                *(() if theirs and trouble.is_theirs_alone else self.lab_receivers),
            }:
                by_url[url].append(line)
        for url, said in by_url.items():
            more = [f"And {len(said) - MAX_LINES:,} more."] * (len(said) > MAX_LINES)
            self._receivers.send(url, "\n".join(said[:MAX_LINES] + more))
