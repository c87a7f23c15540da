"""What sets each person's two lines: the threshold for their name, and the stranger line.

A household has far too few photos to show a 1-in-1,000 event. So each line is a weighted sum of
what it can show: how simulated strangers score against a person, and how alike and how clear its
own photos are. Scores are taken as atanh(cosine), which makes their spread about even.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fisherd.domain import USUAL_CLARITY, Floats, Labels
from fisherd.recognition.adapted import Generic, common_shift
from fisherd.recognition.knn import mean_of_nearest
from fisherd.recognition.lda import class_means
from fisherd.recognition.pca import eigenpairs
from fisherd.recognition.projection import Projection, unit_rows
from fisherd.recognition.weights import Terms

SIMULATED = 256
WITNESSES = 100  # the most people whose likeness to each other is measured
# Cosines between people, beyond their kinds of face: usual, by chance, and the most that counts.
UNRELATED, CHANCE, MOST_KINSHIP = 0.05, 0.06, 0.25


class Looks(NamedTuple):
    """What each person's chips show beside their features."""

    likeness: Floats | float = 0.0  # from `likeness_of`
    clarity: Floats | float = USUAL_CLARITY  # the mean of their photos'
    shading: Floats | None = None  # in a household of one, the features of its light alone


def likeness_of(described: Floats, generic: Generic) -> Floats:
    """How much more alike than usual two people of each face's kind are. Infants are the most."""
    cosines: Floats = (generic.kinds**2).sum(axis=1)
    return (cosines - np.median(cosines)).clip(0)[generic.kind_of(described)]  # type: ignore[no-any-return]


def nearest_mean(cosines: Floats) -> Floats:
    """(probes, one person's photos) -> each probe's score, as atanh."""
    return np.arctanh(mean_of_nearest(cosines).clip(-0.99, 0.99))  # type: ignore[no-any-return]


def _simulated_scores(
    centres: Floats, photos: list[Floats], projection: Projection, generic: Generic
) -> Floats:
    """(2, people): the mean and deviation, for strangers of each one's kind on this camera."""
    kinds, shift = generic.kind_of(centres), common_shift(centres, generic)
    variances, axes = eigenpairs(generic.spread)
    draws = np.random.default_rng(0).standard_normal((SIMULATED, len(variances)))
    noise = np.vstack([draws, -draws]) * np.sqrt(variances) @ axes.T
    found = np.empty((2, len(centres)))
    for kind in np.unique(kinds):
        strangers = projection(generic.kinds[kind] + shift + noise)
        for person in np.flatnonzero(kinds == kind):
            scores = nearest_mean(strangers @ photos[person].T)
            found[:, person] = scores.mean(), scores.std()
    return found


def _kinship(centres: Floats, generic: Generic) -> float:
    """How much more each member is like their closest than chance allows. Such people have kin.

    The least alike pairs show what a camera adds to them all, and that is taken off.
    """
    witnesses = centres[:: -(-len(centres) // WITNESSES)]
    if (people := len(witnesses)) == 1:
        return 0.0
    residues = unit_rows(witnesses - generic.kinds[generic.kind_of(witnesses)])
    cosines = (residues @ residues.T)[~np.eye(people, dtype=bool)].reshape(people, -1)
    unrelated = np.quantile(np.append(cosines, [UNRELATED] * 2), 0.25)
    chance = CHANCE * (1 + np.sqrt(2 * np.log(people - 1)))
    return float((cosines.max(axis=1) - unrelated - chance).clip(0, MOST_KINSHIP).mean())


def household_terms(
    features: Floats,
    labels: Labels,
    projection: Projection,
    generic: Generic,
    stranger_rate: float,
    looks: Looks,
) -> Floats:
    """(people, terms), in the order of `Terms`. `labels` must be sorted."""
    centres, points = class_means(features, labels), projection(features)
    people, photos = len(centres), np.split(points, np.cumsum(np.bincount(labels))[:-1])
    mean, deviation = _simulated_scores(centres, photos, projection, generic)
    shading = (
        0.0 if looks.shading is None else nearest_mean(projection(looks.shading[None]) @ points.T)
    )
    terms = Terms(
        constant=1.0,
        mean=mean,
        deviation=deviation,
        # Every member is one more chance for a stranger.
        tail=deviation * NormalDist().inv_cdf(1 - stranger_rate / people),
        crowd=np.log(people),
        alone=float(people == 1),
        shading=shading,
        kinship=_kinship(centres, generic),
        sameness=(class_means(points, labels) ** 2).sum(axis=1),
        likeness=looks.likeness,
        murk=np.subtract(USUAL_CLARITY, looks.clarity),
    )
    return np.column_stack(np.broadcast_arrays(*terms))
