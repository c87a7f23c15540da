"""The faces behind recent events: in memory for the web page, and on disk only if asked."""

import logging
import secrets
import threading
import time
from collections import deque
from dataclasses import dataclass

from PIL import Image

from fisherd.config.settings import Settings
from fisherd.domain import Grey, Sighting
from fisherd.media import pictures
from fisherd.protocol import Identity
from fisherd.system.atomic import write_whole

log = logging.getLogger(__name__)

MOST_SIGHTINGS = 100
CROP_SIDE = 280


def _crop(sighting: Sighting) -> Grey:
    image = sighting.frame.image
    left, top, right, bottom = pictures.around(sighting.view.face.box, *image.shape[::-1])
    crop = image[top:bottom, left:right]
    if (shrink := max(crop.shape) // CROP_SIDE) > 1:
        return pictures.reduced(crop, shrink)
    return crop.copy()


@dataclass(eq=False)
class Remembered:
    event: Identity
    crop: Grey
    closest: str | None
    nearest: str | None  # that person's photo that is most like it
    at: float
    corrected_to: str | None = None  # "" for nobody
    stored_as: str | None = None  # the photo that the correction made

    def jpeg(self) -> bytes:
        return pictures.to_jpeg(Image.fromarray(self.crop), CROP_SIDE, quality=95)


class Recent:
    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.web.recent_minutes * 60
        self._snapshot_seconds = settings.events.snapshot_hours * 3600
        self._snapshots = settings.state / "snapshots"
        self._sightings: deque[Remembered] = deque(maxlen=MOST_SIGHTINGS)
        self._lock = threading.Lock()
        self._sweep_at = 0.0

    def add(self, event: Identity, sighting: Sighting, nearest: str | None) -> None:
        if self._seconds:
            closest = sighting.match.closest
            remembered = Remembered(event, _crop(sighting), closest, nearest, time.monotonic())
            with self._lock:
                self._sightings.append(remembered)
        if self._snapshot_seconds and not event.stale:
            path = self._snapshots / f"{secrets.token_hex(8)}.jpg"
            try:
                self._snapshots.mkdir(exist_ok=True)
                write_whole(path, pictures.to_jpeg(Image.fromarray(sighting.frame.image), 1280, 85))
                event.snapshot = str(path)
            except OSError as error:
                log.error("A snapshot could not be saved: %s", error.strerror)

    def newest_first(self) -> list[Remembered]:
        with self._lock:
            return [each for each in reversed(self._sightings) if each.event.seq]

    def find(self, seq: int) -> Remembered | None:
        return next((each for each in self.newest_first() if each.event.seq == seq), None)

    def expire(self) -> None:
        now = time.monotonic()
        with self._lock:
            while self._sightings and now - self._sightings[0].at > self._seconds:
                self._sightings.popleft()
        if now >= self._sweep_at:
            self._sweep_at = now + min(60, self._snapshot_seconds / 4 or 3600)
            self._sweep(time.time() - self._snapshot_seconds)

    def clear(self) -> None:
        """A forgotten person may be in any of them, named or not."""
        with self._lock:
            self._sightings.clear()
        self._sweep(float("inf"))

    def _sweep(self, oldest: float) -> None:
        for path in self._snapshots.glob("*.jpg"):
            try:
                if path.stat().st_mtime < oldest:
                    path.unlink()
            except FileNotFoundError:
                continue
