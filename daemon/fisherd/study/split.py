"""Training and test photos, and how well a textbook method does on them."""

from dataclasses import dataclass, replace

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.domain import Floats, Labels
from fisherd.people.folder import Photo
from fisherd.recognition import knn, textbook
from fisherd.recognition.pca import Components
from fisherd.recognition.projection import Projection


@dataclass(frozen=True, eq=False)
class Sample:
    photos: list[Photo]
    chips: Floats
    features: Floats
    labels: Labels

    def __getitem__(self, rows: Floats) -> "Sample":
        photos = [self.photos[i] for i in np.flatnonzero(rows)]
        return Sample(photos, self.chips[rows], self.features[rows], self.labels[rows])


class Split:
    """Hundreds of settings are tried, so the photos are put on their principal axes only once."""

    def __init__(self, train: Sample, test: Sample, standardise: str | None) -> None:
        self.train, self.test = train, test
        basis = textbook.Basis.of(train.features, standardise)
        variances, axes = basis.components
        self.rank = rank = len(variances)
        self._train, self._test = (
            (sample.features - basis.mean) / basis.scale @ axes for sample in (train, test)
        )
        unmoved = Components(variances, np.eye(rank))
        self._basis = textbook.Basis(np.zeros(rank), np.ones(rank), unmoved)
        self._widest: dict[ModelOptions, Projection] = {}

    def _fit(self, options: ModelOptions) -> tuple[Projection, list[str]]:
        return textbook.fit_projection(self._train, self.train.labels, options, self._basis)

    def notes(self, options: ModelOptions) -> list[str]:
        return self._fit(options)[1]

    def scores(self, options: ModelOptions) -> Floats:
        """(test photos, training photos)."""
        shared = replace(options, lda_size=None, k=None, distance=None)
        if shared not in self._widest:
            self._widest[shared] = self._fit(shared)[0]
        widest, cosine = self._widest[shared], options.distance != "euclidean"
        project = Projection(widest.mean, widest.axes[:, : options.lda_size], cosine)
        return knn.scores(project(self._test), project(self._train), cosine=cosine)

    def predict(self, scores: Floats, k: int | None) -> Labels:
        return np.array([knn.majority(row, self.train.labels, k or 1).label for row in scores], int)

    def merit(self, options: ModelOptions) -> float:
        """The count of right answers, softened by how close each call was.

        Many settings tie on the plain count, and one photo's luck would choose between them.
        """
        scores = self.scores(options)
        own = self.train.labels == self.test.labels[:, None]
        # A majority of k needs more than half of them ahead of everyone else's.
        needed = min((options.k or 1) // 2, np.bincount(self.train.labels).min() - 1)
        mine, theirs = (-np.sort(np.where(m, -scores, np.inf))[:, needed] for m in (own, ~own))
        return float(np.tanh(4 * (mine - theirs) / (scores.std() + 1e-12)).sum())

    def correct(self, options: ModelOptions) -> int:
        return int((self.predict(self.scores(options), options.k) == self.test.labels).sum())
