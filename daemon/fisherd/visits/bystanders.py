"""Describing everyone in a kept picture, so that `forget` can tell who is in it."""

from msgspec.structs import replace

from fisherd.domain import Box, Frame, View
from fisherd.media import pictures
from fisherd.media.excerpts import in_memory
from fisherd.pipeline.observer import Observer
from fisherd.visits.packing import packed
from fisherd.visits.picture_files import Note

MOST_FACES = 12  # in a larger crowd, who is there counts as unknown
SAME_FACE = 0.5  # overlap


def _decoded(jpeg: bytes) -> Frame:
    return pictures.decode(in_memory(memoryview(jpeg)))


def _described_again(note: Note, face: bytes, observer: Observer) -> Note:
    """The note with its face described by this observer, whose features are of another kind."""
    views = observer.views(frame := _decoded(face)) if note.features else []
    middle = complex(*frame.framing.size) / 2 if views else 0j
    view = min(views, key=lambda view: abs(view.face.box.centre - middle), default=None)
    if view is None or view.unusable:
        return replace(note, space=observer.space, features=b"")
    features, clarity = observer.describe(view)
    return replace(note, space=observer.space, features=packed(features), clarity=clarity)


class Examiner:
    """Adds the other faces to a note. It reads the stored scene, ignored regions included."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        # Each face in a group photo has a picture of its own, with the same scene.
        self._scene, self._size = b"", (0, 0)
        self._views: list[View] = []
        self._features: dict[View, bytes] = {}

    def _features_of(self, view: View) -> bytes:
        if view not in self._features:
            self._features[view] = packed(self.observer.describe(view).features)
        return self._features[view]

    def examined(self, note: Note, face: bytes, scene: bytes) -> Note:
        if note.space != self.observer.space:
            note = _described_again(note, face, self.observer)
        if scene != self._scene:
            self._views, self._features = self.observer.views(frame := _decoded(scene)), {}
            self._scene, self._size = scene, frame.framing.size
        own = Box(*(share * side for share, side in zip(note.place, self._size * 2, strict=True)))
        subject = max(self._views, key=lambda view: view.face.box.overlap(own), default=None)
        views = [v for v in self._views if v is not subject or v.face.box.overlap(own) < SAME_FACE]
        are_known = len(views) < MOST_FACES and not any(view.unusable for view in views)
        others = b"".join(map(self._features_of, views)) if are_known else None
        return replace(note, is_examined=True, others=others)
