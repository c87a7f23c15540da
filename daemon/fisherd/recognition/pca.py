"""Principal component analysis. Rows are photos; variances divide by n."""

from typing import Literal, NamedTuple

import numpy as np

from fisherd.domain import Floats

Solver = Literal["covariance", "gram", "svd"]


class Components(NamedTuple):
    """variances: (r,), largest first. axes: (d, r), orthonormal. r is the rank."""

    variances: Floats
    axes: Floats


def eigenpairs(symmetric: Floats) -> Components:
    """Those whose eigenvalue is more than rounding error."""
    values, vectors = np.linalg.eigh(symmetric)
    real = np.flatnonzero(values > max(values.max(initial=0), 1e-12) * 1e-10)[::-1]
    return Components(values[real], vectors[:, real])


def principal_components(centred: Floats, solver: Solver | None = None) -> Components:
    """(n, d) centred points. By default the smaller of the d x d and n x n problems is solved."""
    count, features = centred.shape
    solver = solver or ("gram" if count < features else "covariance")
    if solver == "covariance":
        return eigenpairs(centred.T @ centred / count)
    if solver == "gram":
        # If X X'v = n l v, then X'v is an eigenvector of X'X / n, with length sqrt(n l).
        variances, vectors = eigenpairs(centred @ centred.T / count)
        return Components(variances, centred.T @ vectors / np.sqrt(count * variances))
    _, singular, axes = np.linalg.svd(centred, full_matrices=False)
    real = singular > max(singular[0], 1e-6) * 1e-5
    return Components(singular[real] ** 2 / count, axes[real].T)


def size_for_share(variances: Floats, share: float) -> int:
    """The fewest components that hold this share of the variance."""
    enough = np.searchsorted(np.cumsum(variances), share * variances.sum() * (1 - 1e-12)) + 1
    return min(int(enough), len(variances))
