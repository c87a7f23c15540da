"""Noticing that a live stream has frozen, or that we have fallen behind it."""

import zlib
from collections import deque

import cv2
import numpy as np

from fisherd.domain import Frame, Grey

MOST_LAG_SECONDS = 1.0


def _differ_visibly(one: Grey, other: Grey) -> bool:
    """Whether they differ by more than two encodings of one picture do."""
    return (
        cv2.norm(one, other, cv2.NORM_INF) > 32 or cv2.norm(one, other, cv2.NORM_L1) > 2 * one.size
    )


class FreezeDetector:
    """Detects a picture that repeats exactly, or cycles with its encoder's key frames."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._seen: deque[int] = deque(maxlen=256)
        self._changed_at, self._last = 0.0, np.zeros(0, np.uint8)

    def is_frozen(self, frame: Frame) -> bool:
        if not self._limit:
            return False
        rows = frame.image[:: max(1, len(frame.image) // 60)].copy()
        checksum, last, self._last = zlib.crc32(rows.data), self._last, rows
        if checksum not in self._seen:
            self._seen.append(checksum)
            self._changed_at = frame.seconds
        elif last.shape != rows.shape or _differ_visibly(last, rows):  # a clip on a loop
            self._changed_at = frame.seconds
        return frame.seconds - self._changed_at > self._limit


class LagDetector:
    """Says which packets to skip when decoding is slower than the camera."""

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None
        self._lag, self._waits, self._skipping = 0.0, 0, False

    def must_skip(self, stamp: float, now: float, waited: float, *, is_key: bool) -> bool:
        last_stamp, last_now = self._last or (stamp, now)
        self._last = stamp, now
        self._lag = max(0.0, self._lag + (now - last_now) - max(stamp - last_stamp, 0))
        # Having to wait for packets proves that none is queued, whatever the timestamps say.
        self._waits = self._waits + 1 if waited > max(0.005, (now - last_now) / 2) else 0
        if self._waits >= 3:
            self._lag = 0.0
        if self._lag > MOST_LAG_SECONDS:
            self._skipping = True
        elif is_key:
            self._skipping = False
        return self._skipping
