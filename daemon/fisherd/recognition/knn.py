"""Nearest neighbours. A higher score is better, so a distance is negated."""

from typing import NamedTuple

import numpy as np

from fisherd.domain import Floats, Labels
from fisherd.recognition.lda import class_means

NEAREST_PHOTOS = 3
SHORTLIST = 24


class Candidate(NamedTuple):
    label: int
    score: float
    photo: int


def scores(probes: Floats, points: Floats, *, cosine: bool) -> Floats:
    """(m, d) probes against (n, d) points -> (m, n). For cosines both have unit length."""
    products: Floats = probes @ points.T
    if cosine:
        return products
    squares = (probes**2).sum(axis=1)[:, None] + (points**2).sum(axis=1) - 2 * products
    return -np.sqrt(squares.clip(0))  # type: ignore[no-any-return]


def mean_of_nearest(cosines: Floats) -> Floats:
    """(probes, one person's photos) -> each probe's mean cosine with its three nearest."""
    return np.sort(cosines, axis=1)[:, -NEAREST_PHOTOS:].mean(axis=1)  # type: ignore[no-any-return]


def majority(photo_scores: Floats, labels: Labels, k: int) -> Candidate:
    """The commonest label among the k nearest photos. Of tied labels, the nearest wins."""
    nearest = np.argsort(-photo_scores, kind="stable")[:k]
    votes = np.bincount(labels[nearest])
    photo = int(nearest[np.argmax(votes[labels[nearest]])])
    return Candidate(int(labels[photo]), float(photo_scores[photo]), photo)


class PersonIndex:
    """Scores each person by the mean cosine of their three nearest photos."""

    def __init__(self, points: Floats, labels: Labels) -> None:
        """`labels` must be sorted."""
        self._points = points
        self._starts: list[int] = [0, *np.cumsum(np.bincount(labels)).tolist()]
        centres = class_means(points, labels)
        # Halfway to unit length, so that varied photos do not cost a place on the shortlist.
        self._centres = centres / np.sqrt(np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9)

    def ranked(self, probe: Floats) -> list[Candidate]:
        """The likeliest people, best first. In a large gallery their centres pick a shortlist."""
        people: range | list[int] = range(len(self._centres))
        if len(people) > SHORTLIST:
            people = np.argpartition(self._centres @ probe, -SHORTLIST)[-SHORTLIST:].tolist()
        found = []
        for label in people:
            start = self._starts[label]
            cosines = (self._points[start : self._starts[label + 1]] @ probe).tolist()
            best = sorted(cosines)[-NEAREST_PHOTOS:]
            found.append(Candidate(label, sum(best) / len(best), start + cosines.index(best[-1])))
        return sorted(found, key=lambda candidate: -candidate.score)
