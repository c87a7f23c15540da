"""Whether a new view shows the person whom a track has been following."""

from collections.abc import Sequence
from typing import Literal

from fisherd.domain import Description
from fisherd.pipeline.chain import Recogniser
from fisherd.tracking.tracks import Track
from fisherd.tracking.vote import Evidence

SOMEONE_ELSE, SAME_PERSON = 0.38, 0.46  # likeness to the track so far
FAR_BELOW = 0.2  # the threshold


def compare(
    view: Description, evidence: Evidence, recogniser: Recogniser
) -> Literal["same", "other", "unsure"]:
    """A name must be confirmed by the view alone: a long visit's mean would hide a newcomer."""
    if name := evidence.name:
        alone = recogniser.match([view])
        if alone.closest == name and alone.nearly:
            return "same"
        far_below = alone.score < alone.threshold - FAR_BELOW
        if alone.name or (far_below and not recogniser.model.options.textbook):
            return "other"
    so_far = evidence.descriptions()
    if so_far and recogniser.likeness(view, so_far) < SOMEONE_ELSE:
        return "other"
    return "unsure" if name else "same"


def lost_track_of(
    view: Description, tracks: Sequence[Track], recogniser: Recogniser
) -> Track | None:
    """In a crowd, someone is hidden for a moment and comes out too far away to be followed."""
    if recogniser.observer.kind == "pixels":
        return None
    for track in tracks:
        if track.visible or track.silent or not (so_far := track.evidence.descriptions()):
            continue
        if name := track.evidence.name:
            if recogniser.match([view]).name == name:
                return track
        elif recogniser.likeness(view, so_far) >= SAME_PERSON:
            return track
    return None
