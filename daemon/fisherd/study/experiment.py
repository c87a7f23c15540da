"""The textbook experiment, through the daemon's own PCA, LDA and KNN."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fisherd.config.settings import ModelOptions, Settings
from fisherd.domain import Floats
from fisherd.errors import FisherdError, MediaError
from fisherd.media import pictures
from fisherd.models import training
from fisherd.people.examine import Progress, examine_all
from fisherd.people.folder import Photo, scan_people
from fisherd.pipeline.observer import Observer
from fisherd.study.split import Sample, Split
from fisherd.system.file_names import natural_order

TRAINING_PHOTOS = 6
FOLDS = 6
CROPPED_SIDE = 200  # smaller photos are taken to be cropped to the face already
_CHOICES: dict[str | None, dict[str, Sequence[Any]]] = {
    "pca": {"pca_size": ("100%", "95%", "90%", "80%"), "distance": ("euclidean", "cosine")},
    "pca_lda": {
        "pca_size": ("100%", "95%", "90%", "80%"),
        "shrinkage": (1.0, 0.3, 0.1, 0.03),
        "distance": ("cosine", "euclidean"),
    },
}


@dataclass
class Result:
    correct: int
    total: int
    options: ModelOptions

    @property
    def settings(self) -> dict[str, Any]:
        unused = ("stranger_rate", "threshold", "face_space_limit")
        return {k: v for k, v in asdict(self.options).items() if v is not None and k not in unused}


@dataclass
class Study:
    names: list[str]
    split: Split
    results: dict[str, Result]
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        return {
            method: {"correct": r.correct, "total": r.total, "settings": r.settings}
            for method, r in self.results.items()
        } | {"notes": self.notes}

    def rows(self) -> Iterator[list[str]]:
        for method, result in self.results.items():
            settings = ", ".join(f"{k} {v}" for k, v in result.settings.items() if k != "method")
            yield [method, f"{result.correct} of {result.total}", settings]


def _places(persons: Sequence[object]) -> Floats:
    """Each photo's place among its person's, from 0."""
    seen: Counter[object] = Counter()
    places = []
    for person in persons:
        places.append(seen[person])
        seen[person] += 1
    return np.array(places, int)


def _choose(given: ModelOptions, folds: list[Split]) -> ModelOptions:
    """Whatever the user left open is chosen by cross-validation on the training photos."""
    open_choices = {
        key: values
        for key, values in _CHOICES[given.method].items()
        if getattr(given, key) is None and not (key == "pca_size" and given.least_eigenvalue)
    }
    candidates = [
        replace(given, **dict(zip(open_choices, v, strict=True)))
        for v in product(*open_choices.values())
    ]
    return max(candidates, key=lambda options: sum(fold.merit(options) for fold in folds))


def _read(
    folder: Path, photos: list[Photo], observer: Observer, progress: Progress
) -> tuple[Sample, int, list[str]]:
    """The photos with a face, not yet labelled; how many were readable; a note for each other."""
    pairs = list(zip(photos, examine_all(folder, photos, observer, None, progress), strict=True))
    notes = [f"{p.path}: {e.error or 'no face found'}" for p, e in pairs if not len(e.faces)]
    if len(notes) == len(pairs):
        raise FisherdError(f"no usable photo in {folder} ({notes[0]})")
    faces = np.concatenate([each.faces[:1] for _, each in pairs])
    kept = [photo for photo, each in pairs if len(each.faces)]
    return (
        Sample(kept, faces["chip"], faces["features"], np.empty(0)),
        sum(not e.error for _, e in pairs),
        notes,
    )


def _labelled(sample: Sample, names: list[str]) -> Sample:
    number: dict[str | None, int] = {name: i for i, name in enumerate(names)}
    return replace(
        sample, labels=np.array([number.get(photo.person, -1) for photo in sample.photos])
    )


def _default_chain(
    places: tuple[Path, Path],
    photos: tuple[list[Photo], list[Photo]],
    settings: Settings,
    progress: Progress,
) -> Result:
    """As the daemon with no options, but the closest person is always taken."""
    options = training.resolved(ModelOptions(), settings.weights_folders)
    observer = Observer(options, settings.weights_folders)
    enrolled, probes = (
        examine_all(f, p, observer, None, progress) for f, p in zip(places, photos, strict=True)
    )
    model = training.model_from(photos[0], enrolled, options, settings.weights_folders).model
    correct = sum(
        model.match(each.faces["features"][:1]).closest == photo.person
        for photo, each in zip(photos[1], probes, strict=True)
        if len(each.faces)
    )
    return Result(correct, sum(not each.error for each in probes), options)


def _looks_cropped(folder: Path, photos: list[Photo]) -> bool:
    for photo in photos:
        with suppress(MediaError):
            return bool(max(pictures.read(folder / photo.path).image.shape) <= CROPPED_SIDE)
    return True


def _divide(folder: Path, count: int | None, test: Path | None) -> tuple[list[Photo], list[Photo]]:
    photos = [photo for photo in scan_people(folder) if photo.person]
    first = _places([photo.person for photo in photos]) < (
        count or (len(photos) if test else TRAINING_PHOTOS)
    )
    train = [photo for photo, wanted in zip(photos, first, strict=True) if wanted]
    rest = (
        scan_people(test)
        if test
        else [p for p, wanted in zip(photos, first, strict=True) if not wanted]
    )
    known = {photo.person for photo in train}
    if len(known) < 2:
        raise FisherdError(f"a study needs two people or more, and {folder} has {len(known)}")
    if not (rest := [photo for photo in rest if photo.person in known]):
        raise FisherdError(
            "no photo of these people is left to test on; lower --train, or give --test"
        )
    return train, rest


def run(
    folder: Path, count: int | None, test: Path | None, settings: Settings, progress: Progress
) -> Study:
    train_photos, test_photos = _divide(folder, count, test)
    given = replace(settings.recognition, threshold=None)
    if given.features == "auto":
        given = replace(given, features="pixels")
    if given.detector is None:
        given = replace(
            given, detector="none" if _looks_cropped(folder, train_photos) else "builtin"
        )
    observer = Observer(given, settings.weights_folders)
    train, _, notes = _read(folder, train_photos, observer, progress)
    # A test photo in which no face is found stays in the total, as a mistake.
    probes, total, more_notes = _read(test or folder, test_photos, observer, progress)
    notes += more_notes
    names = sorted({photo.person or "" for photo in train.photos}, key=natural_order)
    train = _labelled(train, names)
    split = Split(train, _labelled(probes, names), given.standardise)

    places, sizes = _places(train.labels.tolist()), np.bincount(train.labels)[train.labels]
    held = [(places % FOLDS == fold) & (sizes > 1) for fold in range(FOLDS)]
    folds = [Split(train[~out], train[out], given.standardise) for out in held if out.any()]
    plans = {
        "pca": replace(given, method="pca", lda_size=None, shrinkage=None),
        "pca_lda": replace(given, method="pca_lda"),
        "tutorial": replace(given, method="pca_lda", lda_size=10, k=5),
    }
    results = {}
    for done, (name, options) in enumerate(plans.items()):
        progress(done, len(plans))
        chosen = _choose(options, folds)
        results[name] = Result(split.correct(chosen), total, chosen)
        notes += [f"{name}: {note}" for note in split.notes(chosen)]
    results["default"] = _default_chain(
        (folder, test or folder), (train_photos, test_photos), settings, progress
    )
    return Study(names, split, results, notes)
