"""auth_teams."""

from typing import Annotated

from pydantic import Field

from appium_mcp.rules.teams import MAX_MEMBERS
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone


class TeamArguments(Arguments):
    name: str | None = None
    members: Annotated[
        list[str] | None,
        Field(max_length=MAX_MEMBERS, description="All of them: key:…, role:… or oauth:…#…"),
    ] = None
    max_sessions: Annotated[int | None, Field(description="For the whole team; 0 is none")] = None
    notify: Annotated[
        str | None, Field(max_length=10_000, description="Apprise URLs for its alerts, or none")
    ] = None


async def list_teams(context: Context, _: TeamArguments) -> Result:
    return Result.of({"teams": [team.shown for team in await context.services.teams.all()]})


async def set_team(context: Context, args: TeamArguments) -> Result:
    teams = context.services.teams
    team = await teams.set(str(args.name), args.members, args.max_sessions, args.notify)
    context.call.notes["team"] = team.name
    return Result.of(team.shown)


async def delete(context: Context, args: TeamArguments) -> Result:
    await context.services.teams.delete(str(args.name))
    context.call.notes["team"] = str(args.name)
    return Result.of({"deleted": args.name})


TEAMS = Tool(
    "auth_teams",
    "Teams share builds and runs, and `allow` can name one as team:NAME. set keeps what you omit.",
    TeamArguments,
    {
        "list": standalone(list_teams, Access.ADMIN),
        "set": standalone(
            set_team, Access.ADMIN, needs=("name",), takes=("members", "maxSessions", "notify")
        ),
        "delete": standalone(delete, Access.ADMIN, needs=("name",), destructive=True),
    },
    toolsets=("lab",),
)
