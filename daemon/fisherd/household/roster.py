"""Who a model knows, and what would help it know them better."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from fisherd.models.model_file import StoredModel
from fisherd.people.folder import NOBODY, owner_of
from fisherd.recognition import knn
from fisherd.recognition.lda import class_means
from fisherd.recognition.model import Model
from fisherd.system.file_names import natural_order

ENOUGH_PHOTOS = 3


@dataclass
class Person:
    name: str
    photos: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    counter_examples: list[str] = field(default_factory=list)  # those nearest to this person
    advice: list[str] = field(default_factory=list)
    last_seen: str | None = None


def _close_pairs(model: Model) -> dict[str, str]:
    """Those for whom someone else's typical photo scores near the threshold."""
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


def counter_examples(stored: StoredModel) -> dict[str, list[str]]:
    """Their paths, under the person whom each is most like."""
    model, found = stored.model, defaultdict[str, list[str]](list)
    members = int((model.labels < len(model.names)).sum())
    for point, path in zip(model.points[members:], stored.origin.photos[members:], strict=True):
        scores = knn.scores(point[None], model.points[:members], cosine=model.projection.cosine)
        found[model.names[model.labels[scores.argmax()]]].append(path)
    return found


def roster(stored: StoredModel) -> list[Person]:
    everyone: dict[str, Person] = defaultdict(lambda: Person(""))
    for path in stored.origin.photos:
        everyone[owner_of(path)].photos.append(path)
    for path, why in stored.origin.skipped.items():
        everyone[owner_of(path)].skipped[path] = why
    everyone.pop(NOBODY, None)
    for name, paths in counter_examples(stored).items():
        everyone[name].counter_examples = paths
    close = _close_pairs(stored.model)
    for name, person in everyone.items():
        person.name = name
        if not person.photos:
            person.advice.append("No photo is usable, so this person cannot be named: add some.")
        elif len(person.photos) < ENOUGH_PHOTOS:
            person.advice.append("Add photos: five from different days work well.")
        if name in close:
            person.advice.append(
                f"{name} and {close[name]} are close: add photos of both, or merge them if "
                "they are one."
            )
    return sorted(everyone.values(), key=lambda person: natural_order(person.name))
