"""Finding the counter-examples that a new answer about a face contradicts."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from fisherd.domain import Floats
from fisherd.household.survey import Survey
from fisherd.people.likeness import AGREES, CLEAR_LEAD, SOMEONE_ELSES, likeness
from fisherd.people.screening import Outcome, features_of


def _least_cosines(examples: Floats, faces: Floats, enrolled: Floats) -> Floats:
    """(examples, faces): how alike each pair must be, to count as one person.

    A look-alike is close to a face too, but less so than the person's enrolled photos are. So the
    line lies just under those photos. It is lower for an example that itself looks like them.
    """
    by_face = likeness(faces, enrolled) - CLEAR_LEAD
    to_person = likeness(examples, enrolled)
    is_surely_them, is_like_them = to_person > SOMEONE_ELSES + CLEAR_LEAD, to_person > SOMEONE_ELSES
    by_example = np.select([is_surely_them, is_like_them], [AGREES, SOMEONE_ELSES], np.inf)
    return np.minimum(by_example[:, None], by_face).clip(min=AGREES)  # type: ignore[no-any-return]


def of_same_person(
    examples: Sequence[Outcome], faces: Floats, known: Sequence[Outcome]
) -> list[Outcome]:
    """Those of `examples` that show the person in `faces`, whose enrolled photos are `known`."""
    if not examples:
        return []
    theirs = features_of(examples)
    least = _least_cosines(theirs, faces, features_of(known)) if known else SOMEONE_ELSES
    return list(compress(examples, (theirs @ faces.T - least).max(axis=1) > 0))


def overruled(survey: Survey, name: str, answers: Sequence[Outcome]) -> list[str]:
    """Paths of the counter-examples to delete, now that `answers` are said to show `name`."""
    if not (survey.comparable and answers):
        return []
    examples = survey.counter_examples(name) + survey.counter_examples(None)
    return [
        each.path for each in of_same_person(examples, features_of(answers), survey.enrolled(name))
    ]
