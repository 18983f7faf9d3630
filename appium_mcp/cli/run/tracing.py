"""An attempt's trace, from what the lab told of each call."""

from functools import cache

from appium_mcp.cli.run.results import Attempt, Case
from appium_mcp.evidence import (
    Bundle,
    Drawing,
    Failure,
    LogLine,
    PlayedCommand,
    Trace,
    picture_name,
)
from appium_mcp.flows.flow import StepResult
from appium_mcp_base.masking import RecordMask
from appium_mcp_devices.commands.pictures import thumbnail

MAX_STEPS, MAX_PICTURES = 500, 20
MAX_PICTURE_SIDE, MAX_PICTURE_BYTES = 960, 48 * 1024


def bundle_of(case: Case, attempt: Attempt) -> Bundle:
    """Call it after `hide_passwords`. It is slow enough for a worker thread."""
    mask, failure = attempt.mask, attempt.result.failure
    results = attempt.result.steps[-MAX_STEPS:]
    if failure and not any(each is failure.result for each in results):
        results.append(failure.result)  # It is about the flow's header.
    shown = [id(each) for each in results if each.seen.picture][-MAX_PICTURES:]
    shown += [id(failure.result)] if failure else []
    screens: dict[Drawing, int] = {}
    pictures: dict[str, bytes] = {}
    drawing = cache(lambda told: _masked(Drawing.model_validate_json(told), mask))

    def index_of(told: str | None) -> int | None:
        return screens.setdefault(drawing(told), len(screens)) if told else None

    def may_show_a_secret(result: StepResult) -> bool:
        if result.seen.screen:
            return drawing(result.seen.screen).may_hide_text
        return result.seen.has_hidden_text

    def picture_of(result: StepResult) -> str | None:
        if id(result) not in shown or not result.seen.picture or may_show_a_secret(result):
            return None
        content = thumbnail(result.seen.picture.base64, MAX_PICTURE_SIDE, MAX_PICTURE_BYTES)
        pictures[name := picture_name(content)] = content
        return name

    steps = [
        PlayedCommand(
            title=each.step.title,
            where=each.step.where,
            depth=each.depth,
            status=each.status,
            at=round(each.began - attempt.began, 3),
            seconds=round(each.seconds, 3),
            message=each.message,
            screen=index_of(each.seen.screen),
            target=each.seen.target,
            picture=picture_of(each),
        )
        for each in results
    ]
    last_screen = index_of(attempt.seen_last.screen)
    trace = Trace(
        test=case.flow.name,
        device=attempt.device,
        ending=attempt.ending,
        seconds=round(attempt.seconds, 3),
        steps=tuple(steps),
        steps_left_out=max(0, len(attempt.result.steps) - MAX_STEPS),
        screens=tuple(screens),
        last_screen=last_screen,
        log=tuple(
            LogLine(at=at, level=level, text=mask.text(text)) for at, level, text in attempt.log
        ),
        failure=_failure(attempt, results, steps),
        video_at=attempt.video_at if attempt.video else None,
    )
    return Bundle(trace, pictures)


def _failure(
    attempt: Attempt, results: list[StepResult], steps: list[PlayedCommand]
) -> Failure | None:
    if (failed := attempt.result.failure) is None:
        return None
    index = next(number for number, each in enumerate(results) if each is failed.result)
    nearest = failed.error.details.get("nearest") or ()
    return Failure(
        message=failed.error.cause if nearest else failed.error.message,
        code=failed.error.code,
        step=index,
        nearest=tuple(nearest),
        crashes=tuple(attempt.crashes),
        snapshot=attempt.snapshot,
        picture_is_withheld=bool(failed.result.seen.picture and not steps[index].picture),
    )


def _masked(drawing: Drawing, mask: RecordMask) -> Drawing:
    """The lab could not know of a password that was typed later, or on another phone."""
    parts = tuple(
        part.model_copy(update={"label": mask.text(part.label), "value": mask.text(part.value)})
        for part in drawing.parts
    )
    masked = drawing.model_copy(update={"parts": parts, "title": mask.text(drawing.title)})
    return masked if masked == drawing else masked.model_copy(update={"may_hide_text": True})
