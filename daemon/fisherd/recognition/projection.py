"""Standardising, PCA and LDA, folded into one map."""

from dataclasses import dataclass

import numpy as np

from fisherd.domain import Floats


def unit_rows(points: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("...i,...i->...", points, points))
    return points / (lengths[..., None] + 1e-12)


@dataclass(frozen=True, slots=True, eq=False)
class Projection:
    """mean: (features,). axes: (features, d). With `cosine`, results have unit length."""

    mean: Floats
    axes: Floats
    cosine: bool

    def __post_init__(self) -> None:
        for name in ("mean", "axes"):
            array = np.array(getattr(self, name), np.float32, order="C")
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def __call__(self, features: Floats) -> Floats:
        points: Floats = (features.astype(np.float32, copy=False) - self.mean) @ self.axes
        return unit_rows(points) if self.cosine else points

    def residual(self, features: Floats) -> float:
        """The root mean square of what orthonormal axes leave out: distance from face space."""
        centred = features - self.mean
        return float(np.sqrt(np.mean((centred - centred @ self.axes @ self.axes.T) ** 2)))
