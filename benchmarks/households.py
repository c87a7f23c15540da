"""Drawing households from the test sets, and scoring the verdicts that a chain gives."""

import io
import random
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.media import pictures
from fisherd.models import training
from fisherd.people.examine import examine
from fisherd.people.folder import Photo, scan_people
from fisherd.pipeline.chain import Recogniser, allow_for_view
from fisherd.pipeline.observer import Observer


class Photos(NamedTuple):
    """One person's files. Those with no `enrolment` are only ever strangers."""

    enrolment: list[str]
    probes: list[str]


class Household(NamedTuple):
    """Lists of (person, file)."""

    enrolled: list[tuple[str, str]]
    probes: list[tuple[str, str]]


class Answer(NamedTuple):
    """About one face. It is named for as long as the threshold rises by no more than `margin`."""

    closest: str | None
    margin: float
    verdict: str = "uncertain"
    seen_well: bool = False


def photos_by_person(folder):
    found = defaultdict(list)
    for photo in scan_people(folder):
        found[photo.person].append(str(folder / photo.path))
    return found


def first_and_later(everyone, first_probe=5):
    """Enrolment on each person's first five photos. Whoever has no more can only be a probe."""
    return {
        person: Photos(files[:5], files[first_probe:])
        if len(files) > first_probe
        else Photos([], files)
        for person, files in everyone.items()
    }


def household_of(members, everyone, each=5):
    enrolled = [
        (person, file)
        for person in members
        for file in (everyone[person].enrolment or everyone[person].probes)[:each]
    ]
    seen = {Path(file).read_bytes() for _, file in enrolled}  # Yale has some photos twice
    probes = [
        (person, file)
        for person, photos in everyone.items()
        for file in photos.probes
        if person not in members or Path(file).read_bytes() not in seen
    ]
    return Household(enrolled, probes)


def draw(everyone, size, count, each=5):
    """Random households. People who have only probes fill up a large one."""
    rng = random.Random(size)
    several = [person for person, photos in everyone.items() if photos.enrolment]
    singles = [person for person in everyone if person not in several]
    households = []
    for _ in range(count):
        members = rng.sample(several, min(size, len(several)))
        members += rng.sample(singles, min(size - len(members), len(singles)))
        households.append(household_of(members, everyone, each))
    return households


def draw_relatives(families, size, count):
    """Five people are from two families. The only strangers are the relatives who are left out."""
    rng, households = random.Random(size), []
    for _ in range(count):
        members, everyone = [], {}
        for family, taken in zip(
            rng.sample(families, 2), ((size + 1) // 2, size // 2), strict=True
        ):
            people = rng.sample(sorted(family), taken + 1) if taken else []
            members += people[:taken]
            everyone |= {person: family[person] for person in people}
        households.append(household_of(members, everyone))
    return households


class Chain:
    """fisherd at its defaults. Each file is looked at once, however many households it is in."""

    def __init__(self, kind, weights):
        self._options, self._weights = ModelOptions(kind), weights
        self._observer = observer = Observer(self._options, weights)
        self._examined = cache(lambda file: examine(io.BytesIO(Path(file).read_bytes()), observer))
        self.faces = cache(self._faces)

    def _faces(self, file):
        """The most central first, since that is a photo's subject."""
        frame = pictures.read(Path(file))
        middle = complex(*frame.image.shape[::-1]) / 2
        views = self._observer.views(frame)
        views.sort(key=lambda view: abs(view.face.box.centre - middle) / view.face.box.size)
        return list(map(self._observer.sample, views))

    def answers(self, household):
        """A list for each probe."""
        photos = [Photo(person, file, 0, 0) for person, file in household.enrolled]
        examined = [self._examined(photo.path) for photo in photos]
        model = training.model_from(photos, examined, self._options, self._weights).model
        recogniser = Recogniser(self._observer, model, "")

        def answer(sample):
            view = sample.view
            match = allow_for_view(recogniser.answer([sample]), view.unusable, view.weak)
            barred = view.unusable or match.reason == "ambiguous"
            margin = -np.inf if barred else match.score - match.threshold
            return Answer(match.closest, margin, match.verdict, not (view.unusable or view.weak))

        return [list(map(answer, self.faces(file))) for _, file in household.probes]


class Tally:
    """The household test's figures, from each household's answers."""

    def __init__(self, households, answers):
        rows = []
        for household, own in zip(households, answers, strict=True):
            members = {person for person, _ in household.enrolled}
            for (person, _), faces in zip(household.probes, own, strict=True):
                right, wrong = (
                    max((f.margin for f in faces if (f.closest == person) == same), default=-np.inf)
                    for same in (True, False)
                )
                called_stranger = bool(faces) and faces[0].verdict == "stranger" and right < 0
                seen_well = bool(faces) and faces[0].seen_well
                rows.append((person in members, right, wrong, called_stranger, seen_well))
        self._is_member, self._right, self._wrong, self._stranger, self._seen_well = map(
            np.array, zip(*rows, strict=True)
        )

    def _mean(self, values, *, members):
        chosen = values[self._is_member == members]
        chosen = chosen[~np.isnan(chosen)]
        return chosen.mean() if len(chosen) else np.nan

    @property
    def named(self):
        return self._mean(self._right >= 0, members=True)

    @property
    def wrong(self):
        return np.mean(self._wrong >= 0)

    @property
    def strangers_named(self):
        return self._mean(self._wrong >= 0, members=False)

    @property
    def false_alarms(self):
        return self._mean(self._stranger, members=True)

    @property
    def flagged(self):
        return self._mean(self._stranger, members=False)

    @property
    def flagged_if_seen_well(self):
        return self._mean(np.where(self._seen_well, self._stranger, np.nan), members=False)

    def named_at(self, wrong):
        """With the threshold moved to where this share of all photos gets a wrong name."""
        allowed = int(wrong * len(self._wrong))
        return self._mean(self._right > np.sort(self._wrong)[-allowed - 1], members=True)

    def __str__(self):
        return f"{self.named:.1%} / {self.wrong:.2%}"
