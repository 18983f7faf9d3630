"""Which app a recorded session was about, and how a test gets to where the session began."""

from dataclasses import dataclass
from typing import Literal, Self

from appium_mcp.rules.record import Trace
from appium_mcp.rules.record import typed_steps as typed


@dataclass(frozen=True, slots=True)
class Beginning:
    app_id: str | None
    opened_by: Literal["launch", "icon", "step"]
    """The test launches the app, goes to the home screen to tap its icon, or has a step for it."""

    @classmethod
    def of(cls, trace: Trace) -> Self:
        """A lab leaves apps on whatever screen they were on, so a test starts its app afresh."""
        if trace.app_id:
            return cls(trace.app_id, "launch")
        acts = [each for each in trace.typed_steps() if not isinstance(each[1], typed.Find)]
        for number, (step, did) in enumerate(acts):
            if isinstance(did, typed.App | typed.Install | typed.OpenLink):
                if app_id := did.app_id or step.used_app:
                    return cls(app_id, "step")
            elif step.used_app:
                tapped_before = any(isinstance(each, typed.Tap) for _, each in acts[:number])
                return cls(step.used_app, "icon" if tapped_before else "launch")
        return cls(None, "step")
