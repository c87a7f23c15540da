"""What a camera and a watched folder have in common inside the daemon."""

import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

from fisherd import protocol
from fisherd.config.settings import SourceSettings
from fisherd.events.publisher import Batch, Publisher
from fisherd.models.reloader import Reloader
from fisherd.pipeline.chain import Recogniser
from fisherd.service.metrics import Metrics
from fisherd.service.workers import Pool
from fisherd.visits.recent import RecentFaces

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shared:
    reloader: Reloader
    publisher: Publisher
    metrics: Metrics
    recent: RecentFaces
    stop: threading.Event  # each runner has its own
    track_numbers: Iterator[int] = field(default_factory=lambda: count(1))

    def current_model(self) -> tuple[int, Recogniser | None]:
        """The gate's generation, and a recogniser that is at least that new."""
        return self.publisher.gate.generation, self.reloader.recogniser


class Runner:
    thread: threading.Thread

    def __init__(self, name: str, source: SourceSettings, shared: Shared, pool: Pool) -> None:
        self.name, self.source, self.shared, self.pool = name, source, shared, pool
        self.state: Literal["starting", "up", "down"] = "starting"
        self.cause: str | None = None
        self.fault: str | None = None  # what is wrong with a source that is not down
        self._changing = threading.Lock()
        self.track_numbers, self.faces = shared.track_numbers, shared.recent
        self.read_at = time.monotonic()
        metrics = shared.metrics
        metrics.add_source(name, source)
        metrics.up.labels(name).set_function(lambda: self.state == "up")
        metrics.faulty.labels(name).set_function(lambda: bool(self.fault))
        metrics.age.labels(name).set_function(lambda: time.monotonic() - self.read_at)
        self.frames, self.latency = metrics.frames.labels(name), metrics.latency.labels(name)

    def model_changed(self) -> None:
        raise NotImplementedError

    def has_ended(self) -> bool:
        """After `retire`: whether all its events have gone to the publisher."""
        return True

    def retire(self, cause: str) -> None:
        """Stop for good, and say why in one last event."""
        with self._changing:
            self.shared.stop.set()
            log.info("Source %s stops: %s.", self.name, cause)
            self._change("down", cause)

    def went_up(self) -> None:
        with self._changing:
            if not self.shared.stop.is_set() and self.state != "up":
                log.info("Source %s is up.", self.name)
                self._change("up", None)

    def went_down(self, cause: str, for_the_log: str | None = None) -> None:
        with self._changing:
            if not self.shared.stop.is_set() and self.state != "down":
                log.warning("Source %s is down: %s", self.name, for_the_log or cause)
                self._change("down", cause)
            self.cause = cause

    def note_fault(self, fault: str | None) -> None:
        """Log each change. While the source is down, that is the one thing to report."""
        if self.state == "down":
            fault = None
        elif fault and fault != self.fault:
            log.warning("Source %s has a fault: %s.", self.name, fault)
        elif self.fault and not fault:
            log.info("Source %s is well again.", self.name)
        self.fault = fault

    def _change(self, state: Literal["up", "down"], cause: str | None) -> None:
        self.state, self.cause = state, cause
        self.announce(protocol.Source(source=self.name, state=state, cause=cause))

    def announce(self, event: protocol.Source) -> None:
        self.shared.publisher.submit(Batch([event]))
