"""The faces of visits: the recent ones in memory, and those on disk if pictures are kept."""

import threading
import time
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from PIL import Image

from fisherd.config.settings import Settings
from fisherd.domain import BestView, Departure, Description, Faceprint, Grey, Sighting
from fisherd.events.gate import Gate
from fisherd.media import pictures
from fisherd.people.name_changes import Forgetting, NameChange
from fisherd.pipeline.chain import Recogniser
from fisherd.pipeline.cuttings import quality_of
from fisherd.pipeline.file import Report
from fisherd.pipeline.observer import Observer
from fisherd.protocol import Event, Identity, seconds_of
from fisherd.visits.face_search import FaceSearch
from fisherd.visits.history import Visit
from fisherd.visits.packing import unpacked
from fisherd.visits.picture_files import id_of
from fisherd.visits.snapshots import Snapshots
from fisherd.visits.traces import Shows, Traces

MOST_SIGHTINGS = 100


class Models(Protocol):
    """What the faces need of the reloader."""

    @property
    def recogniser(self) -> Recogniser | None: ...
    def nearest_photo(self, seen: Sighting) -> str | None: ...
    def keep_pictures(self, wanted: bool) -> None: ...


@dataclass(eq=False)
class RecentFace:
    event: Identity
    crop: Grey
    closest: str | None
    nearest: str | None  # that person's photo that is most like it
    at: float
    faceprint: Faceprint | None
    quality: float
    is_fit: bool
    corrected_to: str | None = None  # "" for nobody
    is_skipped: bool = False  # the user skipped the question about it

    def jpeg(self) -> bytes:
        return pictures.to_jpeg(Image.fromarray(self.crop), max(self.crop.shape), quality=95)


class KeptFace(NamedTuple):
    """What is known of a visit's face, wherever it is kept."""

    faceprint: Faceprint | None
    quality: float
    is_fit: bool  # to enrol
    is_skipped: bool


class RecentFaces:
    def __init__(self, settings: Settings, gate: Gate, models: Models) -> None:
        self._seconds, self._gate, self._models = settings.web.recent_minutes * 60, gate, models
        self.snapshots = Snapshots(settings, self._observer)
        self._faces: deque[RecentFace] = deque(maxlen=MOST_SIGHTINGS)
        self._lock = threading.Lock()
        models.keep_pictures(bool(self.snapshots.hours))

    def _observer(self) -> Observer | None:
        return recogniser.observer if (recogniser := self._models.recogniser) else None

    def keep_pictures_for(self, hours: float) -> None:
        try:
            self.snapshots.set_hours(hours)
        finally:  # the setting may stand though some picture could not be erased
            self._models.keep_pictures(bool(self.snapshots.hours))

    def store(self, reports: list[Report], generation: int, at: float | None = None) -> list[Event]:
        """Store each face and picture, then return the events, which are ready to publish.

        `at` is when they happened, if the events do not say that yet.
        """
        for event, what in reports:
            if isinstance(event, Identity) and isinstance(what, Sighting):
                self._remember(event, what, generation)
                age = time.time() - (at or seconds_of(event.captured_at)) if event.stale else 0
                if age < self.snapshots.hours * 3600:
                    self._save(event, what, generation)
            elif isinstance(what, Departure) and what.best:
                self.improve(event.source, what.track, what.best, generation)
        return [report.event for report in reports]

    def _remember(self, event: Identity, seen: Sighting, generation: int) -> None:
        with self._lock:
            if self._gate.forgot_since(generation) or not self._seconds:
                return
            closest = self._gate.name_now(seen.match.closest, generation)
            nearest = self._models.nearest_photo(seen) if closest == seen.match.closest else None
            face = seen.faceprint
            quality = quality_of(seen.view, face.description.clarity if face else 0.0)
            crop, now, is_fit = seen.pictures.face, time.monotonic(), not seen.view.unfit
            self._faces.append(
                RecentFace(event, crop, closest, nearest, now, face, quality, is_fit)
            )

    def _save(self, event: Identity, seen: Sighting, generation: int) -> None:
        if self._gate.forgot_since(generation) or not (
            saved := self.snapshots.keep(event.source, seen)
        ):
            return
        if self._gate.forgot_since(generation):  # while it was being written
            self.snapshots.discard([saved.picture])
        else:
            event.snapshot = self.snapshots.files.scene_path(saved.picture)
            event.visitor = saved.visitor

    def improve(self, source: str, track: int, view: BestView, generation: int) -> None:
        if not self._gate.forgot_since(generation):
            self.snapshots.improve(source, track, view)

    def discard(self, events: Iterable[Event]) -> None:
        """Delete the pictures of events that will not be published."""
        paths = (event.snapshot for event in events if isinstance(event, Identity))
        self.snapshots.discard(filter(None, map(id_of, paths)))

    def newest_first(self) -> list[RecentFace]:
        with self._lock:
            return [each for each in reversed(self._faces) if each.event.seq]

    def find(self, seq: int) -> RecentFace | None:
        with self._lock:
            return next((each for each in self._faces if seq and each.event.seq == seq), None)

    def face_of(self, visit: Visit) -> KeptFace | None:
        """None once its face is gone."""
        if (picture := id_of(visit.snapshot)) and (note := self.snapshots.files.note(picture)):
            described = Description(unpacked(note.features), note.clarity)
            face = Faceprint(note.space, described) if note.space and note.features else None
            return KeptFace(face, note.quality, note.is_fit, note.is_skipped)
        if not (recent := self.find(visit.last_identity)):
            return None
        return KeptFace(recent.faceprint, recent.quality, recent.is_fit, recent.is_skipped)

    def jpeg_of(self, visit: Visit) -> bytes | None:
        """Its best view of the face, or else the grey one in memory."""
        if (picture := id_of(visit.snapshot)) and (face := self.snapshots.files.face(picture)):
            return face
        recent = self.find(visit.last_identity)
        return recent.jpeg() if recent else None

    def skip_question(self, visit: Visit) -> None:
        if recent := self.find(visit.last_identity):
            recent.is_skipped = True
        if picture := id_of(visit.snapshot):
            self.snapshots.finisher.revise(picture, is_skipped=True)

    def update_names(self, change: NameChange) -> None:
        with self._lock:
            for face in list(self._faces):
                theirs = change.person.matches(face.corrected_to or face.event.name)
                if theirs and isinstance(change, Forgetting):
                    face.faceprint = None  # so that `erase` takes it, whomever it looks like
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

    def erase(self, traces: Traces) -> Counter[Shows]:
        """Erase the faces and pictures that may show the person. Count the pictures."""
        search = FaceSearch(traces)

        def frame_of(face: RecentFace) -> object:  # a crop may hold part of a neighbour
            return face.event.source, face.event.file, face.event.captured_at

        with self._lock:
            frames = {frame_of(face) for face in self._faces if search.may_be_them(face.faceprint)}
            kept = [face for face in self._faces if frame_of(face) not in frames]
            self._faces = deque(kept, MOST_SIGHTINGS)
        return self.snapshots.erase(traces)
