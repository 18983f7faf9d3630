"""An event loop whose clock jumps ahead whenever nothing is left to do, over real sockets."""

import asyncio
import selectors
import time
from unittest.mock import patch


class _Clock:
    def __init__(self):
        self.now = 1000.0

    def __call__(self):
        return self.now


class _JumpingSelector(selectors.DefaultSelector):
    """What is written to a loopback socket can be read at once, so no answer is ever on its way."""

    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def select(self, timeout=None):
        events = super().select(0 if timeout is not None else None)
        self._clock.now += 1e-6 if events else max(timeout, 1e-6)
        return events


class _Loop(asyncio.SelectorEventLoop):
    def run_in_executor(self, executor, work, *arguments):
        """At once, or the clock would jump while a thread is still at work."""
        done = self.create_future()
        try:
            done.set_result(work(*arguments))
        except Exception as error:
            done.set_exception(error)
        return done


def run_in_virtual_time(coroutine):
    clock = _Clock()
    with (
        patch.object(time, "monotonic", clock),
        asyncio.Runner(loop_factory=lambda: _Loop(_JumpingSelector(clock))) as runner,
    ):
        return runner.run(coroutine)
