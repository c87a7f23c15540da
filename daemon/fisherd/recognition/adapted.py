"""PCA-LDA for a household: its own scatters, blended with those of faces in general."""

from dataclasses import dataclass

import numpy as np

from fisherd.domain import Floats, Labels
from fisherd.recognition.lda import class_means, fisher_axes, scatters
from fisherd.recognition.pca import eigenpairs
from fisherd.recognition.projection import Projection

# What the generic statistics are worth beside the household's.
WITHIN_PHOTOS = 50.0
BETWEEN_PEOPLE = 20.0
USUAL_SHIFT = 0.02  # squared length of what any camera adds to everyone's features
SHRINKAGE = 3.0
DAMPING = 0.25  # of the axes on which whole kinds of face differ, such as age and sex
PCA_SIZE = 192
USUAL_WITHIN = 0.35  # of any network's variance, among the photos of one person


@dataclass(frozen=True, eq=False)
class Generic:
    """Faces in general, as kinds of face: aggregates of hundreds of people, never one's own."""

    kinds: Floats  # (k, d) the mean of each
    spread: Floats  # (d, d) covariance of photos within a kind
    within: Floats  # (d, d)
    between: Floats  # (d, d)
    # Far more than people minus one: strangers differ from members along the other axes.
    lda_size: int

    def after_unknown(self, size: int, own_share: float, lda_size: int) -> "Generic":
        """For `size` more features in front, of which only their share of the length is known."""
        even = np.eye(size) * (1 - own_share) / size

        def joined(theirs: float, own: Floats) -> Floats:
            beside = np.zeros((size, len(own)))
            return np.block([[theirs * even, beside], [beside.T, own_share * own]])

        return Generic(
            np.pad(self.kinds * own_share**0.5, ((0, 0), (size, 0))),
            joined(1, self.spread),
            joined(USUAL_WITHIN, self.within),
            joined(1 - USUAL_WITHIN, self.between),
            lda_size,
        )

    def kind_of(self, centres: Floats) -> Labels:
        nearness = centres @ self.kinds.T - (self.kinds**2).sum(axis=1) / 2
        return nearness.argmax(axis=1)  # type: ignore[no-any-return]


def common_shift(centres: Floats, generic: Generic) -> Floats:
    """What the members share beyond their kinds of face: their camera, light and kinship.

    One person's difference from their kind is their identity, so it counts for nothing.
    """
    residues: Floats = centres - generic.kinds[generic.kind_of(centres)]
    people, mean = len(centres), residues.mean(axis=0)
    if people == 1:
        return 0 * residues[0]  # type: ignore[no-any-return]
    # The mean product of two different members' residues is free of anyone's own features.
    shared = (people * mean @ mean - (residues**2).sum() / people) / (people - 1)
    return mean * min(1, (max(shared, 0) + USUAL_SHIFT) / (mean @ mean + 1e-12))  # type: ignore[no-any-return]


def fit_projection(features: Floats, labels: Labels, generic: Generic) -> Projection:
    centres = class_means(features, labels)
    photos, people = len(labels), len(centres)
    mean = generic.kinds[generic.kind_of(centres)].mean(axis=0) + common_shift(centres, generic)
    own_within = scatters(features, labels)[0] * photos
    within = (own_within + WITHIN_PHOTOS * generic.within) / (photos - people + WITHIN_PHOTOS)
    apart = centres - centres.mean(axis=0)
    between = (apart.T @ apart + BETWEEN_PEOPLE * generic.between) / (people - 1 + BETWEEN_PEOPLE)
    principal = eigenpairs(within + between).axes[:, : max(PCA_SIZE, generic.lda_size)]
    fisher = fisher_axes(
        principal.T @ within @ principal, principal.T @ between @ principal, SHRINKAGE
    )
    axes = principal @ fisher[:, : generic.lda_size]
    breadth = (axes * (generic.between @ axes)).sum(axis=0)
    return Projection(mean, axes * (1 + breadth) ** -DAMPING, cosine=True)
