"""A pytest session's run in the lab."""

import threading
import uuid
from contextlib import suppress

from appium_mcp.client.connection import Json
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.lab import Lab, Phone
from appium_mcp.client.terminal import note
from appium_mcp_base.run_limits import ALIVE_EVERY_SECONDS, RESULTS_AT_ONCE, fitted, fitted_name


class LabRun:
    def __init__(self, lab: Lab, lane: str, started: Json) -> None:
        """`started` is the lab's answer to `appium_runs start`."""
        self.url: str = started["url"]
        self._lab, self._lane, self._started = lab, lane, started
        self._has_ended = threading.Event()
        self._alive = threading.Thread(target=self._keep_alive, daemon=True)
        self._alive.start()

    def tell(self, verdicts: dict[str, str], reason: str = "") -> None:
        """Of tests that have had no phone."""
        why = {"reason": fitted(reason)} if reason else {}
        results = [self._named(test) | why | {"verdict": each} for test, each in verdicts.items()]
        for at in range(0, len(results), RESULTS_AT_ONCE):
            self._report(results=results[at : at + RESULTS_AT_ONCE])

    def tell_attempt(
        self, test: str, phones: list[Phone], verdict: str, reason: str, seconds: float
    ) -> None:
        """A test on several phones has a result on each, as a flow has."""
        told = {"verdict": verdict, "reason": fitted(reason)}
        attempt = {"ending": verdict, "seconds": round(seconds, 2), "reason": fitted(reason)}
        results = []
        for number, phone in enumerate(phones, 1):
            lane = self._lane if number == 1 else f"{self._lane}, phone {number}"
            own = attempt | {"id": uuid.uuid4().hex[:12], "sessionId": phone.session_id}
            on_phone = {"lane": lane, "held": phone.is_on_hold, "attempt": own}
            results.append(self._named(test) | told | on_phone)
        self._report(results=results)

    def hold(self, phone: Phone, seconds: float) -> None:
        try:
            phone.leave_on_hold(self._started["readBy"], seconds)
        except CallFailed as failed:
            note(f"{phone.device} could not be held. {failed.message}")

    def end(self) -> None:
        self._has_ended.set()
        self._alive.join()
        self._report(ended=True)

    def _keep_alive(self) -> None:
        while not self._has_ended.wait(ALIVE_EVERY_SECONDS):
            with suppress(CallFailed, UsageError):  # The next one may get through.
                self._lab.call("appium_runs", action="report", runId=self._started["runId"])

    def _named(self, test: str) -> Json:
        return {"test": fitted_name(test), "lane": self._lane}

    def _report(self, **told: object) -> None:
        """Whatever the lab answers, a test's own outcome stands."""
        try:
            self._lab.call("appium_runs", action="report", runId=self._started["runId"], **told)
        except (CallFailed, UsageError) as error:
            note(f"The run's page lacks a result. {error}")
