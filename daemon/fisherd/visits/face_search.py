"""Whether a picture may show a person who is being forgotten. In doubt, it does."""

from collections.abc import Sequence

import numpy as np

from fisherd.domain import Array, Faceprint, Floats
from fisherd.people.likeness import likeness
from fisherd.recognition.projection import unit_rows
from fisherd.visits.packing import unpacked
from fisherd.visits.picture_files import Note
from fisherd.visits.traces import Shows, Traces

# On the tuning people, 99.5% of a person's faces are this like five of their photos, and 2% of
# other people's, with either kind of features.
MAY_BE_THEM = 0.25


class FaceSearch:
    def __init__(self, traces: Traces) -> None:
        self._space = traces.space if traces.faces else None
        self._theirs = np.array([unpacked(face) for face in traces.faces])
        self._face_bytes = len(traces.faces[0]) if traces.faces else 1

    def _can_compare(self, space: str | None) -> bool:
        return space is not None and space == self._space

    def _are_others(self, features: Floats) -> Array:
        """For each face in `features`, whether it is surely someone else's."""
        faces = unit_rows(features.reshape(-1, self._theirs.shape[1]))
        return likeness(faces, self._theirs) < MAY_BE_THEM

    def may_be_them(self, face: Faceprint | None) -> bool:
        if not (face and self._can_compare(face.space)):
            return True
        return not self._are_others(face.description.features).all()

    def _faces_in(self, note: Note | None) -> bytes:
        """The features of everyone in the picture who can be compared."""
        if not (note and self._can_compare(note.space)):
            return b""
        faces = note.features + (note.others or b"")
        return b"" if len(faces) % self._face_bytes else faces

    def in_pictures(self, notes: Sequence[Note | None]) -> list[Shows]:
        """Whom each shows. Give many, since they are compared in one product."""
        faces = list(map(self._faces_in, notes))
        are_others = self._are_others(unpacked(b"".join(faces))).tolist() if any(faces) else []
        found, end = list[Shows](), 0
        for note, own in zip(notes, faces, strict=True):
            start, end = end, end + len(own) // self._face_bytes
            if not all(are_others[start:end]):
                found.append("them")
            elif own and note and note.features and note.others is not None:
                found.append("others")
            else:
                found.append("unknown")
        return found
