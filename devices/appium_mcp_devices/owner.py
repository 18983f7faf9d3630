"""All that this package knows of a caller."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Owner:
    id: str
    labels: frozenset[str]
    """What `allow` lists can name: the id, and each `role:<name>` and `team:<name>`."""
    max_sessions: int = 0
    """0 is no limit."""
    must_name_session: bool = False
    name: str = ""
    """What people know it by."""
    teams: tuple[str, ...] = ()
    team_quotas: tuple[tuple[str, int], ...] = ()
    """Those of its teams that have a quota. A session counts against the first that has room."""
