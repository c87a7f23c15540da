"""Eigenfaces and Fisherfaces, from the training photos alone."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.domain import Floats, Labels
from fisherd.recognition import knn
from fisherd.recognition.lda import fisher_axes, scatters
from fisherd.recognition.pca import Components, principal_components, size_for_share
from fisherd.recognition.projection import Projection

DEFAULT_SHARE = "95%"
DEFAULT_SHRINKAGE = 1.0
FOLDS = 5


@dataclass(frozen=True, eq=False)
class Basis:
    """The training set's statistics: standardised = (features - mean) / scale."""

    mean: Floats
    scale: Floats
    components: Components

    @classmethod
    def of(cls, features: Floats, standardise: str | None) -> "Basis":
        features = features.astype(float)
        mean, scale = features.mean(axis=0), np.ones(features.shape[1])
        if standardise in ("zscore", "minmax"):
            # Min-max also subtracts the minimum, which centring for the PCA takes out again.
            spread = features.std(axis=0) if standardise == "zscore" else np.ptp(features, axis=0)
            scale = np.where(spread > 1e-9, spread, 1)
        return cls(mean, scale, principal_components((features - mean) / scale))


def _pca_size(variances: Floats, options: ModelOptions) -> int:
    if options.least_eigenvalue:
        return max(1, int((variances >= options.least_eigenvalue).sum()))
    size = options.pca_size or DEFAULT_SHARE
    return size_for_share(variances, float(size[:-1]) / 100) if isinstance(size, str) else size


def fit_projection(
    features: Floats, labels: Labels, options: ModelOptions, basis: Basis | None = None
) -> tuple[Projection, list[str]]:
    """The projection, and a note for each size that had to be lowered."""
    basis = basis or Basis.of(features, options.standardise)
    variances, axes = basis.components
    notes = []
    size = _pca_size(variances, options)
    if size > len(variances):
        notes.append(f"PCA size lowered from {size} to {len(variances)}, the rank of the photos.")
    axes = axes[:, :size] / basis.scale[:, None]
    rank = min(int(labels.max()), axes.shape[1])
    if options.method != "pca" and rank == 0:
        notes.append("LDA needs two people, so this model uses PCA alone.")
    elif options.method != "pca":
        if (options.lda_size or 0) > rank:
            notes.append(f"LDA size lowered from {options.lda_size} to {rank}, its rank.")
        within, between = scatters((features - basis.mean) @ axes, labels)
        fisher = fisher_axes(within, between, options.shrinkage or DEFAULT_SHRINKAGE)
        axes = axes @ fisher[:, : min(options.lda_size or rank, rank)]
    return Projection(basis.mean, axes, cosine=options.distance != "euclidean"), notes


def held_out_threshold(
    features: Floats, labels: Labels, options: ModelOptions
) -> tuple[float, float] | None:
    """The threshold, and the width of the doubtful band below it. None with too few people.

    Each person plays a stranger to a model fitted without them. A normal curve through the logs
    of those distances reaches rates that so few photos cannot show.
    """
    people = int(labels.max()) + 1
    if people < 4:
        return None
    best = []
    for fold in range(min(people, FOLDS)):
        out = labels % FOLDS == fold
        inside = np.unique(labels[~out], return_inverse=True)[1]
        project, _ = fit_projection(features[~out], inside, options)
        pairs = knn.scores(project(features[out]), project(features[~out]), cosine=project.cosine)
        best.append(pairs.max(axis=1))
    perfect = float(project.cosine)
    logs = np.log(np.maximum(perfect - np.concatenate(best), 1e-9))
    if logs.std() < 1e-3:  # all alike, so they say nothing about how strangers vary
        return None
    limit = logs.mean() + NormalDist().inv_cdf(options.stranger_rate) * logs.std()
    return perfect - float(np.exp(limit)), float(np.exp(limit + logs.std()) - np.exp(limit))


def face_space(features: Floats, options: ModelOptions) -> Projection:
    """The leading eigenfaces of the raw pixels, so that the distance is in grey levels."""
    basis = Basis.of(features, "centre")
    variances, axes = basis.components
    return Projection(basis.mean, axes[:, : _pca_size(variances, options)], cosine=False)
