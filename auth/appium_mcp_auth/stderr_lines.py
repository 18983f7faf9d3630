"""Writes lines to stderr from a thread, so that a reader that stalls stops nobody's call."""

import os
import select
import threading
from collections import deque

MAX_WAITING_LINES = 20_000
BATCH_SECONDS = 0.05
CLOSING_SECONDS = 2
_ATOMIC_BYTES = 4096  # A pipe never mixes a write of this size with the log's.


class StderrLines:
    def __init__(self, descriptor: int = 2) -> None:
        self._descriptor = descriptor
        self._waiting: deque[bytes] = deque()
        self._wanted = threading.Event()
        self._closing = threading.Event()
        self._refused = 0  # Only the event loop adds to this, and only the thread to the next two.
        self._unwritable = 0
        self._reported = 0
        self._thread = threading.Thread(target=self._run, name="audit", daemon=True)
        self._thread.start()

    def write(self, line: bytes) -> None:
        if len(self._waiting) >= MAX_WAITING_LINES:
            self._refused += 1
            return
        self._waiting.append(line)
        if not self._wanted.is_set():
            self._wanted.set()

    def close(self) -> None:
        """Blocks until what is waiting has been written, or for CLOSING_SECONDS."""
        self._closing.set()
        self._wanted.set()
        self._thread.join(CLOSING_SECONDS)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._wanted.wait()
            self._drain()
            # `_wanted` stays set through the pause, so a busy server does not wake us per line.
            self._closing.wait(BATCH_SECONDS)
            self._wanted.clear()
            if self._waiting:
                self._wanted.set()
        self._drain()

    def _drain(self) -> None:
        while self._waiting:
            batch = bytearray(self._waiting.popleft())
            while self._waiting and len(batch) + len(self._waiting[0]) <= _ATOMIC_BYTES:
                batch += self._waiting.popleft()
            if not self._send(batch):
                self._unwritable += batch.count(b"\n")
        lost = self._refused + self._unwritable - self._reported
        if lost and self._send(bytearray(b'{"event":"audit_gap","lostLines":%d}\n' % lost)):
            self._reported += lost

    def _send(self, batch: bytearray) -> bool:
        while batch:
            try:
                del batch[: os.write(self._descriptor, batch)]
            except BlockingIOError:  # Whoever shares the pipe may have made it non-blocking.
                select.select([], [self._descriptor], [])
            except OSError:
                return False
        return True
