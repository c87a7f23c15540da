"""Taking frames from a camera for a little while, as enrolling and the doctor do."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from fisherd.config.settings import SourceSettings
from fisherd.domain import Frame
from fisherd.errors import MediaError

FIRST_FRAME_SECONDS = 10
LONGEST_START_SECONDS = 45


class Camera(NamedTuple):
    source: SourceSettings
    newest: Callable[[], Frame | None]


class NewestFrame:
    """A camera's sink that only keeps the last frame, and the last fault."""

    frame: Frame | None = None
    cause: str | None = None

    def wait(self) -> None:
        """Until the first frame or fault. A slow camera takes up to half a minute."""
        deadline = time.monotonic() + LONGEST_START_SECONDS
        while not (self.frame or self.cause) and time.monotonic() < deadline:
            time.sleep(0.05)

    def went_up(self) -> None:
        self.cause = None

    def went_down(self, cause: str) -> None:
        self.cause = cause

    def frame_read(self, *, dropped: bool) -> None:
        pass

    def offer(self, frame: Frame, *, patient: bool) -> None:
        self.frame = frame


@contextmanager
def opened(source: SourceSettings) -> Iterator[NewestFrame]:
    """Read a camera that no daemon holds, and give its newest frame."""
    from fisherd.sources.camera.reader import CameraReader  # FFmpeg is large

    sink, stop = NewestFrame(), threading.Event()
    reader = CameraReader(source, sink, stop)
    reader.start()
    try:
        yield sink
    finally:
        stop.set()
        reader.join(1)


def try_once(source: SourceSettings) -> NewestFrame:
    """Open a camera for one frame, or for the fault that it gives."""
    with opened(source) as sink:
        sink.wait()
        if sink.frame and source.kind == "camera":
            time.sleep(1)  # for its exposure to settle
    return sink


def frames_of(camera: Camera, seconds: float) -> Iterator[Frame]:
    last, give_up_at, end = camera.newest(), time.monotonic() + FIRST_FRAME_SECONDS, None
    while time.monotonic() < (end or give_up_at):
        if (frame := camera.newest()) is not last and frame:
            last, end = frame, end or time.monotonic() + seconds
            yield frame
        time.sleep(0.1)
    if end is None:
        raise MediaError("the camera sends no frames")
