import asyncio

import pytest

from appium_mcp_base.paging import page
from appium_mcp_base.waiting import poll, retry, within


def answering(*answers):
    left = list(answers)

    async def ask():
        if isinstance(answer := left.pop(0), Exception):
            raise answer
        return answer

    return ask


async def test_a_poll_gives_the_first_accepted_answer_or_the_one_at_its_deadline():
    assert await poll(answering(1, 2, 3), lambda number: number > 1, pause=0) == 2
    assert await poll(answering(0, 5), pause=0, deadline=0) == 0


async def test_a_list_of_pauses_is_slept_in_turn_and_limits_the_attempts():
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    assert await poll(answering(0, 0, None, 5), pause=[1, 2], sleep=sleep) is None
    with pytest.raises(KeyError, match="second"):
        failing = answering(KeyError("first"), KeyError("second"), 7)
        await retry(failing, KeyError, pause=[3], sleep=sleep)
    assert slept == [1, 2, 3]


async def test_only_the_named_errors_are_tried_again_and_only_before_the_deadline():
    def passes(error):
        return error.args == ("passing",)

    assert await retry(answering(KeyError("passing"), 7), KeyError, passes, pause=0) == 7
    with pytest.raises(KeyError, match="lasting"):
        await retry(answering(KeyError("lasting"), 7), KeyError, passes, pause=0)
    with pytest.raises(ValueError):
        await retry(answering(ValueError("passing"), 7), KeyError, passes, pause=0)
    with pytest.raises(KeyError, match="passing"):
        await retry(answering(KeyError("passing"), 7), KeyError, passes, pause=0, deadline=0)


def test_only_a_page_with_rows_after_it_names_the_next():
    assert page("abcde", 1, 2) == ("bc", {"total": 5, "nextOffset": 3})
    assert page("abcde", 3, 2) == ("de", {"total": 5})
    assert page("abcde", 1, 0) == ("bcde", {"total": 5})


async def test_a_cancellation_that_comes_along_with_the_result_is_not_lost():
    result = asyncio.get_running_loop().create_future()
    waiting = asyncio.create_task(within(result, 60))
    await asyncio.sleep(0)
    result.set_result("too late")
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
