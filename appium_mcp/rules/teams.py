"""Teams: named lists of members, who share builds and runs, and may own phones and secrets."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from appium_mcp.receivers import check_receiver
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import TEAM, check_caller_label, check_team_name
from appium_mcp_devices.owner import Owner
from appium_mcp_store import Store
from appium_mcp_store.records import load_all

MAX_TEAMS, MAX_MEMBERS = 500, 2000
MAX_RECEIVERS = 10
_FOLDER, _RECEIVERS = "teams/", "team-receivers/"


def _check_member(label: str) -> str:
    try:
        label = check_caller_label(label)
    except ValueError:
        raise ValueError("must be key:<subject>, role:<name> or oauth:<issuer>#<subject>") from None
    if label.startswith(TEAM):
        raise ValueError("cannot be another team")
    return label


class Team(BaseModel, frozen=True):
    name: Annotated[str, AfterValidator(check_team_name)]
    members: Annotated[
        tuple[Annotated[str, Field(max_length=600), AfterValidator(_check_member)], ...],
        Field(max_length=MAX_MEMBERS),
    ] = ()
    """Spelt as an inventory's `allow` is, so `role:shop` brings in a provider's group."""
    max_sessions: Annotated[int, Field(ge=0, le=100_000)] = 0
    """For all its members together. 0 is no limit."""

    @property
    def shown(self) -> dict[str, object]:
        return {"name": self.name, "members": self.members, "maxSessions": self.max_sessions}


class Teams:
    def __init__(self, store: Store) -> None:
        self.by_name: dict[str, Team] = {}
        self._store = store
        self._stored: Mapping[str, str] = {}
        self._by_member: dict[str, list[Team]] = {}

    async def refresh(self) -> bool:
        """Whether they have changed. It reads the local copy, which any write drops."""
        stored = await self._store.scan(_FOLDER, cached=True)
        has_changed = stored is not self._stored and stored != self._stored
        self._stored = stored
        if has_changed:
            teams = [Team.model_validate_json(text) for text in stored.values()]
            self.by_name, self._by_member = {team.name: team for team in teams}, defaultdict(list)
            for team in teams:
                for member in team.members:
                    self._by_member[member].append(team)
        return has_changed

    def with_member(self, labels: Iterable[str]) -> list[Team]:
        names = {team.name for label in labels for team in self._by_member.get(label, ())}
        return [self.by_name[name] for name in sorted(names)]

    async def member_among(self, shelf: str, labels: Iterable[str]) -> str | None:
        """The first of the labels that the team of this shelf has now."""
        stored = await self._store.get(_FOLDER + shelf.removeprefix(TEAM), cached=True)
        members = Team.model_validate_json(stored).members if stored else ()
        return next((label for label in labels if label in members), None)

    async def exists(self, shelf: str) -> bool:
        """The local copy may not have a team that another replica has just made."""
        key = _FOLDER + shelf.removeprefix(TEAM)
        return bool(await self._store.get(key, cached=True) or await self._store.get(key))

    async def all(self) -> list[Team]:
        return await load_all(self._store, _FOLDER, Team)

    async def receivers(self) -> dict[str, list[str]]:
        """Of alerts, by team. They are credentials, so they are kept apart and shown to nobody."""
        stored = await self._store.scan(_RECEIVERS, cached=True)
        return {key.removeprefix(_RECEIVERS): urls.split() for key, urls in stored.items()}

    async def set(
        self, name: str, members: Sequence[str] | None, quota: int | None, notify: str | None = None
    ) -> Team:
        """What is None stays as it is. `notify` has Apprise's URLs, separated by spaces."""
        key = _FOLDER + (name := _valid({"name": name}).name)
        urls = {} if notify is None else {_RECEIVERS + name: await _checked_receivers(notify)}
        given = {"members": members, "max_sessions": quota}
        while True:
            stored = await self._store.get(key)
            if stored is None and len(await self._store.scan(_FOLDER)) >= MAX_TEAMS:
                raise CallError(ErrorCode.TOO_LARGE, f"A lab has at most {MAX_TEAMS} teams.")
            before = Team.model_validate_json(stored) if stored else Team(name=name)
            team = _valid(dict(before) | {k: v for k, v in given.items() if v is not None})
            team = team.model_copy(update={"members": tuple(dict.fromkeys(team.members))})
            if await self._store.commit(
                {key: team.model_dump_json(), **urls}, expect={key: stored}
            ):
                return team

    async def delete(self, name: str) -> None:
        """Its builds and runs stay until they expire, for a team of that name to find again."""
        key = _FOLDER + (name := _valid({"name": name}).name)
        if await self._store.get(key) is None:
            raise CallError(ErrorCode.NOT_FOUND, "No team has that name. List the teams.")
        await self._store.commit({key: None, _RECEIVERS + name: None})


async def _checked_receivers(notify: str) -> str | None:
    urls = [each for each in notify.split() if each != "none"]
    try:
        if len(urls) > MAX_RECEIVERS:
            raise ValueError(f"may be one of at most {MAX_RECEIVERS}")
        return " ".join(await asyncio.to_thread(list, map(check_receiver, urls))) or None
    except ValueError as error:
        raise CallError(ErrorCode.INVALID_ARGUMENTS, f"A receiver of alerts {error}.") from None


def _valid(fields: Mapping[str, object]) -> Team:
    try:
        return Team.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        what = {"name": "A team's name", "members": "A member", "max_sessions": "The quota"}
        problem = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        message = f"{what[str(first['loc'][0])]} {problem}: {str(first['input'])[:80]!r}."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message) from None


def made_for(owner: Owner, team: str | None) -> str:
    """The shelf of a new build or run: `team:<name>`, or the caller's id where it has no team.

    A team that the caller is not in gets the same answer as one that does not exist.
    """
    name = (team or "").strip().casefold().removeprefix(TEAM)
    if name in owner.teams or (not name and len(owner.teams) == 1):
        return TEAM + (name or owner.teams[0])
    if not (name or owner.teams):
        return owner.id
    yours = f"Yours are: {', '.join(owner.teams)}." if owner.teams else "You are in none."
    problem = "You are in no team of that name" if name else "Name the team that this is for"
    raise CallError(ErrorCode.INVALID_ARGUMENTS, f"{problem}. {yours}")
