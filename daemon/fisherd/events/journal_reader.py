"""The queries that the history is made from."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from fisherd.events import journal
from fisherd.events.journal_format import checksums, format_of, is_sound

Row = tuple[int, float, bytes]  # the daemon's run, when the event happened, and its JSON
Spans = dict[int, tuple[float, float]]  # what `journal.span_mark` stored, by `seq`

_OF_A_VISIT = "type IN ('identity', 'left', 'corrected')"


class Loss(NamedTuple):
    """Events that damage destroyed, between the times of their neighbours."""

    events: int
    after: float | None
    before: float | None


class JournalReader:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._db, self._is_first_format = database, format_of(database) < 2

    def _rows(self, condition: str, *values: object) -> Iterator[Row]:
        columns = f"run, taken, body, {checksums(self._db)}"
        query = f"SELECT {columns} FROM events WHERE {condition} ORDER BY seq"
        for run, taken, body, checksum in self._db.execute(query, values):
            if not (is_sound(body, checksum) and isinstance(taken, float)):
                raise sqlite3.DatabaseError("an event is damaged")
            yield run, taken, body

    def sightings(self, start: float, end: float) -> Iterator[Row]:
        """The `identity` and `left` events that happened in that time."""
        within = "type IN ('identity', 'left') AND taken BETWEEN ? AND ?"
        seqs = f"SELECT seq FROM events INDEXED BY sightings WHERE {within}"
        return self._rows(f"seq IN ({seqs})", start, end)

    def corrections(self) -> Iterator[Row]:
        return self._rows("type = 'corrected'")

    def of_visits(self, after: int, through: int) -> Iterator[Row]:
        """The `identity`, `left` and `corrected` events in that range of `seq`."""
        return self._rows(f"seq > ? AND seq <= ? AND {_OF_A_VISIT}", after, through)

    def numbered(self, seqs: list[int]) -> Iterator[Row]:
        """The `identity`, `left` and `corrected` events that have one of these `seq`."""
        listed = "seq IN (SELECT value FROM json_each(?))"
        return self._rows(f"{listed} AND {_OF_A_VISIT}", msgspec.json.encode(seqs).decode())

    def extent(self) -> tuple[int, int]:
        """The oldest and the newest `seq`, or zeros if there is no event."""
        query = "SELECT (SELECT min(seq) FROM events), (SELECT max(seq) FROM events)"
        oldest, newest = self._db.execute(query).fetchone()
        return oldest or 0, newest or 0

    def spans(self) -> Spans:
        spans, query = {}, "SELECT key, mark FROM marks WHERE source = ?"
        for key, mark in self._db.execute(query, [journal.SPANS]):
            if not (isinstance(key, bytes) and (span := journal.span_in(mark))):
                raise sqlite3.DatabaseError("a mark is damaged")
            spans[int.from_bytes(key)] = span
        return spans

    def losses(self) -> list[Loss]:
        query = "SELECT count, after, before FROM losses"
        return [] if self._is_first_format else [Loss(*row) for row in self._db.execute(query)]

    def expired_until(self) -> float | None:
        """The time up to which events have been pruned, if any have."""
        oldest = self._db.execute("SELECT seq, taken FROM events ORDER BY seq LIMIT 1").fetchone()
        noted = "NULL, NULL" if self._is_first_format else "expired_seq, expired_at"
        head = self._db.execute(f"SELECT seq, {noted} FROM head").fetchone()
        if head is None or not isinstance(head[2], float | None):
            raise sqlite3.DatabaseError("its head is damaged")
        newest, expired_seq, expired_at = head
        if expired_at is not None:
            return float(expired_at)
        # Format 1 did not note the time, but a first `seq` above 1 shows that some have gone.
        first, taken = oldest or (newest + 1, time.time())
        has_pruned = first > 1 if self._is_first_format else expired_seq
        return float(taken) if has_pruned else None


@contextmanager
def read_journal(path: Path) -> Iterator[JournalReader]:
    """All its queries see the journal as it was at the first. Close it soon: `forget` waits."""
    with journal.reading(path) as database:
        database.execute("BEGIN")
        yield JournalReader(database)
