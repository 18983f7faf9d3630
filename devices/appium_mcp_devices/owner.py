"""All that this package knows of a caller."""

from dataclasses import dataclass

from appium_mcp_base.identity import TEAM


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

    @property
    def shelves(self) -> list[str]:
        """Whose builds and runs it may read: its own, and those of its present teams."""
        return [self.id, *(TEAM + name for name in self.teams)]
