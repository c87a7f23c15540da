"""A camera inside the daemon: its reader, the slot for its newest frame, and its pipeline."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from PIL.Image import Image

from fisherd import protocol
from fisherd.config.settings import SourceSettings
from fisherd.domain import Frame, Region
from fisherd.events.publisher import Batch
from fisherd.pipeline.file import Report
from fisherd.pipeline.video import Happening, Presence, VideoPipeline
from fisherd.service.runner import Runner, Shared
from fisherd.service.workers import Pool
from fisherd.sources.camera.reader import CameraReader
from fisherd.sources.camera.stream import NO_FRAMES

SILENT_SECONDS = 7.0


class Arrival(NamedTuple):
    frame: Frame
    in_colour: Callable[[], Image]
    at: float
    zero: float  # the wall time at which the frames' clock read zero


class CameraRunner(Runner):
    def __init__(self, name: str, source: SourceSettings, shared: Shared, pool: Pool) -> None:
        super().__init__(name, source, shared, pool)
        self.thread = self.reader = CameraReader(source, self, shared.stop)
        self.newest: Arrival | None = None
        self.present: list[Presence] = []
        self.drawn: tuple[Region, ...] = ()
        self._pipeline = VideoPipeline(source, self.track_numbers)
        self._dropped = shared.metrics.dropped.labels(name)
        # Changes of state keep their order. A frame only ever replaces the frame before it.
        self._inbox: deque[Arrival | Callable[[], None]] = deque()
        self._taken = threading.Condition()
        self._on_a_worker = False
        self._zero = 0.0

    def ignore_too(self, regions: tuple[Region, ...]) -> None:
        self.drawn = regions
        self._pipeline.source = replace(self.source, ignore=self.source.ignore + regions)

    def check_pulse(self) -> None:
        """From outside the reader, which may itself be stuck in a driver or in FFmpeg."""
        expected = self.source.kind != "video" and self.state != "down"
        if expected and time.monotonic() - self.read_at > SILENT_SECONDS:
            self.went_down(NO_FRAMES)

    def frame_read(self, *, dropped: bool) -> None:
        self.read_at = time.monotonic()
        self.frames.inc()
        if dropped:
            self._dropped.inc()

    def offer(self, frame: Frame, in_colour: Callable[[], Image], *, patient: bool) -> None:
        self.newest = Arrival(frame, in_colour, time.monotonic(), time.time() - frame.seconds)
        with self._taken:
            if patient:
                self._taken.wait_for(lambda: not self._inbox, timeout=1)
            if self._inbox and isinstance(self._inbox[-1], Arrival):
                self._inbox.pop()
                self._dropped.inc()
            self._post(self.newest)

    def announce(self, event: protocol.Source) -> None:
        def in_turn() -> None:
            if event.state == "down":
                self._end_tracks()
            self.shared.publisher.submit(Batch([event]))

        self._post(in_turn)

    def model_changed(self) -> None:
        self._post(self._judge_again)

    def finish(self) -> None:
        self._post(self._end_tracks)

    def _end_tracks(self) -> None:
        self._publish(self._pipeline.finish())

    def _judge_again(self) -> None:
        if recogniser := self.shared.reloader.recogniser:
            self._publish(self._pipeline.adopt(recogniser))

    def _post(self, work: Arrival | Callable[[], None]) -> None:
        with self._taken:
            self._inbox.append(work)
            if not self._on_a_worker:
                self._on_a_worker = True
                self.pool.schedule(self._work)

    def _work(self) -> None:
        with self._taken:
            work = self._inbox.popleft()
            self._taken.notify()
        try:
            if not isinstance(work, Arrival):
                work()
            elif (recogniser := self.shared.reloader.recogniser) and not self.shared.stop.is_set():
                self._zero = work.zero
                happenings = self._pipeline.step(work.frame, recogniser)
                self._publish(happenings, lambda: self.latency.observe(time.monotonic() - work.at))
        finally:
            with self._taken:
                self._on_a_worker = bool(self._inbox)
                if self._inbox:
                    self.pool.schedule(self._work)

    def _publish(self, happenings: list[Happening], then: Callable[[], None] | None = None) -> None:
        self.present = self._pipeline.present
        if happenings:
            reports = [Report(protocol.event_for(h, self.name, self._zero), h) for h in happenings]
            self.shared.publisher.submit(Batch(self.keep_faces(reports), then=then))
        elif then:
            then()
