"""Drawing households from the test sets, and scoring the names that a chain gives."""

import io
import random
from collections import defaultdict
from functools import cache
from pathlib import Path

from fisherd.config.settings import ModelOptions
from fisherd.media import pictures
from fisherd.models import training
from fisherd.people.examine import examine
from fisherd.people.folder import Photo, scan_people
from fisherd.pipeline.chain import Observer, allow_for_view

SETS = {"LFW": "lfw", "Georgia Tech": "gt", "Yale": "yale"}


def photos_by_person(folder):
    found = defaultdict(list)
    for photo in scan_people(folder):
        found[photo.person].append(str(folder / photo.path))
    return found


def draw(everyone, size, each, count, first_probe=5):
    """`count` households, as (enrolled, probes): lists of (person, file).

    Members are enrolled on their first photos. Those who have only one fill up a large household.
    """
    rng = random.Random(size)
    several = [person for person, photos in everyone.items() if len(photos) > first_probe]
    singles = [person for person in everyone if person not in several]
    households = []
    for _ in range(count):
        members = rng.sample(several, min(size, len(several)))
        members += rng.sample(singles, min(size - len(members), len(singles)))
        enrolled = [(person, file) for person in members for file in everyone[person][:each]]
        seen = {Path(file).read_bytes() for _, file in enrolled}  # Yale has some photos twice
        probes = [
            (person, file)
            for person, photos in everyone.items()
            for file in (photos[first_probe:] if person in several else photos[person in members :])
            if person not in members or Path(file).read_bytes() not in seen
        ]
        households.append((enrolled, probes))
    return households


class Chain:
    """fisherd at its defaults. Each file is looked at once, however many households it is in."""

    def __init__(self, kind, weights):
        self._options = ModelOptions(kind)
        observer = Observer(self._options, weights)
        self._examined = cache(lambda file: examine(io.BytesIO(Path(file).read_bytes()), observer))
        self.faces = cache(
            lambda file: [
                (observer.describe(view)[None], view.unusable, view.weak)
                for view in observer.views(pictures.read(Path(file)))
            ]
        )

    def answer(self, enrolled, probes):
        photos = [Photo(person, file, 0, 0) for person, file in enrolled]
        model = training.model_from(
            photos, [self._examined(p.path) for p in photos], self._options
        ).model
        names = [
            [
                allow_for_view(model.match(described), *faults).name
                for described, *faults in self.faces(file)
            ]
            for _, file in probes
        ]
        return enrolled, probes, names


def score(answers):
    """The share of members' photos named rightly, and of all photos given a wrong name."""
    right = members = wrong = total = 0
    for enrolled, probes, names in answers:
        household = {person for person, _ in enrolled}
        for (person, _), given in zip(probes, names, strict=True):
            members, right = members + (person in household), right + (person in given)
            total, wrong = total + 1, wrong + any(name not in (None, person) for name in given)
    return (f"{right / members:.1%} / " if members else "") + f"{wrong / total:.2%}"
