"""The faces behind recent events: in memory for the web page, and on disk only if asked."""

import logging
import secrets
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from PIL import Image

from fisherd.config.settings import Settings
from fisherd.domain import Grey, Sighting
from fisherd.events.gate import Gate
from fisherd.media import pictures
from fisherd.people.name_changes import NameChange
from fisherd.protocol import Identity
from fisherd.system.atomic import PARTIAL_FILES, write_whole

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
class RecentFace:
    event: Identity
    crop: Grey
    closest: str | None
    nearest: str | None  # that person's photo that is most like it
    at: float
    corrected_to: str | None = None  # "" for nobody

    def jpeg(self) -> bytes:
        return pictures.to_jpeg(Image.fromarray(self.crop), CROP_SIDE, quality=95)


class Recent:
    def __init__(self, settings: Settings, gate: Gate) -> None:
        self._seconds, self._gate = settings.web.recent_minutes * 60, gate
        self._snapshot_seconds = settings.events.snapshot_hours * 3600
        self._snapshots = settings.state / "snapshots"
        self._faces: deque[RecentFace] = deque(maxlen=MOST_SIGHTINGS)
        self._lock = threading.Lock()
        self._sweep_at = 0.0

    def add(self, event: Identity, seen: Sighting, nearest: str | None, generation: int) -> None:
        """Keep nothing from work that began before someone was forgotten: it may show them."""
        with self._lock:
            if self._gate.forgot_since(generation):
                return
            if self._seconds:
                closest = self._gate.name_now(seen.match.closest, generation)
                nearest = nearest if closest == seen.match.closest else None
                self._faces.append(
                    RecentFace(event, _crop(seen), closest, nearest, time.monotonic())
                )
        if self._snapshot_seconds and not event.stale:
            event.snapshot = self._save_snapshot(seen.frame.image, generation)

    def _save_snapshot(self, image: Grey, generation: int) -> str | None:
        path = self._snapshots / f"{secrets.token_hex(8)}.jpg"
        try:
            self._snapshots.mkdir(exist_ok=True)
            write_whole(path, pictures.to_jpeg(Image.fromarray(image), 1280, 85))
            if not self._gate.forgot_since(generation):
                return str(path)
            path.unlink(missing_ok=True)
        except OSError as error:
            log.error("A snapshot could not be saved: %s", error.strerror)
        return None

    def newest_first(self) -> list[RecentFace]:
        with self._lock:
            return [each for each in reversed(self._faces) if each.event.seq]

    def find(self, seq: int) -> RecentFace | None:
        return next((each for each in self.newest_first() if each.event.seq == seq), None)

    def update_names(self, change: NameChange) -> None:
        with self._lock:
            for face in self._faces:
                if change.person.matches(face.closest):
                    face.closest, face.nearest = change.name_after(face.closest), None
                face.corrected_to = change.name_after(face.corrected_to)
                if face.event.seq:  # the others have yet to pass the gate
                    face.event.name = change.name_after(face.event.name)

    def expire(self) -> None:
        now = time.monotonic()
        with self._lock:
            while self._faces and now - self._faces[0].at > self._seconds:
                self._faces.popleft()
        if now >= self._sweep_at:
            self._sweep_at = now + min(60, self._snapshot_seconds / 4 or 3600)
            try:
                self._delete_snapshots(before=time.time() - self._snapshot_seconds)
            except OSError as error:
                log.error("Old snapshots could not be deleted: %s", error.strerror)

    def clear(self) -> None:
        """Erase all faces and snapshots. A forgotten person may be in any of them, named or not."""
        with self._lock:
            self._faces.clear()
        self._delete_snapshots(before=float("inf"))

    def _delete_snapshots(self, before: float) -> None:
        # Not `glob`, which takes a folder that it may not read for an empty one.
        for path in self._snapshots.iterdir() if self._snapshots.exists() else ():
            with suppress(FileNotFoundError):
                is_ours = path.suffix == ".jpg" or path.match(PARTIAL_FILES)
                if is_ours and path.stat().st_mtime < before:
                    path.unlink()
