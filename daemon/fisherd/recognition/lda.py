"""Fisher's linear discriminant analysis."""

import numpy as np

from fisherd.domain import Floats, Labels


def class_means(points: Floats, labels: Labels) -> Floats:
    """(n, d) points -> (people, d). Every label from 0 up must occur."""
    order = np.argsort(labels, kind="stable")
    counts = np.bincount(labels)
    sums: Floats = np.add.reduceat(points[order], np.cumsum(counts) - counts)
    sums /= counts[:, None]
    return sums


def scatters(points: Floats, labels: Labels) -> tuple[Floats, Floats]:
    """The within-person and between-person covariances, which sum to the total."""
    centres = class_means(points, labels)[labels]
    within, between = points - centres, centres - points.mean(axis=0)
    return within.T @ within / len(points), between.T @ between / len(points)


def fisher_axes(within: Floats, between: Floats, shrinkage: float) -> Floats:
    """Solve Sb w = l (Sw + ridge) w, best axis first, scaled so that w'(Sw + ridge)w = 1.

    The ridge is `shrinkage` times Sw's mean eigenvalue. With one photo each Sw is zero, and the
    answer is the principal axes of the people.
    """
    import scipy.linalg  # only training pays for this import

    floor = 1e-6 * np.trace(between) + 1e-12
    ridge = max(shrinkage * np.trace(within), floor) / len(within)
    axes: Floats = scipy.linalg.eigh(between, within + ridge * np.eye(len(within)))[1]
    return axes[:, ::-1]
