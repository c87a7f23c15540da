import numpy as np
import pytest

from fisherd.config.settings import ModelOptions
from fisherd.recognition.adapted import Generic
from fisherd.recognition.fit import fit_model
from fisherd.recognition.projection import unit_rows

SIZE = 128
GENERIC = Generic.plain(SIZE)


def photos_of(rng, identities, count):
    noise = rng.normal(size=(len(identities), count, SIZE)) * np.sqrt(0.25 / SIZE)
    return unit_rows(identities[:, None] + noise).astype("f4")


def people(rng, count, common=0.0):
    return rng.normal(size=(count, SIZE)) * np.sqrt(0.65 / SIZE) + common


def fitted(photos, nobodies=(), generic=GENERIC, **options):
    persons = [f"p{i}" for i, own in enumerate(photos) for _ in own] + [None] * len(nobodies)
    features = np.vstack([*photos, *nobodies])
    return fit_model(features, persons, ModelOptions(**options), generic)[0]


@pytest.mark.parametrize(("members", "each"), [(1, 1), (1, 5), (2, 5), (5, 5), (60, 1), (200, 3)])
def test_members_are_named_and_strangers_are_not(members, each):
    rng = np.random.default_rng(members)
    household = people(rng, members)
    model = fitted(photos_of(rng, household, each))
    named = [model.match(p).name == f"p{i}" for i, p in enumerate(photos_of(rng, household, 1))]
    assert np.mean(named) > 0.9
    assert sum(model.match(p).name is not None for p in photos_of(rng, people(rng, 1500), 1)) <= 2


def test_a_camera_that_makes_everyone_alike_does_not_let_strangers_in():
    rng = np.random.default_rng(0)
    camera = 0.8 * unit_rows(rng.normal(size=SIZE))
    model = fitted(photos_of(rng, people(rng, 5, camera), 5))
    assert (
        sum(model.match(p).name is not None for p in photos_of(rng, people(rng, 1500, camera), 1))
        <= 3
    )


def test_the_threshold_rises_with_the_gallery_and_with_a_lower_rate():
    rng = np.random.default_rng(0)
    photos = photos_of(rng, people(rng, 300), 4)
    small, large = (fitted(photos[:n]).thresholds.mean() for n in (20, 300))
    assert small < large < fitted(photos, stranger_rate=1e-5).thresholds.mean()


def test_twins_are_ambiguous():
    rng = np.random.default_rng(0)
    household = people(rng, 4)[[0, 0, 1, 2, 3]]
    match = fitted(photos_of(rng, household, 5), threshold=0.3).match(
        photos_of(rng, household, 1)[0]
    )
    assert (match.verdict, match.reason, match.name) == ("uncertain", "ambiguous", None)


def test_a_counter_example_takes_the_name_from_a_lookalike_only():
    rng = np.random.default_rng(0)
    household = people(rng, 5)
    lookalike = photos_of(rng, 0.75 * household[:1] + 0.66 * people(rng, 1), 2)[0]
    enrolled, real = photos_of(rng, household, 5), photos_of(rng, household, 1)[0]
    assert fitted(enrolled, threshold=0.35).match(lookalike[:1]).name == "p0"
    corrected = fitted(enrolled, [lookalike[1]], threshold=0.35)
    assert (corrected.match(lookalike[:1]).name, corrected.match(real).name) == (None, "p0")


@pytest.mark.parametrize(("members", "each"), [(1, 1), (1, 4), (2, 1), (6, 1)])
@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("blank", [False, True])
def test_the_textbook_method_survives_awkward_galleries(members, each, distance, blank):
    rng = np.random.default_rng(0)
    photos = photos_of(rng, people(rng, members), each) * (not blank)
    model = fitted(photos, generic=None, features="pixels", distance=distance)
    match = model.match(photos_of(rng, people(rng, 1), 1)[0])
    assert match.name is None
    assert np.isfinite([match.score, match.threshold]).all()
