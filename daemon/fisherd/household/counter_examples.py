"""Finding the counter-examples that a new answer about a face contradicts."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from fisherd.domain import Floats
from fisherd.household.survey import Survey
from fisherd.people.likeness import AGREES, CLEAR_LEAD, SOMEONE_ELSES, likeness
from fisherd.people.screening import Outcome, features_of


def of_same_person(
    examples: Sequence[Outcome], faces: Floats, known: Sequence[Outcome]
) -> list[Outcome]:
    """Those of `examples` that show the person in `faces`, whose enrolled photos are `known`.

    A look-alike is close to the person too, but not about as close as their own photos are.
    """
    if not examples:
        return []
    theirs = features_of(examples)
    cosines = theirs @ faces.T
    if not known:
        return list(compress(examples, cosines.max(axis=1) > SOMEONE_ELSES))
    own = features_of(known)
    as_close = (cosines > np.maximum(AGREES, likeness(faces, own) - CLEAR_LEAD)).any(axis=1)
    to_answer, to_person = cosines.max(axis=1), likeness(theirs, own)
    close_to_both = np.minimum(to_answer, to_person) > SOMEONE_ELSES
    surely_them = (to_person > SOMEONE_ELSES + CLEAR_LEAD) & (to_answer > AGREES)
    return list(compress(examples, as_close | close_to_both | surely_them))


def overruled(survey: Survey, name: str, answers: Sequence[Outcome]) -> list[str]:
    """Paths of the counter-examples to delete, now that `answers` are said to show `name`."""
    if not (survey.comparable and answers):
        return []
    examples = survey.counter_examples(name) + survey.counter_examples(None)
    return [
        each.path for each in of_same_person(examples, features_of(answers), survey.enrolled(name))
    ]
