import numpy as np
import pytest

from fisherd.household.counter_examples import of_same_person
from fisherd.people.examine import Examined
from fisherd.people.screening import Outcome


def photo(features):
    return Outcome(None, "", Examined(np.array([(features,)], [("features", "f4", 3)])))


@pytest.mark.parametrize(
    ("face_to_person", "example_to_face", "example_to_person", "is_the_same"),
    [
        (0.7, 0.58, 0.4, True),  # about as like the face as the person's photos are
        (0.7, 0.5, 0.4, False),  # a look-alike
        (0.3, 0.3, 0.3, False),  # a poor face is no reason to take anyone
        (0.9, 0.65, 0.65, True),
        (0.9, 0.55, 0.65, False),
        (0.8, 0.45, 0.8, True),  # the example itself is surely the person
        (0.8, 0.35, 0.8, False),
    ],
)
def test_a_counter_example_gives_way_to_the_same_face_and_not_to_a_lookalike(
    face_to_person, example_to_face, example_to_person, is_the_same
):
    cosines = np.eye(3)
    cosines[[1, 2, 2], [0, 1, 0]] = face_to_person, example_to_face, example_to_person
    person, face, example = np.linalg.cholesky(cosines)  # it reads the lower half
    assert bool(of_same_person([photo(example)], face[None], [photo(person)])) == is_the_same
