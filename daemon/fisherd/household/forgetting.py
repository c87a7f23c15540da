"""Planning what leaves the people folder with a person who is forgotten."""

from itertools import islice
from pathlib import Path

import numpy as np

from fisherd.domain import NOBODY
from fisherd.household.edits import FolderEdit
from fisherd.household.requests import Forgotten
from fisherd.household.survey import Survey
from fisherd.people import names
from fisherd.people.likeness import AGREES, CLEAR_LEAD, SOMEONE_ELSES, likeness
from fisherd.people.screening import Outcome, by_person, features_of, in_use
from fisherd.recognition.projection import unit_rows
from fisherd.system.file_names import printable
from fisherd.visits.history import Visit
from fisherd.visits.packing import packed
from fisherd.visits.picture_files import id_of
from fisherd.visits.recent import RecentFaces
from fisherd.visits.traces import Traces

MOST_VIEWS = 20  # of their visits, which show how the cameras see them


def _likeness_to(person: list[Outcome], photos: list[Outcome]) -> list[float]:
    return list(likeness(features_of(photos), features_of(person))) if photos else []


def _sort_out(
    name: str, known: list[Outcome], owner: str, photos: list[Outcome]
) -> tuple[list[Outcome], list[Outcome]]:
    """Of `owner`'s photos, those that show the person in `known`, and those that may."""
    alike = dict(zip(photos, _likeness_to(known, photos), strict=True))
    suspects = [o for o in photos if alike[o] > SOMEONE_ELSES or o.resembles == name]
    rest = [o for o in photos if o not in suspects and o.problem != "unusable"]
    doubtful = [o for o in rest if o.skipped and o.problem != "duplicate" and alike[o] > AGREES]
    if names.is_placeholder(owner):
        return suspects, doubtful
    if not rest:  # a twin, or one person under two names: not for us to erase
        return [], suspects
    pairs = zip(suspects, _likeness_to(rest, suspects), strict=True)
    theirs = [o for o, own in pairs if o.resembles == name or alike[o] > own + 2 * CLEAR_LEAD]
    return theirs, doubtful


def _misfiled(survey: Survey, name: str) -> tuple[list[Outcome], list[Outcome]]:
    """The person's photos in other people's folders, and photos that only may be theirs."""
    known, theirs, doubtful = survey.enrolled(name), list[Outcome](), list[Outcome]()
    portraits = [o for o in survey.outcomes if o.person != name and len(o.examined.faces) == 1]
    for owner, photos in by_person(portraits).items() if known and survey.comparable else ():
        sure, unsure = _sort_out(name, known, owner, photos)
        doubtful += unsure
        for outcome in sure:
            (doubtful if survey.is_behind_a_link(outcome.path) else theirs).append(outcome)
    return theirs, doubtful


def _counter_examples(survey: Survey, name: str) -> list[Outcome]:
    """Those that show the person, and the general ones whose nearest person they are."""
    examples = [outcome for outcome in in_use(survey.outcomes) if outcome.person is None]
    people = by_person(in_use(survey.outcomes))
    if not (examples and name in people):
        return []
    faces = unit_rows(features_of(examples))
    nearness = [(faces @ unit_rows(features_of(own)).T).max(axis=1) for own in people.values()]
    nearest = [list(people)[index] for index in np.argmax(nearness, axis=0)]
    alike, general = _likeness_to(people[name], examples), survey.counter_examples(None)
    return [
        example
        for example, person, cosine in zip(examples, nearest, alike, strict=True)
        if person == name and (example in general or (survey.comparable and cosine > SOMEONE_ELSES))
    ]


def traces_of(
    survey: Survey | None, name: str, visits: list[Visit], faces: RecentFaces, space: str | None
) -> Traces:
    """From the person's photos, and from the `visits` that bear their name."""
    photos = survey.enrolled(name) if survey else []
    known = list(features_of(photos)) if photos else []
    kept_faces = filter(None, map(faces.face_of, reversed(visits)))
    seen = (
        kept.faceprint for kept in kept_faces if kept.faceprint and kept.faceprint.space == space
    )
    known += [unit_rows(face.description.features) for face in islice(seen, MOST_VIEWS)]
    pictures = [picture for visit in visits if (picture := id_of(visit.snapshot))]
    return Traces(pictures, space, list(map(packed, known)) if space else [])


def plan_forgetting(survey: Survey, name: str) -> tuple[FolderEdit, Forgotten]:
    misfiled, lookalikes = _misfiled(survey, name)
    strays = [outcome.path for outcome in (*_counter_examples(survey, name), *misfiled)]
    edit = FolderEdit(remove=strays.copy())
    edit.remove += survey.entries_of(name, under=NOBODY) + survey.entries_of(name)
    edit.remove_if_empty = [str(Path(path).parent) for path in strays]
    return edit, Forgotten(
        name,
        photos=len(survey.photos_of(name)) + len(misfiled),
        misfiled=[printable(outcome.path) for outcome in misfiled],
        lookalikes=[printable(outcome.path) for outcome in lookalikes],
    )
