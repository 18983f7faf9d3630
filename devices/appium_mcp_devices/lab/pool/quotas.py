"""A quota of N is N keys in the store, and each create has to win one of them."""

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import TEAM
from appium_mcp_devices.lab.pool.records import Counted
from appium_mcp_devices.owner import Owner
from appium_mcp_store import Store, key_part


async def within_quotas(store: Store, owner: Owner, handed_over: Counted | None = None) -> Counted:
    """The keys to try for. Those of a session that is being `handed_over` count as free."""
    freed = set(handed_over.quota_keys if handed_over else ())

    async def free_key(whose: str, most: int) -> str | None:
        folder = f"quota/{key_part(whose)}/"
        taken = (await store.scan(folder)).keys() - freed
        keys = (f"{folder}{number}" for number in range(most * (len(taken) < most)))
        return next((key for key in keys if key not in taken), None)

    own, of_team, most = None, None, owner.max_sessions
    if most and not (own := await free_key(owner.id, most)):
        raise _exceeded(f"You have {most} of {most} sessions open, starting or queued.")
    for team, most in owner.team_quotas:
        of_team = of_team or await free_key(TEAM + team, most)
    if owner.team_quotas and not of_team:
        full = " and ".join(f"{team} has {n} of {n}" for team, n in owner.team_quotas)
        raise _exceeded(f"Your team {full} sessions open, starting or queued.", of_team=True)
    return Counted(quota_key=own, team_quota_key=of_team, teams=owner.teams)


def require_quotas_allow(owner: Owner, together: int) -> None:
    """No wait would help a create that asks for more than a quota."""
    of_teams = sum(most for _, most in owner.team_quotas)
    for whose, most in (("You", owner.max_sessions), ("Your team", of_teams)):
        if 0 < most < together:
            raise CallError(
                ErrorCode.SESSION_QUOTA_EXCEEDED,
                f"{whose} may hold {most} at once, and you asked for {together} devices together. "
                "Ask for fewer, or have an admin raise the quota.",
                retryable=False,
            )


def _exceeded(cause: str, *, of_team: bool = False) -> CallError:
    wait = "Try again when a teammate has given one back."
    return CallError(
        ErrorCode.SESSION_QUOTA_EXCEEDED,
        cause,
        for_agents=wait
        if of_team
        else "Delete one with appium_session_management, then create again.",
        for_people=f"{cause} {wait if of_team else 'Give one back first.'}",
        retry_after_ms=5000,
    )
