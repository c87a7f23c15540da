"""Whether a new view shows the person whom a track has been following."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fisherd.domain import Description, Sample
from fisherd.pipeline.chain import Recogniser
from fisherd.pipeline.judging import is_overdue, is_within_reach
from fisherd.tracking import vote
from fisherd.tracking.tracks import Track

SOMEONE_ELSE, SAME_PERSON = 0.38, 0.46  # likeness to the track so far
UNLIKE = 0.25  # at a glance; then a full description would not show the same person either
VERY_ALIKE = 0.7  # at a glance; two people on one camera hardly ever are
FAR_BELOW = 0.2  # the threshold


def _cosine(view: Description, others: Sequence[Description]) -> float:
    total = sum(other.features for other in others)
    return float(view.features @ total / np.linalg.norm(total))


def _at_a_glance(sample: Sample, others: Sequence[Sample]) -> float:
    return _cosine(sample.glance, [other.glance for other in others])


def likeness(sample: Sample, others: Sequence[Sample], recogniser: Recogniser) -> float:
    """How like the mean of `others` a face is; 1 where the features cannot tell.

    A glance mistakes two people for one no more often than SFace does. But it may not know one
    person in two different views, so SFace is asked before a good view counts as someone else's.
    """
    observer = recogniser.observer
    if observer.kind == "pixels":
        return 1.0
    if not UNLIKE < (rough := _at_a_glance(sample, others)) < SOMEONE_ELSE or sample.view.weak:
        return rough
    observer.complete(vote.ballot(others)[0])
    described = [other.description for other in others if other.description]
    return _cosine(observer.complete(sample), described)


def is_confirmed_at_a_glance(
    sample: Sample, evidence: vote.Evidence, recogniser: Recogniser
) -> bool:
    """A named face looks as it did in the views that named it, and the first pass agrees."""
    if sample.description or not (evidence.name and evidence.described):
        return False
    if evidence.doubted_since is not None or is_overdue(evidence):
        return False
    first = recogniser.first_answer([sample])
    least = SAME_PERSON if first.name else VERY_ALIKE
    return first.closest == evidence.name and _at_a_glance(sample, evidence.described) >= least


def compare(
    sample: Sample, evidence: vote.Evidence, recogniser: Recogniser
) -> Literal["same", "other", "unsure"]:
    """A name must be confirmed by the view alone: a long visit's mean would hide a newcomer."""
    if name := evidence.name:
        alone, evidence.described_at = recogniser.match([sample]), evidence.looked_at
        if alone.closest == name and alone.nearly:
            return "same"
        far_below = alone.score < alone.threshold - FAR_BELOW
        if alone.name or (far_below and not recogniser.model.options.textbook):
            return "other"
    if evidence.samples and likeness(sample, evidence.samples, recogniser) < SOMEONE_ELSE:
        return "other"
    return "unsure" if name else "same"


def lost_track_of(sample: Sample, tracks: Sequence[Track], recogniser: Recogniser) -> Track | None:
    """In a crowd, someone is hidden for a moment and comes out too far away to be followed."""
    if recogniser.observer.kind == "pixels":
        return None
    for track in tracks:
        if track.visible or track.silent or not (so_far := track.evidence.samples):
            continue
        if name := track.evidence.name:
            first = recogniser.first_answer([sample])
            is_possible = first.closest == name and (
                is_within_reach(first) or _at_a_glance(sample, so_far) >= SOMEONE_ELSE
            )
            if is_possible and recogniser.match([sample]).name == name:
                return track
        elif _at_a_glance(sample, so_far) >= SAME_PERSON:
            return track
    return None
