"""One camera's frames in; a verdict for each visit, and its departure, out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fisherd.config.settings import SourceSettings
from fisherd.domain import Departure, Face, Frame, Match, Sighting, View
from fisherd.pipeline.chain import Recogniser, full_range, is_wanted, rotated
from fisherd.tracking import vote
from fisherd.tracking.tracks import Track, associate
from fisherd.vision.motion import Motion

SEARCH_EVERY = 0.25  # seconds between searches for newcomers while faces are being followed
LOOK_ANYWAY_EVERY = 5.0  # in case someone crept in below the motion threshold
SOMEONE_ELSE = 0.42  # likeness to the track so far
FAR_BELOW = 0.2
LONGEST_DOUBT = 3.0  # seconds that a name outlasts a crossing or a gap with no view to confirm it

Happening = Sighting | Departure


@dataclass(frozen=True, slots=True, eq=False)
class Presence:
    track: int
    face: Face
    match: Match | None


def _is_someone_else(sample: vote.Sample, evidence: vote.Evidence, recogniser: Recogniser) -> bool:
    if not evidence.samples:
        return False
    so_far = np.stack([each.features for each in evidence.samples])
    if recogniser.likeness(sample.features, so_far) < SOMEONE_ELSE:
        return True
    name = evidence.announced and evidence.announced.name
    if not name or sample.view.weak or recogniser.model.options.textbook:
        return False
    # A long visit's mean would hide a lookalike who takes the place, so this view is asked alone.
    alone = recogniser.match(sample.features[None])
    return alone.name not in (None, name) or alone.score < alone.threshold - FAR_BELOW


class VideoPipeline:
    def __init__(self, source: SourceSettings, track_numbers: Iterator[int]) -> None:
        self.source = source
        self._numbers = track_numbers
        self._motion = Motion()
        self._tracks: list[Track] = []
        self._searched_at = float("-inf")
        self._search_owed = False
        self._recogniser: Recogniser | None = None
        self._frames: dict[int, Frame] = {}  # where each track's latest view was taken

    @property
    def present(self) -> list[Presence]:
        live = (track for track in self._tracks if not track.silent)
        return [Presence(track.number, track.face, track.evidence.announced) for track in live]

    def step(self, frame: Frame, recogniser: Recogniser) -> list[Happening]:
        out = self.adopt(recogniser)
        frame, now = rotated(frame, self.source.rotate), frame.seconds
        moved = self._motion.changed(frame.image, self.source.ignore)
        self._search_owed |= moved
        if (moved and not self._all_settled()) or self._needs_a_look(now):
            frame = full_range(frame)
            self._locate(frame, recogniser)
            for track in [t for t in self._tracks if t.visible and not t.silent]:
                out += self._examine(track, frame, recogniser)
        for track in list(self._tracks):
            if track.visible:
                track.last_seen = now
            if track.is_gone(now) or (track.silent and not track.is_still(now)):
                out += self._end(track)
            elif track.is_still(now) and not track.silent:
                out += self._farewell(track)
                track.silent = True
        return out

    def adopt(self, recogniser: Recogniser) -> list[Happening]:
        """Judge the live tracks again, if this model is new."""
        before, self._recogniser = self._recogniser, recogniser
        if before is None or before is recogniser:
            return []
        out: list[Happening] = []
        for track in self._tracks:
            if before.observer.kind != recogniser.observer.kind:
                for sample in track.evidence.samples:
                    sample.features = recogniser.observer.describe(sample.view)
            if track.evidence.samples and not track.silent:
                out += self._judge(track, recogniser, reloaded=True)
        return out

    def finish(self) -> list[Happening]:
        """The video ended or the camera went away."""
        self._motion, self._searched_at = Motion(), float("-inf")
        return [happening for track in list(self._tracks) for happening in self._end(track)]

    def _all_settled(self) -> bool:
        """Then the regular search keeps up with everyone, and the frames between need no work."""
        return bool(self._tracks) and all(track.is_settled for track in self._tracks)

    def _needs_a_look(self, now: float) -> bool:
        every = SEARCH_EVERY if self._search_owed else LOOK_ANYWAY_EVERY
        return now - self._searched_at >= every or any(
            # Someone who stands quite still is owed a verdict too.
            not track.evidence.announced and track.evidence.is_due(now)
            for track in self._tracks
            if track.visible and now - track.first_seen < 2.0
        )

    def _locate(self, frame: Frame, recogniser: Recogniser) -> None:
        now = frame.seconds
        known = [track.face for track in self._tracks if track.visible]
        search = not known or now - self._searched_at >= SEARCH_EVERY
        faces = recogniser.observer.faces(frame, known, search=search)
        if not search and len(faces) < len(known):
            search, faces = True, recogniser.observer.faces(frame, faces)
        if search:
            self._searched_at, self._search_owed = now, False
        wanted = [face for face in faces if is_wanted(face, frame, self.source)]
        for face in associate(self._tracks, wanted, now):
            self._tracks.append(Track(next(self._numbers), face, now, now))

    def _examine(self, track: Track, frame: Frame, recogniser: Recogniser) -> list[Happening]:
        evidence, now = track.evidence, frame.seconds
        if not evidence.is_due(now, haste=0.15 if track.in_doubt else 1):
            return []
        evidence.looked_at = now
        view = recogniser.observer.view(frame, track.face)
        if fault := view.unusable or view.weak:
            evidence.faults[fault] += 1
        if track.in_doubt and evidence.samples and now - evidence.confirmed_at > LONGEST_DOUBT:
            return self._start_anew(track, now)
        if view.unusable:
            if not evidence.samples:
                self._remember(track, view, frame)
            return []
        described = recogniser.observer.describe(view)
        if not recogniser.model.is_face(described):
            return []
        if _is_someone_else(vote.Sample(view, described), evidence, recogniser):
            evidence.odd_ones += not view.weak or track.in_doubt
            return self._start_anew(track, now) if evidence.odd_ones >= 2 else []
        evidence.odd_ones, evidence.confirmed_at, track.in_doubt = 0, now, False
        evidence.add(vote.Sample(view, described))
        self._remember(track, view, frame)
        return self._judge(track, recogniser)

    def _start_anew(self, track: Track, now: float) -> list[Happening]:
        self._tracks.append(Track(next(self._numbers), track.face, now, now))
        return self._end(track)

    def _remember(self, track: Track, view: View, frame: Frame) -> None:
        track.evidence.latest, self._frames[track.number] = view, frame

    def _judge(
        self, track: Track, recogniser: Recogniser, *, reloaded: bool = False
    ) -> list[Happening]:
        evidence = track.evidence
        ballot = np.stack([sample.features for sample in evidence.ballot()])
        evidence.match = recogniser.match(ballot, vote.caution(len(ballot)))
        seconds = track.last_seen - track.first_seen
        news = vote.verdict_to_announce(evidence, seconds, reloaded=reloaded)
        return self._announce(track, news) if news else []

    def _announce(self, track: Track, match: Match) -> list[Happening]:
        view = track.evidence.latest
        if view is None or self._recogniser is None:
            return []
        track.evidence.announced = match
        frame = self._frames[track.number]
        return [Sighting(frame, view, match, self._recogniser.model_id, track.number)]

    def _farewell(self, track: Track) -> list[Happening]:
        evidence, out = track.evidence, []
        if not evidence.announced and track.is_a_visit and evidence.latest and self._recogniser:
            match = evidence.match or self._recogniser.match(
                self._recogniser.observer.describe(evidence.latest)[None]
            )
            out = self._announce(track, vote.undecided(evidence, match))
        if evidence.announced:
            out.append(
                Departure(track.number, evidence.announced, track.first_seen, track.last_seen)
            )
        return out

    def _end(self, track: Track) -> list[Happening]:
        out = [] if track.silent else self._farewell(track)
        self._tracks.remove(track)
        self._frames.pop(track.number, None)
        return out
