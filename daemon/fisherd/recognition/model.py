"""A trained model, and the one rule that turns its scores into a verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.domain import Floats, Labels, Match
from fisherd.recognition import knn
from fisherd.recognition.projection import Projection

NOBODY_ENROLLED = Match("stranger", None, None, -1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Model:
    """points: (photos, d), sorted by label. Labels past the names are counter-examples."""

    options: ModelOptions
    names: tuple[str, ...]
    projection: Projection
    points: Floats
    labels: Labels
    thresholds: Floats  # (len(names),)
    band: float  # this far below the threshold a face is `borderline`, not yet a stranger
    lead: float  # how far `known` must be ahead of everyone else
    face_space: Projection | None = None

    def __post_init__(self) -> None:
        for array in (self.points, self.labels, self.thresholds):
            array.flags.writeable = False

    @cached_property
    def _index(self) -> knn.PersonIndex:
        return knn.PersonIndex(self.points, self.labels)

    def is_face(self, features: Floats) -> bool:
        limit = self.options.face_space_limit
        return not (self.face_space and limit and self.face_space.residual(features) > limit)

    def candidates(self, features: Floats) -> list[knn.Candidate]:
        """For (views, features) of one face. Every view's score counts, good or bad."""
        probes = self.projection(features)
        if not self.options.textbook:
            return self._index.ranked(probes.mean(axis=0) if len(probes) > 1 else probes[0])
        scores = knn.scores(probes, self.points, cosine=self.projection.cosine).mean(axis=0)
        nearest = knn.majority(scores, self.labels, 1)
        if nearest.label >= len(self.names):  # a counter-example has one vote, so it gets a veto
            return [nearest]
        return [knn.majority(scores, self.labels, self.options.k or 1)]

    def match(self, features: Floats, caution: float = 0.0) -> Match:
        """`caution` raises the threshold, in widths of the borderline band."""
        if not self.names:
            return NOBODY_ENROLLED
        best, *rest = self.candidates(features)
        if best.label >= len(self.names):
            person = next((c for c in rest if c.label < len(self.names)), None)
            threshold = float(self.thresholds[person.label if person else 0])
            score = person.score if person else best.score
            if score >= threshold and best.score - score < self.lead:
                return Match("uncertain", "ambiguous", None, score, threshold)
            return Match("stranger", None, None, score, threshold)
        usual = float(self.thresholds[best.label])
        threshold = usual + caution * self.band
        found = (self.names[best.label], best.score, threshold, best.photo)
        if best.score < usual - self.band:
            return Match("stranger", None, *found)
        if best.score < threshold or not np.isfinite(best.score):
            return Match("uncertain", "borderline", *found)
        if rest and best.score - rest[0].score < self.lead:
            return Match("uncertain", "ambiguous", *found)
        return Match("known", None, *found)
