"""An index of the journal's visits, so that a list reads only the events that it shows."""

import threading
import time
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fisherd.domain import Array
from fisherd.errors import ConfigError
from fisherd.events.journal_reader import JournalReader, Spans, read_journal
from fisherd.people import names
from fisherd.visits.history import (
    DAY,
    LAST_SEEN_DAYS,
    MIDNIGHT,
    Visit,
    decoded,
    fold,
    visits_in,
)
from fisherd.visits.selection import Selection

EVENTS_AT_ONCE = 20_000  # so that a long history is never in memory together
FIRST_BATCH, LARGEST_BATCH = 64, 4096  # of the visits that a list reads


class Cursor(NamedTuple):
    """A visit's place in the order."""

    first: float
    seq: int

    @classmethod
    def of(cls, visit: Visit) -> "Cursor":
        return cls(visit.first, visit.seq)

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        first, _, seq = text.partition("_")
        try:
            return cls(float(first), int(seq))
        except ValueError:
            raise ConfigError("`cursor` is not the `next` of an earlier page") from None

    @property
    def text(self) -> str:
        return f"{self.first!r}_{self.seq}"


class VisitEvents(NamedTuple):
    """One visit, and its `identity` and `left` events as they were published."""

    visit: Visit
    events: list[Visit]

    def identity_for(self, seq: int) -> int:
        """That `seq` if it is an `identity` event's, and otherwise the visit's first."""
        is_identity = any(event.seq == seq and not event.first_seen for event in self.events)
        return seq if is_identity else self.visit.seq


class _Table(dict[str, Array]):
    """Columns of equal length, by name."""

    @classmethod
    def empty(cls, **kinds: type) -> Self:
        return cls({name: np.empty(0, kind) for name, kind in kinds.items()})

    def changed(self, dropped: Array, **added: list[int] | list[float]) -> Self:
        """A copy without the rows in the mask `dropped`, and with more at the end."""
        kept = ~dropped
        return type(self)(
            (name, np.concatenate([column[kept], np.array(added[name], column.dtype)]))
            for name, column in self.items()
        )


def _name_hash(name: str | None) -> int:
    return hash(name and names.key(name))


def _no_visits() -> _Table:
    hashes = dict.fromkeys(("key", "name", "source", "verdict", "visitor"), int)
    return _Table.empty(seq=int, first=float, last=float, **hashes)


@dataclass(frozen=True)
class _Index:
    """About 100 bytes for each visit. Text is held as its hash, and a visit is known by `seq`."""

    visits: _Table = field(default_factory=_no_visits)
    events: _Table = field(default_factory=lambda: _Table.empty(seq=int, visit=int))
    spans: Spans = field(default_factory=dict)
    oldest: int = 0  # the range of `seq` that it covers
    newest: int = 0

    def events_of(self, visits: Array) -> list[int]:
        seqs: list[int] = self.events["seq"][np.isin(self.events["visit"], visits)].tolist()
        return seqs

    def updated(self, reader: JournalReader, outdated_names: Iterable[int]) -> "_Index":
        """Take in the next events, and fold again each visit that has changed.

        That is one with a new event, a rewritten name, a correction, a pruned event or a new span.
        """
        (oldest, newest), spans = reader.extent(), reader.spans()
        after = max(self.newest, oldest - 1)
        through = min(newest, after + EVENTS_AT_ONCE)
        new = list(decoded(reader.of_visits(after, through)))
        visits, events = self.visits, self.events
        corrected = [event.corrects for event in new if event.corrects]
        keys = [hash(event.key) for event in new]
        touched = np.concatenate(
            [
                visits["seq"][np.isin(visits["key"], keys)],
                visits["seq"][np.isin(visits["name"], list(outdated_names))],
                events["visit"][np.isin(events["seq"], corrected) | (events["seq"] < oldest)],
                np.array([seq for seq, _ in spans.items() ^ self.spans.items()], int),
            ]
        )
        visit_of = fold(chain(decoded(reader.numbered(self.events_of(touched))), new), spans)
        made = visits_in(visit_of)
        visits = visits.changed(
            np.isin(visits["seq"], touched),
            seq=[visit.seq for visit in made],
            first=[visit.first for visit in made],
            last=[visit.last for visit in made],
            key=[hash(visit.key) for visit in made],
            name=[_name_hash(visit.name) for visit in made],
            source=[hash(visit.source) for visit in made],
            verdict=[hash(visit.verdict) for visit in made],
            visitor=[hash(visit.visitor) for visit in made],
        )
        events = events.changed(
            np.isin(events["visit"], touched),
            seq=list(visit_of),
            visit=[visit.seq for visit in visit_of.values()],
        )
        return _Index(visits, events, spans, oldest, through)

    def rows_in(self, selection: Selection) -> Array:
        """The rows of the visits that `selection.holds`, oldest first."""
        visits = self.visits
        mask = (visits["last"] >= selection.start) & (visits["first"] < selection.end)
        for trait in ("name", "source", "verdict", "visitor"):
            if wanted := getattr(selection, trait):
                mask &= np.isin(visits[trait], list(map(hash, wanted)))
        if selection.visitor and not selection.named_too:
            mask &= visits["name"] == _name_hash(None)
        rows = np.flatnonzero(mask)
        return rows[np.lexsort((visits["seq"][rows], visits["first"][rows]))]


class Catalogue:
    """For any thread. The index is made at the first question, and then follows the journal."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._index, self._inode = _Index(), 0
        self._outdated_names: set[int] = set()

    def name_changed(self, name: str) -> None:
        """Call it once the journal's events with that name have been rewritten."""
        with self._lock:
            self._outdated_names.add(_name_hash(name))

    def _current(self) -> _Index:
        with self._lock:
            while True:
                with read_journal(self._path) as reader:
                    (oldest, newest), inode = reader.extent(), self._path.stat().st_ino
                    if inode != self._inode or newest < self._index.newest:  # repaired, or emptied
                        self._index, self._inode = _Index(), inode
                    known = self._index.oldest, self._index.newest, self._index.spans
                    if self._outdated_names or known != (oldest, newest, reader.spans()):
                        self._index = self._index.updated(reader, self._outdated_names)
                        self._outdated_names.clear()
                if self._index.newest == newest:
                    return self._index

    def _events(self, index: _Index, visits: Array) -> list[Visit]:
        with read_journal(self._path) as reader:
            return list(decoded(reader.numbered(index.events_of(visits))))

    def _visits(self, index: _Index, rows: Array, selection: Selection) -> list[Visit]:
        """Oldest first. They are checked again, since a rename may have come in between."""
        visit_of = fold(self._events(index, index.visits["seq"][rows]), index.spans)
        return sorted(filter(selection.holds, visits_in(visit_of)), key=Cursor.of)

    def find(self, seq: int) -> VisitEvents | None:
        """The visit that an `identity` or `left` event belongs to."""
        index = self._current()
        events = self._events(index, index.events["visit"][index.events["seq"] == seq])
        sightings = [copy(event) for event in events if event.corrects is None]
        if not any(event.seq == seq for event in sightings):
            return None
        return VisitEvents(fold(events, index.spans)[seq], sightings)

    def visits_of(self, visitor: str) -> int:
        """How many of theirs had no name, when a visit was last asked for."""
        visits = self._index.visits
        theirs = visits["name"][visits["visitor"] == hash(visitor)]
        return int(np.count_nonzero(theirs == _name_hash(None)))

    def days(self, selection: Selection) -> Iterator[tuple[date, int]]:
        """Newest first, each local day on which some of those visits began, and how many."""
        index = self._current()
        firsts = index.visits["first"][index.rows_in(selection)]
        while len(firsts):
            day = date.fromtimestamp(firsts[-1])
            start = min(datetime.combine(day, MIDNIGHT).timestamp(), firsts[-1])
            earlier = int(firsts.searchsorted(start))
            yield day, len(firsts) - earlier
            firsts = firsts[:earlier]

    def newest_first(self, selection: Selection, after: Cursor | None = None) -> Iterator[Visit]:
        index, batch = self._current(), FIRST_BATCH
        rows = index.rows_in(selection)
        if after:
            first, seq = index.visits["first"][rows], index.visits["seq"][rows]
            rows = rows[(first < after.first) | ((first == after.first) & (seq < after.seq))]
        while len(rows):
            yield from reversed(self._visits(index, rows[-batch:], selection))
            rows, batch = rows[:-batch], min(2 * batch, LARGEST_BATCH)

    def oldest_first(self, selection: Selection) -> list[Visit]:
        index = self._current()
        rows = index.rows_in(selection)
        batches = (rows[at : at + LARGEST_BATCH] for at in range(0, len(rows), LARGEST_BATCH))
        return [visit for batch in batches for visit in self._visits(index, batch, selection)]

    def last_seen(self, people: Iterable[str]) -> dict[str, float]:
        """When each of these people was last seen, if that was within a month."""
        if not self._path.exists():  # as on a full disk, where people must still be listed
            return {}
        now, index = time.time(), self._current()
        # Visits that are more than a day ahead had a fast clock.
        rows = index.rows_in(Selection(now - LAST_SEEN_DAYS * DAY, now + DAY))
        whose, lasts = index.visits["name"][rows], index.visits["last"][rows]
        theirs = {name: lasts[whose == _name_hash(name)] for name in people}
        return {name: float(times.max()) for name, times in theirs.items() if len(times)}
