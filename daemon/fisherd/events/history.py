"""Who was here, and when: the journal's events as visits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path

from fisherd.domain import Verdict
from fisherd.events.journal import read_sightings
from fisherd.protocol import Corrected, Identity, Left, seconds_of

LONGEST_VISIT = 86400.0  # how far outside the asked time a visit's other events are looked for


@dataclass(slots=True)
class Visit:
    """A track with its last verdict, or a face in a photo."""

    seq: int
    source: str
    verdict: Verdict
    name: str | None
    first: float
    last: float
    file: str | None = None
    corrected: bool = False


@dataclass(slots=True)
class Day:
    date: date
    name: str
    first: float
    last: float
    visits: int = 0


def visits(journal: Path, start: float = 0.0, end: float = 1e11) -> list[Visit]:
    found: dict[object, Visit] = {}
    visit_of: dict[int, Visit] = {}
    for run, event in read_sightings(journal, start - LONGEST_VISIT, end + LONGEST_VISIT):
        if isinstance(event, Corrected) and (corrected := visit_of.get(event.corrects)):
            corrected.verdict = "known" if event.name else "stranger"
            corrected.name, corrected.corrected = event.name, True
        if not isinstance(event, Identity | Left):
            continue
        if isinstance(event, Identity):
            first = last = seconds_of(event.captured_at)
        else:
            first, last = seconds_of(event.first_seen), seconds_of(event.last_seen)
        key = event.seq if event.track is None else (run, event.source, event.track)
        new = Visit(event.seq, event.source, event.verdict, event.name, first, last)
        visit = visit_of[event.seq] = found.setdefault(key, new)
        visit.verdict, visit.name = event.verdict, event.name
        visit.first, visit.last = min(visit.first, first), max(visit.last, last)
        visit.file = getattr(event, "file", visit.file)
    within = (visit for visit in found.values() if visit.last >= start and visit.first < end)
    return sorted(within, key=lambda visit: visit.first)


def _local_days(visit: Visit) -> Iterator[tuple[date, float, float]]:
    first = visit.first
    while first <= visit.last:
        day = date.fromtimestamp(first)
        midnight = datetime.combine(day + timedelta(days=1), time()).timestamp()
        yield day, first, min(visit.last, midnight - 0.001)
        first = midnight


def days(all_visits: Iterable[Visit], start: float = 0.0, end: float = 1e11) -> list[Day]:
    """Each person's first and last sighting of each local day."""
    found: dict[tuple[date, str], Day] = {}
    for visit in all_visits:
        for day, first, last in _local_days(visit):
            if visit.name and last >= start and first < end:
                entry = found.setdefault((day, visit.name), Day(day, visit.name, first, last))
                entry.first, entry.last = min(entry.first, first), max(entry.last, last)
                entry.visits += 1
    return [found[key] for key in sorted(found)]


def last_seen(journal: Path, names: Iterable[str]) -> dict[str, float]:
    """Looks back in growing steps, so that a long journal is rarely read whole."""
    wanted, now, seen = set(names), datetime.now().timestamp(), dict[str, float]()
    for span in (86400, 7 * 86400, 31 * 86400) if journal.exists() else ():
        for visit in visits(journal, now - span):
            if visit.name:
                seen[visit.name] = max(visit.last, seen.get(visit.name, 0.0))
        if wanted <= seen.keys():
            break
    return seen
