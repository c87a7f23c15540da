from types import SimpleNamespace

import numpy as np

from fisherd.domain import Description, Faceprint, Match
from fisherd.visits.questions import most_useful_first
from fisherd.visits.recent import KeptFace


def asked(*looks):
    """Each look is an axis, a score, and more of `KeptFace`. Ann's threshold is 0.5."""

    def match(features, _clarity):
        score = float(features.max())
        verdict = "known" if score >= 0.5 else "uncertain"
        return Match(verdict, None, "Ann", score, 0.5)

    def look(axis, score, is_fit=True, is_skipped=False, space="now"):
        return KeptFace(
            Faceprint(space, Description(score * np.eye(4)[axis])), 1, is_fit, is_skipped
        )

    recogniser = SimpleNamespace(
        observer=SimpleNamespace(space="now"), model=SimpleNamespace(match=match, band=0.05)
    )
    questions = most_useful_first(enumerate(look(*each) for each in looks), recogniser, 10)
    return [(question.visit, question.settles) for question in questions]


def test_the_view_that_settles_most_comes_first_and_its_like_wait():
    looks = (0, 0.49), (1, 0.41), (1, 0.43), (1, 0.42), (2, 0.495, False)
    assert asked(*looks) == [(2, 2), (0, 0), (3, 0), (1, 0), (4, 0)]


def test_no_question_about_the_named_the_distant_the_skipped_or_the_incomparable():
    assert asked((0, 0.6), (1, 0.3), (2, 0.45, True, True), (3, 0.45, True, False, "old")) == []
