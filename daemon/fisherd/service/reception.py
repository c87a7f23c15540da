"""Noticing that a camera which is not down gives video that is of little use."""

from collections import deque

LOOKS = 20  # at one a second
MOST_SPOILED, SPOILED_WHEN_WELL_AGAIN = 0.5, 0.25  # shares of the looks
LONGEST_WAIT_SECONDS = 5.0  # for a frame, while packets come
LATEST = 0.8  # of `max_age`; judging a face takes the rest

LOSSY = (
    "most of its frames are damaged or lost, so few faces can be judged. "
    'Check its signal or cable, and that `transport` is not "udp"'
)
LATE = (
    "its video comes so late that events are stale, and nothing acts on those. "
    "Use its RTSP address, shorten its HLS segments, or raise `max_age`"
)


class Reception:
    """Judges one camera from a look each second. Times are on the monotonic clock."""

    def __init__(self, max_fps: float, max_age: float, now: float) -> None:
        self._patience, self._latest = LONGEST_WAIT_SECONDS + 2 / max_fps, LATEST * max_age
        self._spoiled: deque[bool] = deque([False] * LOOKS, LOOKS)
        self._frame_at = self._packet_at = now
        self._is_lossy = self._is_late = False

    @property
    def fault(self) -> str | None:
        return LOSSY if self._is_lossy else LATE if self._is_late else None

    def see_frame(self, came_at: float, filmed_at: float, *, is_damaged: bool) -> None:
        """The newest frame, which may be the same as last time."""
        if came_at > self._frame_at:
            self._frame_at, self._is_late = came_at, came_at - filmed_at > self._latest
            self._count(is_damaged)

    def see_packet(self, came_at: float) -> None:
        """The newest packet. A decoder gives nothing for as long as every key frame is lost."""
        if came_at > self._packet_at:
            self._packet_at = came_at
            if came_at - self._frame_at > self._patience:
                self._count(True)

    def _count(self, is_spoiled: bool) -> None:
        self._spoiled.append(is_spoiled)
        limit = SPOILED_WHEN_WELL_AGAIN if self._is_lossy else MOST_SPOILED
        self._is_lossy = sum(self._spoiled) > limit * LOOKS
