"""Who was here, and when: the journal's events as visits."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import chain, pairwise
from operator import attrgetter
from pathlib import Path

import msgspec

from fisherd.domain import Reason, Verdict
from fisherd.events.journal_reader import JournalReader, Row, Spans, read_journal
from fisherd.people.names import key
from fisherd.protocol import seconds_of

DAY = 86400.0
LONGEST_VISIT = DAY  # how far outside the asked time a visit's other events are looked for
LAST_SEEN_DAYS = 31
FAR_FUTURE = 1e11
MIDNIGHT = time()
_ONE_DAY = timedelta(days=1)
OUTSIDE_ITS_VISIT = 10.0  # seconds; an event that is further from its `left` had another clock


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
    undone: bool = False
    follows: int | None = None
    reason: Reason | None = None
    score: float | None = None
    threshold: float | None = None
    snapshot: str | None = None
    visitor: str | None = None  # as the events have it; see `unnamed_visitor`
    first: float = 0.0
    last: float = 0.0
    run: int = 0
    last_identity: int = 0  # the `seq` of the event that has its score and its picture
    named_as: str | None = None  # before any correction
    is_corrected: bool = False

    @property
    def key(self) -> tuple[object, ...]:
        """The same for all the `identity` and `left` events of one visit."""
        return (self.run, self.seq) if self.track is None else (self.run, self.source, self.track)

    @property
    def id(self) -> str:
        """Unlike `seq`, it is not used again by a new journal."""
        return hashlib.sha256(ascii(self.key).encode()).hexdigest()[:8]

    @property
    def unnamed_visitor(self) -> str | None:
        """Someone who has been given a name is a visitor no longer."""
        return None if self.name else self.visitor


_decode = msgspec.json.Decoder(Visit).decode


@dataclass(slots=True)
class Day:
    date: date
    name: str
    first: float
    last: float
    visits: int = 0


def _take_verdict(visit: Visit, event: Visit) -> None:
    visit.verdict, visit.name, visit.named_as = event.verdict, event.name, event.name
    if not event.first_seen:
        visit.reason, visit.score, visit.threshold = event.reason, event.score, event.threshold
        visit.visitor, visit.last_identity = event.visitor, event.seq
        visit.snapshot = event.snapshot or visit.snapshot


def _extend(visit: Visit, event: Visit) -> None:
    """Take the time of a later event of the same track into the visit."""
    first, last = min(visit.first, event.first), max(visit.last, event.last)
    if event.first_seen and last - first > event.last - event.first + OUTSIDE_ITS_VISIT:
        first, last = event.first, event.last
    visit.first, visit.last = first, last


def decoded(rows: Iterable[Row]) -> Iterator[Visit]:
    """Each event as a visit of its own, for `fold`."""
    for run, taken, body in rows:
        event = _decode(body)
        event.run, event.last = run, taken
        event.first = seconds_of(event.first_seen) if event.first_seen else taken
        yield event


def fold(events: Iterable[Visit], spans: Spans) -> dict[int, Visit]:
    """Merge each visit's events into its first. Return the visit of each event, by `seq`."""
    found: dict[object, Visit] = {}
    visit_of: dict[int, Visit] = {}
    corrections: dict[int, Visit] = {}  # the last for each visit, by the visit's `seq`
    for event in events:
        if event.corrects is not None:
            if visit := visit_of.get(event.corrects):
                visit_of[event.seq], corrections[visit.seq] = visit, event
            continue
        visit = visit_of[event.seq] = found.setdefault(event.key, event)
        _take_verdict(visit, event)
        if visit.seq in spans:
            if visit is event:
                before, after = spans[visit.seq]
                visit.first, visit.last = event.last - before, event.last + after
        elif visit is not event:
            _extend(visit, event)
    for seq, correction in corrections.items():
        if not correction.undone:
            visit, name = visit_of[seq], correction.name
            visit.verdict, visit.name, visit.reason = "known" if name else "stranger", name, None
            visit.is_corrected, visit.follows = True, correction.follows
    return visit_of


def visits_in(visit_of: dict[int, Visit]) -> list[Visit]:
    """Each visit that `fold` made, once."""
    return [visit for seq, visit in visit_of.items() if seq == visit.seq]


def read_visits(reader: JournalReader, start: float, end: float) -> list[Visit]:
    """The visits that overlap that time, oldest first."""
    sightings = reader.sightings(start - LONGEST_VISIT, end + LONGEST_VISIT)
    found = visits_in(fold(decoded(chain(sightings, reader.corrections())), reader.spans()))
    within = (visit for visit in found if visit.last >= start and visit.first < end)
    return sorted(within, key=attrgetter("first"))


def visits(journal: Path, start: float = 0.0, end: float = FAR_FUTURE) -> list[Visit]:
    with read_journal(journal) as reader:
        return read_visits(reader, start, end)


def days(
    all_visits: Iterable[Visit],
    start: float = 0.0,
    end: float = FAR_FUTURE,
    day_starts: time = MIDNIGHT,
) -> list[Day]:
    """Each person's first and last sighting of each local day, which has the date of its start."""

    @cache
    def start_of(day: date) -> float:
        return datetime.combine(day, day_starts).timestamp()

    def day_at(seconds: float) -> tuple[date, float, float]:
        day = date.fromtimestamp(seconds) - _ONE_DAY
        while start_of(day + _ONE_DAY) <= seconds:
            day += _ONE_DAY
        return day, start_of(day), start_of(day + _ONE_DAY)

    found: dict[tuple[date, str], Day] = {}
    day, begins, ends = date.min, 0.0, 0.0
    for visit in all_visits:
        first = visit.first
        while visit.name and first <= visit.last:
            if not begins <= first < ends:  # most visits are on the same day as the last
                day, begins, ends = day_at(first)
            last = min(visit.last, ends - 0.001)
            if last >= start and first < end:
                whose = day, key(visit.name)
                if not (entry := found.get(whose)):
                    entry = found[whose] = Day(day, visit.name, first, last)
                entry.first, entry.last = min(entry.first, first), max(entry.last, last)
                entry.visits += 1
            first = ends
    return [found[whose] for whose in sorted(found)]


def last_seen_at(journal: Path, names: Iterable[str]) -> dict[str, tuple[float, str]]:
    """When each was last seen within a month, and at which source."""
    wanted, now = {name: key(name) for name in names}, datetime.now().timestamp()
    seen: dict[str, tuple[float, str]] = {}
    # Visits that are more than a day ahead had a fast clock.
    edges = [now + away * DAY for away in (1, -1, -7, -LAST_SEEN_DAYS)]
    for end, start in pairwise(edges) if journal.exists() else ():
        if seen.keys() >= set(wanted.values()):
            break
        for visit in visits(journal, start, end):
            if visit.name:
                here = visit.last, visit.source
                seen[key(visit.name)] = max(here, seen.get(key(visit.name), here))
    return {name: seen[whose] for name, whose in wanted.items() if whose in seen}
