"""What the daemon keeps of a happening, once the picture is let go."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from fisherd import protocol
from fisherd.domain import Grey, Match, Sighting
from fisherd.media import pictures
from fisherd.pipeline.video import Happening
from fisherd.protocol import Identity, Left
from fisherd.sources.folder.ledger import Job
from fisherd.system.file_names import printable

CROP_SIDE = 280


class Report(NamedTuple):
    event: Identity | Left
    match: Match
    crop: Grey | None = None  # the face, for the web page
    snapshot: Grey | None = None  # the whole picture, if those are to be saved


def _crop(sighting: Sighting) -> Grey:
    image = sighting.frame.image
    left, top, right, bottom = pictures.around(sighting.view.face.box, *image.shape[::-1])
    crop = image[top:bottom, left:right]
    if (shrink := max(crop.shape) // CROP_SIDE) > 1:
        return pictures.reduced(crop, shrink)
    return crop.copy()


@dataclass(frozen=True)
class Reporter:
    source: str
    with_snapshots: bool

    def reports(
        self, happenings: Iterable[Happening], zero: float, file: str | None, *, stale: bool
    ) -> list[Report]:
        found = []
        for each in happenings:
            event = protocol.event_for(each, self.source, zero, file, stale=stale)
            if isinstance(each, Sighting):
                snapshot = each.frame.image if self.with_snapshots and not stale else None
                found.append(Report(event, each.match, _crop(each), snapshot))
            else:
                found.append(Report(event, each.match))
        return found

    def of_file(self, job: Job, happenings: Iterable[Happening]) -> list[Report]:
        happenings = list(happenings)
        # A clip arrives after all that it shows.
        length = max((getattr(each, "last_seconds", 0.0) for each in happenings), default=0.0)
        zero = job.captured_at - length
        return self.reports(happenings, zero, printable(job.path), stale=job.stale)
