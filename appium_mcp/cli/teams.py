"""`teams`. It works on the store directly, so no server need be running."""

import json
from typing import Annotated

from cyclopts import App, Parameter

from appium_mcp.cli.flags import AsJson, Words
from appium_mcp.cli.store_access import with_store
from appium_mcp.client.terminal import inert, print_table
from appium_mcp.rules.teams import Team, Teams

Name = Annotated[str, Parameter(name="NAME")]

teams = App(name="teams", help="Set, list and delete teams. Servers follow at once.")


@teams.command(name="set")
def set_team(
    name: Name,
    /,
    *,
    member: Words = None,
    max_sessions: int | None = None,
    notify: str | None = None,
) -> None:
    """Make a team, or change one. What you leave out stays as it is.

    For example: `appium-mcp-auth teams set shop --member key:shop-ci --member role:shop`

    Args:
        name: Letters, digits, dots, hyphens and underscores. `allow` names it as team:NAME.
        member: key:SUBJECT, role:NAME or oauth:ISSUER#SUBJECT. Repeat it for the whole list.
        max_sessions: How many phones its members may hold together. 0 is no limit.
        notify: Apprise URLs for its alerts, separated by spaces. `none` removes them.
    """
    team = with_store(lambda store, _: Teams(store).set(name, member, max_sessions, notify))
    quota = f", and may hold {team.max_sessions} phone(s)" if team.max_sessions else ""
    print(inert(f"{team.name} has {', '.join(team.members) or 'no members'}{quota}."))


@teams.command(name="list")
def list_teams(*, as_json: AsJson = False) -> None:
    """Show each team's members and quota.

    Args:
        as_json: Print an array of teams.
    """
    found = with_store(lambda store, _: Teams(store).all())
    if as_json:
        print(json.dumps([team.shown for team in found], indent=2))
    elif found:
        print_table(("Team", "Members", "Quota"), map(_cells, found))
    else:
        print("There are no teams, so nothing is shared. Make one with `teams set`.")


@teams.command
def delete(name: Name, /) -> None:
    """Delete a team. Nobody can then read its builds and runs, or use what only it was allowed.

    Args:
        name: As `teams list` shows it.
    """
    with_store(lambda store, _: Teams(store).delete(name))
    print(inert(f"Deleted the team {name}."))


def _cells(team: Team) -> list[str]:
    return [team.name, ", ".join(team.members), str(team.max_sessions or "none")]
