from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fisherd.domain import Box, Description, Face, Match, Sample, View
from fisherd.recognition.fit import BAND
from fisherd.system.offbeat import offbeat
from fisherd.tracking import vote

FACE = Face(Box(0, 0, 100, 100), None, 1)
GOOD, TURNED = View(FACE, None), View(FACE, None, weak="turned")
THRESHOLD, RATE = 0.4, 0.01


def sample(view, value, clarity=0.8):
    return Sample(view, Description(value, clarity), Description(value, clarity))


def announcements(scores, view=GOOD):
    """What a track with these views' scores says, with a one-person model in miniature."""
    evidence, said = vote.Evidence(), []
    for second, score in enumerate(scores):
        evidence.add(sample(view, score, offbeat(second)))
        ballot = [each.glance.features for each in vote.ballot(evidence.samples)]
        mean = sum(ballot) / len(ballot)
        named = mean >= THRESHOLD + BAND * vote.caution(len(ballot))
        verdict = "known" if named else "stranger" if mean < THRESHOLD - BAND else "uncertain"
        match = Match(verdict, None, "Ann", mean, THRESHOLD, None, mean >= THRESHOLD - BAND)
        if news := vote.verdict_to_announce(
            evidence, match, seen_enough=second > 0, reloaded=False
        ):
            evidence.announced = news
            said.append(news.verdict)
    return said


@pytest.mark.parametrize("views", [8, 600])
@pytest.mark.parametrize("persistent", [0.2, 0.6, 0.9])
def test_a_strangers_visit_is_named_no_more_often_than_one_photo(views, persistent):
    """Single photos pass at RATE. Part of a score is the face's own, and part drifts."""
    rng, spread, visits = np.random.default_rng(views), 0.11, 4000
    drift = rng.normal(size=(views, visits))
    for i in range(1, views):
        drift[i] = 0.8 * drift[i - 1] + 0.6 * drift[i]
    standard = np.sqrt(persistent) * rng.normal(size=visits) + np.sqrt(1 - persistent) * drift
    scores = THRESHOLD + spread * (standard - NormalDist().inv_cdf(1 - RATE))
    assert np.mean(scores > THRESHOLD) == pytest.approx(RATE, rel=0.4)
    close = scores.T[scores.max(axis=0) > THRESHOLD]
    assert sum("known" in announcements(visit.tolist()) for visit in close) <= RATE * visits


def test_a_name_outlasts_a_dip_but_not_clear_evidence():
    assert announcements([0.7] * 2 + [0.35] * 10) == ["known"]
    assert announcements([0.7] * 2 + [0.0] * 10) == ["known", "stranger"]


def test_the_views_from_afar_are_outvoted_by_fewer_near_ones():
    evidence, far = vote.Evidence(), View(Face(Box(0, 0, 35, 35), None, 1), None)
    for view in [far] * 6 + [GOOD] * 5:
        evidence.add(sample(view, view is GOOD))
    assert [each.glance.features for each in vote.ballot(evidence.samples)] == [True] * 5 + [False]


def test_a_turned_head_is_never_a_stranger():
    assert announcements([0.1] * 50, TURNED) == []


@given(st.integers(1, 3000))
def test_the_evidence_stays_small_and_spans_the_whole_visit(views):
    evidence = vote.Evidence()
    for i in range(views):
        evidence.add(sample(GOOD, i))
    kept = [each.glance.features for each in evidence.samples]
    assert len(kept) <= vote.MOST_VIEWS
    assert kept[0] == 0
    assert kept[-1] >= 0.9 * (views - 1)
    assert len(set(np.diff(kept))) <= 1
