"""Which face of which photo is fit to enrol, and why the others are not."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fisherd.domain import Floats
from fisherd.people.examine import Examined
from fisherd.recognition.projection import unit_rows

# Cosines between learnt features.
AGREES = 0.42
CLEAR_LEAD = 0.15
UNLIKE = 0.22
FAR_BELOW_USUAL = 0.36
SOMEONE_ELSES = 0.6
DUPLICATE_LEVELS = 1.2  # mean difference between two chips of one picture

_UNFIT = {
    "small": "the face is too small",
    "blurred": "the face is blurred",
    "turned": "the face is turned away",
    "covered": "the face is covered",
    "dark": "the picture is too dark",
    "bright": "the face is overexposed",
}


@dataclass(eq=False, slots=True)
class Outcome:
    person: str | None
    examined: Examined
    face: int = 0
    skipped: str | None = None

    @property
    def record(self) -> Floats:
        return self.examined.faces[self.face]  # type: ignore[no-any-return]


def _features(outcomes: Sequence[Outcome]) -> Floats:
    return np.stack([o.examined.faces["features"][o.face] for o in outcomes])


def _in_use(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if not outcome.skipped]


def _choose_faces(own: list[Outcome], *, comparable: bool) -> None:
    """In a group photo, the face that agrees with the person's other photos."""
    alone = [outcome for outcome in own if len(outcome.examined.faces) == 1]
    for outcome in (o for o in own if len(o.examined.faces) > 1):
        faces = outcome.examined.faces["features"]
        witnesses = [other for other in alone or own if other is not outcome][:50]
        support = np.zeros(len(faces))
        if witnesses and comparable and outcome.person:
            each = np.array([(faces @ w.examined.faces["features"].T).max(1) for w in witnesses])
            support = np.sort(each, axis=0)[len(each) // 3 :].mean(axis=0)
        second, best = np.sort(support)[-2:]
        outcome.face = int(support.argmax())
        if best < AGREES or best - second < CLEAR_LEAD:
            outcome.skipped = f"{len(faces)} faces, and none is clearly this person; crop it"


def _skip_duplicates(own: list[Outcome]) -> None:
    points = unit_rows(_features(own))
    alike = np.tril(points @ points.T > 0.98, -1)
    if alike.any():
        chips = np.stack([o.examined.faces["chip"][o.face].ravel() for o in own]).astype(np.int16)
        for later in np.flatnonzero(alike.any(axis=1)):
            if np.abs(chips[alike[later]] - chips[later]).mean(axis=1).min() < DUPLICATE_LEVELS:
                own[later].skipped = "a duplicate of another photo"


def _skip_lookalikes(people: dict[str, list[Outcome]]) -> None:
    everyone = [outcome for own in people.values() for outcome in own]
    features, counts = _features(everyone), np.array([len(own) for own in people.values()])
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
            everyone[start + i].skipped = f"looks like {person_names[rivals[i]]}"


def _skip_outliers(own: list[Outcome]) -> None:
    """The most typical half of the photos says who this is."""
    features = _features(own)
    cosines = features @ features.T
    core = np.argsort(-cosines.sum(axis=1), kind="stable")[: len(own) // 2 + 1]
    np.fill_diagonal(cosines, np.nan)
    likeness = np.nanmean(cosines[:, core], axis=1)
    usual = likeness[core].mean()
    least = min(max(UNLIKE, usual - FAR_BELOW_USUAL), AGREES)
    for i in np.flatnonzero(likeness < least):
        # With no agreeing majority, as when one folder holds many people, nothing can be trusted.
        own[i].skipped = "unlike this person's other photos"


def screen(
    persons: Sequence[str | None], examined: Sequence[Examined], *, comparable: bool
) -> list[Outcome]:
    """An outcome for each photo. Only learnt features are `comparable` enough to judge people."""
    outcomes = [Outcome(person, each) for person, each in zip(persons, examined, strict=True)]
    groups: dict[str | None, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if len(outcome.examined.faces):
            groups[outcome.person].append(outcome)
        else:
            outcome.skipped = outcome.examined.error or "no face found"
    for person, own in groups.items():
        _choose_faces(own, comparable=comparable)
        for outcome in _in_use(own) if person else ():
            outcome.skipped = _UNFIT.get(str(outcome.examined.faces["unfit"][outcome.face]))
        if comparable and len(_in_use(own)) > 1:
            _skip_duplicates(_in_use(own))
    people = {name: used for name, own in groups.items() if name and (used := _in_use(own))}
    if comparable and people:
        _skip_lookalikes(people)
        for own in map(_in_use, people.values()):
            if len(own) >= 3:
                _skip_outliers(own)
    return outcomes
