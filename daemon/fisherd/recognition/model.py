"""A trained model, and the one rule that turns its scores into a verdict."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.domain import USUAL_CLARITY, Floats, Labels, Match
from fisherd.recognition import knn
from fisherd.recognition.projection import Projection
from fisherd.recognition.weights import Slopes

NOBODY_ENROLLED = Match("stranger", None, None, -1.0, 1.0)
EVERYONE = -1  # whom a counter-example denies, when it is about nobody in particular
LEAST_AGREEMENT = 0.7  # among views of one face


def _moved(line: float, by: float) -> float:
    """Lines move as atanh(cosine), the scale on which they were measured."""
    if not by or abs(line) >= 1:
        return float(line)
    return math.tanh(math.atanh(line) + by)


@dataclass(frozen=True, eq=False)
class Model:
    """points: (photos, d), sorted by label. Labels past the names are counter-examples."""

    options: ModelOptions
    names: tuple[str, ...]
    projection: Projection
    points: Floats
    labels: Labels
    thresholds: Floats  # (len(names),)
    stranger_lines: Floats  # (len(names),) a face under all of them is a stranger
    denied: Labels  # (counter-examples,) the label of the person whom each is not
    band: float = 0.0  # this far below the threshold a face is nearly named
    lead: float = 0.0  # how far `known` must be ahead of everyone else
    slopes: Slopes = Slopes()  # noqa: RUF009
    face_space: Projection | None = None
    first_pass: "Model | None" = None  # of the same people by quicker features

    def __post_init__(self) -> None:
        for array in (self.points, self.labels, self.thresholds, self.stranger_lines, self.denied):
            array.flags.writeable = False

    @cached_property
    def _members_photos(self) -> int:
        return len(self.labels) - len(self.denied)

    @cached_property
    def _index(self) -> knn.PersonIndex:
        own = slice(self._members_photos)
        return knn.PersonIndex(self.points[own], self.labels[own])

    def is_face(self, features: Floats) -> bool:
        limit = self.options.face_space_limit
        return not (self.face_space and limit and self.face_space.residual(features) > limit)

    def _scores(self, probes: Floats, rows: slice) -> Floats:
        each = knn.scores(probes, self.points[rows], cosine=self.projection.cosine)
        return each.mean(axis=0)  # type: ignore[no-any-return]

    def _candidates(self, probes: Floats) -> list[knn.Candidate]:
        """Every view's score counts, good or bad."""
        if not self.options.textbook:
            return self._index.ranked(probes.mean(axis=0) if len(probes) > 1 else probes[0])
        scores = self._scores(probes, slice(self._members_photos))
        return [knn.majority(scores, self.labels, self.options.k or 1)]

    def _objections(self, probes: Floats, people: list[knn.Candidate]) -> dict[int, float]:
        """For each person, the best score of a counter-example that denies them, if it is near."""
        if not len(self.denied):
            return {}
        scores = self._scores(probes, slice(self._members_photos, None))
        best = {
            label: scores[np.isin(self.denied, (label, EVERYONE))].max(initial=-np.inf)
            for label, _, _ in people
        }
        return {label: s for label, s in best.items() if s >= self.thresholds[label] - self.band}

    def _is_none_of(self, people: list[knn.Candidate], probes: Floats, clarity: float) -> bool:
        """Views that differ have noise that cancels, so their mean counts as one clearer view."""
        agreement = 1.0
        if len(probes) > 1 and not self.options.textbook:
            agreement = max(float(np.linalg.norm(probes.mean(axis=0))), LEAST_AGREEMENT)
        shift = self.slopes.stranger_line * (USUAL_CLARITY - min(clarity / agreement, 1))
        return all(
            score / agreement < _moved(self.stranger_lines[label], shift)
            for label, score, _ in people
        )

    def match(self, features: Floats, clarity: float = USUAL_CLARITY, caution: float = 0) -> Match:
        """For (views, features) of one face. `caution` raises the threshold, in `band`s."""
        if not self.names:
            return NOBODY_ENROLLED
        probes, murk = self.projection(features), USUAL_CLARITY - clarity
        people = self._candidates(probes)
        objections = self._objections(probes, people)
        possible = [p for p in people if not objections.get(p.label, -np.inf) > p.score + self.lead]
        best, *rest = possible or people
        usual = _moved(self.thresholds[best.label], self.slopes.threshold * max(murk, 0))
        threshold = usual + caution * self.band
        if not possible:
            return Match("stranger", None, None, best.score, threshold)
        nearly = best.score >= usual - self.band
        found = (self.names[best.label], best.score, threshold, best.photo, nearly)
        if not nearly and self._is_none_of(possible, probes, clarity):
            return Match("stranger", None, *found)
        if best.score < threshold or not math.isfinite(best.score):
            return Match("uncertain", "borderline", *found)
        rival = max(objections.get(best.label, -np.inf), rest[0].score if rest else -np.inf)
        if best.score - rival < self.lead:
            return Match("uncertain", "ambiguous", *found)
        return Match("known", None, *found)
