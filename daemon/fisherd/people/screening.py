"""Which face of which photo is fit to enrol, and why the others are not."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fisherd.domain import Box, Floats
from fisherd.people import names
from fisherd.people.examine import Examined
from fisherd.people.folder import is_confirmed
from fisherd.people.likeness import (
    AGREES,
    CLEAR_LEAD,
    SOMEONE_ELSES,
    are_one_person,
    group_by_face,
    least_likeness,
)
from fisherd.people.problems import Problem
from fisherd.recognition.projection import unit_rows

DOMINANT_SIZE = 1.4  # times as wide as the next face, which is twice its area
DUPLICATE_LEVELS = 1.2  # mean difference between two chips of one picture

_UNFIT = {
    "small": "the face is too small",
    "blurred": "the face is blurred",
    "turned": "the face is turned away",
    "covered": "the face is covered",
    "dark": "the picture is too dark",
    "bright": "the face is overexposed",
}


_MIXED = "these photos show different people; give each person a folder of their own"
_MIXED_FILES = (
    "the numbered files of this name show different people; name each file after its person, "
    "or put each person's files in a folder"
)
_NO_NAME = (
    "this name stands for nobody in particular; move each person's photos to their own folder"
)


@dataclass(eq=False, slots=True)
class Outcome:
    person: str | None  # one spelling for all of a person's photos
    path: str
    examined: Examined
    face: int = 0
    dominant: bool = False  # of several faces, it was taken for its size
    problem: Problem | None = None
    skipped: str | None = None  # the problem, in words
    resembles: str | None = None

    @property
    def record(self) -> Floats:
        return self.examined.faces[self.face]  # type: ignore[no-any-return]

    def skip(self, problem: Problem, why: str) -> None:
        self.problem, self.skipped = problem, why

    def skip_as_unlike(self) -> None:
        self.skip("unlike", "unlike this person's other photos")

    def skip_as(self, other: str) -> None:
        self.resembles = other
        self.skip("someone_else", f"looks like {other}")


def features_of(outcomes: Sequence[Outcome]) -> Floats:
    return np.stack([o.examined.faces["features"][o.face] for o in outcomes])


def in_use(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if not outcome.skipped]


def _choose_faces(own: list[Outcome], *, comparable: bool) -> None:
    """In each group photo, take the face that agrees with the other photos, or that dominates."""
    alone = [outcome for outcome in own if len(outcome.examined.faces) == 1]
    for outcome in (o for o in own if len(o.examined.faces) > 1):
        faces = outcome.examined.faces["features"]
        witnesses = [other for other in alone or own if other is not outcome][:50]
        support = np.zeros(len(faces))
        if witnesses and comparable and outcome.person:
            each = np.array([(faces @ w.examined.faces["features"].T).max(1) for w in witnesses])
            support = np.sort(each, axis=0)[len(each) // 3 :].mean(axis=0)
        second, best = np.sort(support)[-2:]
        largest, next_largest = (Box(*box).size for box in outcome.examined.faces["box"][:2])
        if best >= AGREES and best - second >= CLEAR_LEAD:
            outcome.face = int(support.argmax())
        elif largest >= DOMINANT_SIZE * next_largest:
            outcome.dominant = True
        else:
            why = f"{len(faces)} faces, and none is clearly this person; crop it"
            outcome.skip("unusable", why)


def _skip_duplicates(own: list[Outcome]) -> None:
    own = sorted(own, key=lambda outcome: not is_confirmed(outcome.path))  # the first stays
    points = unit_rows(features_of(own))
    alike = np.tril(points @ points.T > 0.98, -1)
    if alike.any():
        chips = np.stack([o.examined.faces["chip"][o.face].ravel() for o in own]).astype(np.int16)
        for later in np.flatnonzero(alike.any(axis=1)):
            if np.abs(chips[alike[later]] - chips[later]).mean(axis=1).min() < DUPLICATE_LEVELS:
                own[later].skip("duplicate", "a duplicate of another photo")


def _skip_lookalikes(people: dict[str, list[Outcome]]) -> None:
    """Skip photos that are much more like another person than like their own."""
    everyone = [outcome for own in people.values() for outcome in own]
    features, counts = features_of(everyone), np.array([len(own) for own in people.values()])
    labels, person_names = np.repeat(np.arange(len(counts)), counts), list(people)
    sums = np.add.reduceat(features, np.cumsum(counts) - counts)
    at_home = np.einsum("ij,ij->i", features, unit_rows(sums[labels] - features))
    centres = unit_rows(sums)
    for start in range(0, len(everyone), 2000):
        part = slice(start, start + 2000)
        cosines = features[part] @ centres.T
        cosines[np.arange(len(cosines)), labels[part]] = -1
        rivals, away = cosines.argmax(axis=1), cosines.max(axis=1)
        alone = counts[labels[part]] == 1
        suspect = np.where(
            alone,
            (away > SOMEONE_ELSES + CLEAR_LEAD) & (counts[rivals] > 1),
            away > np.maximum(SOMEONE_ELSES, at_home[part] + CLEAR_LEAD),
        )
        for i in np.flatnonzero(suspect):
            if not is_confirmed(everyone[start + i].path):
                everyone[start + i].skip_as(person_names[rivals[i]])


def _skip_other_faces(own: list[Outcome]) -> None:
    """Skip photos that are unlike the majority's face, or all of them if there is no majority."""
    features = features_of(own)
    cosines = features @ features.T
    core = np.argsort(-cosines.sum(axis=1), kind="stable")[: len(own) // 2 + 1]
    np.fill_diagonal(cosines, np.nan)
    # A folder says that its photos are one person's. `staff_1.jpg` and `staff_2.jpg` only hint it.
    loose = not any("/" in outcome.path for outcome in own)
    least = AGREES if loose else least_likeness(float(np.median(np.nanmax(cosines, axis=1))))
    if np.bincount(group_by_face(features, least)).max() < len(core):
        for outcome in own:
            outcome.skip("mixed", _MIXED_FILES if loose else _MIXED)
        return
    likeness = np.nanmean(cosines[:, core], axis=1)
    for i in np.flatnonzero(likeness < least_likeness(likeness[core].mean())):
        own[i].skip_as_unlike()


def _join_spellings(outcomes: list[Outcome], *, comparable: bool) -> None:
    """Give `dan` and `Dan` one spelling, unless their photos show two faces."""
    spellings: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        if outcome.person:
            spellings[names.key(outcome.person)][outcome.person].append(outcome)
    for variants in (each for each in spellings.values() if len(each) > 1):
        best = names.best_spelling(variants)
        theirs = in_use(variants[best])
        for own in variants.values():
            can_tell = comparable and theirs and in_use(own)
            if not can_tell or are_one_person(features_of(theirs), features_of(in_use(own))):
                for outcome in own:
                    outcome.person = best


def by_person(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """Group the photos by person, without the counter-examples."""
    groups = defaultdict(list)
    for outcome in outcomes:
        if outcome.person:
            groups[outcome.person].append(outcome)
    return dict(groups)


def screen(
    persons: Sequence[str | None],
    examined: Sequence[Examined],
    *,
    comparable: bool,
    paths: Sequence[str] = (),
) -> list[Outcome]:
    """An outcome for each photo. Only learnt features are `comparable` enough to judge people."""
    outcomes = list(map(Outcome, persons, paths or ["/"] * len(persons), examined))
    for outcome in outcomes:
        if outcome.person and names.is_placeholder(outcome.person):
            outcome.skip("no_name", _NO_NAME)
        elif not len(outcome.examined.faces):
            outcome.skip("unusable", outcome.examined.error or "no face found")
    _join_spellings(outcomes, comparable=comparable)
    _choose_faces([o for o in in_use(outcomes) if not o.person], comparable=comparable)
    for own in by_person(in_use(outcomes)).values():
        _choose_faces(own, comparable=comparable)
        for outcome in in_use(own):
            if why := _UNFIT.get(str(outcome.record["unfit"])):
                outcome.skip("unusable", why)
        if comparable and len(in_use(own)) > 1:
            _skip_duplicates(in_use(own))
    if comparable and (people := by_person(in_use(outcomes))):
        _skip_lookalikes(people)
        for own in people.values():
            if len(open_to_doubt := [o for o in in_use(own) if not is_confirmed(o.path)]) > 1:
                _skip_other_faces(open_to_doubt)
    return outcomes
