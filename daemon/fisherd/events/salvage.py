"""Making a sound journal from all that can be read of a damaged one."""

import os
import re
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from fisherd.events import journal
from fisherd.events.ageing import RunningClock
from fisherd.events.journal_format import INTO_EVENTS, row_of, sound_event
from fisherd.events.pages import Pages, log_is_damaged

_EVENT_START = b'{"type":"'
_MOST_LOST_AT_THE_END = 10_000_000  # a `seq` that is further ahead is itself damaged


class Salvaged(NamedTuple):
    kept: int
    lost: int | None  # None if nothing is left to count them by


class _Head(NamedTuple):
    epoch: str
    seq: int
    clock: bytes | None = None
    expired_seq: int | None = None
    expired_at: float | None = None


def _head_from(values: list[Any]) -> _Head | None:
    match values:
        case [str(epoch), int(seq)] if re.fullmatch("[0-9a-f]{8}", epoch):
            return _Head(epoch, seq)
        case [str(), int(), bytes() | None, int() | None, float() | int() | None]:
            head = _Head(*values)
            if not (head.clock and RunningClock.is_readable(head.clock)):
                head = head._replace(clock=None)
            return head if _head_from(values[:2]) else head._replace(epoch=journal.new_epoch())
    return None


def _copy_records(pages: Pages, database: sqlite3.Connection) -> tuple[_Head | None, int]:
    """Returns the old head, and how many events were already known to be lost."""
    head, known_lost, run, sent = None, 0, 0, 0.0
    for rowid, values in pages.records(_EVENT_START):
        match rowid, values:
            case None, [str(source), bytes(key), str(mark)] if journal.is_mark(source, key, mark):
                database.execute("INSERT OR IGNORE INTO marks VALUES (?, ?, ?)", values)
            case int(), [_, _, own_run, own_sent, _, _, bytes(body), *checksum]:
                if event := sound_event(body, checksum[0] if checksum else None):
                    run = own_run if isinstance(own_run, int) else run
                    sent = own_sent if isinstance(own_sent, int | float) else sent
                    row = row_of(event, run, sent, body)
                    database.execute(f"INSERT OR IGNORE {INTO_EVENTS}", row)
            case int(), [None, int(count), float() | int() | None, float() | int() | None]:
                known_lost += count
            case 1, _:
                head = head or _head_from(values)
    return head, known_lost


def _note_losses(database: sqlite3.Connection, expired: int, newest: int) -> int:
    """Record each run of missing numbers, with the times of its neighbours. Returns their sum."""
    last, last_time, losses = expired, None, []
    query = "SELECT seq, taken FROM events WHERE seq > ? UNION ALL SELECT ?, NULL ORDER BY 1"
    for seq, taken in database.execute(query, [expired, newest + 1]):
        if seq > last + 1:
            losses.append((seq - 1, seq - last - 1, last_time, taken))
        last, last_time = seq, taken
    database.executemany("INSERT INTO losses VALUES (?, ?, ?, ?)", losses)
    return sum(count for _, count, *_ in losses)


def _finish(
    database: sqlite3.Connection, found: _Head | None, after: int, *, same_epoch: bool
) -> int | None:
    """Write the head, and return how many events are missing."""
    oldest, newest = database.execute("SELECT min(seq), max(seq) FROM events").fetchone()
    oldest, newest = oldest or 1, newest or 0
    head = found or _Head("", -1)
    if not newest <= head.seq <= max(newest, after) + _MOST_LOST_AT_THE_END:
        head, same_epoch = head._replace(seq=max(newest, after)), False
    if not same_epoch:  # its last events may be lost unnoticed, which clients must see
        head = head._replace(epoch=journal.new_epoch())
    expired = head.expired_seq
    if expired is None or not 0 <= expired <= (oldest - 1 if newest else head.seq):
        expired, head = oldest - 1, head._replace(expired_seq=oldest - 1, expired_at=None)
    columns = ", ".join(f"{name} = ?" for name in _Head._fields)
    database.execute(f"UPDATE head SET {columns}", head)
    query = "DELETE FROM marks WHERE source = ? AND key > ?"  # those numbers will be given again
    database.execute(query, (journal.SPANS, head.seq.to_bytes(8)))
    return _note_losses(database, after or expired, head.seq) if found or newest else None


def salvage(damaged: Path, target: Path, after: int = 0) -> Salvaged:
    """Write a new journal at `target`. The damaged one is only read.

    A side journal goes on `after` a `seq`.
    Closing a file drops this process's locks on it, so reopen any connection to it afterwards.
    """
    journal.delete(target)
    journal.Journal(target).close()
    with ExitStack() as stack:
        file, log = stack.enter_context(damaged.open("rb")), None
        with suppress(FileNotFoundError):
            log = stack.enter_context(open(f"{damaged}-wal", "rb"))
        database = stack.enter_context(closing(sqlite3.connect(target)))
        database.execute("PRAGMA journal_mode = OFF")  # a half-made one is never used
        head, known_lost = _copy_records(Pages(file, log), database)
        missing = _finish(database, head, after, same_epoch=not log_is_damaged(damaged))
        database.commit()
        kept = database.execute("SELECT count(*) FROM events").fetchone()[0]
    with target.open("rb") as made:
        os.fsync(made.fileno())
    return Salvaged(kept, missing and max(0, missing - known_lost))
