"""Who was here, and when: the journal's events as visits."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from operator import attrgetter
from pathlib import Path

import msgspec

from fisherd.domain import Verdict
from fisherd.events.journal import read_sightings
from fisherd.protocol import seconds_of

DAY = 86400.0
LONGEST_VISIT = DAY  # how far outside the asked time a visit's other events are looked for
FAR_FUTURE = 1e11


class Visit(msgspec.Struct, gc=False):
    """A track with its last verdict, or a face in a photo.

    It is decoded straight from an `identity`, `left` or `corrected` event, which skips the rest.
    """

    seq: int
    source: str
    name: str | None
    track: int | None
    verdict: Verdict = "stranger"
    file: str | None = None
    first_seen: str | None = None
    corrects: int | None = None
    first: float = 0.0
    last: float = 0.0


@dataclass(slots=True)
class Day:
    date: date
    name: str
    first: float
    last: float
    visits: int = 0


def visits(journal: Path, start: float = 0.0, end: float = FAR_FUTURE) -> list[Visit]:
    found: dict[object, Visit] = {}
    visit_of: dict[int, Visit] = {}
    decode = msgspec.json.Decoder(Visit).decode
    for run, taken, body in read_sightings(journal, start - LONGEST_VISIT, end + LONGEST_VISIT):
        event = decode(body)
        if event.corrects is not None:
            if visit := visit_of.get(event.corrects):
                visit.verdict, visit.name = "known" if event.name else "stranger", event.name
            continue
        event.first, event.last = seconds_of(event.first_seen) if event.first_seen else taken, taken
        key = event.seq if event.track is None else (run, event.source, event.track)
        visit = visit_of[event.seq] = found.setdefault(key, event)
        if visit is not event:
            visit.verdict, visit.name = event.verdict, event.name
            visit.first, visit.last = min(visit.first, event.first), max(visit.last, event.last)
    within = (visit for visit in found.values() if visit.last >= start and visit.first < end)
    return sorted(within, key=attrgetter("first"))


def days(all_visits: Iterable[Visit], start: float = 0.0, end: float = FAR_FUTURE) -> list[Day]:
    """Each person's first and last sighting of each local day."""
    found: dict[tuple[date, str], Day] = {}
    midnights: dict[date, float] = {}
    for visit in all_visits:
        first = visit.first
        while visit.name and first <= visit.last:
            if (day := date.fromtimestamp(first)) not in midnights:
                midnights[day] = datetime.combine(day + timedelta(days=1), time()).timestamp()
            last = min(visit.last, midnights[day] - 0.001)
            if last >= start and first < end:
                entry = found.get((day, visit.name)) or Day(day, visit.name, first, last)
                entry.first, entry.last = min(entry.first, first), max(entry.last, last)
                entry.visits += 1
                found[day, visit.name] = entry
            first = midnights[day]
    return [found[key] for key in sorted(found)]


def last_seen(journal: Path, names: Iterable[str]) -> dict[str, float]:
    """Within a month. It looks back in growing steps, until it has found everyone."""
    wanted, now, seen = set(names), datetime.now().timestamp(), dict[str, float]()
    edges = (FAR_FUTURE, *(now - back * DAY for back in (1, 7, 31)))
    for end, start in pairwise(edges) if journal.exists() else ():
        if wanted <= seen.keys():
            break
        for visit in visits(journal, start, end):
            if visit.name:
                seen[visit.name] = max(visit.last, seen.get(visit.name, 0.0))
    return seen
