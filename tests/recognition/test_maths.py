import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fisherd.config.settings import ModelOptions
from fisherd.recognition import knn, lda, pca, textbook
from fisherd.recognition.projection import unit_rows

seeds = st.integers(0, 10**6)


def cloud(seed, count, size):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, size)) * rng.uniform(0.5, 3, size)
    return points - points.mean(axis=0)


def classes(seed, people=4, photos=12, size=6):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(people), photos)
    return 2 * rng.normal(size=(people, size))[labels] + cloud(seed, len(labels), size), labels


@given(
    seeds,
    st.integers(3, 20),
    st.integers(2, 20),
    st.sampled_from([None, "covariance", "gram", "svd"]),
)
def test_every_solver_agrees_with_scikit_learn(seed, count, size, solver):
    points, rank = cloud(seed, count, size), min(count - 1, size)
    variances, axes = pca.principal_components(points, solver)
    oracle = PCA(rank).fit(points)
    assert variances == pytest.approx(oracle.explained_variance_ * (count - 1) / count, rel=1e-5)
    assert np.abs(np.diag(oracle.components_ @ axes)) == pytest.approx(1, abs=1e-5)


def test_few_photos_of_many_features_need_no_covariance_matrix():
    # That matrix would take 720 GB.
    assert pca.principal_components(cloud(0, 5, 300_000)).axes.shape == (300_000, 4)


@given(seeds, st.integers(1, 8))
def test_the_error_is_the_sum_of_the_dropped_eigenvalues(seed, kept):
    points = cloud(seed, 12, 30)
    variances, axes = pca.principal_components(points)
    error = ((points - points @ axes[:, :kept] @ axes[:, :kept].T) ** 2).sum(axis=1).mean()
    assert error == pytest.approx(variances[kept:].sum())


@given(seeds)
def test_the_coefficients_are_uncorrelated(seed):
    points = cloud(seed, 12, 30)
    variances, axes = pca.principal_components(points)
    assert np.cov((points @ axes).T, bias=True) == pytest.approx(np.diag(variances), abs=1e-8)


@given(seeds)
def test_two_people_give_fishers_closed_form(seed):
    points, labels = classes(seed, people=2)
    one, other = points[labels == 0], points[labels == 1]
    want = np.linalg.solve(np.cov(one.T) + np.cov(other.T), other.mean(0) - one.mean(0))
    got = lda.fisher_axes(*lda.scatters(points, labels), shrinkage=0)[:, 0]
    assert abs(unit_rows(got) @ unit_rows(want)) == pytest.approx(1, abs=1e-6)


@given(seeds, st.floats(0.05, 5))
def test_regularised_lda_whitens_the_ridged_scatter_and_orders_its_axes(seed, shrinkage):
    within, between = lda.scatters(*classes(seed))
    axes = lda.fisher_axes(within, between, shrinkage)
    ridged = within + shrinkage * np.trace(within) / 6 * np.eye(6)
    assert axes.T @ ridged @ axes == pytest.approx(np.eye(6), abs=1e-8)
    assert (np.diff(np.diag(axes.T @ between @ axes)) < 1e-9).all()


@given(seeds)
def test_lda_spans_scikit_learns_subspace(seed):
    points, labels = classes(seed)
    oracle = LinearDiscriminantAnalysis(solver="eigen").fit(points, labels).scalings_[:, :3]
    ours = lda.fisher_axes(*lda.scatters(points, labels), shrinkage=0)[:, :3]
    assert subspace_angles(ours, oracle).max() < 1e-3


@given(seeds, st.sampled_from([1, 3, 7]), st.booleans())
def test_the_vote_agrees_with_scikit_learn(seed, k, cosine):
    (points, labels), probes = classes(seed, people=2), cloud(seed + 1, 10, 6)
    oracle = KNeighborsClassifier(k, metric="cosine" if cosine else "euclidean").fit(points, labels)
    pair = (unit_rows(probes), unit_rows(points)) if cosine else (probes, points)
    ours = [knn.majority(row, labels, k).label for row in knn.scores(*pair, cosine=cosine)]
    assert ours == oracle.predict(probes).tolist()


def test_a_tied_vote_goes_to_the_nearer():
    scores, labels = np.array([-4.0, -1, -2, -3, -0.5]), np.array([0, 1, 0, 1, 2])
    assert knn.majority(scores, labels, 5) == (1, -1, 1)


def test_the_shortlist_finds_what_a_full_search_finds():
    points, labels = classes(0, people=300, photos=5, size=64)
    points = unit_rows(points)
    index = knn.PersonIndex(points, labels)
    for probe in unit_rows(points[::40] + 0.1 * cloud(1, 38, 64)):
        full = np.sort((points @ probe).reshape(300, 5))[:, -3:].mean(axis=1)
        best = index.ranked(probe)[0]
        assert (best.label, best.score) == (full.argmax(), pytest.approx(full.max()))


@pytest.mark.parametrize(
    ("standardise", "scaler"), [("zscore", StandardScaler), ("minmax", MinMaxScaler)]
)
def test_standardising_uses_the_training_sets_statistics(standardise, scaler):
    (points, labels), probes = classes(0), 5 + 3 * cloud(1, 4, 6)
    points[:, 2] = 7  # a constant feature
    options = ModelOptions(
        "pixels", method="pca", pca_size=3, standardise=standardise, distance="euclidean"
    )
    scale = scaler().fit(points)
    want = PCA(3).fit(scale.transform(points)).transform(scale.transform(probes))
    assert np.abs(textbook.fit_projection(points, labels, options)[0](probes)) == pytest.approx(
        np.abs(want), abs=1e-4
    )


def test_sizes_by_count_share_and_eigenvalue():
    points, labels = (
        np.vstack([np.diag([4.0, 3, 2, 1]), -np.diag([4.0, 3, 2, 1])]),
        np.arange(8) % 2,
    )

    def fitted(**options):
        projection, notes = textbook.fit_projection(
            points, labels, ModelOptions("pixels", **options)
        )
        return projection.axes.shape[1], notes

    # The variances are 4, 2.25, 1 and 0.25.
    assert fitted(method="pca", pca_size="80%") == (2, [])
    assert fitted(method="pca", pca_size="90%") == (3, [])
    assert fitted(method="pca", least_eigenvalue=0.9) == (3, [])
    assert fitted(method="pca", pca_size=9) == (
        4,
        ["PCA size lowered from 9 to 4, the rank of the photos."],
    )
    assert fitted(lda_size=5) == (1, ["LDA size lowered from 5 to 1, its rank."])
