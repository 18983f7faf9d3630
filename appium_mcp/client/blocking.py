"""Waiting for a coroutine in a program that is not asynchronous."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar, TypeVarTuple

_T = TypeVar("_T")
_Ts = TypeVarTuple("_Ts")


class _LoopForOneCall(asyncio.SelectorEventLoop):
    def run_in_executor(self, executor: Any, func: Callable[[*_Ts], _T], *args: *_Ts) -> Any:
        """In place, since a phone may be given back at exit, when no thread can be had."""
        (done := self.create_future()).set_result(func(*args))
        return done


def blocking(work: Coroutine[Any, Any, _T]) -> _T:
    """Ctrl-C cancels the work."""
    if _has_running_loop():
        return _in_a_thread(work)
    with asyncio.Runner(loop_factory=_LoopForOneCall) as runner:
        return runner.run(work)


def _has_running_loop() -> bool:
    """As a notebook or an async test has."""
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def _in_a_thread(work: Coroutine[Any, Any, _T]) -> _T:
    with closing(_LoopForOneCall()) as loop, ThreadPoolExecutor(1) as thread:
        task = loop.create_task(work)
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
