"""Photos taken moments apart, voting as one track."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fisherd.domain import Sighting
from fisherd.pipeline.chain import Recogniser, allow_for_view
from fisherd.pipeline.same_person import SOMEONE_ELSE
from fisherd.tracking.vote import Evidence, Sample


def vote_on_burst(
    photos: Sequence[Sequence[Sighting]], recogniser: Recogniser, track_numbers: Iterator[int]
) -> list[list[Sighting]]:
    """One sighting for each person, under the photo that shows them best.

    People move far between photos, so faces are grouped by likeness, not by place.
    """
    visits: list[tuple[Evidence, dict[int, Sighting]]] = []
    usable = [(i, s) for i, own in enumerate(photos) for s in own if not s.view.unusable]
    for index, sighting in sorted(usable, key=lambda pair: bool(pair[1].view.weak)):
        described = recogniser.observer.describe(sighting.view)
        likenesses = [
            recogniser.likeness(described, evidence.descriptions()) * (index not in seen)
            for evidence, seen in visits
        ]
        if max(likenesses, default=0) < SOMEONE_ELSE:
            # A weak view is often unlike its own person, so that alone shows nobody new.
            named = {None, *(each.match.name for _, seen in visits for each in seen.values())}
            is_explained = len(visits) >= len(photos[index]) and sighting.match.name in named
            if sighting.view.weak and is_explained:
                continue
            visits.append((Evidence(), {}))
            likenesses.append(1)
        evidence, seen = visits[int(np.argmax(likenesses))]
        evidence.add(Sample(sighting.view, described))
        seen[index] = sighting
    results: list[list[Sighting]] = [[] for _ in photos]
    for evidence, seen in visits:
        index = min(seen, key=lambda i: (bool(seen[i].view.weak), -seen[i].view.face.box.size))
        match = recogniser.match(evidence.ballot())
        match = allow_for_view(match, None, seen[index].view.weak)
        results[index].append(replace(seen[index], match=match, track=next(track_numbers)))
    # Poor views are reported only where they outnumber the people who were seen well.
    fullest = max(range(len(photos)), key=lambda i: len(photos[i]), default=0)
    if photos and (unexplained := len(photos[fullest]) - len(visits)) > 0:
        poor = [s for s in photos[fullest] if s.view.unusable][:unexplained]
        results[fullest] += [replace(s, track=next(track_numbers)) for s in poor]
    return results
