"""A camera inside the daemon: its reader, the slot for its newest frame, and its pipeline."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from PIL.Image import Image

from fisherd import protocol
from fisherd.config.settings import SourceSettings
from fisherd.domain import Departure, Frame, Region
from fisherd.events.publisher import Batch
from fisherd.media.pictures import colour_of
from fisherd.pipeline.file import Report
from fisherd.pipeline.frames import prepared, rotated
from fisherd.pipeline.video import Happening, Presence, VideoPipeline
from fisherd.service.runner import Runner, Shared
from fisherd.service.workers import Pool
from fisherd.sources.camera.capture import Camera
from fisherd.sources.camera.reader import CameraReader
from fisherd.vision.placement import is_night
from fisherd.visits.placement import Looks, Placements
from fisherd.visits.spans import Spans

LET_GO_SECONDS = 1.0  # for a device to be closed; a reader that hangs is not waited for


class Arrival(NamedTuple):
    frame: Frame
    at: float
    zero: float  # the wall time at which the frames' clock read zero


class CameraRunner(Runner):
    def __init__(
        self, name: str, source: SourceSettings, shared: Shared, pool: Pool, placements: Placements
    ) -> None:
        super().__init__(name, source, shared, pool)
        self.thread = self.reader = CameraReader(source, self, shared.stop)
        self.newest: Arrival | None = None
        self.drawn: tuple[Region, ...] = ()
        self._pipeline = VideoPipeline(source, self.track_numbers)
        self._dropped = shared.metrics.dropped.labels(name)
        # Changes of state keep their order. A frame only ever replaces the frame before it.
        self._inbox: deque[Arrival | Callable[[], None]] = deque()
        self._taken = threading.Condition()
        self._on_a_worker = False
        self._is_done, self._let_go_by = threading.Event(), 0.0
        self._zero = 0.0
        self._spans = Spans()
        self._looks, self._placements = Looks(), placements
        self._colouring = threading.Lock()  # FFmpeg converts one frame on one thread at a time
        self._generation = 0  # the gate's, when the pipeline last took the model
        self._present: tuple[list[Presence], int] = [], 0

    def ignore_too(self, regions: tuple[Region, ...]) -> None:
        self.drawn = regions
        self._pipeline.source = replace(self.source, ignore=self.source.ignore + regions)

    def as_camera(self) -> Camera:
        return Camera(self._pipeline.source, lambda: self.newest.frame if self.newest else None)

    def picture(self) -> Image | None:
        """The newest frame in colour, before `rotate`. None unless the camera is up."""
        newest = self.newest
        return self._in_colour(newest) if newest and self.state == "up" else None

    def _in_colour(self, arrival: Arrival) -> Image:
        with self._colouring:
            return colour_of(arrival.frame)

    def in_view(self) -> list[tuple[Presence, str | None]]:
        """Each face that is being followed, with its person's present name."""
        (faces, generation), gate = self._present, self.shared.publisher.gate
        return [(p, gate.name_now(p.match.name if p.match else None, generation)) for p in faces]

    def check_for_silence(self) -> None:
        """Mark the camera as down if no frame comes. The reader may be too stuck to notice."""
        if self.state != "down" and (cause := self.reader.silence(time.monotonic() - self.read_at)):
            self.went_down(cause)

    def frame_read(self, *, dropped: bool) -> None:
        self.read_at = time.monotonic()
        self.frames.inc()
        if dropped:
            self._dropped.inc()

    def offer(self, frame: Frame, *, patient: bool) -> None:
        now = time.monotonic()  # a live frame's time is on this clock, and with HLS it is earlier
        zero = time.time() - (frame.seconds if self.reader.is_file else now)
        self.newest = Arrival(frame, now, zero)
        with self._taken:
            if patient:
                self._taken.wait_for(lambda: not self._inbox, timeout=1)
            if self._inbox and isinstance(self._inbox[-1], Arrival):
                self._inbox.pop()
                self._dropped.inc()
            self._post(self.newest)

    def announce(self, event: protocol.Source) -> None:
        def publish() -> None:
            if event.state == "down":
                self._end_tracks()
            self.shared.publisher.submit(Batch([event]))

        self._post(publish)

    def model_changed(self) -> None:
        self._post(self._judge_again)

    def finish(self) -> None:
        self._post(self._end_tracks)

    def retire(self, cause: str) -> None:
        super().retire(cause)
        self._post(self._is_done.set)
        self._let_go_by = time.monotonic() + LET_GO_SECONDS

    def has_ended(self) -> bool:
        has_let_go = not self.reader.is_alive() or time.monotonic() > self._let_go_by
        return has_let_go and self._is_done.is_set()

    def _end_tracks(self) -> None:
        self._publish(self._pipeline.finish())

    def _judge_again(self) -> None:
        self._generation, recogniser = self.shared.current_model()
        if recogniser:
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
            elif not self.shared.stop.is_set():
                self._analyse(work)
        finally:
            with self._taken:
                self._on_a_worker = bool(self._inbox)
                if self._inbox:
                    self.pool.schedule(self._work)

    def _analyse(self, arrival: Arrival) -> None:
        self._generation, recogniser = self.shared.current_model()
        if recogniser:
            self._zero = arrival.zero
            frame = replace(arrival.frame, in_colour=partial(self._in_colour, arrival))
            happenings = self._pipeline.step(frame, recogniser)
            self._publish(happenings, lambda: self.latency.observe(time.monotonic() - arrival.at))
            tracks = (presence.track for presence in self._pipeline.present)
            if marks := self._spans.after_frame(tracks, arrival.frame.seconds):
                self.shared.publisher.submit(Batch([], marks))
            self._looks.take(
                self._pipeline.present,
                arrival.frame.seconds,
                cache(lambda: prepared(rotated(arrival.frame, self.source.rotate))),
                cache(lambda: is_night(self._in_colour(arrival))),
            )

    def _publish(self, happenings: list[Happening], then: Callable[[], None] | None = None) -> None:
        self._present = self._pipeline.present, self._generation
        for left in (each for each in happenings if isinstance(each, Departure)):
            if visit := self._looks.end(left):
                self._placements.add(self.source, visit)
        if happenings:
            is_file = self.reader.is_file
            reports = [
                Report(protocol.event_for(h, self.name, self._zero, in_video_file=is_file), h)
                for h in happenings
            ]
            events = self.faces.store(reports, self._generation)
            marks = self._spans.after_reports(reports, self._zero)
            self.shared.publisher.submit(Batch(events, marks, then, generation=self._generation))
        elif then:
            then()
