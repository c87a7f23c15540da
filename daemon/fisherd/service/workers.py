"""A fixed number of threads that take turns over the sources."""

import logging
import os
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

Task = Callable[[], None]


class Pool:
    """Runs tasks in order. A task is queued at most once, so no source crowds out another."""

    def __init__(self, size: int, niceness: int, stuck_after: float, on_error: Task) -> None:
        self._niceness, self._stuck_after, self._on_error = niceness, stuck_after, on_error
        self._queue: dict[Task, None] = {}
        self._changed = threading.Condition()
        self._busy_since: list[float | None] = [None] * size

    def start(self) -> None:
        for number in range(len(self._busy_since)):
            threading.Thread(target=self._work, args=[number], name="worker", daemon=True).start()

    def schedule(self, task: Task) -> None:
        with self._changed:
            self._queue[task] = None
            self._changed.notify()

    def is_stuck(self) -> bool:
        now = time.monotonic()
        return any(since and now - since > self._stuck_after for since in self._busy_since)

    def is_idle(self) -> bool:
        with self._changed:
            return not self._queue and not any(self._busy_since)

    def _work(self, number: int) -> None:
        os.nice(self._niceness)  # on Linux this applies to the calling thread alone
        while True:
            with self._changed:
                self._busy_since[number] = None
                self._changed.wait_for(lambda: self._queue)
                task = next(iter(self._queue))
                del self._queue[task]
                self._busy_since[number] = time.monotonic()
            try:
                task()
            except Exception:
                log.exception("A worker failed; it goes on with the next frame")
                self._on_error()
