"""One camera's frames in; a verdict for each visit, and its departure, out."""

from collections.abc import Iterator
from dataclasses import dataclass

from fisherd.config.settings import SourceSettings
from fisherd.domain import (
    USUAL_CLARITY,
    BestView,
    Departure,
    Face,
    Frame,
    Match,
    Sample,
    Sighting,
    View,
)
from fisherd.pipeline.chain import Recogniser
from fisherd.pipeline.cuttings import Cutter, Cutting
from fisherd.pipeline.frames import prepared, rotated
from fisherd.pipeline.judging import last_word, news_of
from fisherd.pipeline.observer import is_wanted
from fisherd.pipeline.same_person import compare, is_confirmed_at_a_glance, lost_track_of
from fisherd.system.offbeat import offbeat
from fisherd.tracking import vote
from fisherd.tracking.tracks import Track, associate
from fisherd.vision.motion import Motion

SEARCH_EVERY = 0.25  # seconds between searches for newcomers while faces are being followed
LOOK_ANYWAY_EVERY = 5.0  # in case someone crept in below the motion threshold
NEW_VIEWS = 3  # until it has so many good ones, a track may be a lost one again

Happening = Sighting | Departure


@dataclass(frozen=True, slots=True, eq=False)
class Presence:
    track: int
    face: Face
    match: Match | None


class VideoPipeline:
    def __init__(self, source: SourceSettings, track_numbers: Iterator[int]) -> None:
        self.source = source
        self._numbers = track_numbers
        self._motion = Motion()
        self._tracks: list[Track] = []
        self._searched_at = float("-inf")
        self._searches = 0
        self._moved_at = float("-inf")
        self._recogniser: Recogniser | None = None
        self._cuttings: dict[int, Cutting] = {}  # of each track's latest view
        self._best: dict[int, BestView] = {}

    @property
    def present(self) -> list[Presence]:
        live = (track for track in self._tracks if not track.silent)
        return [Presence(track.number, track.face, track.evidence.announced) for track in live]

    def step(self, frame: Frame, recogniser: Recogniser) -> list[Happening]:
        out = self.adopt(recogniser)
        frame, now = rotated(frame, self.source.rotate), frame.seconds
        moved = self._motion.changed(frame.image, self.source.ignore)
        if moved:
            self._moved_at = now
        if (moved and not self._all_settled()) or self._needs_a_look(now):
            frame = prepared(frame)
            self._locate(frame, recogniser)
            cutter = Cutter(frame, with_scene=recogniser.keeps_scenes)
            for track in [t for t in self._tracks if t.visible and not t.silent]:
                out += self._examine(track, cutter, recogniser)
        for track in list(self._tracks):
            if track.visible:
                track.last_seen = now
                if track.evidence.doubted_since is None:
                    track.confirmed_at = now
            if track.is_gone(now) or (track.silent and not track.is_still(now)):
                out += self._end(track)
            elif track.is_still(now) and not track.silent:
                out += self._report_departure(track)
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
                track.evidence.sample_again(recogniser.observer.sample)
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

    def _is_search_due(self, now: float) -> bool:
        return now - self._searched_at >= SEARCH_EVERY * (0.5 + offbeat(self._searches))

    def _is_owed_a_look(self, track: Track, now: float) -> bool:
        """In a scene that has come to rest: it may have changed first, or has no verdict yet."""
        evidence = track.evidence
        is_new = not evidence.announced and now - track.first_seen < 2.0
        unsure = evidence.doubted_since is not None or evidence.looked_at < self._moved_at < now
        return track.visible and not track.silent and (is_new or unsure) and evidence.is_due(now)

    def _needs_a_look(self, now: float) -> bool:
        return (
            (self._moved_at > self._searched_at and self._is_search_due(now))
            or now - self._searched_at >= LOOK_ANYWAY_EVERY
            or any(self._is_owed_a_look(track, now) for track in self._tracks)
        )

    def _locate(self, frame: Frame, recogniser: Recogniser) -> None:
        now = frame.seconds
        # After a long gap, as between still pictures, a face is too far away to be followed.
        followed = (t for t in self._tracks if t.visible and now - t.last_seen < SEARCH_EVERY)
        known = [track.expected(now) for track in followed]
        search = not known or self._is_search_due(now)
        faces = recogniser.observer.faces(frame, known, search=search)
        if not search and len(faces) < len(known):
            search, faces = True, recogniser.observer.faces(frame, faces)
        if search:
            self._searched_at, self._searches = now, self._searches + 1
        wanted = [face for face in faces if is_wanted(face, frame, self.source)]
        for face in associate(self._tracks, wanted, now):
            self._tracks.append(Track(next(self._numbers), face, now, now))

    def _examine(self, track: Track, cutter: Cutter, recogniser: Recogniser) -> list[Happening]:
        evidence, now = track.evidence, cutter.frame.seconds
        if not evidence.is_due(now, haste=0.15 if track.in_doubt and evidence.announced else 1):
            return []
        view = recogniser.observer.view(cutter.frame, track.face)
        evidence.look(now, view)
        if not view.unusable and (sample := recogniser.sample(view)):
            is_new = not evidence.announced and evidence.good_views < NEW_VIEWS
            if is_new and (lost := lost_track_of(sample, self._tracks, recogniser)):
                lost.take_over(track)
                self._drop(track)
                track = lost
            out = self._weigh(track, sample, cutter, recogniser)
        else:
            out = []
            if evidence.name or (evidence.samples and track.in_doubt):
                evidence.doubt(now)
            if view.unusable and not evidence.samples:
                self._remember(track, view, cutter)
                self._keep_if_best(track, view, USUAL_CLARITY, cutter)
        if track.evidence.odd_ones >= 2 or track.evidence.has_lapsed(now):
            out += self._start_anew(track, now)
        return out

    def _weigh(
        self, track: Track, sample: Sample, cutter: Cutter, recogniser: Recogniser
    ) -> list[Happening]:
        """Count a usable view in the track's vote, unless it seems to show someone else."""
        evidence, now = track.evidence, cutter.frame.seconds
        is_confirmed = is_confirmed_at_a_glance(sample, evidence, recogniser)
        fit = "same" if is_confirmed else compare(sample, evidence, recogniser)
        if fit == "other" and not (evidence.announced or evidence.good_views or sample.view.weak):
            # Poor views, as from afar, say too little to count as a visit of their own.
            evidence, fit = vote.Evidence(looked_at=now), "same"
            track.evidence = evidence
            self._best.pop(track.number, None)
        if fit == "other":
            evidence.odd_ones += not sample.view.weak
            if evidence.name or track.in_doubt or not sample.view.weak:
                evidence.doubt(now)
            return []
        if fit == "same":
            evidence.odd_ones, evidence.doubted_since, track.in_doubt = 0, None, False
            self._keep_if_best(track, sample.view, sample.glance.clarity, cutter)
        else:
            evidence.doubt(now)
        self._remember(track, sample.view, cutter)
        if is_confirmed:
            return []
        evidence.add(sample)
        return self._judge(track, recogniser)

    def _start_anew(self, track: Track, now: float) -> list[Happening]:
        self._tracks.append(Track(next(self._numbers), track.face, now, now))
        return self._end(track)

    def _remember(self, track: Track, view: View, cutter: Cutter) -> None:
        track.evidence.latest, self._cuttings[track.number] = view, cutter.cut(view)

    def _keep_if_best(self, track: Track, view: View, clarity: float, cutter: Cutter) -> None:
        if self._recogniser and self._recogniser.keeps_pictures:
            self._best[track.number] = cutter.best_view(view, clarity, self._best.get(track.number))

    def _judge(
        self, track: Track, recogniser: Recogniser, *, reloaded: bool = False
    ) -> list[Happening]:
        enough = track.is_seen_enough
        news = news_of(track.evidence, recogniser, seen_enough=enough, reloaded=reloaded)
        return self._announce(track, news) if news else []

    def _announce(self, track: Track, match: Match) -> list[Happening]:
        if track.evidence.latest is None or self._recogniser is None:
            return []
        track.evidence.announced = match
        number, faceprint = track.number, self._recogniser.faceprint(track.evidence.samples)
        cutting, model = self._cuttings[number], self._recogniser.model_id
        return [cutting.sighting(match, model, faceprint, self._best.get(number), number)]

    def _report_departure(self, track: Track) -> list[Happening]:
        evidence, recogniser, out = track.evidence, self._recogniser, []
        if not evidence.announced and track.is_a_visit and evidence.latest and recogniser:
            out = self._announce(track, last_word(evidence, recogniser, evidence.latest))
        if evidence.announced:
            last = track.confirmed_at if evidence.name else track.last_seen
            best = self._best.get(track.number)
            out.append(Departure(track.number, evidence.announced, track.first_seen, last, best))
        return out

    def _end(self, track: Track) -> list[Happening]:
        out = [] if track.silent else self._report_departure(track)
        self._drop(track)
        return out

    def _drop(self, track: Track) -> None:
        self._tracks.remove(track)
        self._cuttings.pop(track.number, None)
        self._best.pop(track.number, None)
