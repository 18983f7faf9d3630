"""Taking what a flow typed as a password out of everything that a run prints or writes."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from appium_mcp.cli.run.results import Attempt
from appium_mcp.flows.flow import Step
from appium_mcp_base.record_mask import BULLET, RecordMask, digests_of_password
from appium_mcp_devices.screen.wording import is_word_for_password

_TAKE_TEXT = ("inputText", "setClipboard")


def title_without_text(step: Step) -> str:
    """For as long as nobody knows which field the text is for."""
    is_written_out = step.command in _TAKE_TEXT and "${" not in str(step.options.get("text"))
    return f"{step.command} {BULLET * 3}" if is_written_out else step.title


def hide_passwords(attempts: Collection[Attempt]) -> None:
    """Each attempt loses the passwords of all, since one flow may repeat what another typed."""
    passwords = {text for attempt in attempts for text in attempt.passwords}
    telling = (text for text in passwords if not is_word_for_password(text))
    mask = RecordMask("", (each for text in telling for each in digests_of_password("", text)))
    for attempt in attempts:
        _hide_in_steps(attempt, passwords, mask)
        _hide_in_evidence(attempt, mask)


def _hide_in_steps(attempt: Attempt, passwords: set[str], mask: RecordMask) -> None:
    for result in attempt.result.steps:
        step = result.step
        was_done = result.status in ("passed", "warned")
        is_plain = was_done and str(step.options.get("text")) not in passwords
        title = step.title if is_plain else title_without_text(step)
        result.step = replace(step, title=mask.text(title))
        result.message = mask.text(result.message)
    if failure := attempt.result.failure:
        error = failure.error
        error.message = mask.text(error.message)
        failure.args = (error.message,)
        error.details = {**error.details, "nearest": _masked(error.details.get("nearest"), mask)}


def _hide_in_evidence(attempt: Attempt, mask: RecordMask) -> None:
    evidence = attempt.evidence
    if (snapshot := mask.text(evidence.snapshot)) != evidence.snapshot:
        evidence.snapshot, evidence.picture = snapshot, None
    evidence.log = mask.text(evidence.log)
    evidence.crashes = _masked(evidence.crashes, mask)


def _masked(texts: Iterable[str] | None, mask: RecordMask) -> list[str]:
    return [mask.text(each) for each in texts or ()]
