"""Photos taken moments apart, voting as the views of a video's track do."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fisherd.domain import BestView, Match, Sample, Sighting, Verdict
from fisherd.pipeline.chain import Recogniser, allow_for_view
from fisherd.pipeline.judging import news_of
from fisherd.pipeline.same_person import SOMEONE_ELSE, likeness
from fisherd.tracking import vote
from fisherd.tracking.tracks import Track

MOST_PHOTOS = 30  # that a visit may stay undecided, or be remembered while it is out of view

Place = tuple[int, int, int, int]  # a face's box in its photo


@dataclass(eq=False)
class Photo:
    seconds: float
    sightings: list[Sighting]
    stale: bool = False
    told_before: Mapping[Place, Verdict] = field(default_factory=dict)  # `told`, before a restart
    faces: list[tuple[Sighting, "_Visit"]] = field(default_factory=list, init=False)

    @property
    def told(self) -> dict[Place, Verdict]:
        """The faces whose visits have been announced."""
        said = ((seen, visit.evidence.announced) for seen, visit in self.faces)
        return {_place_of(seen): match.verdict for seen, match in said if match}


class Announcement(NamedTuple):
    photo: Photo
    sighting: Sighting


@dataclass(eq=False)
class _Visit:
    track: Track
    last_photo: int = 0
    told_stale: bool = False
    likely_name: str | None = None  # the last that one of its photos gave alone
    best: BestView | None = None

    @property
    def evidence(self) -> vote.Evidence:
        return self.track.evidence

    @property
    def name(self) -> str | None:
        return self.evidence.name or self.likely_name

    @property
    def is_faint(self) -> bool:
        """It has been seen too poorly to say who it is not."""
        return not (self.evidence.good_views or self.name)


def _place_of(seen: Sighting) -> Place:
    return seen.frame.source_box(seen.view.face.box)


def _sample_of(seen: Sighting, recogniser: Recogniser) -> Sample:
    is_current = seen.model == recogniser.model_id
    return seen.sample if seen.sample and is_current else recogniser.observer.sample(seen.view)


def _poorness(seen: Sighting) -> int:
    return 2 if seen.view.unusable else bool(seen.view.weak)


class Burst:
    """Photos at most `gap` seconds apart. Each visit is announced as soon as it is decided.

    People move far between photos, so faces are grouped by likeness, not by place.
    """

    def __init__(self, gap: float, track_numbers: Iterator[int]) -> None:
        self._gap, self._numbers = gap, track_numbers
        self._visits: list[_Visit] = []
        self._held: deque[Photo] = deque()
        self._count, self._now = 0, 0.0
        self._kind: str | None = None
        self._better: dict[int, BestView] = {}

    def add(self, photo: Photo, recogniser: Recogniser) -> list[Announcement]:
        self._adopt(recogniser)
        self._count, self._now = self._count + 1, photo.seconds
        self._held.append(photo)
        out = []
        for seen, sample, visit in self._assign(photo, recogniser):
            self._see(visit, photo, seen)
            if sample:
                visit.evidence.add(sample)
                if news := self._judge(visit, recogniser):
                    out.append(self._announce(visit, photo, seen, news, recogniser))
        is_full = len(self._held) >= MOST_PHOTOS
        overdue = [visit for _, visit in self._held[0].faces] if is_full else []
        gone = [v for v in self._visits if self._now - v.track.last_seen > self._gap]
        out += self._last_words(overdue + gone, recogniser)
        self._visits = [v for v in self._visits if self._count - v.last_photo < MOST_PHOTOS]
        return out

    def finish(self, recogniser: Recogniser) -> list[Announcement]:
        """No more photos will come."""
        self._adopt(recogniser)
        out, self._visits = self._last_words(self._visits, recogniser), []
        return out

    def take_better_views(self) -> dict[int, BestView]:
        """By track: the best views that came after their visits were announced."""
        better, self._better = self._better, {}
        return better

    def release(self) -> list[Photo]:
        """The oldest photos, as far as nothing more can be announced under them.

        An announced visit holds its latest photo, from which it can be taken up after a restart.
        """
        done = []
        while self._held and not self._is_needed(self._held[0]):
            done.append(self._held.popleft())
        return done

    def _is_needed(self, photo: Photo) -> bool:
        if not self._visits or len(self._held) >= MOST_PHOTOS:
            return False
        number, is_recent = (
            self._count - len(self._held) + 1,
            self._now - photo.seconds <= self._gap,
        )
        return any(
            not visit.evidence.announced or (is_recent and visit.last_photo == number)
            for _, visit in photo.faces
        )

    def _adopt(self, recogniser: Recogniser) -> None:
        if self._kind != recogniser.observer.kind:
            self._kind = recogniser.observer.kind
            for visit in self._visits:
                visit.evidence.sample_again(recogniser.observer.sample)

    def _assign(
        self, photo: Photo, recogniser: Recogniser
    ) -> Iterator[tuple[Sighting, Sample | None, _Visit]]:
        """Each face with its visit, and its sample if it has a vote there."""
        free, unmatched = list(self._visits), []
        for seen in sorted(photo.sightings, key=_poorness):
            sample = None if seen.view.unusable else _sample_of(seen, recogniser)
            if sample and (visit := _likest(seen, sample, free, recogniser)):
                free.remove(visit)
                yield seen, sample, visit
            else:
                unmatched.append((seen, sample))
        for seen, sample in unmatched:
            # A poor view is often unlike its own person, so that alone shows nobody new.
            is_clear = not _poorness(seen) or seen.match.name
            faint = (v for v in free if v.is_faint)
            visit = next(
                (v for v in faint if is_clear or not (sample and v.evidence.samples)), None
            )
            if visit:
                free.remove(visit)
                if sample:
                    self._forget_views(visit)
            elif free and not is_clear:
                free.pop()
                continue
            else:
                now = photo.seconds
                visit = _Visit(Track(next(self._numbers), seen.view.face, now, now))
                self._visits.append(visit)
            yield seen, sample, visit

    def _forget_views(self, visit: _Visit) -> None:
        """They may have shown someone else, who must not get this visit's verdict."""
        visit.track.evidence = vote.Evidence(announced=visit.evidence.announced)
        visit.best = None
        for photo in self._held:
            photo.faces = [(seen, own) for seen, own in photo.faces if own is not visit]

    def _see(self, visit: _Visit, photo: Photo, seen: Sighting) -> None:
        photo.faces.append((seen, visit))
        visit.track.see(seen.view.face, photo.seconds)
        visit.evidence.look(photo.seconds, seen.view)
        visit.last_photo, visit.likely_name = self._count, seen.match.name or visit.likely_name
        if (view := seen.pictures.best) and not (visit.best and visit.best.quality >= view.quality):
            visit.best = view
            if visit.evidence.announced:
                self._better[visit.track.number] = view
        if verdict := photo.told_before.get(_place_of(seen)):
            visit.evidence.announced = visit.evidence.announced or replace(
                seen.match, verdict=verdict
            )
        elif visit.told_stale and not photo.stale:  # nobody acts on a stale event
            visit.evidence.announced, visit.told_stale = None, False

    def _judge(self, visit: _Visit, recogniser: Recogniser) -> Match | None:
        if len(visit.evidence.samples) < vote.VIEWS_FOR_A_NAME:
            return None
        return news_of(visit.evidence, recogniser, seen_enough=visit.track.is_seen_enough)

    def _last_words(self, visits: list[_Visit], recogniser: Recogniser) -> list[Announcement]:
        """Judge the undecided as a single photo is judged."""
        out = []
        for visit in (visit for visit in visits if not visit.evidence.announced):
            photo, seen = self._best_late_face(visit)
            evidence = visit.evidence
            ballot = vote.ballot(evidence.samples) or [_sample_of(seen, recogniser)]
            match = recogniser.answer(ballot)
            weak = None if evidence.good_views else seen.view.weak
            match = allow_for_view(match, seen.view.unusable, weak)
            out.append(self._announce(visit, photo, seen, match, recogniser))
        return out

    def _best_late_face(self, visit: _Visit) -> tuple[Photo, Sighting]:
        """An earlier one might be better, but its event would be stale."""
        faces = [(p, seen) for p in self._held for seen, own in p.faces if own is visit]
        faces = [(p, seen) for p, seen in faces if not seen.view.unusable] or faces
        late = [(p, seen) for p, seen in faces if faces[-1][0].seconds - p.seconds <= self._gap]
        return min(late, key=lambda f: (f[0].stale, _poorness(f[1]), -f[1].view.face.box.size))

    def _announce(
        self, visit: _Visit, photo: Photo, seen: Sighting, match: Match, recogniser: Recogniser
    ) -> Announcement:
        visit.evidence.announced, visit.told_stale = match, photo.stale
        sighting = replace(
            seen,
            pictures=seen.pictures._replace(best=visit.best),
            match=match,
            model=recogniser.model_id,
            track=visit.track.number,
            faceprint=recogniser.faceprint(visit.evidence.samples),
        )
        return Announcement(photo, sighting)


def _likest(
    seen: Sighting, sample: Sample, visits: list[_Visit], recogniser: Recogniser
) -> _Visit | None:
    """The visit that a face belongs to: by name where both have one, and otherwise by likeness."""
    if name := seen.match.name:
        if named := next((visit for visit in visits if visit.name == name), None):
            return named
        visits = [visit for visit in visits if not visit.name]
    scores = {
        visit: likeness(sample, visit.evidence.samples, recogniser)
        for visit in visits
        if visit.evidence.samples
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] >= SOMEONE_ELSE else None
