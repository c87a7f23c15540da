"""A thread that reads one camera without pause, and reconnects for as long as it takes."""

import threading
import time
from contextlib import closing
from typing import Protocol

from fisherd.config.settings import SourceSettings
from fisherd.domain import Frame
from fisherd.media.clips import LONGEST_GAP
from fisherd.media.videos import Clock, RateCap, decoded_frames, packets_to_decode, video_stream
from fisherd.sources.camera import causes
from fisherd.sources.camera.feed import Feed
from fisherd.sources.camera.health import FreezeDetector
from fisherd.sources.camera.link import READ_SECONDS, START_SECONDS, Link
from fisherd.sources.camera.live import shot_of
from fisherd.sources.camera.stream import address_of, open_file, opener_of

RETRY_SECONDS = (0.5, 1.0, 2.0, 3.0)
RECONNECT_IF_FROZEN_SECONDS = 8.0
SILENT_SECONDS = 7.0


class FrameSink(Protocol):
    def went_up(self) -> None: ...
    def went_down(self, cause: str) -> None: ...
    def frame_read(self, *, dropped: bool) -> None: ...
    def offer(self, frame: Frame, *, patient: bool) -> None: ...


class CameraReader(threading.Thread):
    def __init__(self, source: SourceSettings, sink: FrameSink, stop: threading.Event) -> None:
        super().__init__(name="camera", daemon=True)
        self.address = address_of(source)
        self._source, self._sink, self._stopping = source, sink, stop
        self.is_file, self._is_device = source.kind == "video", source.kind == "camera"
        self._link = Link(source.certificate_sha256, stop)
        self._open = opener_of(source, self._link)
        self._freeze = FreezeDetector(source.frozen_after)
        self._failures = 0

    def silence(self, seconds: float) -> str | None:
        """The fault, if this camera should not go so long without a frame."""
        is_silent = seconds > max(SILENT_SECONDS, self._link.pause) and not self.is_file
        return causes.NO_FRAMES if is_silent else None

    def run(self) -> None:
        if self._source.kind == "stream":
            threading.Thread(target=self._hang_up_at_the_end, name="hang-up", daemon=True).start()
        while not self._stopping.is_set():
            try:
                cause = self._play() if self.is_file else self._watch()
            except Exception as error:  # whatever FFmpeg raises, the camera is tried again
                device = f"{self.address}: " if self._is_device else ""  # a URL is a secret
                self._report(device + causes.cause_of(error, self._source))
            else:
                self._report(cause)
                if self.is_file:
                    return
            self._stopping.wait(RETRY_SECONDS[min(self._failures, len(RETRY_SECONDS) - 1)])
            self._failures += 1

    def _hang_up_at_the_end(self) -> None:
        self._stopping.wait()
        self._link.hang_up()

    def _report(self, cause: str) -> None:
        if not self._stopping.is_set():  # or else we caused it
            self._sink.went_down(cause)

    def _play(self) -> str:
        """Play a file at its own speed. Wait for a slow worker, unless that makes it 1 s late."""
        with open_file(self.address) as container:
            stream, max_fps, began = video_stream(container), self._source.max_fps, time.monotonic()
            cap, packets = RateCap(max_fps), packets_to_decode(container, stream, max_fps)
            filmed = Clock(stream, LONGEST_GAP)  # a long gap counts, but is not waited out
            for decoded, played in decoded_frames(stream, packets):
                seconds = filmed.advance(decoded)
                self._sink.frame_read(dropped=False)
                if cap.admits(seconds):
                    early = began + played - time.monotonic()
                    if self._stopping.wait(early):
                        break
                    self._sink.went_up()
                    shot = shot_of(stream, decoded, seconds)
                    self._sink.offer(shot.frame, patient=early > -1)
        return "the video ended"

    def _watch(self) -> str:
        """Read one connection to its end, and say why it ended."""
        self._link.wait_at_most(START_SECONDS)
        with self._open() as feed:
            return self._pass_on(feed)

    def _pass_on(self, feed: Feed) -> str:
        size, moving_at = None, time.monotonic()
        with closing(feed.shots(lambda dropped: self._sink.frame_read(dropped=dropped))) as shots:
            for shot in shots:
                frame = shot.frame
                if size is None:
                    self._link.wait_at_most(READ_SECONDS)
                elif size != frame.image.shape:
                    self._sink.went_down("the resolution changed")
                size = frame.image.shape
                # Those over the cap are checked too, or a frozen cycle would keep showing new ones.
                if not self._freeze.is_frozen(frame, shot.stamp):
                    self._failures, moving_at = 0, frame.seconds
                    self._sink.went_up()
                    if shot.is_due:
                        self._sink.offer(frame, patient=False)
                elif frame.seconds - moving_at > RECONNECT_IF_FROZEN_SECONDS:
                    return causes.FROZEN  # a new connection may cure it
                else:
                    self._sink.went_down(causes.FROZEN)
        return causes.ENDED
