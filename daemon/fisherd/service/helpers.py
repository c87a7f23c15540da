"""Processes that help with a large backlog, and leave when it is gone.

A third of a small photo's time is Python's own, so threads would queue for the interpreter, with
each other and with the cameras.
"""

import fcntl
import logging
import pickle
import select
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fisherd.pipeline.chain import Recogniser
from fisherd.service import helper
from fisherd.service.helper import Answers, Errand, Laps
from fisherd.service.metrics import Metrics
from fisherd.system import processes
from fisherd.vision.network import build_id

log = logging.getLogger(__name__)

IDLE_SECONDS = 3.0
RETRY_SECONDS = 60.0


class _Helper:
    def __init__(self, build: str) -> None:
        self._build = build
        self._process = processes.start(helper.__name__)
        assert self._process.stdin
        assert self._process.stdout
        self._errands, self._answers = self._process.stdin, self._process.stdout
        with suppress(OSError):  # a smaller pipe is only slower
            fcntl.fcntl(self._answers, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._ready = False
        self._holds: Recogniser | None = None
        self.used_at = time.monotonic()

    def is_ready(self) -> bool:
        if not self._ready and select.select([self._answers], [], [], 0)[0]:
            if pickle.load(self._answers) != self._build:
                raise OSError("fisherd was upgraded while it was running; restart it")
            self._ready = True
        return self._ready

    def run(
        self, errand: Errand, recogniser: Recogniser, weights: Sequence[Path]
    ) -> tuple[Answers, Laps]:
        is_new, self._holds = recogniser is not self._holds, recogniser
        new_model = (recogniser.model, recogniser.model_id, weights) if is_new else None
        pickle.dump((new_model, errand), self._errands, pickle.HIGHEST_PROTOCOL)
        self._errands.flush()
        reply: tuple[Answers, Laps] = pickle.load(self._answers)
        return reply

    def dismiss(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


class Helpers:
    """There are never more of them than workers that ask at once."""

    def __init__(self, weights: Sequence[Path], metrics: Metrics) -> None:
        self._weights, self._metrics = weights, metrics
        self._build = build_id()  # now, before an upgrade can change the files
        self._free: list[_Helper] = []
        self._lock = threading.Lock()
        self._retry_at = 0.0

    def _free_helper(self, *, may_start: bool) -> _Helper | None:
        with self._lock:
            if self._free:
                return self._free.pop()
        return _Helper(self._build) if may_start and time.monotonic() >= self._retry_at else None

    def run(self, errand: Errand, recogniser: Recogniser, *, may_start: bool) -> Answers:
        answers: Answers = [None] * len(errand.jobs)
        chosen, laps = None, Laps()
        try:
            if not (chosen := self._free_helper(may_start=may_start)):
                return answers
            if chosen.is_ready():
                answers, laps = chosen.run(errand, recogniser, self._weights)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            log.warning("A helper process failed (%s), so the backlog goes more slowly.", error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if chosen:
                chosen.dismiss()
            return answers
        for stage, seconds in laps:
            self._metrics.stages[stage].observe(seconds)
        with self._lock:
            chosen.used_at = time.monotonic()
            self._free.append(chosen)
        return answers

    def dismiss_idle(self, seconds: float = IDLE_SECONDS) -> None:
        with self._lock:
            idle = [each for each in self._free if time.monotonic() >= each.used_at + seconds]
            self._free = [each for each in self._free if each not in idle]
        for each in idle:
            each.dismiss()
