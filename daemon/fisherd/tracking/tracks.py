"""Which face in this frame is which face in the last."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fisherd.domain import SURELY_A_FACE, Box, Face
from fisherd.tracking.vote import DOUBT_WAIT, Evidence

LONGEST_GAP = 2.0  # seconds unseen before a track ends
PORTRAIT_SECONDS = 600.0
LEAST_MOVEMENT = 0.06  # of the face's size; the detector's own jitter is below this
LEAST_GROWTH = 1.08  # likewise
STEADY_SECONDS, LONGEST_APPROACH = 1.0, 5.0


@dataclass(eq=False)
class Track:
    number: int
    face: Face
    first_seen: float
    last_seen: float
    evidence: Evidence = field(default_factory=Evidence)
    visible: bool = True
    hits: int = 1
    surest: float = field(init=False)
    velocity: complex = 0j
    silent: bool = False  # a portrait that has had its `left`
    in_doubt: bool = False  # it crossed another face or was lost, so it may be someone else now
    _resting: Face = field(init=False)
    moved_at: float = field(init=False)
    confirmed_at: float = field(init=False)  # until when it was surely the same person
    _largest: float = field(init=False)
    _grew_at: float = field(init=False)

    def __post_init__(self) -> None:
        face = self.face
        self._resting, self.surest, self._largest = face, face.confidence, face.box.size
        self.moved_at = self.confirmed_at = self._grew_at = self.first_seen

    def _step_by(self, now: float) -> complex:
        return self.velocity * min(now - self.last_seen, 0.5)

    def expected(self, now: float) -> Face:
        """Its face, where it should be by now."""
        step, (x, y, width, height) = self._step_by(now), self.face.box
        box = Box(x + step.real, y + step.imag, width, height)
        return replace(self.face, box=box, landmarks=self.face.landmarks + step)

    def distance(self, face: Face, now: float) -> float:
        """From where this track should be by now, in face sizes."""
        box = self.face.box
        expected = box.centre + self._step_by(now)
        away = min(
            abs(face.box.centre - expected), abs(face.box.centre - box.centre) + box.size / 4
        )
        return away / box.size + 2 * abs(math.log(face.box.size / box.size))

    def see(self, face: Face, now: float) -> None:
        step = face.box.centre - self.face.box.centre
        self.velocity = (self.velocity + step / max(now - self.last_seen, 0.02)) / 2
        self.in_doubt |= not self.visible or abs(step) > 0.5 * face.box.size
        self.face, self.last_seen, self.visible = face, now, True
        self.hits, self.surest = self.hits + 1, max(self.surest, face.confidence)
        if abs(face.landmarks - self._resting.landmarks).mean() > LEAST_MOVEMENT * face.box.size:
            self._resting, self.moved_at = face, now
        if face.box.size > LEAST_GROWTH * self._largest:
            self._largest, self._grew_at = face.box.size, now

    def take_over(self, newcomer: "Track") -> None:
        """It was lost, and `newcomer` has turned out to be the same person."""
        self.see(newcomer.face, newcomer.last_seen)
        self.velocity = newcomer.velocity

    @property
    def is_seen_enough(self) -> bool:
        """Someone who is still coming nearer will soon be seen better."""
        steady = self.last_seen - self._grew_at >= STEADY_SECONDS
        return steady or self.last_seen - self.first_seen >= LONGEST_APPROACH

    @property
    def is_a_visit(self) -> bool:
        """Among thousands of frames, some chair or shirt will look a little like a face."""
        return self.hits > 1 and self.surest >= SURELY_A_FACE

    @property
    def is_settled(self) -> bool:
        """It is in no doubt, moves slowly, and is no longer wanted in every frame."""
        doubt = self.in_doubt or self.evidence.wait() <= DOUBT_WAIT
        return self.visible and not doubt and abs(self.velocity) < self.face.box.size / 2

    def is_gone(self, now: float) -> bool:
        return not self.visible and now - self.last_seen > LONGEST_GAP

    def is_still(self, now: float) -> bool:
        return now - self.moved_at >= PORTRAIT_SECONDS


def associate(tracks: Sequence[Track], faces: Sequence[Face], now: float) -> list[Face]:
    """Give each track its face, nearest pairs first. Returns the faces that are new."""
    pairs = sorted(
        (track.distance(face, now), t, f)
        for t, track in enumerate(tracks)
        for f, face in enumerate(faces)
    )
    lonely, new = set(range(len(tracks))), dict(enumerate(faces))
    for distance, t, f in pairs:
        reach = 1.5 + 1.5 * min(now - tracks[t].last_seen, 1.0)
        if t in lonely and f in new and distance < reach:
            tracks[t].see(new.pop(f), now)
            lonely.remove(t)
    for t in lonely:
        tracks[t].visible = False
    for track in (track for track in tracks if track.visible and not track.in_doubt):
        box = track.face.box
        track.in_doubt = any(box.overlap(o.face.box) > 0.1 for o in tracks if o is not track)
    return list(new.values())
