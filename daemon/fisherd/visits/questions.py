""" "Is this Ann?": which of the visits that were nearly named to ask about first."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from fisherd.domain import Faceprint, Match
from fisherd.pipeline.chain import Recogniser
from fisherd.recognition.projection import unit_rows
from fisherd.visits.history import Visit
from fisherd.visits.recent import KeptFace

MOST_VISITS = 500  # the newest unnamed ones that are considered
# How far under the threshold, in the model's `band`s. On the tuning people, a member is about as
# likely as a stranger to score that low, and lower still it is mostly strangers.
NEARLY = 2
SETTLES = 0.6  # a view that is this like an answered one is likely to be named after it


class Question(NamedTuple):
    visit: Visit
    name: str
    score: float
    settles: int  # how many other questions a yes is likely to settle


def match_now(face: Faceprint | None, recogniser: Recogniser | None) -> Match | None:
    """What the present model makes of a face, which may be more than the one that saw it did."""
    if not (face and recogniser and face.space == recogniser.observer.space):
        return None
    return recogniser.model.match(face.description.features[None], face.description.clarity)


def _chance_of_yes(match: Match, band: float) -> float:
    """Roughly: from 1 at the threshold to a half. It is 0 for a face that raises no question."""
    short = max(0.0, match.threshold - match.score)
    if match.verdict != "uncertain" or short > NEARLY * band:
        return 0.0
    return 1 - short / (2 * NEARLY * band) if short else 1.0


def most_useful_first(
    unnamed: Iterable[tuple[Visit, KeptFace]], recogniser: Recogniser, count: int
) -> list[Question]:
    """Each question in turn is the one that is like the most visits that no earlier one is like.

    A view that is unfit to enrol teaches nothing, so those come last.
    """
    found, features, fit, chances = list[Question](), [], [], []
    for visit, kept in islice(unnamed, MOST_VISITS):
        match = None if kept.is_skipped else match_now(kept.faceprint, recogniser)
        chance = _chance_of_yes(match, recogniser.model.band) if match else 0.0
        if chance and kept.faceprint and match and match.closest:
            chances.append(chance)
            found.append(Question(visit, match.closest, match.score, 0))
            features.append(kept.faceprint.description.features)
            fit.append(kept.is_fit)
    if not found:
        return []
    faces, names = unit_rows(np.array(features)), np.array([each.name for each in found])
    teaches = (faces @ faces.T >= SETTLES) & (names[:, None] == names) & np.array(fit)[:, None]
    is_open, is_asked, asked = np.ones(len(found), bool), np.zeros(len(found), bool), []
    for _ in range(min(count, len(found))):
        gains = (teaches & is_open).sum(axis=1)
        worth = (gains + np.array(fit) + 0.1) * np.array(chances)
        best = int(np.where(is_asked, -np.inf, worth).argmax())
        asked.append(found[best]._replace(settles=max(0, int(gains[best] - is_open[best]))))
        is_asked[best], is_open = True, is_open & ~teaches[best]
    return asked
