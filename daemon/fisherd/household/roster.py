"""Who a model knows, and what would help it know them better."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from fisherd.household.requests import Person
from fisherd.models.model_file import StoredModel
from fisherd.people import names
from fisherd.people.folder import NOBODY, denied_name, owner_of, visit_of, without_photos
from fisherd.recognition import knn
from fisherd.recognition.lda import class_means
from fisherd.recognition.model import Model
from fisherd.system.file_names import natural_order

ENOUGH_PHOTOS = 3


def _close_pairs(model: Model) -> dict[str, str]:
    """Map each person to another whose threshold their typical photo comes near."""
    count, close = len(model.names), {}
    if count < 2 or model.options.textbook:
        return {}
    centres = class_means(model.points, model.labels)[:count]
    for start in range(0, count, 2000):
        scores = knn.scores(centres[start : start + 2000], centres, cosine=True)
        np.fill_diagonal(scores[:, start:], -1)
        for row, rival in enumerate(scores.argmax(axis=1)):
            if scores[row, rival] > model.thresholds[rival] - model.band:
                close[model.names[start + row]] = model.names[rival]
    return close


def _nearest_people(stored: StoredModel) -> dict[str, str]:
    """For each counter-example's path, the person whom it is most like."""
    model, found = stored.model, {}
    members = int((model.labels < len(model.names)).sum())
    for point, path in zip(model.points[members:], stored.origin.photos[members:], strict=True):
        scores = knn.scores(point[None], model.points[:members], cosine=model.projection.cosine)
        found[path] = model.names[model.labels[scores.argmax()]]
    return found


def _advice_for(person: Person, close_to: str | None) -> Iterator[str]:
    if names.is_placeholder(person.name):
        yield "This is not a person. If its photos show one, rename it; otherwise sort them."
    elif not (person.photos or person.skipped):
        yield "No photo is left: add some, or forget this person."
    elif not person.photos:
        yield "No photo is usable, so this person cannot be named: add some."
    elif len(person.photos) < ENOUGH_PHOTOS:
        yield "Add photos: five from different days work well."
    if close_to:
        yield (
            f"{person.name} and {close_to} are close: add photos of both, or merge them if "
            "they are one."
        )


def roster(stored: StoredModel, folder: Path | None = None) -> list[Person]:
    """Everyone in the model. With the people `folder`, also those who have no photo left."""
    everyone = {name: Person(name) for name in stored.model.names}
    by_key = {names.key(name): person for name, person in everyone.items()}

    def person_called(name: str) -> Person:
        person = everyone.get(name) or by_key.setdefault(names.key(name), Person(name))
        return everyone.setdefault(person.name, person)

    for path in stored.origin.photos:
        if (owner := owner_of(path)) != NOBODY:
            person_called(owner).photos.append(path)
    for path, why in stored.origin.skipped.items():
        if (owner := owner_of(path)) != NOBODY:
            person_called(owner).skipped[path] = why
    for path, nearest in _nearest_people(stored).items():
        person_called(denied_name(path) or nearest).counter_examples.append(path)
    with suppress(OSError):  # the reloader reports a folder that cannot be read
        for name in without_photos(folder, everyone) if folder else ():
            person_called(name)
    close = _close_pairs(stored.model)
    for name, person in everyone.items():
        paths = (*person.photos, *person.skipped, *person.counter_examples)
        person.corrections = {path: visit.seq for path in paths if (visit := visit_of(path))}
        person.advice = list(_advice_for(person, close.get(name)))
    return sorted(everyone.values(), key=lambda person: natural_order(person.name))
