"""--rerun-failed: the flows that an earlier run did not pass."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from appium_mcp.cli.run.lab_client import LabClient
from appium_mcp.client.errors import UsageError
from appium_mcp.flows.workspace import FlowSequence
from appium_mcp_base.run_limits import fitted_name

SHARE = "share"
"""Stands in the reports for whichever flows a missing phone would have taken."""
_AT_ONCE = 2000


@dataclass(frozen=True)
class Unpassed:
    cases: Collection[tuple[str, str]]
    """Each flow's name and its lane."""

    def among(
        self, sequences: Sequence[FlowSequence], lane: str, lanes: Collection[str]
    ) -> list[FlowSequence]:
        """Where a flow failed in a lane that this run does not have, every lane tries it. Flows
        that have an order are played together, since the later may rest on the earlier."""
        present = set(map(fitted_name, lanes))
        names = {name for name, at in self.cases if at == fitted_name(lane) or at not in present}
        return [each for each in sequences if not names.isdisjoint(_names([each]))]


async def unpassed_in(lab: LabClient, run: str, sequences: Sequence[FlowSequence]) -> Unpassed:
    cases: set[tuple[str, str]] = set()
    for outcome in ("failed", "not run"):
        page = {"nextCursor": None}
        while "nextCursor" in page:
            asked = {"runId": run, "outcome": outcome, "limit": _AT_ONCE}
            page = reply = (
                await lab.call("appium_history", asked | {"cursor": page["nextCursor"]})
            ).data
            cases |= {(each["test"], each["lane"]) for each in reply["tests"]}
    if reply["run"]["outcome"] == "running":
        raise UsageError("--rerun-failed: that run is still going. Wait until it has ended.")
    known = _names(sequences)
    if absent := sorted({name for name, _ in cases} - known - {SHARE}):
        raise UsageError(
            f"--rerun-failed: {len(absent)} of that run's failures, such as {absent[0]}, are not "
            "among these flows. Give the flows and the tags that it had."
        )
    if (
        reply["run"]["outcome"] not in ("passed", "flaky")
        and not {name for name, _ in cases} & known
    ):
        raise UsageError(
            "--rerun-failed: that run did not pass, but none of its flows failed. Run them all."
        )
    return Unpassed({each for each in cases if each[0] in known})


def _names(sequences: Sequence[FlowSequence]) -> set[str]:
    return {fitted_name(flow.name) for each in sequences for flow in each.flows}
