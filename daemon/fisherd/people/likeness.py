"""How alike faces are, by the cosines between their learnt features."""

import numpy as np

from fisherd.domain import Floats, Labels
from fisherd.recognition.knn import mean_of_nearest

UNLIKE = 0.2  # nearly all pairs of one person's photos are above this
AGREES = 0.38  # nearly all pairs of two people's photos are below this
SOMEONE_ELSES = 0.6  # so like a person that it is taken for them
CLEAR_LEAD = 0.15
FAR_BELOW_USUAL = 0.36


def likeness(faces: Floats, person: Floats) -> Floats:
    """(n, d) faces against one person's (m, d) -> (n,) mean cosines with their three nearest."""
    return mean_of_nearest(faces @ person.T)


def are_one_person(some: Floats, others: Floats) -> bool:
    return bool(some.mean(axis=0) @ others.mean(axis=0) >= AGREES)


def least_likeness(usual: float) -> float:
    """Below this a photo is of someone else, in a set whose photos are `usual`ly this alike."""
    return min(max(UNLIKE, usual - FAR_BELOW_USUAL), AGREES)


def group_by_face(faces: Floats, least: float = AGREES) -> Labels:
    """(n, d) -> (n,) group numbers. Groups join while their mean cosine is at least `least`."""
    distances = 1 - (faces @ faces.T)[np.triu_indices(len(faces), 1)].astype(float)
    if (distances <= 1 - least).all():  # the usual case, which need not wait for the import
        return np.zeros(len(faces), int)
    from scipy.cluster.hierarchy import fcluster, linkage

    return fcluster(linkage(distances.clip(0), "average"), 1 - least, "distance") - 1  # type: ignore[no-any-return]
