"""Each person's threshold, from `stranger_rate`.

A household has far too few photos to show a 1-in-1,000 event. So strangers are simulated: of each
member's own kind of face, on the household's camera. Scores are taken as atanh(cosine), which
makes their spread about the same at every level. `training/thresholds.py` checks the constants.
"""

from statistics import NormalDist

import numpy as np

from fisherd.domain import Floats, Labels
from fisherd.recognition.adapted import Generic, common_shift
from fisherd.recognition.knn import NEAREST_PHOTOS
from fisherd.recognition.lda import class_means
from fisherd.recognition.pca import eigenpairs
from fisherd.recognition.projection import Projection

SIMULATED = 256
# Members who score this many deviations against each other show that faces here are alike.
ALIKE, ALIKE_GAIN, ALIKE_PAIRS, MOST_ALIKE, WITNESSES = 2.5, 15.0, 100, 3.0, 100
# Where members' held-out photos score far above the threshold, raising it costs nothing.
COMFORT, COMFORT_SHARE, MOST_COMFORT = 0.35, 0.25, 0.06


def _nearest_mean(cosines: Floats, count: int = NEAREST_PHOTOS) -> Floats:
    best = np.sort(cosines, axis=1)[:, -count:]
    return np.arctanh(best.mean(axis=1).clip(-0.99, 0.99))  # type: ignore[no-any-return]


def _held_out(photos: Floats) -> Floats:
    """Each photo's score against the person's other photos."""
    cosines = photos[:200] @ photos.T
    np.fill_diagonal(cosines, -1)
    return _nearest_mean(cosines, min(NEAREST_PHOTOS, len(photos) - 1))


def likeness_of(described: Floats, generic: Generic) -> Floats:
    """The mean cosine between two people of each face's kind. It is highest for infants."""
    likeness: Floats = (generic.kinds**2).sum(axis=1)[generic.kind_of(described)]
    return likeness


def calibrate(
    features: Floats,
    labels: Labels,
    projection: Projection,
    generic: Generic,
    stranger_rate: float,
    likeness: Floats | float,
) -> Floats:
    """(people,) thresholds. `labels` must be sorted. `likeness` is from `likeness_of`."""
    centres = class_means(features, labels)
    people, kinds, shift = len(centres), generic.kind_of(centres), common_shift(centres, generic)
    variances, axes = eigenpairs(generic.spread)
    draws = np.random.default_rng(0).standard_normal((SIMULATED, len(variances)))
    noise = np.vstack([draws, -draws]) * np.sqrt(variances) @ axes.T
    photos = np.split(projection(features), np.cumsum(np.bincount(labels))[:-1])
    witnesses = np.arange(people)[:: -(-people // WITNESSES)]
    their_photos = np.stack([photos[witness][0] for witness in witnesses])
    mean, deviation, alike = np.empty((3, people))
    for kind in np.unique(kinds):
        probes = np.vstack([projection(generic.kinds[kind] + shift + noise), their_photos])
        for person in np.flatnonzero(kinds == kind):
            simulated, real = np.split(_nearest_mean(probes @ photos[person].T), [len(noise)])
            mean[person], deviation[person] = simulated.mean(), simulated.std() + 1e-6
            excess = (real[witnesses != person] - mean[person]) / deviation[person] - ALIKE
            alike[person] = excess.clip(0, 2).sum()

    # Every member is one more chance for a stranger. Real tails are heavier than the normal one.
    normal = NormalDist().inv_cdf(1 - stranger_rate / people)
    pairs = people * (len(witnesses) - 1)
    deviations = generic.tail_offset + generic.tail_slope * normal
    deviations += min(MOST_ALIKE, ALIKE_GAIN * alike.sum() / (pairs + ALIKE_PAIRS))
    thresholds = mean + deviation * max(deviations, normal) + generic.alone * (people == 1)
    thresholds += np.maximum(likeness - generic.most_likeness, 0)
    if held_out := [_held_out(own) for own in photos[:WITNESSES] if len(own) > 1]:
        room = np.quantile(np.concatenate(held_out), 0.1) - COMFORT - thresholds
        thresholds += (COMFORT_SHARE * room).clip(0, MOST_COMFORT)
    return np.tanh(thresholds)
